"""CART's search for a split, among columns drawn afresh for each node.

Sums are in fixed point, scaled anew for each node, so that deep nodes are as exact as the root.
"""

from typing import Any, NamedTuple

from ensembles.arrays import Floats, Integers
from ensembles.compiled import inline, step
from ensembles.trees.gains import UNIT, best_candidate, score_splits
from ensembles.trees.grower import NO_SPLIT, Growth
from ensembles.trees.machine import random_below, scramble
from ensembles.trees.pairs import FULL_SCALE, gradient_of, hessian_of, round_to_pair
from ensembles.trees.tally import (
    COLUMN_SHIFT,
    MISSING_RIGHT,
    TINY,
    Tally,
    list_by_bin,
    list_tiny,
    repeat_with_missing_right,
)
from ensembles.trees.types import Bytes, Indices, Records, Singles, f32, u8, u32, u64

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
    n_bins: Integers
    has_missing: Bytes
    column_order: Indices
    class_slots: Indices
    totals: Integers
    """The node's pair for each slot."""
    tally: Tally
    gains: Singles


@inline
def choose_splits(search: CartSearch, growth: Growth, first: int, end: int, may_split: bool) -> None:
    for index in range(first, end):
        node = growth.nodes[index]
        rows = growth.rows[node.start : node.stop]
        node.cover, n_slots, gain_scale = _pair_up(search, rows)
        if may_split and n_slots and len(rows) >= 2 * search.rules.min_samples_leaf:
            gain = _choose_split(
                search, growth.columns, rows, u64(n_slots), node, scramble(search.seed[0], index)
            )
            node.gain = gain * gain_scale if gain else NO_SPLIT


@inline
def _pair_up(search: CartSearch, rows: Indices) -> tuple[float, int, float]:
    """The node's weight, its slots (none if it is pure), and what turns its gains into the target's units."""
    target, weights, pairs, totals = search.target, search.weights, search.tally.pairs, search.totals
    first = other = target[rows[0]]
    weight, size, n_values = 0.0, 0.0, 1
    for i in range(len(rows)):
        value = target[rows[i]]
        weight += weights[rows[i]]
        size += weights[rows[i]] * abs(value - first)
        n_values += (value != first) & (value != other)
        other = other if value == first else value
    if n_values == 1:
        return weight, 0, 0.0
    per_weight = FULL_SCALE / weight
    if search.rules.n_classes == 0 or (n_values == 2 and not search.rules.minimise_error):
        per_size, total = FULL_SCALE / (size + 1e-290), 0
        for i in range(len(rows)):
            pairs[i] = round_to_pair(
                weights[rows[i]] * (target[rows[i]] - first) * per_size, weights[rows[i]] * per_weight
            )
            total += pairs[i]
            search.tally.slots[i] = 0
        totals[0] = total
        # The Gini impurity of two classes is twice the variance of an indicator of either.
        impurity = 2 / (other - first) ** 2 if search.rules.n_classes else 1.0
        return weight, 1, impurity * size * size * per_weight / FULL_SCALE
    n_slots = 0
    search.class_slots[:] = 0
    for i in range(len(rows)):
        label, scaled = u32(target[rows[i]]), weights[rows[i]] * per_weight
        if search.class_slots[label] == 0:
            totals[n_slots] = 0
            n_slots += 1
            search.class_slots[label] = n_slots
        slot = search.tally.slots[i] = search.class_slots[label] - u32(1)
        pairs[i] = round_to_pair(scaled, scaled)
        totals[u32(slot)] += pairs[i]
    return weight, n_slots, weight


@inline
def _choose_split(
    search: CartSearch, columns: Bytes, rows: Indices, n_slots: int, node: Records, seed: int
) -> Any:
    """Columns are drawn until there are enough and one of them can split. Returns the gain, or 0."""
    rules, order, tally = search.rules, search.column_order, search.tally
    count_rows = rules.min_samples_leaf > 1
    width = n_slots + u64(count_rows)
    tiny = width == 1 and len(rows) <= TINY and not rules.random_thresholds
    # Two rows are parted equally well by any column that parts them.
    enough = 1 if len(rows) == 2 else rules.max_features
    best, length = f32(0), u64(0)
    for drawn in range(u64(len(order))):
        pick = drawn + u64(random_below(len(order) - drawn, seed, drawn))
        order[drawn], order[pick] = order[pick], order[drawn]
        column, start = order[drawn], length
        bins, n_bins = columns[column], search.n_bins[column]
        if tiny:
            length = list_tiny(tally, bins, rows, column, start)
        elif width == 1:  # Spelt out, so that the compiler drops the loops over slots.
            length = list_by_bin(tally, bins, n_bins, rows, column, u64(1), False, start)
        else:
            length = list_by_bin(tally, bins, n_bins, rows, column, width, count_rows, start)
        if rules.random_thresholds:
            length = _keep_random_threshold(tally, start, length, width, scramble(seed, len(order) + drawn))
        if search.has_missing[column]:
            length = repeat_with_missing_right(tally, start, length, width)
        if length >= LINE or drawn + 1 >= enough:
            best, length = _take_best(search, length, n_slots, len(rows), best, node), u64(0)
            if best > 0 and drawn + 1 >= enough:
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
    tally, totals, least_rows = search.tally, search.totals, search.rules.min_samples_leaf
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
