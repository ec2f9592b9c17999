"""Intervals and sets that hold the truth as often as asked, calibrated on held-out predictions."""

from typing import Self

import numpy as np
from pydantic import model_validator

from ensembles.analysis.scored import Scored
from ensembles.arrays import Floats, Integers, IntegerVector, Mask, Vector
from ensembles.context import Context
from ensembles.dataset import Dataset, Feature, Inputs, Task
from ensembles.dense.scaling import as_counts, thinned
from ensembles.errors import InputError
from ensembles.methods.gradient_boosting import BoostedTrees, GradientBoosting
from ensembles.stored import Stored

_STORED_QUANTILES = 1000
_STORED_LARGEST = 100
_MAX_CALIBRATION_ROWS = 20_000

_MIN_DIFFICULTY_ROWS, _MAX_DIFFICULTY_ROWS = 40, 4000
_DIFFICULTY_ROWS_PER_NANOSECOND = 1e-5
_MAX_DIFFICULTY_FEATURES = 12
_MAX_DIFFICULTY_LEVELS = 256
# Rows that were predicted without error say little about the next one.
_LEAST_DIFFICULTY = 0.05


class Quantiles(Stored):
    """A new row's score is at most `scores[i]` with a probability of at least `levels[i]`."""

    scores: Vector
    levels: Vector

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if not 0 < len(self.scores) == len(self.levels):
            raise ValueError("each score needs one level")
        return self

    @classmethod
    def of(cls, scores: Floats, weights: Floats) -> Self:
        order = scores.argsort()
        counts = as_counts(weights)[order].cumsum()
        spaced = np.linspace(0, len(order) - 1, min(len(order), _STORED_QUANTILES)).round().astype(np.int64)
        kept = np.union1d(spaced, np.arange(len(order))[-_STORED_LARGEST:])
        # The new row is one more, and its score may be the largest.
        return cls(scores=scores[order[kept]], levels=counts[kept] / (counts[-1] + 1))

    def at(self, level: float) -> float | None:
        """None if there were too few rows to promise so much."""
        position = np.searchsorted(self.levels, level - 1e-12)
        return float(self.scores[position]) if position < len(self.scores) else None


class Sets(Stored):
    """A set is the predicted class, and every other that is probable enough."""

    quantiles: Quantiles

    @classmethod
    def calibrate(cls, held_out: Scored) -> Self:
        held_out = held_out.take(thinned(np.arange(len(held_out)), _MAX_CALIBRATION_ROWS))
        scores = _surprise(held_out.outputs, held_out.chosen)
        of_truth = scores[np.arange(len(held_out)), held_out.target.astype(np.int64)]
        return cls(quantiles=Quantiles.of(of_truth, held_out.weights))

    def at(self, level: float, probabilities: Floats, chosen: Integers) -> Mask:
        limit = self.quantiles.at(level)
        return _surprise(probabilities, chosen) <= (np.inf if limit is None else limit)


def _surprise(probabilities: Floats, chosen: Integers) -> Floats:
    scores = 1 - probabilities
    scores[np.arange(len(scores)), chosen] = -1
    return scores


class Difficulty(Stored):
    """Small boosted trees that predict the size of the error, from the prediction and a few features."""

    features: IntegerVector
    trees: BoostedTrees

    @classmethod
    def learn(cls, data: Dataset, rows: Integers, predictions: Floats, errors: Floats) -> Self:
        # One gross error must not decide the widths of its whole region.
        sizes = np.minimum(errors, np.quantile(errors, 0.99))
        sizes = sizes / (sizes.max() or 1.0)
        sizes = sizes / (sizes.mean() or 1.0) + _LEAST_DIFFICULTY
        matrix = data.matrix[rows]
        chosen = _most_telling(matrix, data.features, sizes)
        features = [Feature("prediction", "prediction"), *(data.features[position] for position in chosen)]
        inputs = Inputs(np.column_stack([predictions, matrix[:, chosen]]), features)
        learner = GradientBoosting(
            loss="poisson",
            n_estimators=int(np.clip(len(rows) // 40, 5, 20)),
            learning_rate=0.2,
            max_leaf_nodes=5,
            min_samples_leaf=max(len(rows) // 40, 15),
            max_bins=32,
        )
        trees = learner.fit(Dataset(inputs, Task.REGRESSION, sizes, data.weights[rows]), Context(threads=1))
        return cls(features=chosen, trees=trees)

    def of(self, matrix: Floats, predictions: Floats) -> Floats:
        return self.trees.predict(np.column_stack([predictions, matrix[:, self.features]]))[:, 0]


def _most_telling(matrix: Floats, features: tuple[Feature, ...], sizes: Floats) -> Integers:
    """The features on which one cut best separates large errors from small ones."""
    usable = np.flatnonzero([len(feature.levels) <= _MAX_DIFFICULTY_LEVELS for feature in features])
    if len(usable) <= _MAX_DIFFICULTY_FEATURES:
        return usable
    in_order = (sizes - sizes.mean())[matrix[:, usable].T.argsort(kind="stable")]
    imbalance = np.abs(in_order.cumsum(axis=1)).max(axis=1)
    return np.sort(usable[np.argsort(-imbalance, kind="stable")[:_MAX_DIFFICULTY_FEATURES]])


class Intervals(Stored):
    """An interval is the prediction, plus or minus a multiple of the row's difficulty."""

    quantiles: Quantiles
    difficulty: Difficulty | None
    """None where there were too few rows to learn it."""

    @classmethod
    def calibrate(
        cls, data: Dataset, rows: Integers, predictions: Floats, work: float, rng: np.random.Generator
    ) -> Self:
        """Some rows teach the difficulty, and others calibrate. The more `work` the model took, the more."""
        affordable = int(np.clip(work * _DIFFICULTY_ROWS_PER_NANOSECOND, 400, _MAX_DIFFICULTY_ROWS))
        n_taught = min(len(rows) // 2, affordable)
        drawn = rng.choice(
            len(rows), min(len(rows), n_taught + min(5 * affordable, _MAX_CALIBRATION_ROWS)), False
        )
        rows, predictions = rows[drawn], predictions[drawn]
        with np.errstate(over="ignore"):
            errors = np.nan_to_num(np.abs(data.target[rows] - predictions))
            if n_taught < _MIN_DIFFICULTY_ROWS:
                return cls(quantiles=Quantiles.of(errors, data.weights[rows]), difficulty=None)
            taught, rest = slice(n_taught), slice(n_taught, None)
            difficulty = Difficulty.learn(data, rows[taught], predictions[taught], errors[taught])
            scores = errors[rest] / difficulty.of(data.matrix[rows[rest]], predictions[rest])
        return cls(quantiles=Quantiles.of(scores, data.weights[rows[rest]]), difficulty=difficulty)

    def at(self, level: float, matrix: Floats, predictions: Floats) -> tuple[Floats, Floats]:
        multiple = self.quantiles.at(level)
        if multiple is None:
            highest = np.floor(self.quantiles.levels[-1] * 1e4) / 1e4
            raise InputError(
                "too_few_rows",
                f"This model had too few held-out rows to promise a coverage of {level}. Ask for an "
                f"`interval` of {highest:g} at most, or train on more rows.",
            )
        with np.errstate(over="ignore"):
            reach = multiple * (self.difficulty.of(matrix, predictions) if self.difficulty else 1.0)
            return np.nan_to_num(predictions - reach), np.nan_to_num(predictions + reach)
