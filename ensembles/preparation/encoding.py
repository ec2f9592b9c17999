"""Learning a schema from the rows that count, and encoding them."""

import re
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from ensembles.arrays import Floats, Integers
from ensembles.dataset import Dataset, Inputs
from ensembles.errors import InputError
from ensembles.preparation.example import typical_row
from ensembles.preparation.hazards import find_hazards
from ensembles.preparation.roles import Roles, Selection, select
from ensembles.preparation.vocabulary import vocabulary
from ensembles.schema import BooleanColumn, CategoryColumn, Column, DateColumn, NumberColumn, Schema, Target
from ensembles.schema.columns import CalendarPart, calendar_parts, floats, seconds
from ensembles.schema.inputs import side_by_side
from ensembles.schema.request import Conventions
from ensembles.tables import Table
from ensembles.tables.messages import listed, quoted
from ensembles.tables.names import name_of

# What an unnamed first column is called here, and by pandas.
_INDEX_NAME = re.compile(r"column_1|Unnamed: 0|__index_level_0__")
_CYCLE_DAYS: dict[CalendarPart, int] = {"weekday": 7, "day": 31, "month": 366, "day_of_year": 366, "hour": 1}


class Prepared(NamedTuple):
    schema: Schema
    target: Target
    data: Dataset
    warnings: list[str]


def prepare(table: Table, roles: Roles, group: str | None = None, time: str | None = None) -> Prepared:
    chosen = select(table, roles, group, time)
    warnings = chosen.warnings
    columns, matrix = _encode_inputs(chosen, warnings)
    schema = Schema(columns=tuple(columns), conventions=Conventions.of(table.reading))
    schema.example.update(schema.decode(typical_row(schema, matrix)))
    data = Dataset(
        Inputs(matrix, schema.features),
        chosen.target.task,
        chosen.values,
        chosen.weights,
        n_classes=len(chosen.target.labels),
        groups=None if chosen.group is None else _number_groups(chosen.column(chosen.group)),
        times=None if chosen.time is None else _times(chosen.column(chosen.time)),
    )
    return Prepared(schema, chosen.target, data, warnings + find_hazards(data))


def _encode_inputs(chosen: Selection, warnings: list[str]) -> tuple[list[Column], Floats]:
    table = chosen.table
    if table.array is not None and chosen.inputs == table.names[: len(chosen.inputs)]:
        matrix = table.array[slice(None) if chosen.rows is None else chosen.rows, : len(chosen.inputs)]
        if matrix.shape[1] == len(chosen.inputs):
            return [NumberColumn(name=name) for name in chosen.inputs], matrix
    columns: list[Column] = []
    parts: list[np.ndarray] = []
    for is_number, run in groupby(
        _useful_inputs(chosen, warnings), lambda name: table.types[name] == "number"
    ):
        names = list(run)
        if is_number:
            columns += [NumberColumn(name=name, unit=table.reading.units.get(name, "")) for name in names]
            parts += _number_arrays([chosen.column(name) for name in names])
        else:
            for column, arrays in (_learn(table, chosen.column(name)) for name in names):
                columns.append(column)
                parts += arrays
    return columns, side_by_side(parts)


def _useful_inputs(chosen: Selection, warnings: list[str]) -> list[str]:
    table, useful, empty = chosen.table, [], []
    for name in chosen.inputs:
        values = table.column(name)
        if values.has_nulls() and (kept := chosen.column(name)).null_count() == len(kept):
            empty.append(name)
        elif _INDEX_NAME.fullmatch(name) and len(chosen.inputs) > 1 and _is_index(table, values):
            warnings.append(f"Left out {quoted(name)}, an index column that only numbers the rows.")
        else:
            useful.append(name)
    if not useful:
        raise InputError("no_features", f"There is nothing to learn from: {listed(empty)} hold no values.")
    if empty:
        warnings.append(f"Left out columns that are empty in every row: {listed(empty)}.")
    return useful


def _number_arrays(columns: list[pl.Series]) -> list[np.ndarray]:
    """Floats are seen where they lie. Neighbouring whole numbers leave in one call, in their narrow type."""
    arrays: list[np.ndarray] = []
    for are_whole, run in groupby(columns, lambda one: one.dtype.is_integer() and not one.has_nulls()):
        if are_whole:
            arrays.append(pl.DataFrame(list(run)).to_numpy(order="c"))
        else:
            arrays += [(one if one.dtype.is_float() else one.cast(pl.Float64)).to_numpy() for one in run]
    return arrays


def _learn(table: Table, values: pl.Series) -> tuple[Column, list[np.ndarray]]:
    name = name_of(values)
    unit = table.reading.units.get(name, "")
    match table.types[name]:
        case "boolean":
            return BooleanColumn(name=name), [floats(values.cast(pl.Float64))]
        case "category":
            levels, codes = vocabulary(values)
            return CategoryColumn(name=name, levels=tuple(levels)), [codes]
        case _:
            times = seconds(values)
            cycles = _repeated_cycles(float(np.nanmax(times) - np.nanmin(times)))
            parts = zip(cycles, calendar_parts(values, cycles), strict=True)
            varying = {part: numbers.to_numpy() for part, numbers in parts if numbers.min() != numbers.max()}
            return DateColumn(name=name, parts=tuple(varying), unit=unit), [times, *varying.values()]


def _repeated_cycles(span_seconds: float) -> tuple[CalendarPart, ...]:
    """Within one cycle a part merely copies the timestamp, and would undo a trend as the next begins."""
    return tuple(part for part, days in _CYCLE_DAYS.items() if span_seconds >= days * 86_400)


def _is_index(table: Table, values: pl.Series) -> bool:
    named_by_us = values.name != "column_1" or "column_2" not in table.types
    return named_by_us and values.dtype.is_integer() and values.n_unique() == len(values)


def _number_groups(values: pl.Series) -> Integers:
    """Rows without a group make up one group together."""
    ranks = values.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.asarray(ranks - ranks.min(), np.int64)


def _times(values: pl.Series) -> Floats:
    return np.array(seconds(values) if values.dtype == pl.Datetime else floats(values))
