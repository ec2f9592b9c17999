"""The one tree grower. Only the search for splits differs: exact sums for CART, histograms for boosting."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ensembles.arrays import Floats
from ensembles.compiled import inline, step
from ensembles.trees.nodes import NEVER, goes_right, pack_node
from ensembles.trees.types import Bytes, Indices, Records, Words, u32, u64

DEPTH_FIRST, BEST_FIRST, LEVEL_BY_LEVEL = range(3)
NO_SPLIT = -1.0

NODE = np.dtype(
    [
        ("start", "u4"),  # Its rows are rows[start:stop].
        ("stop", "u4"),
        ("parent", "u4"),
        ("left", "u4"),  # 0 for a leaf.
        ("depth", "u4"),
        ("cover", "f4"),
        ("gain", "f4"),
        ("column", "u4"),
        ("last_left_bin", "u1"),
        ("missing_right", "u1"),
    ],
    align=True,
)


class Growth(NamedTuple):
    columns: Bytes
    order: int
    max_depth: int
    rows: Indices
    spare_rows: Indices
    nodes: Records
    """As many as the tree may have."""
    frontier: Indices
    """The leaves that can be split: a heap by `priorities` or, for depth first, a stack."""
    priorities: Floats

    @classmethod
    def empty(cls, columns: Bytes, order: int, max_depth: int, n_rows: int, max_leaves: int) -> "Growth":
        rows, spare_rows = np.empty((2, n_rows), np.uint32)
        nodes, frontier = np.empty(2 * max_leaves - 1, NODE), np.empty(max_leaves, np.uint32)
        return cls(columns, order, max_depth, rows, spare_rows, nodes, frontier, np.empty(max_leaves))


_Search = TypeVar("_Search")


def grower(
    choose_splits: Callable[[_Search, Growth, int, int, bool], None],
) -> Callable[[_Search, Growth, int], int]:
    """`choose_splits` sets the cover of some new nodes and, where it may and can, their gain and split."""

    def grow(search: _Search, growth: Growth, n_rows: int) -> int:
        """Returns the number of nodes."""
        nodes = growth.nodes
        _open(nodes[0], 0, n_rows, 0, 0)
        n_nodes, n_judged, n_waiting = 1, 0, 0
        while True:
            has_room = n_nodes + 2 <= len(nodes)
            if growth.order != LEVEL_BY_LEVEL or n_waiting == 0:
                may_split = has_room and nodes[n_judged].depth < growth.max_depth
                choose_splits(search, growth, n_judged, n_nodes, may_split)
                for index in range(n_judged, n_nodes):
                    if nodes[index].gain != NO_SPLIT:
                        _push(growth, n_waiting, index)
                        n_waiting += 1
                n_judged = n_nodes
            if n_waiting == 0 or not has_room:
                return n_nodes
            index = _pop(growth, n_waiting)
            n_waiting -= 1
            node = nodes[index]
            middle = node.start + _partition(growth, node)
            node.left = n_nodes
            _open(nodes[n_nodes], node.start, middle, index, node.depth + 1)
            _open(nodes[n_nodes + 1], middle, node.stop, index, node.depth + 1)
            n_nodes += 2

    return inline(grow)


@step
def pack_tree(nodes: Records, tree: Words) -> None:
    for index in range(len(nodes)):
        node = nodes[index]
        tree[index] = _packed_split(node) if node.left else pack_node(index, 0, 0, NEVER)


@inline
def _packed_split(node: Records) -> Any:
    shift = node.missing_right
    return pack_node(node.left, node.column, shift, node.last_left_bin - shift)


@inline
def _open(node: Records, start: int, stop: int, parent: int, depth: int) -> None:
    node.start, node.stop, node.parent, node.depth = start, stop, parent, depth
    node.left, node.gain = 0, NO_SPLIT


@inline
def _partition(growth: Growth, node: Records) -> int:
    """Move the rows that go left to the front, in order and without a branch. Returns their number."""
    rows, spare = growth.rows[node.start : node.stop], growth.spare_rows
    bins, split = growth.columns[node.column], _packed_split(node)
    n_left, n_right = u64(0), u64(0)
    for i in range(len(rows)):
        row = rows[i]
        right = u64(goes_right(split, bins[row]))
        rows[n_left] = spare[n_right] = row
        n_left += u64(1) - right
        n_right += right
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return int(u32(n_left))


@inline
def _push(growth: Growth, size: int, index: int) -> None:
    frontier, priorities, hole = growth.frontier, growth.priorities, u64(size)
    priority = growth.nodes[index].gain if growth.order == BEST_FIRST else -index
    while growth.order != DEPTH_FIRST and hole > 0 and priorities[(hole - u64(1)) >> u64(1)] < priority:
        above = (hole - u64(1)) >> u64(1)
        frontier[hole], priorities[hole] = frontier[above], priorities[above]
        hole = above
    frontier[hole], priorities[hole] = index, priority


@inline
def _pop(growth: Growth, size: int) -> Any:
    frontier, priorities, last, hole = growth.frontier, growth.priorities, size - 1, 0
    if growth.order == DEPTH_FIRST:
        return frontier[last]
    top = frontier[0]
    while 2 * hole + 1 < last:
        below = 2 * hole + 1
        below += priorities[below + 1] > priorities[below]
        if priorities[below] <= priorities[last]:
            break
        frontier[hole], priorities[hole] = frontier[below], priorities[below]
        hole = below
    frontier[hole], priorities[hole] = frontier[last], priorities[last]
    return top
