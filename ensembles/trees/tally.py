"""Listing the splits of one column within a CART node.

Deep trees are mostly tiny nodes, so this costs in proportion to a node's rows, not to the column's bins.
"""

from typing import Any, NamedTuple

from ensembles.arrays import Integers
from ensembles.compiled import inline, step
from ensembles.trees.machine import trailing_zeros
from ensembles.trees.pairs import gradient_of, hessian_of, make_pair
from ensembles.trees.sparse import Sparse
from ensembles.trees.types import Bytes, Indices, Sums, Words, i64, u8, u32, u64

TINY = 8
"""Up to this many rows, comparing all with all beats a histogram."""

COPIES = 4
MISSING_RIGHT = 1 << 8
COLUMN_SHIFT = 9


class Tally(NamedTuple):
    sparse: Sparse
    places: Indices
    """Each row's position in the node, if there are sparse columns. Stale for rows outside it."""
    totals: Integers
    """The node's pair for each slot."""
    # The node's rows, in its own order: each adds its pair to one slot of its bin.
    pairs: Integers
    slots: Indices
    tiny_rows: Indices
    # Scratch space, all zero between columns.
    histogram: Integers
    """[copy, bin, slot], flat."""
    touched: Words
    running: Integers
    # The line of candidates.
    splits: Indices
    """The column, the side for missing values and the last bin on the left."""
    left_weights: Sums
    left_sums: Sums
    """[slot, candidate]"""


@inline
def pad_tiny(tally: Tally, rows: Indices) -> None:
    """Fill a tiny node up with copies of its last row that weigh nothing."""
    for i in range(TINY):
        tally.tiny_rows[i] = rows[u32(min(i, len(rows) - 1))]
        tally.pairs[u32(len(rows) + i)] = 0


@inline
def list_tiny(tally: Tally, bins: Bytes, n_rows: int, column: int, padded: int, at: int) -> Any:
    """For one slot. Each row's bin is a candidate, unless all are equal; the line's new length is returned.

    `padded` is a constant, so that the loops unroll.
    """
    splits, differences = tally.splits[at:], u8(0)
    for i in range(u64(padded)):
        bin_ = bins[tally.tiny_rows[i]]
        splits[i] = column << COLUMN_SHIFT | bin_
        differences |= bin_ ^ bins[tally.tiny_rows[0]]
    if not differences:
        return at + u64(1)
    for i in range(u64(n_rows)):
        left = 0
        for j in range(padded):
            left += tally.pairs[j] * i64(splits[j] <= splits[i])
        tally.left_sums[0, at + i], tally.left_weights[at + i] = gradient_of(left), hessian_of(left)
    return at + u64(n_rows)


@inline
def list_by_bin(
    tally: Tally, bins: Bytes, n_bins: int, rows: Indices, column: int, n_slots: int, width: int, at: int
) -> Any:
    """Each bin that holds a row is a candidate, in rising order. A slot beyond `n_slots` counts rows."""
    histogram, touched, running = tally.histogram, tally.touched, 0
    if 2 * len(rows) < n_bins:
        for i in range(u64(len(rows))):
            bin_ = u64(bins[rows[i]])
            _add(tally, i, bin_ * width, n_slots, width, 1)
            touched[bin_ >> u64(6)] |= u64(1) << (bin_ & u64(63))
        for word in range(u64(n_bins // 64 + 1)):
            bits, touched[word] = touched[word], 0
            while bits:
                running = _drain(tally, word * u64(64) + trailing_zeros(bits), column, width, running, at)
                at += u64(1)
                bits &= bits - u64(1)
    else:
        # Successive rows often share a bin. Given a copy of the histogram each, they need not wait in line.
        size = u64(n_bins + 1) * width
        n_spread = u64(len(rows)) & ~u64(COPIES - 1) if u64(len(rows)) > u64(8) * size else u64(0)
        for i in range(u64(0), n_spread, u64(COPIES)):
            for copy in range(u64(COPIES)):
                _add(tally, i + copy, copy * size + u64(bins[rows[i + copy]]) * width, n_slots, width, 1)
        for i in range(n_spread, u64(len(rows))):
            _add(tally, i, u64(bins[rows[i]]) * width, n_slots, width, 1)
        for cell in range(size if n_spread else u64(0)):
            for copy in range(u64(1), u64(COPIES)):
                histogram[cell] += histogram[copy * size + cell]
                histogram[copy * size + cell] = 0
        return _drain_all(tally, n_bins, column, width, at)
    if width > u64(1):
        tally.running[:width] = 0
    return at


@step
def list_sparse(
    tally: Tally, bins: Bytes, n_bins: int, rows: Indices, column: int, n_slots: int, width: int, at: int
) -> Any:
    """The same for a column that is mostly one bin: all rows start there, and the few others are moved."""
    sparse, histogram = tally.sparse, tally.histogram
    usual = u64(sparse.usual_bins[column]) * width
    for slot in range(width):
        histogram[usual + slot] = tally.totals[slot] if slot < n_slots else make_pair(len(rows), 0)
    for row in sparse.rows[sparse.starts[column] : sparse.starts[column + 1]]:
        i = min(u64(tally.places[row]), u64(len(rows) - 1))
        if rows[i] == row:
            _add(tally, i, u64(bins[row]) * width, n_slots, width, 1)
            _add(tally, i, usual, n_slots, width, -1)
    return _drain_all(tally, n_bins, column, width, at)


@inline
def _drain_all(tally: Tally, n_bins: int, column: int, width: int, at: int) -> Any:
    running = 0
    for bin_ in range(u64(n_bins + 1)):
        before, running = running, _drain(tally, bin_, column, width, running, at)
        at += u64(running != before)
    if width > u64(1):
        tally.running[:width] = 0
    return at


@inline
def _add(tally: Tally, i: int, first_cell: int, n_slots: int, width: int, sign: int) -> None:
    tally.histogram[first_cell + (u64(0) if n_slots == u64(1) else u64(tally.slots[i]))] += (
        sign * tally.pairs[i]
    )
    if width > n_slots:
        tally.histogram[first_cell + n_slots] += make_pair(sign, 0)


@inline
def _drain(tally: Tally, bin_: int, column: int, width: int, running: int, at: int) -> Any:
    for slot in range(width):
        pair, tally.histogram[bin_ * width + slot] = tally.histogram[bin_ * width + slot], 0
        running += pair
        if width > u64(1):
            tally.running[slot] += pair
        tally.left_sums[slot, at] = gradient_of(running if width == u64(1) else tally.running[slot])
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
