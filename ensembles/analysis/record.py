"""What training leaves in a model for reports, explanations and intervals. It holds no row of the table."""

import hashlib
from dataclasses import replace
from typing import Self

import numpy as np

from ensembles.analysis.background import ROWS, make_background
from ensembles.analysis.conformal import Intervals, Sets
from ensembles.analysis.scored import Scored
from ensembles.arrays import Floats, Integers, Mask, Matrix, Vector, sum_by
from ensembles.dataset import Dataset, Feature, Task
from ensembles.errors import InputError
from ensembles.model import Answer
from ensembles.schema import Target
from ensembles.specification import TrainingSpec
from ensembles.stored import Stored
from ensembles.tables import Table

_KEPT_ROWS = 10_000
_KEPT_OUTPUTS = 100_000
_FINGERPRINT_ROWS = 8
_NEED = "Intervals and sets come from the errors on held-out rows"


class Record(Stored):
    spec: TrainingSpec
    """Less the learner, which the predictor has."""
    fingerprint: str
    """Recognises the training table, on which the model must not be judged."""
    baseline: Vector | None
    """The best constant outputs. A density has none."""
    background: Matrix
    held_out: Scored | None = None
    """A sample of the held-out predictions."""
    intervals: Intervals | None = None
    sets: Sets | None = None

    @classmethod
    def of(cls, table: Table, spec: TrainingSpec, data: Dataset) -> Self:
        return cls(
            spec=spec.model_copy(update={"learner": None}),
            fingerprint=fingerprint(table),
            baseline=_best_constant(data),
            background=make_background(data, np.random.default_rng(spec.seed)),
        )

    def validated(self, data: Dataset, rows: Integers, scored: Scored, work: float) -> Self:
        """With what the predictions for these held-out rows teach. `work` is what the model took to fit."""
        rng = np.random.default_rng(self.spec.seed)
        size = min(len(rows), _KEPT_ROWS, max(_KEPT_OUTPUTS // data.n_outputs, 1))
        found: dict[str, Stored] = {"held_out": scored.take(rng.choice(len(rows), size, replace=False))}
        if data.task is Task.CLASSIFICATION:
            found["sets"] = Sets.calibrate(scored)
        elif data.task is Task.REGRESSION:
            found["intervals"] = Intervals.calibrate(data, rows, scored.outputs[:, 0], work, rng)
        return self.model_copy(update=found)

    def cover(
        self, level: float, matrix: Floats, usual: Answer, given: Answer
    ) -> tuple[Floats | None, Mask | None]:
        """Intervals or sets. They are calibrated for the `usual` aggregation, and also hold the `given`."""
        if not 0 < level < 1:
            raise InputError("invalid_parameter", f"`interval` is a share such as 0.9, not {level}.")
        if self.intervals:
            low, high = self.intervals.at(level, matrix, usual.outputs[:, 0])
            values = given.outputs[:, 0]
            return np.column_stack([np.minimum(low, values), np.maximum(high, values)]), None
        if self.sets and usual.winners is not None:
            in_set = self.sets.at(level, usual.outputs, usual.winners)
            in_set[np.arange(len(matrix)), given.winners] = True
            return None, in_set
        if self.baseline is None:
            cause = "A density predicts no target to put an interval around. Leave `interval` out."
        elif self.spec.validation == "none":
            cause = f'{_NEED}, and this model was trained with `validation: "none"`. Train it with "auto".'
        else:
            cause = f"{_NEED}, and this model's table had too few rows, groups or times to hold any out."
        raise InputError("no_intervals", cause)

    def check(self, target: Target, features: tuple[Feature, ...]) -> None:
        """Raises unless a record from a file suits its model. Kernels trust the codes of categories."""
        task, n_outputs = target.task, len(target.labels) or 1
        if self.background.shape != (ROWS, len(features)):
            raise ValueError("the background does not match the inputs")
        for feature, values in zip(features, self.background.T, strict=True):
            if feature.kind == "category" and np.any((values < 0) | (values > len(feature.levels) - 1)):
                raise ValueError("the background holds an unknown category")
        if self.baseline is not None and len(self.baseline) != n_outputs:
            raise ValueError("the baseline does not match the target")
        if self.held_out and (self.held_out.task, self.held_out.outputs.shape[1]) != (task, n_outputs):
            raise ValueError("the held-out predictions do not match the target")
        if (self.intervals and task is not Task.REGRESSION) or (
            self.sets and task is not Task.CLASSIFICATION
        ):
            raise ValueError("the intervals do not match the target")
        if self.intervals and self.intervals.difficulty:
            self.intervals.difficulty.of(self.background, np.zeros(ROWS))


def fingerprint(table: Table) -> str:
    array = None if table.array is None else table.array[:_FINGERPRINT_ROWS]
    first_rows = replace(table, named=table.named.head(_FINGERPRINT_ROWS), array=array).frame.rows()
    beginning = (table.n_rows, table.names, first_rows)
    return hashlib.sha256(ascii(beginning).encode()).hexdigest()[:16]


def _best_constant(data: Dataset) -> Floats | None:
    shares = data.weights / data.weights.sum()
    if data.task is Task.CLASSIFICATION:
        return sum_by(data.classes, shares, data.n_classes)
    return np.array([np.einsum("i,i", shares, data.target)]) if data.task is Task.REGRESSION else None
