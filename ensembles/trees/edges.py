"""Choosing where a column's bins end."""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.compiled import kernel, step
from ensembles.context import map_threads, row_blocks

MAX_BINS = 255

_SAMPLE_ROWS = 50_000
_LARGEST = float(np.finfo(np.float64).max)


class Resolution(NamedTuple):
    exact: int = MAX_BINS
    """Up to this many distinct values each get a bin."""
    quantiles: int = MAX_BINS
    """Beyond that, there are this many bins: at most as many."""


def find_edges(matrix: Floats, columns: Integers, resolution: Resolution, threads: int = 1) -> list[Floats]:
    """Per column: an edge between every two distinct values if they fit, else quantiles of a sample."""
    all_rows = np.arange(len(matrix))
    if len(matrix) <= _SAMPLE_ROWS:
        return _edges_of_rows(matrix, all_rows, columns, resolution, threads)[0]
    sample = np.sort(np.random.default_rng(0).integers(len(matrix), size=_SAMPLE_ROWS))
    edges, n_distinct = _edges_of_rows(matrix, sample, columns, resolution, threads)
    # The sample may have missed rare values that deserve a bin.
    few = np.flatnonzero(n_distinct <= resolution.exact)
    for position, exact in zip(
        few, _edges_of_rows(matrix, all_rows, columns[few], resolution, threads)[0], strict=True
    ):
        edges[position] = exact
    return edges


def _edges_of_rows(
    matrix: Floats, rows: Integers, columns: Integers, resolution: Resolution, threads: int
) -> tuple[list[Floats], Integers]:
    edges = np.empty((len(columns), resolution.exact))
    n_edges, n_distinct = np.empty((2, len(columns)), np.int64)

    def handle(group: slice) -> None:
        values = np.empty((group.stop - group.start, len(rows)))
        _gather_columns(matrix, rows, columns[group], values)
        values.sort(axis=1)
        _cut_sorted(
            values,
            resolution.quantiles,
            np.empty(len(rows), np.int64),
            edges[group],
            n_edges[group],
            n_distinct[group],
        )

    # Neighbouring columns share cache lines, so they are read together, in as much memory as is cheap.
    group_size = int(np.clip(2_000_000 // max(len(rows), 1), 1, max(8, 100_000 // max(len(rows), 1))))
    map_threads(
        handle, row_blocks(len(columns), group_size), threads if len(rows) * len(columns) > 100_000 else 1
    )
    return [row[:count] for row, count in zip(edges, n_edges, strict=True)], n_distinct


@kernel
def _gather_columns(matrix: Floats, rows: Integers, columns: Integers, values: Floats) -> None:
    for i in range(len(rows)):
        row = matrix[rows[i]]
        for j in range(len(columns)):
            values[j, i] = row[columns[j]]


@kernel
def _cut_sorted(
    values: Floats, n_quantiles: int, counts: Integers, edges: Floats, n_edges: Integers, n_distinct: Integers
) -> None:
    max_bins = edges.shape[1]
    for j in range(len(values)):
        distinct = values[j]
        size = n_distinct[j] = _collapse_runs(distinct, counts)
        capacity = _bin_capacity(counts[:size], n_quantiles) if size > max_bins else 1.0
        count, filled = 0, 0.0
        for i in range(size - 1):
            filled += min(counts[i], capacity)
            next_is_nearer_next_bin = filled + min(counts[i + 1], capacity) / 2 >= (count + 1) * capacity
            if next_is_nearer_next_bin and count < max_bins - 1:
                edges[j, count] = _between(distinct[i], distinct[i + 1])
                count += 1
        n_edges[j] = count


@step
def _collapse_runs(values: Floats, counts: Integers) -> int:
    """Move the distinct values to the front, and count each. Sorting has put NaN last."""
    size = 0
    for value in values:
        if np.isnan(value):
            break
        if size == 0 or value != values[size - 1]:
            values[size], counts[size] = value, 0
            size += 1
        counts[size - 1] += 1
    return size


@step
def _bin_capacity(counts: Integers, max_bins: int) -> float:
    """Rows per bin, when a value with more rows than that still takes only one bin."""
    capacity = np.inf
    while True:
        rows, full_bins = 0, 0
        for count in counts:
            rows += count if count < capacity else 0
            full_bins += count >= capacity
        smaller = rows / max(max_bins - full_bins, 1)
        if smaller >= capacity:
            return capacity
        capacity = smaller


@step
def _between(low: float, high: float) -> float:
    """A value in [low, high), whatever their size."""
    middle = max(low, -_LARGEST) / 2 + min(high, _LARGEST) / 2
    return middle if low <= middle < high else low
