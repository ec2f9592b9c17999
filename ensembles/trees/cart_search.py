"""CART's search for a split, among columns drawn afresh for each node.

Sums are in fixed point. A target's are scaled anew for each node, so deep nodes are as exact as the root.
"""

from typing import Any, NamedTuple

from ensembles.arrays import Floats, Integers
from ensembles.compiled import inline, step
from ensembles.trees.gains import UNIT, best_candidate, score_splits
from ensembles.trees.grower import DEPTH_FIRST, NO_SPLIT, Growth
from ensembles.trees.machine import random_below, scramble
from ensembles.trees.pairs import FULL_SCALE, gradient_of, hessian_of, make_pair, round_to_pair
from ensembles.trees.tally import (
    COLUMN_SHIFT,
    MISSING_RIGHT,
    TINY,
    Tally,
    list_by_bin,
    list_sparse,
    list_tiny,
    pad_tiny,
    repeat_with_missing_right,
)
from ensembles.trees.types import Bytes, Indices, Records, Singles, f32, i64, u8, u32, u64

LINE = 256
"""Candidates are scored once this many are listed. One more column can add twice as many."""

# An impure node is split even at no gain: XOR has none at its root.
_LEAST_GAIN = 1e-30


class Rules(NamedTuple):
    n_classes: int
    """0 for regression."""
    min_samples_leaf: int
    max_features: int
    random_thresholds: bool
    minimise_error: bool


class CartSearch(NamedTuple):
    rules: Rules
    seed: Integers
    """The current tree's, as the only element."""
    target: Floats
    weights: Floats
    row_pairs: Integers
    """For classes, each row's label and weight, which are scaled once for the whole tree."""
    n_bins: Integers
    has_missing: Bytes
    column_order: Indices
    constant_among: Indices
    """Per column, the start and stop of a node in which it did not vary, and so cannot further down."""
    class_slots: Indices
    tally: Tally
    gains: Singles


@inline
def choose_splits(search: CartSearch, growth: Growth, first: int, end: int, may_split: bool) -> None:
    for index in range(first, end):
        node = growth.nodes[index]
        rows = growth.rows[node.start : node.stop]
        if search.rules.n_classes:
            node.cover, n_slots, gain_scale = _pair_up_classes(search, rows)
        elif len(rows) == 1:
            node.cover, n_slots, gain_scale = search.weights[rows[0]], 0, 0.0
        else:
            node.cover, n_slots, gain_scale = _pair_up_values(search, rows)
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
            node.gain, node.column = _LEAST_GAIN, column
            node.last_left_bin = (i64(first) + i64(second) - 1) // 2 * both_known
            node.missing_right = both_known & (lead * (i64(second) - i64(first)) > 0)
            return


@inline
def _pair_up_values(search: CartSearch, rows: Indices) -> tuple[float, int, float]:
    """The node's weight, its slots (none if it is pure), and what makes its gains comparable with others'."""
    target, weights, pairs = search.target, search.weights, search.tally.pairs
    first, weight, size = target[rows[0]], 0.0, 0.0
    for i in range(len(rows)):
        weight += weights[rows[i]]
        size += weights[rows[i]] * abs(target[rows[i]] - first)
    if size < 1e-290:
        return weight, 0, 0.0
    per_weight, per_size, total = FULL_SCALE / weight, FULL_SCALE / size, 0
    for i in range(len(rows)):
        row_weight = weights[rows[i]]
        pairs[i] = round_to_pair(row_weight * (target[rows[i]] - first) * per_size, row_weight * per_weight)
        total += pairs[i]
    search.tally.totals[0] = total
    return weight, 1, size * size * per_weight / FULL_SCALE


@inline
def _pair_up_classes(search: CartSearch, rows: Indices) -> tuple[float, int, float]:
    """A slot for each class that is present. Of two, one suffices: their Gini terms are equal."""
    pairs, slots, totals, class_slots = (
        search.tally.pairs,
        search.tally.slots,
        search.tally.totals,
        search.class_slots,
    )
    first = other = gradient_of(search.row_pairs[rows[0]])
    total, n_changes = 0, 0
    for i in range(len(rows)):
        row_pair = search.row_pairs[rows[i]]
        label, weight = gradient_of(row_pair), hessian_of(row_pair)
        pairs[i] = make_pair(0 if label == first else weight, weight)
        total += pairs[i]
        n_changes += (label != first) & (label != other)
        other = other if label == first else label
    totals[0] = total
    if n_changes == 0 or (n_changes == 1 and not search.rules.minimise_error):
        return hessian_of(total), n_changes, 2.0
    for i in range(len(rows)):
        class_slots[u32(gradient_of(search.row_pairs[rows[i]]))] = 1
    n_slots = 0
    for label in range(len(class_slots)):
        is_present, class_slots[label], totals[u64(n_slots)] = class_slots[label], n_slots, 0
        n_slots += is_present
    for i in range(len(rows)):
        slots[i], weight = class_slots[u32(gradient_of(search.row_pairs[rows[i]]))], hessian_of(pairs[i])
        pairs[i] = make_pair(weight, weight)
        totals[slots[i]] += pairs[i]
    class_slots[:] = 0
    return hessian_of(total), n_slots, 1.0


@inline
def _choose_split(
    search: CartSearch, columns: Bytes, rows: Indices, n_slots: int, node: Records, seed: int
) -> Any:
    """Columns are drawn until there are enough and one of them can split. Returns the gain, or 0."""
    rules, order, tally, sparse = search.rules, search.column_order, search.tally, search.tally.sparse
    width = n_slots + u64(rules.min_samples_leaf > 1)
    tiny = width == u64(1) and len(rows) <= TINY and not rules.random_thresholds
    best, length = f32(0), u64(0)
    if tiny:
        pad_tiny(tally, rows)
    for i in range(len(rows) if len(sparse.rows) else 0):
        tally.places[rows[i]] = i
    for drawn in range(u64(len(order))):
        column, is_last = _draw_column(order, drawn, seed), i64(drawn) + 1 >= rules.max_features
        settled = search.constant_among[column]
        if not settled[0] <= node.start < node.stop <= settled[1]:
            start, bins, n_bins = length, columns[column], search.n_bins[column]
            # The common cases are spelt out, so that the compiler can drop or unroll their inner loops.
            if tiny and len(rows) <= TINY // 2:
                length = list_tiny(tally, bins, len(rows), column, TINY // 2, start)
            elif tiny:
                length = list_tiny(tally, bins, len(rows), column, TINY, start)
            elif sparse.is_sparse[column] and sparse.starts[column + 1] - sparse.starts[
                column
            ] + n_bins < len(rows):
                length = list_sparse(tally, bins, n_bins, rows, column, n_slots, width, start)
            elif width == u64(1):
                length = list_by_bin(tally, bins, n_bins, rows, column, u64(1), u64(1), start)
            else:
                length = list_by_bin(tally, bins, n_bins, rows, column, n_slots, width, start)
            if length == start + u64(1):
                settled[0], settled[1], length = node.start, node.stop, start
            else:
                if rules.random_thresholds:
                    length = _keep_random_threshold(tally, start, length, width, scramble(seed, ~drawn))
                if search.has_missing[column]:
                    length = repeat_with_missing_right(tally, start, length, width)
        if length >= u64(LINE) or (length and is_last):
            best, length = _take_best(search, length, n_slots, len(rows), best, node), u64(0)
        if best > 0 and is_last:
            break
    if best > 0 and not rules.random_thresholds:
        _move_to_middle_of_gap(columns[node.column], rows, node)
    return best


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
def _take_best(search: CartSearch, length: int, n_slots: int, n_rows: int, best: float, node: Records) -> Any:
    tally, totals, least_rows = search.tally, search.tally.totals, search.rules.min_samples_leaf
    # Whole vectors are quicker than a remainder, and a side of no weight is never allowed.
    for spare in range(u64(8)):
        tally.left_weights[length + spare] = 0
    gains, weight = search.gains[: (length + u64(7)) & ~u64(7)], 0
    for slot in range(n_slots):
        weight += hessian_of(totals[slot])
    score_splits(
        tally.left_sums[0],
        tally.left_weights,
        gradient_of(totals[0]),
        weight,
        UNIT,
        0.0,
        None,
        _LEAST_GAIN,
        gains,
    )
    for slot in range(u64(1), n_slots):
        score_splits(
            tally.left_sums[slot],
            tally.left_weights,
            gradient_of(totals[slot]),
            weight,
            UNIT,
            0.0,
            None,
            None,
            gains,
        )
    if search.rules.minimise_error:
        _score_by_error(tally, totals[:n_slots], gains)
    if least_rows > 1:
        for i in range(len(gains)):
            gains[i] *= f32(least_rows <= tally.left_sums[n_slots, i] <= n_rows - least_rows)
    chosen = best_candidate(gains)
    if chosen < 0 or gains[chosen] <= best:
        return best
    split = tally.splits[chosen]
    node.column, node.last_left_bin = split >> COLUMN_SHIFT, u8(split)
    # Where no row is missing, a missing value takes the heavier side.
    node.missing_right = 2 * tally.left_weights[chosen] < weight
    if search.has_missing[node.column] and _saw_missing(tally, length, split):
        node.missing_right = (split & MISSING_RIGHT) != 0
    return gains[chosen]


@inline
def _saw_missing(tally: Tally, length: int, split: int) -> bool:
    saw, missing = False, split >> COLUMN_SHIFT << COLUMN_SHIFT
    for i in range(length):
        saw |= tally.splits[i] == missing
    return saw


@step
def _score_by_error(tally: Tally, totals: Integers, gains: Singles) -> None:
    """Replace each allowed split's gain by the fall in the weight of misclassified rows."""
    for i in range(len(gains)):
        before = on_left = on_right = 0
        for slot in range(len(totals)):
            total, left = gradient_of(totals[slot]), tally.left_sums[slot, i]
            before, on_left, on_right = max(before, total), max(on_left, left), max(on_right, total - left)
        gains[i] = (on_left + on_right - before) * UNIT + _LEAST_GAIN if gains[i] > 0 else 0


@inline
def _move_to_middle_of_gap(bins: Bytes, rows: Indices, node: Records) -> None:
    gap, first_right = u8(255), u8(node.last_left_bin + 1)
    for i in range(len(rows)):
        gap = min(gap, u8(bins[rows[i]] - first_right))  # Bins on the left wrap round to more than any gap.
    node.last_left_bin += gap // 2 if node.last_left_bin else 0
