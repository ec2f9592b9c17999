"""Growing one classification or regression tree."""

import numpy as np

from ensembles.arrays import Floats
from ensembles.compiled import kernel
from ensembles.trees.exact_search import ExactSearch, Rules, choose_splits
from ensembles.trees.grove import Trees
from ensembles.trees.grower import BEST_FIRST, DEPTH_FIRST, NODE, Growth, grower, pack_tree
from ensembles.trees.types import Bytes, Indices, Records, Words, u32

_grow = grower(choose_splits)


def grow_cart(
    columns: Bytes,
    target: Floats,
    weights: Floats,
    rules: Rules,
    max_depth: int | None,
    max_leaves: int | None,
) -> Trees:
    """A regression target should be of moderate size, since it is squared."""
    rows = np.flatnonzero(weights > 0).astype(np.uint32)
    n_rows, n_sums = len(rows), max(rules.n_classes, 1) + 1
    capacity = min(n_rows, max_leaves or n_rows, 1 << min(max_depth or 32, 32))
    growth = Growth(
        columns,
        order=BEST_FIRST if max_leaves else DEPTH_FIRST,
        max_depth=max_depth or n_rows,
        rows=rows,
        spare_rows=np.empty_like(rows),
        nodes=np.empty(2 * capacity - 1, NODE),
        frontier=np.empty(capacity, np.uint32),
        priorities=np.empty(capacity),
    )
    search = ExactSearch(
        rules,
        target,
        weights,
        column_order=np.arange(len(columns), dtype=np.uint32),
        row_sums=np.empty((n_rows, 2)),
        row_slots=np.empty_like(rows),
        class_slots=np.empty(n_sums, np.uint32),
        totals=np.empty(n_sums),
        left=np.empty(n_sums),
        bin_sums=np.zeros(256 * n_sums),
        bin_rows=np.zeros(256, np.uint32),
        touched=np.zeros(4, np.uint64),
        present=np.empty(257, np.uint8),
    )
    nodes = growth.nodes[: _grow_nodes(search, growth)]
    packed, value_rows = np.empty(len(nodes), np.uint64), np.zeros(len(nodes), np.uint32)
    values = np.zeros((len(nodes) // 2 + 1, n_sums - 1))
    pure_rows = np.full(n_sums, -1)
    n_values = _finish(
        nodes, rows, target, weights, rules.n_classes > 0, pure_rows, packed, value_rows, values
    )
    return Trees(np.array([len(nodes)]), packed, nodes["cover"].copy(), value_rows, values[:n_values].copy())


@kernel
def _grow_nodes(search: ExactSearch, growth: Growth) -> int:
    return _grow(search, growth, len(growth.rows))


@kernel
def _finish(
    nodes: Records,
    rows: Indices,
    target: Floats,
    weights: Floats,
    has_classes: bool,
    pure_rows: np.ndarray,
    packed: Words,
    value_rows: Indices,
    values: Floats,
) -> int:
    """Pack the nodes and give each leaf its mean or class shares. Returns the rows of `values` in use."""
    pack_tree(nodes, packed)
    n_values = 0
    for index in range(len(nodes)):
        if nodes[index].left:
            continue
        leaf_rows, value = rows[nodes[index].start : nodes[index].stop], values[n_values]
        first, total, pure = target[leaf_rows[0]], 0.0, True
        for row in leaf_rows:
            total += weights[row]
            pure &= target[row] == first
        if has_classes and pure and pure_rows[u32(first)] >= 0:
            value_rows[index] = pure_rows[u32(first)]
            continue
        if has_classes:
            for row in leaf_rows:
                value[u32(target[row])] += weights[row]
            for k in range(len(value)):
                value[k] /= total
            if pure:
                pure_rows[u32(first)] = n_values
        else:
            for row in leaf_rows:
                value[0] += weights[row] * (target[row] - first)
            value[0] = first + value[0] / total
        value_rows[index] = n_values
        n_values += 1
    return n_values
