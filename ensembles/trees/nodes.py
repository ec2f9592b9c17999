"""A finished node in one word, and the ways from a tree's root to a row's leaf.

From the low bits up: threshold (8), shift (1), binned column (23), position of the left child (32). The right
child follows the left one, and a leaf is its own left child. A row goes right if its bin minus the shift, as
a byte, is above the threshold: a shift of one turns the missing bin from the lowest into the highest.
"""

from typing import Any, NamedTuple

import numpy as np

from ensembles.compiled import inline, step
from ensembles.trees.types import Bytes, Indices, Words, u8, u32, u64

NEVER = 255
"""A leaf's threshold."""
BLOCK = 1024
"""The most rows that `locate` takes at once."""


class Split(NamedTuple):
    left: int
    column: int
    last_left_bin: int
    missing_right: bool


def unpack_node(node: int) -> Split:
    shift = node >> 8 & 1
    return Split(node >> 32, (node & 0xFFFFFFFF) >> 9, (node & 0xFF) + shift, bool(shift))


@inline
def pack_node(left: int, column: int, shift: int, threshold: int) -> Any:
    return u64(left) << u64(32) | u64(column) << u64(9) | u64(shift) << u64(8) | u64(threshold)


@inline
def left_of(node: int) -> Any:
    return u32(node >> u64(32))


@inline
def column_of(node: int) -> Any:
    return u32(u32(node) >> u32(9))


@inline
def goes_right(node: int, bin_: int) -> Any:
    return u8(bin_ - u8(node >> u64(8) & u64(1))) > u8(node)


@step
def locate(
    columns: Bytes, first_row: int, tree: Words, symmetric: bool, scratch: Indices, positions: Indices
) -> None:
    """Find the leaves of up to a block of consecutive rows in one tree."""
    if not is_small(tree, symmetric):
        _walk_rows(columns, first_row, tree, scratch, positions)
        return
    narrow = scratch.view(np.uint8)[: len(positions)]
    first = sweep(columns, first_row, tree, symmetric, narrow)
    for i in range(len(positions)):
        positions[i] = first + narrow[i]


@inline
def is_small(tree: Words, symmetric: bool) -> bool:
    """Whether a byte can tell its leaves apart."""
    return len(tree) <= (511 if symmetric else 255)


@step
def sweep(columns: Bytes, first_row: int, tree: Words, symmetric: bool, positions: Bytes) -> int:
    """`locate` for a small tree. Returns the node from which the positions are counted."""
    positions[:] = 0
    if symmetric:
        _sweep_levels(columns, first_row, tree, positions)
        return len(tree) // 2
    _sweep_nodes(columns, first_row, tree, positions)
    return 0


@inline
def _sweep_nodes(columns: Bytes, first_row: int, tree: Words, positions: Bytes) -> None:
    """Test every row against every split. In bytes, that is 32 or 64 rows an instruction."""
    for index in range(len(tree)):
        node, here = tree[index], u8(index)
        left = u8(left_of(node))
        if left != here:
            bins = columns[column_of(node), first_row:]
            for i in range(len(positions)):
                child = u8(left + u8(goes_right(node, bins[i])))
                positions[i] = child if positions[i] == here else positions[i]


@inline
def _sweep_levels(columns: Bytes, first_row: int, tree: Words, positions: Bytes) -> None:
    first_of_level = 0
    while 2 * first_of_level + 2 < len(tree):
        node = tree[first_of_level]
        bins = columns[column_of(node), first_row:]
        for i in range(len(positions)):
            positions[i] = u8(2 * positions[i] + u8(goes_right(node, bins[i])))
        first_of_level = 2 * first_of_level + 1


@inline
def _walk_rows(columns: Bytes, first_row: int, tree: Words, moving: Indices, positions: Indices) -> None:
    """Step all rows down together, so that their cache misses overlap, and drop those that have arrived."""
    n_moving = u64(len(positions))
    for i in range(n_moving):
        moving[i], positions[i] = i, 0
    while n_moving:
        n_rows, n_moving = n_moving, u64(0)
        for i in range(n_rows):
            row = moving[n_moving] = moving[i]
            halfway = _descend(tree[positions[row]], columns, u64(first_row) + row)
            positions[row] = _descend(tree[halfway], columns, u64(first_row) + row)
            n_moving += u64(positions[row] != halfway)


@step
def locate_in_all(
    columns: Bytes, row: int, nodes: Words, roots: Indices, moving: Indices, positions: Indices
) -> None:
    """Find one row's leaf in each tree, stepping down all trees together."""
    n_moving = u64(len(positions))
    for tree in range(n_moving):
        moving[tree], positions[tree] = tree, 0
    while n_moving:
        n_trees, n_moving = n_moving, u64(0)
        for i in range(n_trees):
            tree = moving[n_moving] = moving[i]
            before = positions[tree]
            positions[tree] = _descend(nodes[roots[tree] + before], columns, u64(row))
            n_moving += u64(positions[tree] != before)


@inline
def _descend(node: int, columns: Bytes, row: int) -> Any:
    return u32(left_of(node) + u32(goes_right(node, columns[column_of(node), row])))
