"""Tables that are already in memory, brought down to the few dtypes that the rest deals with."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from ensembles.arrays import for_kernel
from ensembles.errors import InputError
from ensembles.tables.cells import Cells, Reading
from ensembles.tables.limits import LIMITS, Limits
from ensembles.tables.messages import quoted
from ensembles.tables.names import array_names, frame_of, shielded, unique_names
from ensembles.tables.notation.categories import coded
from ensembles.tables.notation.dates import DATETIME
from ensembles.tables.notation.numbers import TWO_WAY
from ensembles.tables.notation.words import as_text, column_as_text
from ensembles.tables.options import Format

NESTED = (list, tuple, dict, set, bytes, np.ndarray)

_KEPT = {
    pl.Float64,
    pl.Int64,
    pl.String,
    pl.Boolean,
    pl.Float32,
    pl.Int32,
    pl.Categorical,
    pl.Enum,
    pl.Object,
}
_CALENDAR = datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)


def cells_in_memory(data: Any) -> Cells:
    pandas = sys.modules.get("pandas")
    if isinstance(data, pl.DataFrame):
        return cells_of_frame(data.columns, data)
    if pandas and isinstance(data, pandas.DataFrame):
        return cells_of(list(map(str, data.columns)), [_from_pandas(column) for _, column in data.items()])
    if isinstance(data, Mapping):
        return cells_of(list(map(str, data)), [_from_sequence(name, data[name]) for name in data])
    if isinstance(data, pl.LazyFrame):
        return cells_in_memory(data.collect())
    if hasattr(data, "__arrow_c_stream__"):
        return cells_in_memory(pl.DataFrame(data))
    if isinstance(data, np.ndarray) and data.ndim == 2:
        LIMITS.check_shape(*data.shape)
        if data.dtype.kind in "biuf":
            return Cells(pl.DataFrame(), array=for_kernel(data))
        return cells_in_memory(dict(zip(array_names(data.shape[1]), data.T, strict=True)))
    if isinstance(data, list | tuple):
        return cells_of_rows(data)
    raise InputError(
        "invalid_table",
        "Expected a table: a path, a data frame, a dict of columns, a list of rows or a 2-D array, "
        f"not {type(data).__name__}.",
    )


def cells_of(names: Sequence[str], columns: Sequence[pl.Series], form: Format | None = None) -> Cells:
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise InputError(
                "invalid_table",
                f"Column {quoted(name)} has {len(column)} values, and the first {len(columns[0])}.",
            )
    # Names may repeat, which polars does not allow.
    return cells_of_frame(names, pl.DataFrame([one.alias(str(at)) for at, one in enumerate(columns)]), form)


def cells_of_frame(names: Sequence[str], frame: pl.DataFrame, form: Format | None = None) -> Cells:
    LIMITS.check_shape(*frame.shape)
    warnings: list[str] = []
    frame = frame.clone()
    frame.columns = unique_names(names, warnings)
    if not _KEPT.issuperset(map(type, frame.dtypes)):
        frame = frame_of(simplified(shielded(column)) for column in frame)
    return Cells(frame, Reading(format=form), warnings)


def cells_of_rows(rows: Sequence[Any], form: Format | None = None, limits: Limits = LIMITS) -> Cells:
    keys: dict[Any, Any] = {}
    for position, row in enumerate(rows):
        if type(row) is not dict:
            check_row(row, position)
        keys.update(row)
    limits.check_shape(len(rows), len(keys))
    if len(rows) * len(keys) > max(limits.expansion * sum(map(len, rows)), 1_000_000):
        raise InputError("too_many_cells", f"The rows have {len(keys):,} keys, and hardly any in common.")
    columns = [column_of([row.get(key) for row in rows]) for key in keys]
    cells = cells_of(list(map(str, keys)), columns, form)
    absent = {
        name: row
        for name, key, column in zip(cells.names, keys, columns, strict=True)
        if column.has_nulls()
        and (row := next((at for at, one in enumerate(rows) if key not in one), -1)) >= 0
    }
    return replace(cells, absent=absent)


def check_row(row: object, position: int) -> None:
    if not isinstance(row, Mapping):
        raise InputError(
            "invalid_rows",
            f'Row {position + 1} is {quoted(row)}, and not an object of named values such as {{"age": 31}}.',
        )


def column_of(values: Sequence[Any]) -> pl.Series:
    """Values of one kind keep it. A mixture becomes text, to be read like a CSV file's."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic) for kind in kinds):
        return column_of([_from_numpy(value) if isinstance(value, np.generic) else value for value in values])
    try:
        for allowed, dtype in (({int}, pl.Int64), ({int, float}, pl.Float64), ({str}, pl.String)):
            if kinds <= allowed:
                return pl.Series(values, dtype=dtype)
    except (OverflowError, TypeError):
        pass  # Whole numbers too long for 64 bits are codes.
    except UnicodeError as error:
        raise InputError("invalid_encoding", "Some text holds half of a surrogate pair.") from error
    if kinds in ({bool}, {date}, {timedelta}):
        return pl.Series(values)
    if any(issubclass(kind, NESTED) for kind in kinds):
        return pl.Series(values, dtype=pl.Object)
    if kinds == {Decimal}:
        return column_of([None if value is None else float(value) for value in values])
    return column_of([_one_way_text(value) for value in values])


def _from_numpy(value: np.generic) -> object:
    return value.astype("datetime64[us]").item() if isinstance(value, np.datetime64) else value.item()


def _one_way_text(value: object) -> str | None:
    """A true number must not be read as thousands, whatever the decimal mark of the text around it."""
    text = as_text(value)
    return f"{text}0" if isinstance(value, float) and text and TWO_WAY.fullmatch(text) else text


def _from_sequence(name: object, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "isna"):
        return _from_pandas(values)
    if isinstance(values, np.ndarray) and values.ndim == 1:
        if values.dtype.kind in "Mm":
            return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
        return pl.Series(values) if values.dtype.kind in "biuf" else column_of(values.tolist())
    if isinstance(values, list | tuple | range):
        return column_of(list(values))
    raise InputError("invalid_table", f"Column {quoted(name)} must be a list with one value for each row.")


def _from_pandas(column: Any) -> pl.Series:
    """Unlike `pl.from_pandas`, this takes columns of mixed objects, and needs no pyarrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_sequence(None, column.to_numpy())
    if column.dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        levels = column_of([*column.cat.categories, None])
        if levels.dtype in (pl.String, pl.Int64, pl.Float64):
            text = column_as_text(levels)
            levels = coded(text, text.unique())
        return levels.gather(codes)
    if getattr(column.dtype, "tz", None) is not None:
        return _from_pandas(column.dt.tz_convert(None))
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(column)
    return column_of(column.to_numpy(dtype=object, na_value=None).tolist())


def simplified(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if type(dtype) in _KEPT:
        return column
    if dtype.is_integer():
        narrow = column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_numeric() or dtype == pl.Null:
        # Through its digits, a decimal becomes the float that the same number in a CSV file would.
        return (column.cast(pl.String) if dtype.is_decimal() else column).cast(pl.Float64)
    if dtype == pl.Date or dtype == pl.Datetime:
        moments = column.cast(pl.Datetime("us", "UTC"), strict=False).dt.replace_time_zone(None)
        return moments.clip(*_CALENDAR).cast(DATETIME)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype == pl.Time:
        return column.cast(pl.String)
    return pl.Series(column.name, [...] * len(column), dtype=pl.Object)
