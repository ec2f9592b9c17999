"""A finished node in one word, and the ways from a tree's root to a row's leaf.

From the low bits up: threshold (8), shift (1), binned column (23), position of the left child (32). The right
child follows the left one, and a leaf is its own left child. A row goes right if its bin minus the shift, as
a byte, is above the threshold: a shift of one turns the missing bin from the lowest into the highest.
"""

from typing import Any, NamedTuple

from ensembles.compiled import inline, step
from ensembles.trees.types import Bytes, Indices, Words, u8, u32, u64

NEVER = 255
"""A leaf's threshold."""
BLOCK = 1024
"""The most rows that `locate` takes at once."""

_LANES = 32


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
    columns: Bytes, first_row: int, tree: Words, symmetric: bool, narrow: Bytes, positions: Indices
) -> None:
    """Find the leaves of consecutive rows in one tree. `narrow` is scratch space for a block of rows."""
    first_leaf = len(tree) // 2 if symmetric else 0
    if len(tree) - first_leaf > 256:
        for lane in range(0, len(positions), _LANES):
            _walk_rows(columns, first_row + lane, tree, positions[lane : lane + _LANES])
        return
    narrow = narrow[: len(positions)]
    narrow[:] = 0
    if symmetric:
        _sweep_levels(columns, first_row, tree, narrow)
    else:
        _sweep_nodes(columns, first_row, tree, narrow)
    for i in range(len(positions)):
        positions[i] = first_leaf + narrow[i]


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
    """Counts positions from the first leaf."""
    first_of_level = 0
    while 2 * first_of_level + 2 < len(tree):
        node = tree[first_of_level]
        bins = columns[column_of(node), first_row:]
        for i in range(len(positions)):
            positions[i] = u8(2 * positions[i] + u8(goes_right(node, bins[i])))
        first_of_level = 2 * first_of_level + 1


@inline
def _walk_rows(columns: Bytes, first_row: int, tree: Words, positions: Indices) -> None:
    """Step many rows down together, so that their cache misses overlap."""
    positions[:] = 0
    moved = u32(1)
    while moved:
        moved = u32(0)
        for i in range(len(positions)):
            node = tree[positions[i]]
            child = u32(left_of(node) + u32(goes_right(node, columns[column_of(node), u64(first_row + i)])))
            moved |= child ^ positions[i]
            positions[i] = child


@step
def locate_in_all(columns: Bytes, row: int, nodes: Words, roots: Indices, positions: Indices) -> None:
    """Find one row's leaf in each tree, stepping down many trees together."""
    for lane in range(0, len(positions), _LANES):
        lanes, starts = positions[lane : lane + _LANES], roots[lane:]
        lanes[:] = 0
        moved = u32(1)
        while moved:
            moved = u32(0)
            for i in range(len(lanes)):
                node = nodes[starts[i] + lanes[i]]
                child = u32(left_of(node) + u32(goes_right(node, columns[column_of(node), u64(row)])))
                moved |= child ^ lanes[i]
                lanes[i] = child
