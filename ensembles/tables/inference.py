"""From cells to a table: each column's type, decided on all of its rows."""

from dataclasses import dataclass, field

import polars as pl

from ensembles.errors import InputError
from ensembles.tables.cells import Cells, find_columns
from ensembles.tables.messages import counted, listed, quoted
from ensembles.tables.notation.dates import Dates
from ensembles.tables.notation.numbers import Numbers
from ensembles.tables.notation.words import (
    BOOLEAN_PAIRS,
    BOOLEAN_WORDS,
    MISSING_WORDS,
    column_as_text,
    is_missing,
    read_booleans,
    refused_rows,
    tidy_column,
)
from ensembles.tables.options import ColumnType
from ensembles.tables.table import Table, type_of

_SAMPLE_ROWS = 200
_FEW_VALUES = 20
_CODE = r"^(0[0-9]+|[0-9]{19,})$"
_LARGEST_EXACT = 2.0**53


def infer_table(cells: Cells) -> Table:
    if not cells.names or not cells.n_rows:
        raise InputError("empty_table", "The table has no rows. It needs column names and at least one row.")
    return _Inference(cells, list(cells.warnings)).run()


@dataclass
class _Inference:
    cells: Cells
    warnings: list[str]
    spellings: dict[str, list[str]] = field(default_factory=dict)

    def run(self) -> Table:
        cells, given = self.cells, self.cells.options.types
        names = find_columns(list(given), cells.names, "unknown_column", "For `types`, the table")
        types = dict(zip(names, given.values(), strict=True))
        columns = cells.named.get_columns()
        if nested := {column.name: None for column in columns if column.dtype == pl.Object}:
            self.warnings.append(
                f"Skipped columns that hold lists, objects or bytes: {listed(list(nested))}."
            )
            columns = [column for column in columns if column.name not in nested]
            if not columns:
                raise InputError("empty_table", f"{self.warnings[-1]} No other column is left.")
        read = [self._read(column, types.get(column.name)) for column in columns]

        # What one column proves of the decimal mark or the date order holds for those that leave it open.
        numbers = [column for column in read if isinstance(column, Numbers)]
        marks = {mark for column in numbers for mark in column.proven}
        marks |= {cells.reading.decimal} if cells.reading.decimal else set()
        orders = {order for column in read if isinstance(column, Dates) for order in column.proven}
        typed = []
        for column in read:
            if isinstance(column, Numbers):
                values = column.settle(cells, column.proven or marks)
                if (
                    not marks
                    and not cells.options.decimal
                    and column.is_two_way
                    and column.text.str.contains(",").any()
                ):
                    self.warnings.append(
                        f"The commas in column {quoted(values.name)} were read as thousands marks. "
                        "If they are decimal marks, give `decimal=,`."
                    )
                typed.append(self._spelt(column.text, _exact(column.text, values)))
            elif isinstance(column, Dates):
                typed.append(column.settle(cells, cells.options.date_order, orders))
            else:
                typed.append(column)
        units = {column.text.name: column.unit for column in numbers if column.unit}
        self.warnings += [
            f"Column {quoted(name)} was read as the numbers written beside {quoted(unit)}."
            for name, unit in units.items()
        ]
        reading = cells.reading.but(
            decimal=cells.options.decimal or (marks.pop() if len(marks) == 1 else None),
            date_order=cells.options.date_order or (orders.pop() if len(orders) == 1 else None),
            units=units,
        )
        if reading.format in ("csv", "xlsx"):
            typed = [_whole_if_possible(column) for column in typed]
        return Table(pl.DataFrame(typed), reading, self.warnings, array=cells.array, spellings=self.spellings)

    def _read(self, column: pl.Series, given: ColumnType | None) -> pl.Series | Numbers | Dates:
        dtype = column.dtype
        if dtype == pl.Categorical or dtype == pl.Enum:
            given = given or "category"
        elif dtype != pl.String and given in (None, type_of(dtype)):
            return column
        text = column_as_text(column)
        if given == "category":
            return tidy_column(text)
        if given == "boolean":
            booleans = read_booleans(text)
            self._note_refused(text, booleans.is_not_null(), given)
            return self._spelt(text, booleans)
        if given is not None:
            read = Numbers.read(text) if given == "number" else Dates.read(text)
            self._note_refused(text, read.readable, given)
            return read
        return self._guess(text)

    def _guess(self, text: pl.Series) -> pl.Series | Numbers | Dates:
        distinct = text.unique()
        written = distinct.filter(~is_missing(distinct))
        if written.is_empty():
            words = tidy_column(text)
            return words if words.drop_nulls().n_unique() > 1 else words.clear(len(text)).cast(pl.Float64)
        if len(written) <= _FEW_VALUES and _are_booleans(distinct):
            return self._spelt(text, read_booleans(text))
        sample = written.sort().gather_every(len(written) // _SAMPLE_ROWS + 1)
        if sample.str.contains(r"\d").any():
            if 4 * Numbers.read(sample).readable.sum() >= len(sample):
                if written.str.strip_chars().str.contains(_CODE).any():
                    return tidy_column(text)
                if self._fits(text, (numbers := Numbers.read(text)).readable, "number"):
                    return numbers
            elif 4 * Dates.read(sample).readable.sum() >= len(sample):
                dates = Dates.read(text)
                if not _are_versions(written) and self._fits(text, dates.readable, "datetime"):
                    return dates
        return tidy_column(text)

    def _fits(self, text: pl.Series, readable: pl.Series, kind: ColumnType) -> bool:
        """Whether every cell is of the kind. A column that nearly is never becomes a category in silence."""
        rows, n_read = refused_rows(text, readable), int(readable.sum())
        if not len(rows):
            return True
        if len(rows) > n_read:
            return False
        found = f"{self.cells.describe(text, rows[0])}, among {counted(n_read, kind)}"
        option = f"`types={text.name[:80]}:"
        slips = len(rows) <= max(1, n_read // 50) and text.gather(rows).n_unique() <= _FEW_VALUES
        if slips and text.filter(readable).n_unique() > min(_FEW_VALUES, max(n_read // 2, 2)):
            raise InputError(
                "mixed_column",
                f"{found}; in all, {counted(len(rows), 'cell')} cannot be read as a {kind}. Correct that, or "
                f"give {option}{kind}` to read such cells as missing, or {option}category`.",
            )
        self.warnings.append(
            f"{found}, so it was read as a category. Give {option}{kind}` to read "
            f"{counted(len(rows), 'such cell')} as missing instead."
        )
        return False

    def _note_refused(self, text: pl.Series, readable: pl.Series, kind: ColumnType) -> None:
        if len(rows := refused_rows(text, readable)):
            found = f"{self.cells.describe(text, rows[0])}, which is not a {kind}."
            if not readable.any():
                raise InputError("invalid_cell", f"{found} Neither is any other cell: check `types`.")
            self.warnings.append(f"{found} Read {counted(len(rows), 'such cell')} as missing.")

    def _spelt(self, text: pl.Series, values: pl.Series) -> pl.Series:
        """Remember the words behind a few values, so that labels come back as they were written."""
        untyped = self.cells.reading.format in ("csv", "xlsx")
        if (values.dtype == pl.Boolean or not untyped) and values.n_unique() <= _FEW_VALUES:
            pairs = pl.DataFrame({"value": values, "word": text}).drop_nulls()
            words = tidy_column(pairs.unique("value", keep="first").sort("value")["word"]).to_list()
            if not (untyped and {word.lower() for word in words} <= {"false", "true"}):
                self.spellings[text.name] = words
        return values


def _are_booleans(distinct: pl.Series) -> bool:
    """A lone `F` or `N`, or `None` beside `Yes` and `No`, is more likely a category."""
    words = {word.strip().lower() for word in distinct.drop_nulls()}
    if "none" in words and not words & {"true", "false"}:
        return False
    words -= MISSING_WORDS
    paired = any(words >= set(pair) for pair in BOOLEAN_PAIRS)
    return words <= BOOLEAN_WORDS.keys() and (paired or words in ({"true"}, {"false"}))


def _are_versions(written: pl.Series) -> bool:
    """`1.2.10` could be a date, but dates with points have two digits for each part or four for the year."""
    return bool(written.str.contains(r"^(\d\.\d\d?|\d\d?\.\d)\.\d\d?$").any())


def _exact(text: pl.Series, values: pl.Series) -> pl.Series:
    """Whole numbers keep the digits that a float would lose."""
    whole = text.str.strip_chars().cast(pl.Int64, strict=False)
    return whole if whole.null_count() == values.null_count() else values


def _whole_if_possible(column: pl.Series) -> pl.Series:
    """Text and spreadsheets do not tell 2 from 2.0."""
    if column.dtype != pl.Float64:
        return column
    column = column.fill_nan(None)
    for part in (column.head(_SAMPLE_ROWS), column):
        if not ((part == part.floor()) & (part.abs() <= _LARGEST_EXACT)).all():
            return column
    return column.cast(pl.Int64)
