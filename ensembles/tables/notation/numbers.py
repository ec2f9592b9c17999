"""Numbers as people write them: either decimal mark, thousands marks, accountants' signs and units."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.options import DecimalMark

TWO_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
"""A number that is a thousand times larger under one decimal mark than under the other."""

CODE = r"^\s*(0[0-9]+|[0-9]{20,}|9[0-9]{18})\s*$"
"""Digits that a number would not keep: a leading zero, or more than 64 bits hold."""

_CURRENCY = r"(?:US|R|A|C)?\p{Sc}|(?:USD|EUR|GBP|CHF) "
_UNIT = r" ?(?:[%‰\p{Sc}]|°[CF]?|[mck]m|[mk]g|ml|lbs?|ms|min|kWh|[KMGT]B)| \p{L}[\p{L}/23]{0,11}"
_WITH_UNIT = rf"^([(+-]?)({_CURRENCY})? ?([(+-]?[0-9.,](?:[0-9.,' ]*[0-9])?)({_UNIT})?([)-]?)$"
_SCALE = re.compile(r"(?i:[%‰]|thousand|[mb]illions?|tsd|mio|mrd|[mb]n|lakh|crore)|k")
"""A bare number is not in such a unit: 0.07 beside 5%, or 800000 beside 5 million."""


def _grouped(thousands: str, decimal: str) -> str:
    # India groups by hundreds above the first thousand.
    groups = rf"(?:{thousands}[0-9]{{3}})+|(?:{thousands}[0-9]{{2}})+{thousands}[0-9]{{3}}"
    return rf"^[+-]?[1-9][0-9]{{0,2}}(?:{groups})(?:{decimal}[0-9]*)?$"


@dataclass(frozen=True)
class Numbers:
    """A column of text, read under each decimal mark. A cell is null where it is no such number."""

    text: pl.Series
    with_point: pl.Series
    with_comma: pl.Series
    unit: str | None

    @classmethod
    def read(cls, text: pl.Series, unit: str | None = None) -> "Numbers":
        """A cell may carry `unit`; with None, the one unit that all of the column's cells agree on."""
        bare = text.str.strip_chars()
        found = None
        if bare.str.contains(r"[^0-9.,eE+-]|-$").any():
            bare, found = _undress(bare, unit)
        cell = pl.first()
        digits = cell.str.replace_all("[,' ]", "")
        with_point = pl.when(cell.str.contains(_grouped("[,' ]", r"\."))).then(digits).otherwise(cell)
        with_comma = (
            pl.when(cell.str.contains(_grouped("[.' ]", ",")))
            .then(cell.str.replace_all("[.' ]", ""))
            .when(~cell.str.contains(".", literal=True))
            .then(cell)
            .str.replace(",", ".", literal=True)
        )
        both = bare.to_frame().select(point=with_point, comma=with_comma).cast(pl.Float64, strict=False)
        point, comma = both.fill_nan(None)
        return cls(text, point, comma, found)

    @cached_property
    def readable(self) -> pl.Series:
        return self.with_point.is_not_null() | self.with_comma.is_not_null()

    @cached_property
    def proven(self) -> set[DecimalMark]:
        """The marks that some cell can only be read with."""
        readings: dict[DecimalMark, pl.Series] = {".": self.with_comma, ",": self.with_point}
        return {mark for mark, other in readings.items() if (self.readable & other.is_null()).any()}

    @cached_property
    def is_two_way(self) -> bool:
        return bool((self.with_point != self.with_comma).any())

    @property
    def first_two_way(self) -> int:
        return int((self.with_point != self.with_comma).arg_true()[0])

    def settle(self, cells: Cells, evidence: Collection[DecimalMark]) -> pl.Series:
        """The values. Where the mark matters, it is the caller's, or else the one in `evidence`."""
        mark = cells.options.decimal
        if self.is_two_way and mark is None:
            row = self.first_two_way
            marks = set(evidence) or _customary(self.text[row], cells.reading.separator)
            if len(marks) != 1:
                raise InputError(
                    "ambiguous_number",
                    f"{cells.describe(self.text, row)}, which may be {self.with_point[row]:g} or "
                    f"{self.with_comma[row]:g}. Give the decimal mark: `decimal=.` or `decimal=,`.",
                )
            (mark,) = marks
        first, second = (
            (self.with_comma, self.with_point) if mark == "," else (self.with_point, self.with_comma)
        )
        return first.fill_null(second).alias(self.text.name)

    def exact(self, values: pl.Series) -> pl.Series:
        """Whole numbers keep the digits that a float would lose."""
        whole = self.text.str.strip_chars().cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values


def _customary(cell: str, separator: str | None) -> set[DecimalMark]:
    """Commas separate fields where the mark is a point; semicolons are used with either mark."""
    return {"."} if separator == "," or (separator != ";" and "," not in cell) else set()


def _undress(text: pl.Series, unit: str | None) -> tuple[pl.Series, str | None]:
    """Take off the unit, and put the sign in front."""
    # NFKC would make 102 of 10², and 1201 of a 120 with a footnote.
    text = text.str.replace_all(r"([0-9.,])(\p{No})", "${1}^${2}")
    text = text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    opening, before, digits, after, closing = text.str.extract_groups(_WITH_UNIT).struct.unnest()
    units = (before.fill_null("") + after.fill_null("")).str.strip_chars()
    present = units.filter(units != "").unique()
    if unit is None:
        unit = present[0] if len(present) == 1 else ""
        if _SCALE.fullmatch(unit) and digits.filter(units == "").str.contains("[1-9]").any():
            unit = ""
    bare = (opening + digits + closing).str.replace(r"^\((.*)\)$|^([^-]*)-$", "-${1}${2}")
    fits = bare.is_not_null() & ((units == "") | (units == unit))
    return bare.zip_with(fits, text), unit if unit in present else None


def whole_if_possible(column: pl.Series) -> pl.Series:
    """For formats that do not tell 2 from 2.0."""
    if not isinstance(column.dtype, pl.Float64):
        return column
    for part in (column.head(100), column):
        values = part.to_numpy()
        if not (np.isnan(values) | ((values == np.floor(values)) & (np.abs(values) <= 2.0**53))).all():
            return column
    return column.cast(pl.Int64, strict=False)
