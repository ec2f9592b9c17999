"""What a whole file proves of its decimal mark and date order, though one batch leaves them open."""

from collections.abc import Iterator, Sequence

import polars as pl

from ensembles.tables.cells import Cells
from ensembles.tables.names import find_columns
from ensembles.tables.notation.dates import ORDERS, Dates
from ensembles.tables.notation.numbers import Numbers
from ensembles.tables.notation.words import column_as_text
from ensembles.tables.options import DateOrder, DecimalMark, ReadOptions
from ensembles.tables.reading import Source, read_batches

_THREE_DIGITS = r"[.,]\d{3}(?:\D|$)"
# Only a cell of this form can prove the mark, which spares reading the others.
_MAY_PROVE: dict[DecimalMark, str] = {".": r"\.|,.*,", ",": r",|\..*\."}


def first_two_way(cells: Cells, columns: Sequence[str]) -> tuple[str, int] | None:
    """The column and row of a number whose value depends on the decimal mark."""
    for name, text in _texts(cells, columns):
        rows = text.str.contains(_THREE_DIGITS).arg_true()
        if len(rows) and (numbers := Numbers.read(text.gather(rows))).is_two_way:
            return name, rows[numbers.first_two_way]
    return None


def proven_marks(source: Source, options: ReadOptions, columns: Sequence[str]) -> set[DecimalMark]:
    marks: set[DecimalMark] = set()
    for cells in read_batches(source, options):
        for _, text in _texts(cells, columns):
            for mark in _MAY_PROVE.keys() - marks:
                if len(suspects := text.filter(text.str.contains(_MAY_PROVE[mark]))):
                    marks |= Numbers.read(suspects).proven
    return marks


def proven_date_order(source: Source, options: ReadOptions, column: str) -> DateOrder | None:
    """The one order that reads a column's dates in every batch."""
    possible = set(ORDERS)
    for cells in read_batches(source, options):
        if (
            column in cells.names
            and (dates := Dates.read(column_as_text(cells.column(column)))).readable.any()
        ):
            possible &= dates.possible
    return possible.pop() if len(possible) == 1 else None


def _texts(cells: Cells, columns: Sequence[str]) -> Iterator[tuple[str, pl.Series]]:
    for name in find_columns(columns, cells.names, "missing_column", "The input"):
        if isinstance((column := cells.column(name)).dtype, pl.String | pl.Categorical | pl.Enum):
            yield name, column_as_text(column)
