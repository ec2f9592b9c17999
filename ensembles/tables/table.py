"""A table whose every column has a type."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import BaseModel

from ensembles.context import available_cores, map_threads
from ensembles.errors import InputError
from ensembles.tables.cells import Cells, Reading
from ensembles.tables.messages import quoted
from ensembles.tables.names import frame_of, name_of, shielded
from ensembles.tables.options import ColumnType

_METADATA_KEY = "comitia"


class ColumnSummary(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int


class _Description(BaseModel):
    columns: list[ColumnSummary]
    reading: Reading
    warnings: list[str]
    spellings: dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class Table(Cells):
    """Its columns are integers, floats, booleans, enums or strings, and dates in UTC without a zone."""

    spellings: dict[str, list[str]] = field(default_factory=dict)
    """For a column of few values that were written as words, those words in the order of the values."""
    saved_columns: list[ColumnSummary] | None = None

    @cached_property
    def types(self) -> dict[str, ColumnType]:
        if self.saved_columns is not None:
            return {column.name: column.type for column in self.saved_columns}
        types: dict[str, ColumnType] = dict.fromkeys(self.names, "number")
        return types | dict(zip(self.named.columns, map(type_of, self.named.dtypes), strict=True))

    @cached_property
    def columns(self) -> list[ColumnSummary]:
        return self.saved_columns or map_threads(_summarise, [*map(shielded, self.frame)], available_cores())

    def preview(self, n_rows: int = 10) -> list[dict[str, Any]]:
        rows = self.frame.head(n_rows).iter_rows(named=True)
        return [{name: json_value(value) for name, value in row.items()} for row in rows]

    def with_column(self, name: str, values: ArrayLike) -> "Table":
        """Add a target or weights to a table, without copying what it holds."""
        from ensembles.tables.reading import as_table

        added = as_table({name: values})
        if name in self.names or added.n_rows != self.n_rows:
            raise InputError(
                "invalid_table",
                f"{quoted(name)} needs a new name, and a value for each of {self.n_rows} rows.",
            )
        named = frame_of([*self.named, *added.named])
        return replace(self, named=named, spellings=self.spellings | added.spellings, saved_columns=None)

    def save(self, path: str | Path) -> None:
        """Write a Parquet file that also holds all that is known of the table."""
        description = _Description(
            columns=self.columns, reading=self.reading, warnings=self.warnings, spellings=self.spellings
        )
        metadata = {_METADATA_KEY: description.model_dump_json()}
        with Path(path).open("wb") as file:
            self.frame.write_parquet(file, compression="lz4", statistics=False, metadata=metadata)

    @classmethod
    def load(
        cls, source: str | Path | bytes, columns: Sequence[str] | None = None, n_rows: int | None = None
    ) -> "Table":
        """Read what `save` wrote, or a part of it. `columns` and `types` describe the whole in any case."""
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            saved = _Description.model_validate_json(pl.read_parquet_metadata(file)[_METADATA_KEY])
            wanted = None
            if columns is not None:
                # The first column stands in for none, to keep the count of rows.
                alike = {name.strip().casefold() for name in columns}
                wanted = [at for at, one in enumerate(saved.columns) if one.name.casefold() in alike] or [0]
            file.seek(0)
            scan = pl.scan_parquet(file).slice(0, n_rows)
            frame = (scan if wanted is None else scan.select(pl.nth(wanted))).collect()
        return cls(
            frame, saved.reading, saved.warnings, spellings=saved.spellings, saved_columns=saved.columns
        )


def type_of(dtype: pl.DataType) -> ColumnType:
    if dtype.is_numeric():
        return "number"
    if isinstance(dtype, pl.Boolean):
        return "boolean"
    return "datetime" if isinstance(dtype, pl.Datetime) else "category"


def json_value(value: Any) -> Any:
    """Strict JSON, which reads back as the same value."""
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def _summarise(column: pl.Series) -> ColumnSummary:
    if column.dtype.is_numeric():
        # Sorting counts several times faster than hashing does.
        values = np.sort(column.to_numpy() if column.dtype.is_float() else column.drop_nulls().to_numpy())
        present = int(np.searchsorted(values, np.nan)) if values.dtype.kind == "f" else len(values)
        values = values[:present]
        distinct = int(np.count_nonzero(values[1:] != values[:-1])) + (present > 0)
    else:
        present = column.count()
        distinct = column.n_unique() - column.has_nulls()
    return ColumnSummary(
        name=name_of(column), type=type_of(column.dtype), missing=len(column) - present, distinct=distinct
    )
