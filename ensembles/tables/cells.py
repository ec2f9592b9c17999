"""Named columns as a file or a caller gave them, before any type is inferred."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from ensembles.arrays import Floats
from ensembles.errors import InputError
from ensembles.tables.messages import listed, quoted
from ensembles.tables.notation.words import tidy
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
    """Users' names never go into `pl.col`, which reads some of them as patterns."""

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
            return self.named.get_column(name)
        return pl.Series(name, self.array[:, int(name[1:])])

    def place(self, row: int) -> str:
        """Where a user finds this row, counted from 1."""
        if self.lines is None:
            return f"row {row + 1}"
        if self.reading.format == "xlsx":
            return f"row {self.lines[row]} of the sheet"
        return f"row {row + 1} (line {self.lines[row]})"

    def describe(self, column: pl.Series, row: int) -> str:
        value = "no value" if column[row] is None else quoted(str(column[row]))
        return f"Column {quoted(column.name)} has {value} in {self.place(row)}"


def array_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def unique_names(written: Sequence[str], warnings: list[str]) -> list[str]:
    """Names stay as they are, but for stray spaces. An empty or repeated one gets a name of its own."""
    given = [tidy(name) for name in written]
    taken, copies = set(given), dict.fromkeys(given, 0)
    names, repeats = [], {}
    for position, name in enumerate(given, 1):
        copies[name] += 1
        fresh = name
        if not name or copies[name] > 1:
            fresh = f"{name}_{copies[name]}" if name else f"column_{position}"
            while fresh in taken:
                fresh += "_"
            taken.add(fresh)
            if name:
                repeats[fresh] = name
        names.append(fresh)
    if repeats:
        warnings.append(
            f"Duplicate column names: {listed(list(dict.fromkeys(repeats.values())))}. "
            f"The later ones are called {listed(list(repeats))}."
        )
    return names


def find_columns(wanted: Sequence[str], present: Iterable[str], code: str, where: str) -> list[str]:
    """Each wanted name as it is spelt here: exactly, or else alone in differing by case and stray spaces."""
    names = dict.fromkeys(present)
    if all(name in names for name in wanted):
        return list(wanted)
    spare = names.keys() - set(wanted)
    alike: dict[str, list[str]] = {}
    for name in spare:
        alike.setdefault(tidy(name).casefold(), []).append(name)
    found = [[name] if name in names else alike.pop(tidy(name).casefold(), []) for name in wanted]
    absent = [name for name, matches in zip(wanted, found, strict=True) if len(matches) != 1]
    if absent:
        close = get_close_matches(absent[0][:100], [name[:100] for name in spare], 1)
        hint = (
            f"Did you mean {quoted(close[0])}?" if close else f"It has {listed(list(names), 12) or 'none'}."
        )
        raise InputError(code, f"{where} has no column {listed(absent, 12)}. {hint}")
    return [matches[0] for matches in found]
