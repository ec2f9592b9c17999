"""Boosting's histograms: the sum of the rows' gradient pairs in every bin of every column."""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Integers
from ensembles.compiled import kernel, step
from ensembles.context import map_threads, row_blocks
from ensembles.trees.binned import Binned
from ensembles.trees.machine import prefetch
from ensembles.trees.types import Bytes, Indices, u32, u64

_PREFETCH_ROWS = 16


class RowBins(NamedTuple):
    """The bins row by row, and where each column's bins lie in a histogram.

    A column that is mostly one bin lists only its other entries; that bin gets what is left of the total.
    """

    starts: Indices
    has_missing: Bytes
    usual_bins: Bytes
    dense: Bytes
    dense_starts: Indices
    sparse_ends: Integers
    sparse_slots: Indices


def by_rows(binned: Binned, threads: int) -> RowBins:
    columns, n_rows = binned.columns, binned.columns.shape[1]
    starts = np.concatenate([[0], binned.n_bins + 1]).cumsum().astype(np.uint32)
    sparse = binned.sparse
    dense_columns = np.flatnonzero(~sparse.is_sparse)
    dense = np.empty((n_rows, len(dense_columns)), np.uint8)
    blocks = row_blocks(n_rows, max(-(-n_rows // threads), 50_000))
    map_threads(lambda rows: _transpose(columns, dense_columns, rows.start, dense[rows]), blocks, threads)
    ends, slots = _sparse_by_rows(columns, sparse.starts, sparse.rows, starts)
    return RowBins(starts, binned.has_missing, sparse.usual_bins, dense, starts[dense_columns], ends, slots)


@kernel
def _transpose(columns: Bytes, chosen: Integers, first_row: int, rows: Bytes) -> None:
    for start in range(0, len(rows), 256):
        block = rows[start : start + 256]
        for j in range(len(chosen)):
            bins = columns[chosen[j], first_row + start :]
            for i in range(len(block)):
                block[i, j] = bins[i]


@kernel
def _sparse_by_rows(
    columns: Bytes, row_starts: Integers, rows: Indices, starts: Indices
) -> tuple[Integers, Indices]:
    ends, slots = np.zeros(columns.shape[1] + 2 if len(rows) else 0, np.int64), np.empty(len(rows), np.uint32)
    counts, cursors = ends[2:], ends[1:]
    for row in rows:
        counts[row] += 1
    for row in range(len(counts)):
        counts[row] += cursors[row]
    for column in range(len(columns)):
        for row in rows[row_starts[column] : row_starts[column + 1]]:
            slots[cursors[row]] = starts[column] + columns[column, row]
            cursors[row] += 1
    return ends, slots


@step
def build_histogram(bins: RowBins, rows: Indices, pairs: Integers, histogram: Integers) -> None:
    histogram[:] = 0
    dense, starts, width = bins.dense, bins.dense_starts, u64(bins.dense.shape[1])
    n_rows = u64(len(rows))
    n_grouped = n_rows & ~u64(3)
    # Four rows at a time share the loop's overhead and the look-up of each column's start.
    for i in range(u64(0), n_grouped, u64(4)):
        if i + u64(_PREFETCH_ROWS + 4) <= n_rows:
            for ahead in range(u64(_PREFETCH_ROWS), u64(_PREFETCH_ROWS + 4)):
                row = u64(rows[i + ahead])
                prefetch(dense, row * width)
                prefetch(dense, row * width + width - u64(1))
                prefetch(pairs, row)
        a, b, c, d = rows[i], rows[i + u64(1)], rows[i + u64(2)], rows[i + u64(3)]
        pair_a, pair_b, pair_c, pair_d = pairs[a], pairs[b], pairs[c], pairs[d]
        for j in range(width):
            start = u64(starts[j])
            histogram[start + dense[a, j]] += pair_a
            histogram[start + dense[b, j]] += pair_b
            histogram[start + dense[c, j]] += pair_c
            histogram[start + dense[d, j]] += pair_d
    for row in rows[n_grouped:]:
        for j in range(width):
            histogram[u32(starts[j] + dense[row, j])] += pairs[row]
    if len(bins.sparse_slots):
        for row in rows:
            pair = pairs[row]
            for entry in range(u64(bins.sparse_ends[row]), u64(bins.sparse_ends[row + u32(1)])):
                histogram[bins.sparse_slots[entry]] += pair
