"""Which column plays which part, and which rows count."""

from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from ensembles.arrays import Floats, Integers
from ensembles.dataset import Shape, Task
from ensembles.errors import InputError
from ensembles.preparation.task import choose_target
from ensembles.schema import Target
from ensembles.schema.columns import CALENDAR_PARTS, floats
from ensembles.tables import Table
from ensembles.tables.messages import counted, quoted
from ensembles.tables.names import find_columns

_WEIGHT_BITS = 24


class Roles(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    target: str | None = None
    """The column to predict. A density needs none."""
    task: Task | None = None
    """Left out, text, booleans or just two values mean classification, and other numbers regression."""
    ignore: tuple[str, ...] = ()
    """Columns that the model neither learns from nor asks for."""
    weight: str | None = None
    """A column of relative row weights. A row of weight zero affects nothing."""


class Inspection(NamedTuple):
    target: Target
    shape: Shape
    warnings: list[str]


class Selection(NamedTuple):
    """The part of a table that is learnt from."""

    table: Table
    target: Target
    inputs: list[str]
    rows: Integers | None
    """None for all of them."""
    values: Floats
    weights: Floats
    group: str | None
    time: str | None
    warnings: list[str]

    def column(self, name: str) -> pl.Series:
        return _gather(self.table.column(name), self.rows)


def inspect(table: Table, roles: Roles, group: str | None = None, time: str | None = None) -> Inspection:
    """All that can be known quickly. It reads only the columns of the target, weight, group and time."""
    chosen = select(table, roles, group, time)
    n_dates = sum(table.types[name] == "datetime" for name in chosen.inputs)
    n_features = len(chosen.inputs) + n_dates * len(CALENDAR_PARTS)
    shape = Shape(chosen.target.task, len(chosen.values), n_features, max(len(chosen.target.labels), 1))
    return Inspection(chosen.target, shape, chosen.warnings)


def select(table: Table, roles: Roles, group: str | None, time: str | None) -> Selection:
    def find(name: str | None, role: str) -> str | None:
        where = f"For `{role}`, the table"
        return None if name is None else find_columns([name], table.types, "unknown_column", where)[0]

    name, weight = find(roles.target, "target"), find(roles.weight, "weight")
    group, time = find(group, "group"), find(time, "time")
    ignored = find_columns(
        list(dict.fromkeys(roles.ignore)), table.types, "unknown_column", "For `ignore`, the table"
    )
    if name is not None and name in (weight, group, *ignored):
        raise InputError(
            "conflicting_roles", f"The target {quoted(name)} cannot be a weight, a group or ignored."
        )
    if name is None and roles.task not in (None, Task.DENSITY):
        raise InputError("missing_target", f"Name the column to predict as `target`: {roles.task} needs one.")
    others = {name, weight, group, *ignored}
    inputs = [column for column in table.types if column not in others]
    if not inputs:
        raise InputError("no_features", "No column is left to learn from. Ignore fewer, or add some.")

    warnings: list[str] = []
    weights = np.ones(table.n_rows) if weight is None else _read_weights(table, weight)
    kept = weights > 0
    if name is not None and roles.task is Task.DENSITY:
        warnings.append(f"A density has no target, so {quoted(name)} was left out.")
        name = None
    if name is not None:
        kept &= _labelled(table, name, kept, warnings)
    rows = None if kept.all() else np.flatnonzero(kept)
    if name is None:
        target, values = Target(name=None, task=Task.DENSITY), np.zeros(np.count_nonzero(kept))
    else:
        target, values = choose_target(table, name, rows, roles.task, warnings)
    if time is not None:
        _check_times(table, time, kept)
    weights = weights if rows is None else weights[rows]
    weights = weights if weight is None else _relative(weights)
    return Selection(table, target, inputs, rows, values, weights, group, time, warnings)


def _gather(column: pl.Series, rows: Integers | None) -> pl.Series:
    return column if rows is None else column.gather(rows)


def _present(column: pl.Series) -> np.ndarray:
    return ~np.isnan(column.to_numpy()) if column.dtype.is_float() else column.is_not_null().to_numpy()


def _labelled(table: Table, name: str, weighted: np.ndarray, warnings: list[str]) -> np.ndarray:
    present = _present(table.column(name))
    dropped = np.count_nonzero(weighted & ~present)
    if dropped == np.count_nonzero(weighted):
        raise InputError("missing_target", f"The target {quoted(name)} has no value in any row that counts.")
    if dropped:
        warnings.append(f"Dropped {counted(int(dropped), 'row')} where the target {quoted(name)} is missing.")
    return present


def _read_weights(table: Table, name: str) -> Floats:
    if table.types[name] not in ("number", "boolean"):
        raise InputError(
            "invalid_weight", f"Weights must be numbers, and {quoted(name)} is a {table.types[name]}."
        )
    column = table.column(name)
    weights = floats(column.cast(pl.Float64))
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            "invalid_weight",
            f"{table.describe(column, int(bad[0]))}. A weight cannot be negative, infinite or missing.",
        )
    if not weights.any():
        raise InputError("invalid_weight", f"Every weight in {quoted(name)} is zero, so no row would count.")
    return weights


def _relative(weights: Floats) -> Floats:
    """Of mean 1, and rounded, so that their scale leaves no trace even in the last bits."""
    weights = np.maximum(weights / weights.max(), 1e-100)
    fractions, exponents = np.frexp(weights / weights.mean())
    return np.asarray(np.ldexp(np.rint(np.ldexp(fractions, _WEIGHT_BITS)), exponents - _WEIGHT_BITS))


def _check_times(table: Table, name: str, kept: np.ndarray) -> None:
    if table.types[name] not in ("number", "datetime"):
        raise InputError(
            "invalid_time",
            f"A time order needs dates or numbers, and {quoted(name)} is a {table.types[name]}.",
        )
    times = floats(table.column(name).to_physical())
    if len(bad := np.flatnonzero(kept & ~np.isfinite(times))):
        raise InputError("invalid_time", f"Column {quoted(name)} has no time in {table.place(int(bad[0]))}.")
