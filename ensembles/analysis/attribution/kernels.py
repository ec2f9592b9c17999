"""TreeSHAP as an integral, in time linear in the nodes.

For a column on a leaf's path, let z be the share of the training data that follows its splits, and let o be 1
if the row follows them and else 0. With f(t) = (1 − t)·z + t·o, a column's Shapley value is

    Σ over leaves of  value · ∫₀¹ (o − z) / f(t) · Π over the path's columns of f(t)  dt.

The integrand is a polynomial, so a few Gauss-Legendre points give it exactly. The product is built on the way
down a tree and summed over the leaves on the way up, for a block of rows at once, so the loops vectorise.
"""

from typing import Any, NamedTuple

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.compiled import inline, kernel
from ensembles.trees.types import Bytes, Indices


class Nodes(NamedTuple):
    """All trees' nodes. Children come after their parent, and the right one just after the left."""

    roots: Integers
    left: Indices
    """A leaf is its own left child."""
    binned_column: Indices
    shift: Bytes
    threshold: Bytes
    share: Floats
    """Of the parent's training data."""
    value_row: Indices
    column_of_binned: Integers
    """Not by node: the table's column behind each binned one."""


class Path(NamedTuple):
    """By level, the way from the root to the current node. Level 0 stands for a column not yet split on."""

    node: Integers
    previous: Integers
    """The last level above that was reached by a split on the same column."""
    z: Floats
    inverse: Floats
    """[levels, points]: 1 / f(t) for a row that follows."""
    o: Floats
    """[levels, rows]"""
    products: Floats
    """[levels, points, rows]"""
    sums: Floats
    """[levels, outputs, points, rows]: value times product, over the finished leaves below."""


@kernel
def survey(nodes: Nodes, depth: Indices, reach: Floats) -> None:
    """Fill in each node's depth and its share of all the training data. Roots start at 0 and 1."""
    for node in range(len(depth)):
        left = nodes.left[node]
        if left != node:
            for child in range(left, left + 2):
                depth[child], reach[child] = depth[node] + 1, reach[node] * nodes.share[child]


@kernel
def add_shapley_values(
    bins: Bytes,
    nodes: Nodes,
    values: Floats,
    weights: Floats,
    rule: Floats,
    path: Path,
    latest: Integers,
    totals: Floats,
) -> None:
    """`latest` is all zeros, and `totals` is [columns, outputs, rows].

    `rule` holds each point t, its weight, and 1 / (1 − t).
    """
    turns = totals.shape[1] // values.shape[1]
    for tree in range(len(nodes.roots)):
        level, node = 0, nodes.roots[tree]
        path.node[0] = node
        child = nodes.left[node]
        while child != node:
            level += 1
            column = nodes.column_of_binned[nodes.binned_column[node]]
            path.node[level], path.previous[level], latest[column] = child, latest[column], level
            _descend(bins, nodes, rule, path, level)
            if nodes.left[child] != child:
                node, child = child, nodes.left[child]
                continue
            _reach_leaf(values[nodes.value_row[child]], weights[tree], path, level)
            # Climb until there is a right child to visit, or else the tree is done.
            child = node
            while level and child == node:
                node = child = path.node[level - 1]
                column = nodes.column_of_binned[nodes.binned_column[node]]
                came_from_left = path.node[level] == nodes.left[node]
                _ascend(rule, path, level, came_from_left, totals[column, tree % turns :])
                latest[column] = path.previous[level]
                level -= 1
                if came_from_left:
                    child = nodes.left[node] + 1


@inline
def _descend(bins: Bytes, nodes: Nodes, rule: Floats, path: Path, level: int) -> None:
    """Swap the column's old factor in the product for its new one."""
    parent, child, previous = path.node[level - 1], path.node[level], path.previous[level]
    share, is_right = nodes.share[child], child != nodes.left[parent]
    row_bins, shift, threshold = (
        bins[nodes.binned_column[parent]],
        nodes.shift[parent],
        nodes.threshold[parent],
    )
    o, o_before, z_before = path.o[level], path.o[previous], path.z[previous]
    z = path.z[level] = z_before * share
    for row in range(len(o)):
        o[row] = o_before[row] * ((np.uint8(row_bins[row] - shift) > threshold) == is_right)
    for point in range(rule.shape[1]):
        t, inverse = rule[0, point], path.inverse[previous, point]
        path.inverse[level, point] = 1 / ((1 - t) * z + t)
        stays, leaves = ((1 - t) * z + t) * inverse, (1 - t) * z * inverse
        above, below = path.products[level - 1, point], path.products[level, point]
        for row in range(len(o)):
            below[row] = above[row] * _pick(o[row], o_before[row], stays, leaves, share)


@inline
def _reach_leaf(value: Floats, weight: float, path: Path, level: int) -> None:
    for output in range(len(value)):
        amount = weight * value[output]
        for point in range(path.products.shape[1]):
            sums, products = path.sums[level, output, point], path.products[level, point]
            for row in range(len(sums)):
                sums[row] = amount * products[row]


@inline
def _ascend(rule: Floats, path: Path, level: int, is_first: bool, totals: Floats) -> None:
    """Credit the change in (o − z) / f(t). Over a column's splits on one path, the changes telescope."""
    previous = path.previous[level]
    o, o_before, z, z_before = path.o[level], path.o[previous], path.z[level], path.z[previous]
    for point in range(rule.shape[1]):
        weight, before = rule[1, point], (1 - z_before) * path.inverse[previous, point]
        stays = weight * ((1 - z) * path.inverse[level, point] - before)
        leaves = weight * (-rule[2, point] - before)
        for output in range(path.sums.shape[1]):
            below, above = path.sums[level, output, point], path.sums[level - 1, output, point]
            total = totals[output]
            for row in range(len(o)):
                total[row] += below[row] * _pick(o[row], o_before[row], stays, leaves, 0.0)
            for row in range(len(o)):
                above[row] = below[row] + (0.0 if is_first else above[row])


@inline
def _pick(o: float, o_before: float, stays: float, leaves: float, left_earlier: float) -> Any:
    otherwise = leaves if o_before > 0 else left_earlier
    return stays if o > 0 else otherwise
