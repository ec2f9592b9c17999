"""From the encoded matrix to finite, scaled terms. It is learnt without the target and stored in a model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import model_validator

from ensembles.arrays import Floats, Integers, IntegerVector, Mask, Matrix, Vector, for_kernel
from ensembles.dataset import Dataset, Feature
from ensembles.dense.kernels import encode_categories, encode_numbers
from ensembles.dense.scaling import FAR, Summary, summarise
from ensembles.dense.terms import Terms
from ensembles.stored import Stored

_UNSEEN, _MISSING, _FIRST_LEVEL = 0, 1, 2


class Design(Stored):
    """Every numeric term is a ramp, clip((x − origin) · slope, low, high), with a value of its own for NaN.

    That one form gives a standardised column, a missing-value indicator and a step between two quantiles.
    Every category sets one of its slots. The first of them is neutral: it stands for levels that were too
    rare to learn, or never seen.
    """

    n_features: int
    number_sources: IntegerVector
    ramps: Matrix
    """[5, terms]: half the origin, twice the slope, low, high, and the value for NaN."""
    category_sources: IntegerVector
    starts: IntegerVector
    lookup: IntegerVector
    """From each category's start: the slots for an unseen level, a missing one, and each level in turn."""
    slot_groups: IntegerVector
    slot_shares: Vector
    """Of the training weight."""

    @model_validator(mode="after")
    def _check_indices(self) -> Self:
        sound = (
            self.ramps.shape == (5, len(self.number_sources))
            and np.isfinite(self.ramps).all()
            and _within(self.number_sources, self.n_features)
            and _within(self.category_sources, self.n_features)
            and len(self.starts) == len(self.category_sources) + 1
            and _within(self.starts, len(self.lookup) + 1)
            and np.all(np.diff(self.starts) >= _FIRST_LEVEL)
            and _within(self.lookup, len(self.slot_groups))
            and _within(self.slot_groups, len(self.category_sources))
            and len(self.slot_shares) == len(self.slot_groups)
        )
        if not sound:
            raise ValueError("the design's arrays do not fit together")
        return self

    @classmethod
    def of(
        cls,
        data: Dataset,
        features: Sequence[int] | None = None,
        limit: float = FAR,
        steps: int = 0,
        max_levels: int | None = None,
        margin: float | None = None,
    ) -> Self:
        """Numbers are standardised, and clipped at ±`limit` and `margin` times their range outside it.

        Each may add `steps` ramps between quantiles.
        """
        chosen = range(len(data.features)) if features is None else features
        numbers = np.array([j for j in chosen if data.features[j].kind != "category"], np.int64)
        summary = summarise(data.matrix, numbers, data.weights)
        parts = [_standardised(summary, limit, margin), _indicators(summary), _steps(summary, steps)]

        categories, lookups, shares = [], [], [np.empty(0)]
        for j in chosen:
            if data.features[j].kind == "category":
                lookup, slot_shares = _slots(data, j, max_levels)
                if np.count_nonzero(slot_shares) > 1:
                    categories.append(j)
                    lookups.append(lookup + sum(map(len, shares)))
                    shares.append(slot_shares)
        return cls(
            n_features=len(data.features),
            number_sources=numbers[np.concatenate([columns for columns, _ in parts])],
            ramps=np.hstack([ramps for _, ramps in parts]),
            category_sources=np.array(categories),
            starts=np.cumsum([0, *map(len, lookups)]),
            lookup=np.concatenate([np.empty(0, np.int64), *lookups]),
            slot_groups=np.repeat(np.arange(len(categories)), [len(part) for part in shares[1:]]),
            slot_shares=np.concatenate(shares),
        )

    @property
    def width(self) -> int:
        return 1 + len(self.number_sources) + len(self.slot_groups)

    @cached_property
    def term_sources(self) -> Integers:
        """The feature behind each term after the intercept."""
        return np.concatenate([self.number_sources, self.category_sources[self.slot_groups]])

    @cached_property
    def is_step(self) -> Mask:
        """Which numeric terms are steps between two quantiles."""
        _, _, low, high, _ = self.ramps
        return np.asarray(np.isclose(high - low, 1))

    def encode(self, matrix: Floats, rows: Integers | None = None, dtype: DTypeLike = np.float64) -> Terms:
        if matrix.shape[1] != self.n_features:
            raise ValueError(f"the model reads {self.n_features} features, not {matrix.shape[1]}")
        matrix = for_kernel(matrix)
        rows = np.arange(len(matrix)) if rows is None else rows
        numbers = np.empty((len(rows), len(self.number_sources)), dtype)
        slots = np.empty((len(rows), len(self.category_sources)), np.int64)
        encode_numbers(matrix, rows, self.number_sources, self.ramps, numbers)
        encode_categories(matrix, rows, self.category_sources, self.starts, self.lookup, slots)
        return Terms(numbers, slots, self.slot_groups)

    def level_slots(self, features: Sequence[Feature], max_levels: int) -> dict[str, int]:
        """The slots by name, of those categories that have few enough levels to list."""
        named = {}
        for source, start in zip(self.category_sources, self.starts[:-1], strict=True):
            feature, slots = features[source], self.lookup[start:]
            if len(feature.levels) <= max_levels:
                for level, slot in zip(feature.levels, slots[_FIRST_LEVEL:], strict=False):
                    named[f"{feature.name} = {level}"] = int(slot)
                if slots[_MISSING] != slots[_UNSEEN]:
                    named[f"{feature.name} is missing"] = int(slots[_MISSING])
        return named

    def neutralise(self, weights: NDArray[Any]) -> None:
        """Give neutral slots that no training row set the average weights of their category's levels.

        The slots are the last rows of `weights`.
        """
        table = weights[len(weights) - len(self.slot_groups) :]
        for group, start in enumerate(self.starts[:-1]):
            neutral = self.lookup[start + _UNSEEN]
            if self.slot_shares[neutral] == 0:
                levels = np.flatnonzero(self.slot_groups == group)
                levels = levels[levels != self.lookup[start + _MISSING]]
                table[neutral] = np.average(table[levels], axis=0, weights=self.slot_shares[levels])


def _within(indices: Integers, count: int) -> bool:
    return bool(np.all((indices >= 0) & (indices < count)))


def _standardised(summary: Summary, limit: float, margin: float | None) -> tuple[Integers, Floats]:
    varying = np.flatnonzero(summary.spread > 0)
    half_origin, slope = summary.mean[varying] / 2, 2 / summary.spread[varying]
    low, high = ((end[varying] / 2 - half_origin) * slope for end in (summary.low, summary.high))
    beyond = np.inf if margin is None else margin * (high - low)
    low = np.where(summary.far_below[varying], low, low - beyond)
    high = np.where(summary.far_above[varying], high, high + beyond)
    return varying, np.array([half_origin, slope, *np.clip([low, high], -limit, limit), np.zeros_like(low)])


def _indicators(summary: Summary) -> tuple[Integers, Floats]:
    gappy = np.flatnonzero(summary.has_missing)
    return gappy, np.repeat([[0.0], [1.0], [0.0], [0.0], [1.0]], len(gappy), axis=1)


def _steps(summary: Summary, count: int) -> tuple[Integers, Floats]:
    """Together they let one layer bend a column wherever its values are dense, however skewed it is."""
    half_knots = summary.quantiles(np.linspace(0, 1, count + 1)) / 2
    half_widths = np.diff(half_knots, axis=0)
    wide = half_widths > 1e-300
    columns, steps = np.nonzero((wide & (wide.sum(axis=0) > 1)).T)
    # Centred, so that each is about zero on average.
    low = (steps + 0.5) / max(count, 1) - 1
    width = half_widths[steps, columns]
    ramps = [half_knots[steps, columns] - low * width, 1 / width, low, low + 1, np.zeros_like(low)]
    return columns, np.array(ramps)


def _slots(data: Dataset, feature: int, max_levels: int | None) -> tuple[Integers, Floats]:
    """One category's stretch of the lookup, and its slots' shares."""
    codes = np.nan_to_num(data.matrix[data.active, feature] + _FIRST_LEVEL, nan=_MISSING).astype(np.int64)
    codes[data.matrix[data.active, feature] < 0] = _UNSEEN
    weights = data.weights[data.active] / data.weights.max()
    totals = np.bincount(codes, weights, _FIRST_LEVEL + len(data.features[feature].levels))
    kept = totals > 0
    kept[_UNSEEN] = False
    if max_levels is not None:
        kept[np.argsort(-totals, kind="stable")[max_levels:]] = False
    lookup = np.where(kept, np.cumsum(kept), 0)
    return lookup, np.bincount(lookup, totals / totals.sum()).astype(np.float64)
