"""Text in a request, read as the training file's was."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ensembles.arrays import Floats
from ensembles.dataset import UNSEEN
from ensembles.errors import InputError
from ensembles.schema.levels import Levels
from ensembles.stored import Stored
from ensembles.tables.cells import Cells, Reading
from ensembles.tables.formats.memory import NESTED
from ensembles.tables.messages import quoted
from ensembles.tables.names import name_of
from ensembles.tables.notation.dates import SERIAL_DAYS, Dates
from ensembles.tables.notation.numbers import Numbers
from ensembles.tables.notation.words import column_as_text, refused_rows
from ensembles.tables.options import ColumnType, DateOrder, DecimalMark
from ensembles.tables.table import Table


class Conventions(Stored):
    """How the training file was written."""

    separator: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None

    @classmethod
    def of(cls, reading: Reading) -> "Conventions":
        return cls(separator=reading.separator, decimal=reading.decimal, date_order=reading.date_order)


@dataclass
class Request:
    """Other rows may make a cell readable or have it refused, but they never overrule the training file."""

    cells: Cells
    conventions: Conventions
    number_columns: Sequence[str] = ()

    def column(self, name: str, expected: ColumnType) -> pl.Series:
        column = self.cells.column(name)
        if name in self.cells.absent:
            raise InputError(
                "missing_column",
                f"There is no {quoted(name)} in {self.cells.place(self.cells.absent[name])}. "
                "Give null if its value is missing.",
            )
        if column.dtype == pl.Object:
            row = next((row for row, value in enumerate(column) if isinstance(value, NESTED)), 0)
            raise InputError(
                "invalid_cell",
                f"Column {quoted(name)} has a list, an object or bytes in {self.cells.place(row)}, where the "
                f"model expects a single {expected}.",
            )
        return column

    def positions(self, column: pl.Series, levels: Levels) -> Floats:
        """A table with only `Y` and `N` of the levels holds booleans, so its own words are tried first."""
        by_value = levels.encode(column)
        if not (isinstance(self.cells, Table) and (words := self.cells.spellings.get(name_of(column)))):
            return by_value
        values = column.drop_nulls().unique().sort()
        by_word = levels.encode(column.replace_strict(values, words, default=None, return_dtype=pl.String))
        return np.where(by_word == UNSEEN, by_value, by_word)

    def numbers(self, column: pl.Series, unit: str) -> pl.Series:
        if column.dtype.is_numeric():
            if unit and (own := self.cells.reading.units.get(name_of(column), unit)) != unit:
                raise InputError(
                    "invalid_cell",
                    f"Column {quoted(name_of(column))} is in {quoted(own)}, where the model expects "
                    f"{quoted(unit)}. Convert it.",
                )
            return column
        text = column_as_text(column)
        if self._all_plain:
            return text.cast(pl.Float64)
        numbers = Numbers.read(text, unit)
        values = numbers.settle(self.cells, self._marks if numbers.is_two_way else ())
        self.check(text, values, "a number")
        return values

    def dates(self, column: pl.Series, unit: str) -> pl.Series:
        text = column_as_text(column)
        order = self.cells.options.date_order or self.conventions.date_order
        moments = Dates.read(text, serials=unit == SERIAL_DAYS).settle(self.cells, order, ())
        self.check(text, moments, "a date, such as 2024-03-15")
        return moments

    def check(self, text: pl.Series, values: pl.Series, expected: str) -> None:
        """Refuse the first cell that gave no value, though it does not say that it is missing."""
        if values.null_count() > text.null_count() and len(rows := refused_rows(text, values.is_not_null())):
            raise InputError(
                "invalid_cell",
                f"{self.cells.describe(text, rows[0])}, where the model expects {expected}. "
                "Correct it, or leave it empty or null if it is missing.",
            )

    @cached_property
    def _stored_mark(self) -> DecimalMark | None:
        """A file with another separator comes from another source, whose decimal mark may differ too."""
        shown = self.cells.reading.separator if len(self.cells.names) > 1 else None
        alike = shown in (None, self.conventions.separator)
        return self.conventions.decimal if alike else None

    @cached_property
    def _texts(self) -> pl.Series:
        columns = (self.column(name, "number") for name in self.number_columns)
        texts = [column_as_text(column) for column in columns if not column.dtype.is_numeric()]
        return pl.concat(texts)

    @cached_property
    def _all_plain(self) -> bool:
        customary = None if self.cells.reading.separator == ";" else "."
        if (self.cells.options.decimal or self._stored_mark or customary) != ".":
            return False
        return self._texts.cast(pl.Float64, strict=False).null_count() == self._texts.null_count()

    @cached_property
    def _marks(self) -> set[DecimalMark]:
        proven = Numbers.read(self._texts).proven
        return proven | {self._stored_mark} if self._stored_mark else proven
