"""CART's search for a split: float64 sums per bin, built for one drawn column at a time.

Deep trees are mostly tiny nodes, so everything here costs in proportion to a node's rows, not to the bins.
"""

from typing import Any, NamedTuple

import numpy as np

from ensembles.arrays import Floats
from ensembles.compiled import inline, step
from ensembles.trees.grower import NO_SPLIT, Growth
from ensembles.trees.machine import random_below, scramble, trailing_zeros
from ensembles.trees.types import Bytes, Indices, Records, Words, i64, u32, u64

_ROWS_TO_FILL_MOST_BINS = 400


class Rules(NamedTuple):
    n_classes: int
    """0 for regression."""
    min_samples_leaf: int
    max_features: int
    random_thresholds: bool
    minimise_error: bool
    seed: int


class ExactSearch(NamedTuple):
    """Slot 0 of all sums is the weight. The others hold the centred target, or a class's weight each."""

    rules: Rules
    target: Floats
    weights: Floats
    column_order: Indices
    # The current node's rows, in its own order: the weight and an amount, and that amount's slot.
    row_sums: Floats
    row_slots: Indices
    class_slots: Indices
    totals: Floats
    left: Floats
    bin_sums: Floats
    bin_rows: Indices
    touched: Words
    present: Bytes


@inline
def choose_splits(search: ExactSearch, growth: Growth, first: int, end: int, may_split: bool) -> None:
    for index in range(first, end):
        node = growth.nodes[index]
        rows = growth.rows[node.start : node.stop]
        width = _gather(search, rows)
        node.cover = search.totals[0]
        if may_split and width > 1 and len(rows) >= 2 * search.rules.min_samples_leaf:
            _choose_split(search, growth.columns, rows, width, node, scramble(search.rules.seed, index))


@inline
def _gather(search: ExactSearch, rows: Indices) -> int:
    """Copy out the node's rows, and return how many sums describe them: 1 if it is pure."""
    row_sums, totals = search.row_sums, search.totals
    first = search.target[rows[0]]
    weight, moment, other, n_values = 0.0, 0.0, first, 1
    for i in range(len(rows)):
        value = search.target[rows[i]]
        row_sums[i, 0], row_sums[i, 1] = search.weights[rows[i]], value - first
        weight += row_sums[i, 0]
        moment += row_sums[i, 0] * row_sums[i, 1]
        n_values += (value != first) & (value != other)
        other = other if value == first else value
    totals[0] = weight
    if n_values == 1:
        return 1
    if search.rules.n_classes == 0 or (n_values == 2 and not search.rules.minimise_error):
        # The Gini impurity of two classes is twice the variance of an indicator of either.
        mean, scale = moment / weight, np.sqrt(2) / (other - first) if search.rules.n_classes else 1.0
        for i in range(len(rows)):
            row_sums[i, 1] = row_sums[i, 0] * (row_sums[i, 1] - mean) * scale
        totals[1] = 0
        return 2
    width = 1
    search.class_slots[:] = 0
    for i in range(len(rows)):
        label = u32(row_sums[i, 1] + first)
        if search.class_slots[label] == 0:
            search.class_slots[label], totals[width] = width, 0
            width += 1
        search.row_slots[i], row_sums[i, 1] = search.class_slots[label], row_sums[i, 0]
        totals[search.row_slots[i]] += row_sums[i, 0]
    return width


@inline
def _choose_split(
    search: ExactSearch, columns: Bytes, rows: Indices, width: int, node: Records, seed: int
) -> None:
    order = search.column_order
    best, n_tried = NO_SPLIT, 0
    for drawn in range(len(order)):
        pick = drawn + random_below(len(order) - drawn, seed, 2 * drawn)
        order[drawn], order[pick] = order[pick], order[drawn]
        column, luck = order[drawn], scramble(seed, 2 * drawn + 1)
        # Spelling out the common case lets the compiler drop its inner loops.
        if width == 2 and search.rules.min_samples_leaf == 1 and not search.rules.random_thresholds:
            best, varies = _try_column(search, columns[column], rows, u64(2), True, node, column, luck, best)
        else:
            best, varies = _try_column(
                search, columns[column], rows, u64(width), False, node, column, luck, best
            )
        n_tried += varies
        if n_tried >= search.rules.max_features and best != NO_SPLIT:
            break
    node.gain = best


@inline
def _try_column(
    search: ExactSearch,
    bins: Bytes,
    rows: Indices,
    width: int,
    plain: bool,
    node: Records,
    column: int,
    luck: int,
    best: float,
) -> tuple[float, bool]:
    """Record the column's best split in the node if it beats `best`; also say whether the column varies."""
    present = search.present[: _sum_by_bin(search, bins, rows, width, plain)]
    sums, left, totals, rules = search.bin_sums, search.left, search.totals, search.rules
    has_missing, n_present = int(present[0] == 0), len(present)
    cut = -1
    if not plain and rules.random_thresholds and n_present > 1:
        lowest = int(present[has_missing]) - has_missing
        cut = lowest + int(random_below(present[n_present - 1] - lowest, luck, 0))
    for missing_right in range(1 + has_missing):
        for k in range(width):
            left[k] = 0
        n_left, chosen, chosen_weight = 0, -1, 0.0
        for i in range(u64(missing_right), u64(n_present - 1)):
            for k in range(width):
                left[k] += sums[present[i] * width + k]
            if not plain:
                n_left += search.bin_rows[present[i]]
                too_small = min(n_left, len(rows) - n_left) < rules.min_samples_leaf
                if too_small or (cut >= 0 and not present[i] <= cut < present[i + u64(1)]):
                    continue
            gain = (
                _error_gain(left, totals, width)
                if not plain and rules.minimise_error
                else _gain(left, totals, width)
            )
            if gain > best:
                best, chosen, chosen_weight = gain, i64(i), left[0]
        if chosen >= 0:
            low, high = int(present[chosen]), int(present[chosen + 1])
            node.column = column
            node.last_left_bin = 0 if low == 0 else cut if cut >= 0 else (low + high - 1) // 2
            node.missing_right = missing_right if has_missing else 2 * chosen_weight < totals[0]
    for bin_ in present:
        search.bin_rows[bin_] = 0
        for k in range(width):
            sums[bin_ * width + k] = 0
    return best, n_present > 1


@inline
def _sum_by_bin(search: ExactSearch, bins: Bytes, rows: Indices, width: int, plain: bool) -> int:
    """Add the rows up, list the bins that they fall in, and return the list's length."""
    sums, row_sums, touched, present = search.bin_sums, search.row_sums, search.touched, search.present
    few_rows = len(rows) < _ROWS_TO_FILL_MOST_BINS
    for i in range(len(rows)):
        bin_ = u64(bins[rows[i]])
        weight, amount = row_sums[i, 0], row_sums[i, 1]
        sums[bin_ * width] += weight
        sums[bin_ * width + (u64(1) if width == 2 else u64(search.row_slots[i]))] += amount
        if not plain:
            search.bin_rows[bin_] += u32(1)
        if few_rows:
            touched[bin_ >> u64(6)] |= u64(1) << (bin_ & u64(63))
    count = u64(0)
    if few_rows:
        for word in range(u64(4)):
            bits, touched[word] = touched[word], 0
            while bits:
                present[count] = word * u64(64) + trailing_zeros(bits)
                count += u64(1)
                bits &= bits - u64(1)
    else:
        for bin_ in range(u64(256)):
            present[count] = bin_
            count += u64(sums[bin_ * width] > 0)
    return int(i64(count))


@inline
def _gain(left: Floats, totals: Floats, width: int) -> Any:
    """The rise in Σₖ Gₖ²/H, in a form that subtracts no large numbers."""
    total, left_weight = totals[0], left[0]
    squares = 0.0
    for k in range(u64(1), width):
        squares += (left[k] * total - (totals[k] * left_weight if width > 2 else 0.0)) ** 2
    # Rounding can eat a right side of next to no weight.
    right_weight = max(total - left_weight, total * 1e-13)
    return squares / (total * left_weight * right_weight + 1e-300)


@step
def _error_gain(left: Floats, totals: Floats, width: int) -> Any:
    """The fall in the weight of misclassified rows."""
    before = on_left = on_right = 0.0
    for k in range(u64(1), width):
        before, on_left = max(before, totals[k]), max(on_left, left[k])
        on_right = max(on_right, totals[k] - left[k])
    return max(on_left + on_right - before, 0.0)
