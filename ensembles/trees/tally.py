"""Listing the splits of one column within a CART node.

Deep trees are mostly tiny nodes, so this costs in proportion to a node's rows, not to the column's bins.
"""

from typing import Any, NamedTuple

from ensembles.arrays import Integers
from ensembles.compiled import inline
from ensembles.trees.machine import trailing_zeros
from ensembles.trees.pairs import gradient_of, hessian_of, make_pair
from ensembles.trees.types import Bytes, Indices, Sums, Words, u8, u64

TINY = 8
"""Up to this many rows, comparing all with all beats a histogram."""

MISSING_RIGHT = 1 << 8
COLUMN_SHIFT = 9


class Tally(NamedTuple):
    # The node's rows, in its own order: each adds its pair to one slot of its bin.
    pairs: Integers
    slots: Indices
    # Scratch space, all zero between columns.
    histogram: Integers
    """[bin, slot], flat."""
    touched: Words
    running: Integers
    # The line of candidates.
    splits: Indices
    """The column, the side for missing values and the last bin on the left."""
    left_weights: Sums
    left_sums: Sums
    """[slot, candidate]"""


@inline
def list_tiny(tally: Tally, bins: Bytes, rows: Indices, column: int, at: int) -> Any:
    """For one slot. Each row's bin is a candidate; the line's new length is returned."""
    splits, n_rows = tally.splits, u64(len(rows))
    for i in range(n_rows):
        splits[at + i] = column << COLUMN_SHIFT | bins[rows[i]]
    for i in range(at, at + n_rows):
        left = 0
        for j in range(n_rows):
            left += tally.pairs[j] if splits[at + j] <= splits[i] else 0
        tally.left_sums[0, i], tally.left_weights[i] = gradient_of(left), hessian_of(left)
    return at + n_rows


@inline
def list_by_bin(
    tally: Tally, bins: Bytes, n_bins: int, rows: Indices, column: int, width: int, count_rows: bool, at: int
) -> Any:
    """Each bin that holds a row is a candidate, in rising order. The last slot counts rows, if asked."""
    histogram, touched, few_rows = tally.histogram, tally.touched, 2 * len(rows) < n_bins
    for i in range(len(rows)):
        bin_ = u64(bins[rows[i]])
        histogram[bin_ * width + (u64(0) if width == 1 else u64(tally.slots[i]))] += tally.pairs[i]
        if count_rows:
            histogram[bin_ * width + width - u64(1)] += make_pair(1, 0)
        if few_rows:
            touched[bin_ >> u64(6)] |= u64(1) << (bin_ & u64(63))
    running = 0
    if few_rows:
        for word in range(u64(n_bins // 64 + 1)):
            bits, touched[word] = touched[word], 0
            while bits:
                running = _drain(tally, word * u64(64) + trailing_zeros(bits), column, width, running, at)
                at += u64(1)
                bits &= bits - u64(1)
    else:
        for bin_ in range(u64(n_bins + 1)):
            before, running = running, _drain(tally, bin_, column, width, running, at)
            at += u64(running != before)
    if width > 1:
        tally.running[:width] = 0
    return at


@inline
def _drain(tally: Tally, bin_: int, column: int, width: int, running: int, at: int) -> Any:
    for slot in range(width):
        pair, tally.histogram[bin_ * width + slot] = tally.histogram[bin_ * width + slot], 0
        running += pair
        if width > 1:
            tally.running[slot] += pair
        tally.left_sums[slot, at] = gradient_of(running if width == 1 else tally.running[slot])
    tally.splits[at], tally.left_weights[at] = column << COLUMN_SHIFT | bin_, hessian_of(running)
    return running


@inline
def repeat_with_missing_right(tally: Tally, first: int, end: int, width: int) -> Any:
    missing = first
    while missing < end and u8(tally.splits[missing]):
        missing += u64(1)
    if missing == end:
        return end
    for i in range(first, end):
        copy = i + end - first
        tally.splits[copy] = tally.splits[i] | MISSING_RIGHT
        tally.left_weights[copy] = tally.left_weights[i] - tally.left_weights[missing]
        for slot in range(width):
            tally.left_sums[slot, copy] = tally.left_sums[slot, i] - tally.left_sums[slot, missing]
    return end + end - first
