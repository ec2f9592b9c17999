"""Growing classification and regression trees, many to a call."""

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.compiled import inline, kernel
from ensembles.trees.binned import Binned
from ensembles.trees.cart_search import LINE, choose_splits
from ensembles.trees.cart_state import CartSearch, Rules
from ensembles.trees.grove import Trees
from ensembles.trees.grower import BEST_FIRST, DEPTH_FIRST, Growth, grower, pack_tree
from ensembles.trees.machine import prefetch, random_below, scramble
from ensembles.trees.pairs import power_of_two_scale, round_to_pair
from ensembles.trees.tally import COPIES, TINY, Tally
from ensembles.trees.types import Indices, i64, u32, u64

_grow = grower(choose_splits)
_NODES_AHEAD = 16


def grow_trees(
    binned: Binned,
    target: Floats,
    weights: Floats,
    rules: Rules,
    max_depth: int | None,
    max_leaves: int | None,
    seeds: Integers,
    bootstrap: bool,
) -> Trees:
    """One tree per seed. The target and the weights should be of moderate size, since they are squared."""
    active = np.flatnonzero(weights > 0)
    n_rows, n_outputs, line = len(active), max(rules.n_classes, 1), 3 * LINE + 16
    n_leaves = min(n_rows, max_leaves or n_rows, 1 << min(max_depth or 32, 32))
    order = BEST_FIRST if max_leaves else DEPTH_FIRST
    growth = Growth.empty(binned.columns, order, max_depth or n_rows, n_rows, n_leaves)
    tally = Tally(
        binned.sparse,
        places=np.empty(len(weights), np.uint32),
        totals=np.empty(n_outputs + 1, np.int64),
        pairs=np.empty(n_rows + TINY, np.int64),
        slots=np.empty(n_rows, np.uint32),
        tiny_rows=np.empty(TINY, np.uint32),
        histogram=np.zeros(COPIES * 256 * (n_outputs + 1), np.int64),
        touched=np.zeros(4, np.uint64),
        running=np.zeros(n_outputs + 1, np.int64),
        splits=np.empty(line, np.uint32),
        left_weights=np.empty(line, np.int32),
        left_sums=np.empty((n_outputs + 1, line), np.int32),
    )
    search = CartSearch(
        rules,
        np.empty(1, np.int64),
        target,
        weights.copy(),
        np.empty(len(weights), np.int64),
        binned.n_bins,
        binned.has_missing,
        column_order=np.empty(len(binned.columns), np.uint32),
        open_columns=np.empty(len(binned.columns), np.uint32),
        constant_among=np.empty((len(binned.columns), 2), np.uint32),
        class_slots=np.zeros(n_outputs, np.uint32),
        tally=tally,
        gains=np.empty(line, np.float32),
    )
    n_nodes = len(seeds) * len(growth.nodes)
    out = Trees(
        np.empty(len(seeds), np.int64),
        np.empty(n_nodes, np.uint64),
        np.empty(n_nodes, np.float32),
        np.empty(n_nodes, np.uint32),
        np.empty((len(seeds) * n_leaves + rules.n_classes, n_outputs)),
    )
    n_nodes, n_values = _grow_trees(
        search, growth, weights, active, seeds, bootstrap, np.full(n_outputs, -1), out
    )
    # The spare ends were never touched, so they take no memory. Class shares, though, can be very wide.
    values = out.values[:n_values].copy() if rules.n_classes else out.values[:n_values]
    return Trees(out.sizes, out.nodes[:n_nodes], out.cover[:n_nodes], out.value_rows[:n_nodes], values)


@kernel
def draw_bag(weights: Floats, active: Integers, seed: int, bag: Floats) -> None:
    """N draws from the N active rows: each row's weight is multiplied by how often it is drawn."""
    bag[:] = 0
    stream = scramble(seed, -1)
    for draw in range(len(active)):
        row = u32(active[random_below(len(active), stream, draw)])
        bag[row] += weights[row]


@kernel
def _grow_trees(
    search: CartSearch,
    growth: Growth,
    weights: Floats,
    active: Integers,
    seeds: Integers,
    bootstrap: bool,
    pure_rows: Integers,
    out: Trees,
) -> tuple[int, int]:
    n_nodes = n_values = 0
    for tree in range(len(seeds)):
        search.seed[0] = seeds[tree]
        if bootstrap:
            draw_bag(weights, active, seeds[tree], search.weights)
        size = out.sizes[tree] = _grow(search, growth, _enlist(search, active, growth.rows))
        pack_tree(growth.nodes[:size], out.nodes[n_nodes:])
        for index in range(size):
            node, ahead = growth.nodes[index], growth.nodes[min(index + _NODES_AHEAD, size - 1)]
            prefetch(search.target, growth.rows[ahead.start])
            prefetch(search.weights, growth.rows[ahead.start])
            out.cover[n_nodes + index], out.value_rows[n_nodes + index] = node.cover, 0
            if not node.left:
                value_row = _value_leaf(
                    search, growth.rows[node.start : node.stop], pure_rows, out.values, n_values
                )
                out.value_rows[n_nodes + index] = value_row
                n_values += value_row == n_values
        n_nodes += size
    return n_nodes, n_values


@inline
def _enlist(search: CartSearch, active: Integers, rows: Indices) -> int:
    """Start a tree afresh, and return the number of its rows."""
    search.constant_among[:] = 0
    for column in range(len(search.column_order)):
        search.column_order[column] = column
    n_rows, total = u64(0), 0.0
    for row in active:
        rows[n_rows] = row
        n_rows += u64(search.weights[u64(row)] > 0)
        total += search.weights[u64(row)]
    if search.rules.n_classes:
        scale = power_of_two_scale(total)
        for row in rows[:n_rows]:
            search.row_pairs[row] = round_to_pair(search.target[row], search.weights[row] * scale)
    return int(i64(n_rows))


@inline
def _value_leaf(search: CartSearch, rows: Indices, pure_rows: Integers, values: Floats, free_row: int) -> int:
    """The row of `values` that holds the leaf's mean or class shares: the free one, unless another serves."""
    target, weights, value = search.target, search.weights, values[free_row]
    first, total, moment, pure = target[rows[0]], 0.0, 0.0, True
    for row in rows:
        total += weights[row]
        moment += weights[row] * (target[row] - first)
        pure &= target[row] == first
    if not search.rules.n_classes:
        value[0] = first + moment / total
        return free_row
    if pure and pure_rows[u32(first)] >= 0:
        return int(pure_rows[u32(first)])
    value[:] = 0
    for row in rows:
        value[u32(target[row])] += weights[row]
    for k in range(len(value)):
        value[k] /= total
    if pure:
        pure_rows[u32(first)] = free_row
    return free_row
