"""Predictions beside the truth, with no inputs: all that metrics and their plots need."""

from typing import Self

import numpy as np
from pydantic import model_validator

from ensembles.analysis.metrics import measure
from ensembles.arrays import Floats, Integers, IntegerVector, Matrix, Vector
from ensembles.dataset import Task
from ensembles.model import Density, Model
from ensembles.stored import Stored


def outputs_of(model: Model, matrix: Floats) -> Floats:
    """What a model is judged by: its outputs, but a density's log density."""
    return model.log_density(matrix)[:, None] if isinstance(model, Density) else model.predict(matrix)


class Scored(Stored):
    task: Task
    target: Vector
    outputs: Matrix
    weights: Vector
    chosen: IntegerVector
    """The predicted classes; zeros for other tasks."""

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if not 0 < len(self.target) == len(self.outputs) == len(self.weights) == len(self.chosen):
            raise ValueError("each row needs a target, outputs, a weight and a choice")
        if not (self.weights.min() > 0 and np.isfinite(self.weights.sum())):
            raise ValueError("weights must be positive")
        positions = (self.target, self.chosen) if self.task is Task.CLASSIFICATION else ()
        if not all(0 <= classes.min() <= classes.max() < self.outputs.shape[1] for classes in positions):
            raise ValueError("a class is out of range")
        return self

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Integers) -> "Scored":
        return Scored(
            task=self.task,
            target=self.target[rows],
            outputs=self.outputs.take(rows, axis=0),
            weights=self.weights[rows],
            chosen=self.chosen[rows],
        )

    def metrics(self) -> dict[str, float]:
        return measure(self.task, self.target, self.outputs, self.weights, self.chosen)

    def always(self, outputs: Floats) -> "Scored":
        """The same rows, answered by a constant."""
        answers = {
            "outputs": np.tile(outputs, (len(self), 1)),
            "chosen": np.full(len(self), outputs.argmax()),
        }
        return self.model_copy(update=answers)
