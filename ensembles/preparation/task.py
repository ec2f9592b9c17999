"""Classes or a quantity, and the labels of the classes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ensembles.arrays import Floats, Integers
from ensembles.dataset import Task
from ensembles.errors import InputError
from ensembles.model import Label
from ensembles.preparation.vocabulary import vocabulary
from ensembles.schema import Target
from ensembles.schema.columns import floats
from ensembles.tables import LIMITS, Table
from ensembles.tables.messages import listed, quoted
from ensembles.tables.names import name_of

_FEW_WHOLE_NUMBERS = 10
_RARE_ROWS = 5
_LARGEST_TARGET = 1e150


def choose_target(
    table: Table, name: str, rows: Integers | None, task: Task | None, warnings: list[str]
) -> tuple[Target, Floats]:
    """The target, and its encoded values in `rows`, none of which is missing."""
    whole = table.column(name)
    column, kind = whole if rows is None else whole.gather(rows), table.types[name]
    if kind == "datetime" or (task is Task.REGRESSION and kind == "category"):
        raise InputError(
            "invalid_target",
            f"The target {quoted(name)} is a {kind}, such as {quoted(str(column[0]))}. Regression "
            "needs numbers, and classification a category: `types` sets that when the table is read.",
        )
    if kind == "number":
        _check_finite(table, column, rows)
    if task is None:
        task = (
            _likeliest_task(column, name in table.spellings, warnings)
            if kind == "number"
            else Task.CLASSIFICATION
        )
    if task is Task.REGRESSION:
        values = np.array(floats(column.cast(pl.Float64)))
        if values.min() == values.max():
            warnings.append(f"The target {quoted(name)} is constant, so there is nothing to learn.")
        return Target(name=name, task=task), values

    labels: Sequence[Label]
    if kind == "category":
        labels, codes = vocabulary(column)
        classes = codes.astype(np.float64)
    else:
        distinct = column.unique().sort()
        labels = distinct.to_list()
        classes = np.searchsorted(distinct.to_numpy(), column.to_numpy()).astype(np.float64)
    _check_class_count(name, labels)
    if name in table.spellings:
        words = dict(zip(whole.drop_nulls().unique().sort(), table.spellings[name], strict=True))
        labels = [words[label] for label in labels]
    counts = np.bincount(classes.astype(np.intp))
    if rare := [label for label, count in zip(labels, counts, strict=True) if count < _RARE_ROWS]:
        warnings.append(
            f"Very rare classes of {quoted(name)}, with fewer than {_RARE_ROWS} rows each: {listed(rare)}. "
            "They can hardly be learnt or validated."
        )
    return Target(name=name, task=task, labels=tuple(labels)), classes


def _likeliest_task(column: pl.Series, written_as_text: bool, warnings: list[str]) -> Task:
    if column.head(1_000).n_unique() > 2 * _FEW_WHOLE_NUMBERS:
        return Task.REGRESSION
    distinct = floats(column.unique())
    are_whole = bool((distinct == np.floor(distinct)).all())
    if len(distinct) <= 2 or (written_as_text and are_whole):
        return Task.CLASSIFICATION
    if are_whole and len(distinct) <= _FEW_WHOLE_NUMBERS:
        warnings.append(
            f"The target {quoted(name_of(column))} holds only {len(distinct)} whole numbers, and was taken "
            'for a quantity (regression). If they are classes, set `task` to "classification".'
        )
    return Task.REGRESSION


def _check_finite(table: Table, column: pl.Series, rows: Integers | None) -> None:
    if len(bad := np.flatnonzero(np.abs(floats(column)) > _LARGEST_TARGET)):
        row = int(bad[0] if rows is None else rows[bad[0]])
        raise InputError(
            "invalid_target",
            f"{table.describe(table.column(name_of(column)), row)}. A target must be finite and within "
            f"±{_LARGEST_TARGET:g}, so that its errors can be squared.",
        )


def _check_class_count(name: str, distinct: Sequence[Label]) -> None:
    if len(distinct) == 1:
        raise InputError(
            "single_class",
            f"The target {quoted(name)} has only one class, {quoted(distinct[0])}. It needs two or more.",
        )
    if len(distinct) > LIMITS.classes:
        raise InputError(
            "too_many_classes",
            f"The target {quoted(name)} has {len(distinct):,} classes, and the limit is {LIMITS.classes:,}. "
            "If it is a quantity, it needs the type `number` and the task `regression`.",
        )
