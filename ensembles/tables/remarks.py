"""What the user must be told about a column's type. Each function gives the warnings, if there are any."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import polars as pl

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.messages import counted, listed, quoted
from ensembles.tables.names import name_of
from ensembles.tables.notation.numbers import CODE
from ensembles.tables.notation.words import refused_rows, tidy
from ensembles.tables.options import ColumnType

_FEW_VALUES = 20
_SLIPS_PER_CELL = 0.02
_MOST_LEVELS_COMPARED = 500
_DATE_NAME = re.compile(r"(?i:date|datum|fecha|when|timestamp|^(?:day|time|at)$|[\W_](?:at|on)$)")
_LIKE_A_DATE = r"^\d{4}-\d\d-\d\d\b|^\d{4}-?\d\d-?\d\dT\d|^\d\d?[./]\d\d?[./]\d{4} |^\d\d?\.? \D{3,16} \d{4}$"
_SERIALS_OF_1954_TO_2064 = 20_000, 60_000


def on_mixture(cells: Cells, text: pl.Series, readable: pl.Series, kind: ColumnType) -> list[str] | None:
    """None if every cell is of the kind. A few slips among many values are refused, as no reading is safe."""
    rows, n_read = refused_rows(text, readable), int(readable.sum())
    if not len(rows):
        return None
    if len(rows) > n_read:
        return []
    found = f"{cells.describe(text, rows[0])}, among {counted(n_read, kind)}"
    slips = len(rows) <= max(1, n_read * _SLIPS_PER_CELL) and text.gather(rows).n_unique() <= _FEW_VALUES
    if slips and text.filter(readable).n_unique() > min(_FEW_VALUES, max(n_read // 2, 2)):
        raise InputError(
            "mixed_column",
            f"{found}; in all, {counted(len(rows), 'cell')} cannot be read as a {kind}. Correct that, "
            f"or give {_option(text, kind)} to read such cells as missing, or {_option(text, 'category')}.",
        )
    return [
        f"{found}, so it was read as a category. "
        f"Give {_option(text, kind)} to read {counted(len(rows), 'such cell')} as missing instead."
    ]


def on_given_type(cells: Cells, text: pl.Series, readable: pl.Series, kind: ColumnType) -> list[str]:
    rows = refused_rows(text, readable)
    if not len(rows):
        return []
    found = f"{cells.describe(text, rows[0])}, which is not a {kind}."
    if not readable.any():
        raise InputError("invalid_cell", f"{found} Neither is any other cell: check `types`.")
    return [f"{found} Read {counted(len(rows), 'such cell')} as missing."]


def on_codes(cells: Cells, text: pl.Series, distinct: pl.Series) -> list[str]:
    """A few short codes are plainly a category. Many may be numbers that were padded."""
    if len(distinct) <= _FEW_VALUES and not distinct.str.contains(".", literal=True).any():
        return []
    row = text.str.contains(CODE).arg_true()[0]
    return [
        f"{cells.describe(text, row)}, which is written like a code, so it was read as a category. "
        f"If it holds quantities, give {_option(text, 'number')}."
    ]


def on_spellings(distinct: pl.Series) -> list[str]:
    if len(distinct) > _MOST_LEVELS_COMPARED:
        return []
    alike: dict[str, set[str]] = {}
    for level in map(tidy, distinct.drop_nulls().to_list()):
        if len(key := unicodedata.normalize("NFKC", level).casefold().rstrip(".")) > 2:
            alike.setdefault(key, set()).add(level)
    if not (twins := [sorted(levels) for levels in alike.values() if len(levels) > 1]):
        return []
    return [
        f"Column {quoted(name_of(distinct))} has values that differ only in case or form, such as "
        f"{listed(min(twins))}. They count as different categories."
    ]


def on_unread_dates(sample: pl.Series) -> list[str]:
    """Such as those with a month in another language, or a zone that is not known."""
    if not sample.str.contains(_LIKE_A_DATE).all():
        return []
    return [
        f"Column {quoted(name_of(sample))} looks like dates, but {quoted(sample[0])} is in no known form, "
        "so it was read as a category. Write dates as 2024-03-15, or as 2024-03-15T09:30+01:00."
    ]


def on_unproven_mark(columns: Sequence[pl.Series], separator: str | None) -> list[str]:
    """Tabs and pipes are written with either decimal mark."""
    if names := [name_of(text) for text in columns if text.str.contains(",").any()]:
        found = f"The commas in {listed(names)} were read as thousands marks. If they are decimal marks"
    elif separator not in (None, ","):
        names = list(map(name_of, columns))
        found = f"The points in {listed(names)} were read as decimal marks. If they are thousands marks"
    else:
        return []
    return [f"{found}, give `decimal=,`."]


def on_units(units: Mapping[str, str]) -> list[str]:
    return [f"Column {quoted(name)} was read as numbers in {quoted(unit)}." for name, unit in units.items()]


def on_serial_dates(columns: Sequence[pl.Series]) -> list[str]:
    return [
        f"Column {quoted(name_of(column))} was read as numbers, but they look like a spreadsheet's "
        f"serial dates. If so, give {_option(column, 'datetime')}."
        for column in columns
        if _DATE_NAME.search(name_of(column)) and column.dtype.is_numeric() and column.count()
        if column.cast(pl.Float64).is_between(*_SERIALS_OF_1954_TO_2064).all()
    ]


def _option(column: pl.Series, kind: ColumnType) -> str:
    """As it can be typed: the short form has no room for a comma in a name."""
    name = name_of(column)[:200]
    return f'`types={{"{name}": "{kind}"}}`' if "," in name else f"`types={name}:{kind}`"
