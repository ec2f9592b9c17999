"""Kernels over many packed trees: their leaves, their sum, and whether they are trees at all."""

from typing import Any

import numpy as np

from ensembles.arrays import Floats, Mask, for_kernel
from ensembles.compiled import inline, kernel
from ensembles.trees.nodes import BLOCK, NEVER, column_of, is_small, left_of, locate, locate_in_all, sweep
from ensembles.trees.types import Bytes, Indices, Words, u8, u32, u64

# Below this, there are more trees than rows to keep the processor busy.
_FEW_ROWS = 12
# From this many outputs on, a leaf's values fill vector registers.
_WIDE = 8
# Small trees are added this many at a time, so that a total is loaded and stored less often.
_GROUP = 4


def find_leaves(columns: Bytes, nodes: Words, roots: Indices, symmetric: bool = False) -> Indices:
    leaves = np.empty((len(roots) - 1, columns.shape[1]), np.uint32)
    _find_leaves(for_kernel(columns, np.uint8), nodes, roots, symmetric, np.empty(BLOCK, np.uint32), leaves)
    leaves += roots[:-1, None]
    return leaves


@kernel
def _find_leaves(
    columns: Bytes, nodes: Words, roots: Indices, symmetric: bool, scratch: Indices, leaves: Indices
) -> None:
    for tree in range(len(leaves)):
        for start in range(0, columns.shape[1], BLOCK):
            block = leaves[tree, start : start + BLOCK]
            locate(columns, start, nodes[roots[tree] : roots[tree + 1]], symmetric, scratch, block)


@kernel
def add_trees(
    columns: Bytes,
    nodes: Words,
    roots: Indices,
    symmetric: bool,
    value_rows: Indices,
    values: Floats,
    weights: Floats,
    totals: Floats,
) -> None:
    n_rows, n_trees, width = len(totals), len(roots) - 1, values.shape[1]
    turns = u32(totals.shape[1] // width)
    positions, scratch = np.empty(max(BLOCK, n_trees), np.uint32), np.empty(max(BLOCK, n_trees), np.uint32)
    if n_rows < _FEW_ROWS:
        for row in range(n_rows):
            locate_in_all(columns, row, nodes, roots, scratch, positions[:n_trees])
            for index in range(n_trees):
                value_row, output = value_rows[roots[index] + positions[index]], u32(index) % turns
                for k in range(u32(width)):
                    totals[row, output + k] += weights[index] * values[value_row, k]
        return
    all_small = width < _WIDE
    for index in range(n_trees):
        all_small &= is_small(nodes[roots[index] : roots[index + 1]], symmetric)
    if all_small:
        tables, narrow = np.empty((width, _GROUP, 256)), np.zeros((_GROUP, BLOCK), np.uint8)
        for round_start in range(0, n_trees, _GROUP * turns):
            for output in range(turns):
                group = range(round_start + output, min(round_start + _GROUP * turns, n_trees), turns)
                _tabulate(group, roots, symmetric, value_rows, values, weights, tables)
                _add_group(group, columns, nodes, roots, symmetric, tables, narrow, u32(output), totals)
        return
    for index in range(n_trees):
        tree, rows_of_nodes = nodes[roots[index] : roots[index + 1]], value_rows[roots[index] :]
        for start in range(0, n_rows, BLOCK):
            block = totals[start : start + BLOCK]
            locate(columns, start, tree, symmetric, scratch, positions[: len(block)])
            _add_leaves(block, u32(index) % turns, weights[index], values, rows_of_nodes, positions)


@inline
def _tabulate(
    group: range,
    roots: Indices,
    symmetric: bool,
    value_rows: Indices,
    values: Floats,
    weights: Floats,
    tables: Floats,
) -> None:
    """[outputs, trees, positions]: weighted values, which the one-byte positions index directly."""
    tables[:, len(group) :] = 0
    for member, index in enumerate(group):
        rows_of_nodes = value_rows[roots[index] : roots[index + 1]]
        rows_of_nodes = rows_of_nodes[len(rows_of_nodes) // 2 if symmetric else 0 :]
        for k in range(len(tables)):
            for position in range(len(rows_of_nodes)):
                tables[k, member, position] = weights[index] * values[rows_of_nodes[position], k]


@inline
def _add_group(
    group: range,
    columns: Bytes,
    nodes: Words,
    roots: Indices,
    symmetric: bool,
    tables: Floats,
    positions: Bytes,
    output: Any,
    totals: Floats,
) -> None:
    for start in range(0, len(totals), BLOCK):
        block = totals[start : start + BLOCK]
        for member, index in enumerate(group):
            sweep(
                columns,
                start,
                nodes[roots[index] : roots[index + 1]],
                symmetric,
                positions[member, : len(block)],
            )
        for k in range(u32(len(tables))):
            table = tables[k]
            for i in range(len(block)):
                total = block[i, output + k]
                for member in range(_GROUP):
                    total += table[member, positions[member, i]]
                block[i, output + k] = total


@inline
def _add_leaves(
    totals: Floats, output: Any, weight: float, values: Floats, value_rows: Indices, positions: Indices
) -> None:
    for i in range(len(totals)):
        positions[i] = value_rows[positions[i]]
    if values.shape[1] < _WIDE:
        for k in range(u32(values.shape[1])):
            for i in range(len(totals)):
                totals[i, output + k] += weight * values[positions[i], k]
    else:
        for i in range(len(totals)):
            for k in range(values.shape[1]):
                totals[i, k] += weight * values[positions[i], k]


@kernel
def survey(nodes: Words, roots: Indices, symmetric: bool, used: Mask) -> bool:
    """Whether each node but a root has one parent, ahead of it in its tree. Marks the columns in use."""
    for tree in range(len(roots) - 1):
        own = nodes[roots[tree] : roots[tree + 1]]
        if not _is_tree(own, used, np.zeros(len(own) + 1, np.bool_)) or (
            symmetric and not _is_symmetric(own)
        ):
            return False
    return True


@inline
def _is_tree(tree: Words, used: Mask, has_parent: Mask) -> bool:
    """Nothing branches on whether a node is a leaf, which no processor could guess."""
    is_sound = True
    for index in range(u64(len(tree))):
        node = tree[index]
        left, column = u64(left_of(node)), column_of(node)
        if column >= len(used) or left >= u64(len(tree)):
            return False
        is_leaf = (left == index) & (u8(node) == NEVER)
        right = left + u64(1)
        is_split = (index < left) & (right < u64(len(tree))) & ~(has_parent[left] | has_parent[right])
        is_sound &= (has_parent[index] == (index > 0)) & (is_leaf | is_split)
        has_parent[left] |= is_split
        has_parent[right] |= is_split
        used[column] |= is_split
    return is_sound


@inline
def _is_symmetric(tree: Words) -> bool:
    for index in range(len(tree)):
        starts_level = index & (index + 1) == 0
        if not starts_level and u32(tree[index]) != u32(tree[index - 1]):
            return False
    return len(tree) & (len(tree) + 1) == 0
