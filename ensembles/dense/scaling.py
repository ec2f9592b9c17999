"""Where a column's values lie, for any floats: tiny, huge, infinite or missing."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import FiniteFloat

from ensembles.arrays import Floats, Integers, Mask, for_kernel
from ensembles.dataset import Dataset, Task
from ensembles.dense.kernels import find_ranges, sum_powers
from ensembles.stored import Stored

LARGEST = float(np.finfo(np.float64).max)
FAR = 1e9
"""A value this many times its column's usual range away is treated like an infinite one."""

_SMALLEST_SPREAD = 1e-307
_SAMPLE_ROWS = 2048


class Summary(NamedTuple):
    """Of each column. Far and infinite values count as the column's `low` or `high`."""

    low: Floats
    high: Floats
    far_below: Mask
    far_above: Mask
    has_missing: Mask
    mean: Floats
    spread: Floats
    """The standard deviation; zero for a constant."""
    sample: Floats
    """[rows, columns], each column sorted, with NaN last for what is not finite."""

    def quantiles(self, shares: Floats) -> Floats:
        """[shares, columns], unweighted."""
        return np.clip(_quantiles(self.sample, shares), self.low, self.high)


def summarise(matrix: Floats, columns: Integers, weights: Floats) -> Summary:
    rows = np.flatnonzero(weights > 0)
    sample = matrix[np.ix_(thinned(rows, _SAMPLE_ROWS), columns)]
    sample[np.isinf(sample)] = np.nan
    sample.sort(axis=0)
    lower, median, upper = _quantiles(sample, np.array([0.05, 0.5, 0.95]))
    with np.errstate(over="ignore"):
        reach = np.where(upper > lower, FAR * (upper - lower), np.inf)
        fences = np.clip([median - reach, median + reach], -LARGEST, LARGEST)

    found = np.repeat([[np.inf], [-np.inf], [0], [0], [0]], len(columns), axis=1)
    find_ranges(matrix, rows, columns, fences, found)
    low, high = np.where(found[0] <= found[1], found[:2], 0.0)

    half_range = np.maximum(high / 2 - low / 2, _SMALLEST_SPREAD)
    half_origin = np.clip(median, low, high) / 2
    sums = np.zeros((3, len(columns)))
    frame = np.array([low, high, half_origin, 1 / half_range])
    sum_powers(matrix, rows, columns, weights / weights.max(), frame, sums)
    first, second = sums[1:] / np.maximum(sums[0], _SMALLEST_SPREAD)
    spread = 2 * np.sqrt(np.clip(second - first**2, 0, 0.25)) * half_range
    spread[spread < _SMALLEST_SPREAD] = 0
    mean = 2 * (half_origin + first * half_range)
    return Summary(low, high, found[2] > 0, found[3] > 0, found[4] > 0, mean, spread, sample)


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    positions = np.rint(np.outer(shares, last)).astype(np.int64)
    return np.nan_to_num(np.take_along_axis(ordered, positions, axis=0))


def thinned(rows: Integers, count: int) -> Integers:
    """At most `count` of the rows, always the same ones. A fixed stride could fall in step with a cycle."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


def as_counts(weights: Floats) -> Floats:
    """Relative weights, scaled to add up to the number of equal rows that would be as informative (Kish)."""
    scaled: Floats = weights / weights.max()
    return scaled * float(scaled.sum() / (scaled @ scaled))


class Scale(Stored):
    """Takes a numeric target to mean 0 and variance 1, and back."""

    mean: FiniteFloat = 0.0
    spread: FiniteFloat = 1.0

    @classmethod
    def of(cls, data: Dataset) -> Self:
        if data.task is not Task.REGRESSION:
            return cls()
        values, weights = data.target[data.active], data.weights[data.active]
        # A power of two divides without rounding.
        unit = float(np.ldexp(0.5, np.frexp(np.abs(values).max())[1]))
        values, weights = values / unit, weights / weights.max()
        mean = values[0] + np.average(values - values[0], weights=weights)
        variance = np.average((values - mean) ** 2, weights=weights)
        return cls(mean=mean * unit, spread=np.sqrt(variance) * unit)

    def standardise(self, values: Floats) -> Floats:
        return for_kernel((values / 2 - self.mean / 2) / (self.spread or 1.0) * 2)

    def restore(self, standard: Floats) -> Floats:
        with np.errstate(over="ignore"):
            halves = standard * (self.spread / 2) + self.mean / 2
        return 2 * np.maximum(np.minimum(halves, LARGEST / 2), -LARGEST / 2)
