"""CART's search for a split, among columns drawn afresh for each node."""

from typing import Any

from ensembles.compiled import inline, step
from ensembles.trees.cart_pairs import pair_up_classes, pair_up_values
from ensembles.trees.cart_scores import LEAST_GAIN, take_best
from ensembles.trees.cart_state import CartSearch
from ensembles.trees.grower import DEPTH_FIRST, NO_SPLIT, Growth
from ensembles.trees.machine import random_below, scramble
from ensembles.trees.pairs import hessian_of
from ensembles.trees.tally import (
    TINY,
    Tally,
    list_by_bin,
    list_sparse,
    list_tiny,
    pad_tiny,
    repeat_with_missing_right,
)
from ensembles.trees.types import Bytes, Indices, Records, f32, i64, u8, u64

LINE = 256
"""Candidates are scored once this many are listed. One more column can add twice as many."""


@inline
def choose_splits(search: CartSearch, growth: Growth, first: int, end: int, may_split: bool) -> None:
    for index in range(first, end):
        node = growth.nodes[index]
        rows = growth.rows[node.start : node.stop]
        if search.rules.n_classes:
            node.cover, n_slots, gain_scale = pair_up_classes(search, rows)
        elif len(rows) == 1:
            node.cover, n_slots, gain_scale = search.weights[rows[0]], 0, 0.0
        else:
            node.cover, n_slots, gain_scale = pair_up_values(search, rows)
        if not (may_split and n_slots and len(rows) >= 2 * search.rules.min_samples_leaf):
            continue
        seed = scramble(search.seed[0], index)
        if len(rows) == 2 and growth.order == DEPTH_FIRST and not search.rules.random_thresholds:
            _part_two_rows(search, growth.columns, rows, node, seed)
        else:
            gain = _choose_split(search, growth.columns, rows, u64(n_slots), node, seed)
            node.gain = gain * gain_scale if gain else NO_SPLIT


@inline
def _draw_column(order: Indices, drawn: int, seed: int) -> Any:
    pick = drawn + u64(random_below(u64(len(order)) - drawn, seed, drawn))
    order[drawn], order[pick] = order[pick], order[drawn]
    return order[drawn]


@inline
def _part_two_rows(search: CartSearch, columns: Bytes, rows: Indices, node: Records, seed: int) -> None:
    """A third of a deep tree's splits. Any column that parts them is as good as another."""
    for drawn in range(u64(len(search.column_order))):
        column = _draw_column(search.column_order, drawn, seed)
        first, second = columns[column, rows[0]], columns[column, rows[1]]
        if first != second:
            lead = hessian_of(search.tally.pairs[1]) - hessian_of(search.tally.pairs[0])
            both_known = min(first, second) > 0
            node.gain, node.column = LEAST_GAIN, column
            node.last_left_bin = (i64(first) + i64(second) - 1) // 2 * both_known
            node.missing_right = both_known & (lead * (i64(second) - i64(first)) > 0)
            return


@inline
def _choose_split(
    search: CartSearch, columns: Bytes, rows: Indices, n_slots: int, node: Records, seed: int
) -> Any:
    """Columns are drawn until there are enough and one of them can split. Returns the gain, or 0."""
    rules, tally = search.rules, search.tally
    width = n_slots + u64(rules.min_samples_leaf > 1)
    tiny = width == u64(1) and len(rows) <= TINY and not rules.random_thresholds
    if tiny:
        pad_tiny(tally, rows)
    for i in range(len(rows) if len(tally.sparse.rows) and not tiny else 0):
        tally.places[rows[i]] = i
    best, n_drawn = f32(0), u64(0)
    while best == 0 and n_drawn < u64(len(columns)):
        n_wanted = max(n_drawn + u64(1), u64(rules.max_features))
        n_open, n_drawn, length = _draw_open_columns(search, node, n_drawn, n_wanted, seed), n_wanted, u64(0)
        for at in range(n_open):
            column, start = search.open_columns[at], length
            length = _list_column(search, columns[column], rows, column, n_slots, width, tiny, start)
            if length == start + u64(1):
                settled = search.constant_among[column]
                settled[0], settled[1], length = node.start, node.stop, start
            else:
                if rules.random_thresholds:
                    length = _keep_random_threshold(tally, start, length, width, scramble(seed, ~column))
                if search.has_missing[column]:
                    length = repeat_with_missing_right(tally, start, length, width)
            if length >= u64(LINE) or (at + u64(1) == n_open and length):
                best, length = take_best(search, length, n_slots, len(rows), best, node), u64(0)
    if best > 0 and not rules.random_thresholds:
        _move_to_middle_of_gap(columns[node.column], rows, node)
    return best


@inline
def _draw_open_columns(search: CartSearch, node: Records, first: int, end: int, seed: int) -> Any:
    """In a loop of its own and without a branch, since no predictor could guess which columns are settled."""
    n_open, start, stop = u64(0), node.start, node.stop
    for drawn in range(first, end):
        column = search.open_columns[n_open] = _draw_column(search.column_order, drawn, seed)
        n_open += u64((start < search.constant_among[column, 0]) | (stop > search.constant_among[column, 1]))
    return n_open


@inline
def _list_column(
    search: CartSearch, bins: Bytes, rows: Indices, column: int, n_slots: int, width: int, tiny: bool, at: int
) -> Any:
    """The common cases are spelt out, so that the compiler can drop or unroll their inner loops."""
    tally, sparse, one = search.tally, search.tally.sparse, u64(1)
    if tiny and len(rows) <= TINY // 2:
        return list_tiny(tally, bins, len(rows), column, TINY // 2, at)
    if tiny:
        return list_tiny(tally, bins, len(rows), column, TINY, at)
    n_bins = search.n_bins[column]
    if sparse.is_sparse[column] and sparse.starts[column + 1] - sparse.starts[column] + n_bins < len(rows):
        return list_sparse(tally, bins, n_bins, rows, column, n_slots, width, at)
    if width == one:
        return list_by_bin(tally, bins, n_bins, rows, column, one, one, at)
    return list_by_bin(tally, bins, n_bins, rows, column, n_slots, width, at)


@step
def _keep_random_threshold(tally: Tally, first: int, end: int, width: int, seed: int) -> Any:
    """The split of missing values from all others stays a candidate too."""
    first += u64(u8(tally.splits[first]) == 0)
    if first + u64(1) >= end:
        return end
    cut = tally.splits[first] + random_below(tally.splits[end - u64(1)] - tally.splits[first], seed, 0)
    kept = first
    while tally.splits[kept + u64(1)] <= cut:
        kept += u64(1)
    tally.splits[first], tally.left_weights[first] = cut, tally.left_weights[kept]
    for slot in range(width):
        tally.left_sums[slot, first] = tally.left_sums[slot, kept]
    return first + u64(1)


@inline
def _move_to_middle_of_gap(bins: Bytes, rows: Indices, node: Records) -> None:
    gap, first_right = u8(255), u8(node.last_left_bin + 1)
    for i in range(len(rows)):
        gap = min(gap, u8(bins[rows[i]] - first_right))  # Bins on the left wrap round to more than any gap.
    node.last_left_bin += gap // 2 if node.last_left_bin else 0
