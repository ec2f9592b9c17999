"""Which columns a model needs, and how its answer moves with each."""

import numpy as np

from ensembles.analysis.columns import Columns
from ensembles.analysis.evaluation import Finding
from ensembles.analysis.exams import LOSS_NAMES, Exam, count_rows, shares_of_rows
from ensembles.analysis.scored import outputs_of
from ensembles.arrays import Floats, Integers
from ensembles.dataset import Label
from ensembles.dense.scaling import thinned
from ensembles.model import Model
from ensembles.schema import Schema
from ensembles.tables import ColumnType

_NANOSECONDS = 3e9
_MIN_ROWS = 50
_SHUFFLED_ROWS, _MAX_SHUFFLES = 10_000, 10
_GRID_POINTS, _GRID_LEVELS = 20, 10
_DEPENDENCE_ROWS = 300


class ColumnImportance(Finding):
    column: str
    importance: float
    """How much the loss rises when this column is shuffled."""
    standard_error: float


class Importance(Finding):
    metric: str
    loss: float
    """With nothing shuffled."""
    rows: int
    columns: list[ColumnImportance]
    """The most important first."""


class Dependence(Finding):
    column: str
    type: ColumnType
    values: list[Label | None]
    """Quantiles of the column, or its commonest categories."""
    outputs: list[list[float]]
    """For each value, the mean outputs if all rows had it: one number, or each class's probability."""


def permutation_importance(exams: list[Exam], columns: Columns) -> Importance:
    affordable = _NANOSECONDS / (len(columns.names) * exams[0].model.cost())
    exams = [exam.thinned(max(affordable, _MIN_ROWS) / len(exams)) for exam in exams]
    n_rows, shares = count_rows(exams), shares_of_rows(exams)
    shuffles = int(np.clip(min(affordable, _SHUFFLED_ROWS) // n_rows, 1, _MAX_SHUFFLES))
    plain = np.concatenate([exam.losses(exam.matrix) for exam in exams])
    found, rng = [], np.random.default_rng(0)
    for column, name in enumerate(columns.names):
        rises = [
            np.concatenate([_shuffled_losses(exam, columns.features(column), rng) for exam in exams]) - plain
            for _ in range(shuffles)
        ]
        rise = np.mean(rises, axis=0)
        mean = float(shares @ rise)
        error = float(np.linalg.norm(shares * (rise - mean)))
        found.append(ColumnImportance(column=name, importance=mean, standard_error=error))
    found.sort(key=lambda one: -one.importance)
    return Importance(metric=LOSS_NAMES[exams[0].task], loss=shares @ plain, rows=n_rows, columns=found)


def _shuffled_losses(exam: Exam, features: slice, rng: np.random.Generator) -> Floats:
    """In place, because copying a wide table for each of its columns would take quadratic time."""
    original = exam.matrix[:, features].copy()
    exam.matrix[:, features] = rng.permutation(original)
    losses = exam.losses(exam.matrix)
    exam.matrix[:, features] = original
    return losses


def partial_dependence(model: Model, inputs: Schema, matrix: Floats, names: list[str]) -> list[Dependence]:
    columns = Columns.of(inputs.features)
    affordable = _NANOSECONDS / (len(names) * _GRID_POINTS * model.cost())
    averaged = thinned(np.arange(len(matrix)), int(np.clip(affordable, 10, _DEPENDENCE_ROWS)))
    found = []
    for position in map(columns.names.index, names):
        column, features, varied = inputs.columns[position], columns.features(position), matrix[averaged]
        grid = matrix[_grid_rows(matrix[:, features.start], column.type), features]
        outputs = []
        for point in grid:
            varied[:, features] = point
            outputs.append(outputs_of(model, varied).mean(axis=0).tolist())
        values = [column.decode(value) for value in grid[:, 0].tolist()]
        found.append(Dependence(column=column.name, type=column.type, values=values, outputs=outputs))
    return [one for one in found if one.values]


def most_swaying(model: Model, matrix: Floats, columns: Columns) -> list[str]:
    """The columns by how much shuffling them moves the outputs. Unlike importance, this needs no labels."""
    plain, sway = outputs_of(model, matrix), {}
    for column, name in enumerate(columns.names):
        shuffled, features = matrix.copy(), columns.features(column)
        shuffled[:, features] = np.roll(matrix[:, features], 1, axis=0)
        sway[name] = np.abs(outputs_of(model, shuffled) - plain).mean()
    return sorted(sway, key=lambda name: -sway[name])


def _grid_rows(values: Floats, kind: ColumnType) -> Integers:
    """Rows that hold the values to try. Taking a date from a row keeps its calendar parts in step."""
    rows = np.flatnonzero(values >= 0 if kind == "category" else np.isfinite(values))
    _, first, counts = np.unique(values[rows], return_index=True, return_counts=True)
    if kind == "category":
        first = first[np.argsort(-counts, kind="stable")[:_GRID_LEVELS]]
    elif len(first) > _GRID_POINTS:
        quantiles = np.linspace(0.02, 0.98, _GRID_POINTS) * len(rows)
        first = first[np.unique(np.searchsorted(counts.cumsum(), quantiles))]
    return rows[first]
