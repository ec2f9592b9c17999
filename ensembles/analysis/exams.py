"""A model with labelled rows that it has not learnt from.

A published model has learnt from every row of its table, and there a column of noise that it has memorised
would look important. So that table is analysed through twins: the same learner, fitted again on part of it.
"""

import time
from dataclasses import dataclass, replace

import numpy as np

from ensembles.analysis.scored import outputs_of
from ensembles.arrays import Floats, Integers
from ensembles.context import Context
from ensembles.dataset import Dataset, Inputs, Task
from ensembles.dense.scaling import thinned
from ensembles.learner import Learner
from ensembles.methods.committee import Committee
from ensembles.model import Model
from ensembles.selection.selection import Selection
from ensembles.splits import folds

MAX_TEST_ROWS = 5000

_FOLDS = 4
_ENOUGH_TEST_ROWS = 1000
_MIN_TWIN_ROWS, _MAX_TWIN_ROWS = 2000, 100_000
_TWIN_NANOSECONDS = 10e9
_TWIN_SECONDS_LIMIT = 20


@dataclass(frozen=True)
class Exam:
    model: Model
    task: Task
    matrix: Floats
    target: Floats
    weights: Floats

    def thinned(self, count: float) -> "Exam":
        rows = thinned(np.arange(len(self.target)), max(int(count), 1))
        return replace(self, matrix=self.matrix[rows], target=self.target[rows], weights=self.weights[rows])

    def errors(self, outputs: Floats) -> Floats:
        """The outputs, [rows, outputs] or [rows, members, outputs], less what a perfect model would say."""
        truth = self.target[:, None]
        if self.task is Task.CLASSIFICATION:
            truth = (truth == np.arange(outputs.shape[-1])).astype(np.float64)
        return outputs - (truth if outputs.ndim == 2 else truth[:, None])

    def losses(self, matrix: Floats) -> Floats:
        """Each row's squared error, Brier score or negative log density, given these inputs."""
        outputs = outputs_of(self.model, matrix)
        return -outputs[:, 0] if self.task is Task.DENSITY else np.square(self.errors(outputs)).sum(axis=1)


LOSS_NAMES = {Task.CLASSIFICATION: "brier", Task.REGRESSION: "mse", Task.DENSITY: "negative_log_density"}


def twin_learner(learner: Learner, model: Model) -> Learner:
    """What `auto` chose stands in for it, so that a twin has the same members, and needs no search."""
    if not isinstance(model, Selection):
        return learner
    members = [standing.learner for standing in model.leaderboard if standing.weight]
    return Committee.model_validate({"members": members, "weights": model.weights.tolist()})


def twin_exams(learner: Learner, data: Dataset, context: Context) -> tuple[list[Exam], int]:
    """A twin for as many folds as are needed and affordable, and the rows that one has learnt from."""
    size = min(len(data.active), _MAX_TWIN_ROWS)
    while size > _MIN_TWIN_ROWS and learner.work(data.shape._replace(n_rows=size)) > _TWIN_NANOSECONDS:
        size = size * 3 // 4
    data = _only(data, thinned(data.active, size))
    context = replace(context, deadline=time.monotonic() + _TWIN_SECONDS_LIMIT)
    exams: list[Exam] = []
    # Under a time order, the last fold has the most to learn from.
    splits = folds(data, _FOLDS, context.rng())[::-1]
    affordable = max(int(_TWIN_NANOSECONDS // learner.work(data.shape)), 1)
    for key, (train, test) in enumerate(splits[:affordable]):
        twin = learner.fit(train, context.part(key))
        exam = Exam(twin, data.task, data.matrix[test], data.target[test], data.weights[test])
        exams.append(exam.thinned(MAX_TEST_ROWS))
        if count_rows(exams) >= _ENOUGH_TEST_ROWS or context.out_of_time():
            break
    return exams, len(splits[0].train.active) if splits else 0


def count_rows(exams: list[Exam]) -> int:
    return sum(len(exam.target) for exam in exams)


def shares_of_rows(exams: list[Exam]) -> Floats:
    weights = np.concatenate([exam.weights for exam in exams])
    return weights / float(weights.sum())


def _only(data: Dataset, rows: Integers) -> Dataset:
    return replace(
        data,
        inputs=Inputs(data.matrix[rows], data.features),
        target=data.target[rows],
        weights=data.weights[rows],
        groups=None if data.groups is None else data.groups[rows],
        times=None if data.times is None else data.times[rows],
    )
