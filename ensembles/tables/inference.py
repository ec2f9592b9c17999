"""From cells to a table: each column's type, decided on all of its rows."""

import re
from dataclasses import dataclass, field

import polars as pl

from ensembles.errors import InputError
from ensembles.tables import remarks
from ensembles.tables.cells import Cells, Reading
from ensembles.tables.messages import listed
from ensembles.tables.names import find_columns, frame_of, name_of, shielded
from ensembles.tables.notation.categories import as_category, levels_of, retidied
from ensembles.tables.notation.dates import Dates, are_versions
from ensembles.tables.notation.numbers import CODE, Numbers, whole_if_possible
from ensembles.tables.notation.words import (
    are_booleans,
    column_as_text,
    is_missing,
    read_booleans,
)
from ensembles.tables.options import ColumnType
from ensembles.tables.table import Table, type_of

_SAMPLE_ROWS = 200
_FEW_VALUES = 20
# Digits come first, but for a sign, a currency, a weekday or a month.
_MAYBE_FIGURE = re.compile(r"(?i)\W{0,40}(?:(?:[a-z]{1,2}\$|(?:[a-z]{3,9}\W{1,3}){1,2})?\W?\d|inf)")

_Read = pl.Series | Numbers | Dates
"""A column of known type. Its decimal mark or date order may still be open."""


def infer_table(cells: Cells) -> Table:
    if not cells.names or not cells.n_rows:
        raise InputError("empty_table", "The table has no rows. It needs column names and at least one row.")
    return _Inference(cells, list(cells.warnings)).run()


@dataclass
class _Inference:
    cells: Cells
    warnings: list[str]
    spellings: dict[str, list[str]] = field(default_factory=dict)

    @property
    def untyped(self) -> bool:
        """Whether the format leaves it open if `2` is a number or text, and if it is 2 or 2.0."""
        return self.cells.reading.format in ("csv", "xlsx")

    def run(self) -> Table:
        cells, given = self.cells, self.cells.options.types
        names = find_columns(list(given), cells.names, "unknown_column", "For `types`, the table")
        types = dict(zip(names, given.values(), strict=True))
        columns, reading = self._settle(
            [self._read(one, types.get(name_of(one))) for one in self._flat_columns()]
        )
        if self.untyped:
            columns = [whole_if_possible(column) for column in columns]
            self.warnings += remarks.on_serial_dates([one for one in columns if name_of(one) not in types])
        return Table(frame_of(columns), reading, self.warnings, array=cells.array, spellings=self.spellings)

    def _flat_columns(self) -> list[pl.Series]:
        columns = self.cells.named.get_columns()
        if nested := [column.name for column in columns if isinstance(column.dtype, pl.Object)]:
            self.warnings.append(f"Skipped columns that hold lists, objects or bytes: {listed(nested)}.")
            if len(nested) == len(columns):
                raise InputError("empty_table", f"{self.warnings[-1]} No other column is left.")
        return [shielded(column) for column in columns if not isinstance(column.dtype, pl.Object)]

    def _read(self, column: pl.Series, given: ColumnType | None) -> _Read:
        dtype = column.dtype
        if isinstance(dtype, pl.Enum) and given in (None, "category"):
            self.warnings += remarks.on_spellings(levels_of(column))
            return retidied(column)
        if type_of(dtype) != "category" and given in (None, type_of(dtype)):
            return column
        if isinstance(dtype, pl.Categorical) and not self.untyped:
            given = given or "category"
        text = column_as_text(column)
        if given is None:
            return self._guess(text)
        if given == "category":
            return self._category(text, text.unique())
        if given == "boolean":
            booleans = read_booleans(text)
            self.warnings += remarks.on_given_type(self.cells, text, booleans.is_not_null(), given)
            return self._spelt(text, booleans)
        read = Numbers.read(text) if given == "number" else Dates.read(text, serials=True)
        self.warnings += remarks.on_given_type(self.cells, text, read.readable, given)
        return read

    def _guess(self, text: pl.Series) -> _Read:
        distinct = text.unique()
        if len(distinct) <= _FEW_VALUES and are_booleans(distinct.drop_nulls().to_list()):
            return self._spelt(text, read_booleans(text))
        sample = _written(text.gather_every(len(text) // _SAMPLE_ROWS + 1))
        if sample.is_empty() and (sample := _written(distinct).sort().head(_SAMPLE_ROWS)).is_empty():
            words = as_category(text, distinct)
            return words if words.n_unique() > 1 else text.clear(len(text)).cast(pl.Float64)
        # A sample only rules types out: what it leaves possible is tried on every row.
        if any(map(_MAYBE_FIGURE.match, sample.to_list())):
            if 4 * Numbers.read(sample).readable.sum() >= len(sample):
                if distinct.str.contains(CODE).any():
                    self.warnings += remarks.on_codes(self.cells, text, distinct)
                elif self._fits(text, (numbers := Numbers.read(text)).readable, "number"):
                    return numbers
            elif 4 * Dates.read(sample).readable.sum() >= len(sample) and not are_versions(distinct):
                dates = Dates.read(text)
                if self._fits(text, dates.readable, "datetime"):
                    return dates
            else:
                self.warnings += remarks.on_unread_dates(sample)
        return self._category(text, distinct)

    def _fits(self, text: pl.Series, readable: pl.Series, kind: ColumnType) -> bool:
        remarked = remarks.on_mixture(self.cells, text, readable, kind)
        self.warnings += remarked or []
        return remarked is None

    def _category(self, text: pl.Series, distinct: pl.Series) -> pl.Series:
        self.warnings += remarks.on_spellings(distinct)
        return as_category(text, distinct)

    def _settle(self, read: list[_Read]) -> tuple[list[pl.Series], Reading]:
        """What one column proves of the decimal mark or the date order holds for those that leave it open."""
        cells, options = self.cells, self.cells.options
        numbers = [column for column in read if isinstance(column, Numbers)]
        dates = [column for column in read if isinstance(column, Dates)]
        marks = {mark for column in numbers for mark in column.proven}
        marks |= {cells.reading.decimal} if cells.reading.decimal else set()
        orders = {order for column in dates for order in column.proven}

        def settled(column: _Read) -> pl.Series:
            if isinstance(column, Numbers):
                return self._spelt(column.text, column.exact(column.settle(cells, column.proven or marks)))
            return column.settle(cells, options.date_order, orders) if isinstance(column, Dates) else column

        columns = [settled(column) for column in read]
        if (
            not marks
            and not options.decimal
            and (open_ones := [one.text for one in numbers if one.is_two_way])
        ):
            self.warnings += remarks.on_unproven_mark(open_ones, cells.reading.separator)
            marks = {"."}
        units = {name_of(one.text): one.unit for one in read if not isinstance(one, pl.Series) and one.unit}
        self.warnings += remarks.on_units(units)
        return columns, cells.reading.but(
            decimal=options.decimal or (marks.pop() if len(marks) == 1 else None),
            date_order=options.date_order or (orders.pop() if len(orders) == 1 else None),
            units=units,
        )

    def _spelt(self, text: pl.Series, values: pl.Series) -> pl.Series:
        """Remember the words behind a few values, so that labels come back as they were written."""
        if (values.dtype == pl.Boolean or not self.untyped) and values.n_unique() <= _FEW_VALUES:
            firsts = text.gather(values.arg_unique()).to_list()
            pairs = zip(values.gather(values.arg_unique()).to_list(), firsts, strict=True)
            words = [word.strip() for _, word in sorted(pair for pair in pairs if pair[0] is not None)]
            if not (self.untyped and {word.lower() for word in words} <= {"false", "true"}):
                self.spellings[name_of(text)] = words
        return values


def _written(text: pl.Series) -> pl.Series:
    return text.filter(~is_missing(text))
