"""Named columns as a file or a caller gave them, before any type is inferred."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from ensembles.arrays import Floats
from ensembles.tables.messages import quoted
from ensembles.tables.names import array_names, find_columns, name_of, shielded
from ensembles.tables.options import NO_OPTIONS, DateOrder, DecimalMark, Format, ReadOptions


class Reading(BaseModel):
    """How a file was read. What played no part is null."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    format: Format | None = None
    compression: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    units: dict[str, str] = Field(default_factory=dict)
    """The unit or currency sign that stood beside a column's numbers."""

    def but(self, **changes: object) -> "Reading":
        return self.model_copy(update=changes)


@dataclass(frozen=True, eq=False)
class Cells:
    named: pl.DataFrame
    reading: Reading = field(default_factory=Reading)
    warnings: list[str] = field(default_factory=list)
    options: ReadOptions = NO_OPTIONS
    lines: pl.Series | None = None
    """Where in its file each row starts."""
    array: Floats | None = None
    """Columns `x0`, `x1`, ... before the named ones, left in the caller's memory."""
    absent: dict[str, int] = field(default_factory=dict)
    """The JSON keys that some rows lack, each with the first such row."""
    first_row: int = 0
    """For a batch, how many of the file's rows came before it."""
    stored: pl.DataFrame | None = None
    """For a batch of Parquet or Arrow, the same columns in the file's own types."""

    @cached_property
    def names(self) -> list[str]:
        return [*array_names(0 if self.array is None else self.array.shape[1]), *self.named.columns]

    @property
    def n_rows(self) -> int:
        return self.named.height if self.array is None else len(self.array)

    @cached_property
    def frame(self) -> pl.DataFrame:
        if self.array is None:
            return self.named
        numbers = pl.DataFrame(self.array, array_names(self.array.shape[1]), orient="row")
        return numbers.hstack(self.named.get_columns())

    def column(self, name: str) -> pl.Series:
        if self.array is None or name in self.named:
            return shielded(self.named.get_column(name))
        return pl.Series(name, self.array[:, int(name[1:])])

    def as_written(self, names: Sequence[str]) -> list[pl.Series]:
        """Columns to carry through, such as ids."""
        frame = self.frame if self.stored is None else self.stored
        return list(map(frame.get_column, find_columns(names, self.names, "unknown_column", "The file")))

    def place(self, row: int) -> str:
        """Where a user finds this row, counted from 1."""
        if self.lines is None:
            return f"row {self.first_row + row + 1}"
        if self.reading.format == "xlsx":
            return f"row {self.lines[row]} of the sheet"
        return f"row {self.first_row + row + 1} (line {self.lines[row]})"

    def describe(self, column: pl.Series, row: int) -> str:
        value = "no value" if column[row] is None else quoted(str(column[row]))
        return f"Column {quoted(name_of(column))} has {value} in {self.place(row)}"
