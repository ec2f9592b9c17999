"""Dates as people write them. One with a time zone becomes its time in UTC."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache

import polars as pl

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.options import DateOrder

DATETIME = pl.Datetime("us")
SERIAL_DAYS = "days since 1899-12-30"
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
# Abbreviations that several zones share, such as CST, IST and BST, are left out.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)")
_DAY, _MONTH, _YEAR = (
    r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?",
    r"(?P<month>[a-z]{3,9})\.?",
    r"(?P<year>\d{4}|\d\d)",
)
_ONE_WAY = [
    re.compile(pattern)
    for pattern in (
        rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        rf"{_MONTH},?[-/ ](?P<year>\d{{4}})(?P<day>)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)(?P<day>)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_LONGEST = 64
_SERIAL_OF_1970 = 25_569
_NATIVE_FORMATS = {
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:[0-5]\d(\.\d+)?$": "%Y-%m-%d %H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d+)?$": "%Y-%m-%dT%H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d(:\d\d)?)$": "%Y-%m-%d %H:%M:%S%.f%#z",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d(:\d\d)?)$": "%Y-%m-%dT%H:%M:%S%.f%#z",
}

_Readings = tuple[datetime | None, ...]
_NO_DATE: _Readings = (None,) * len(ORDERS)


def read_iso(text: str) -> datetime | None:
    if _ISO.fullmatch(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def read_date(text: str) -> _Readings:
    """What the text means under each of `ORDERS`."""
    if len(text) > _LONGEST:
        return _NO_DATE
    text = _WEEKDAY.sub("", " ".join(text.lower().split()))
    time: timedelta | None = timedelta()
    if clock := _CLOCK.search(text):
        text, time = text[: clock.start()], _time_of_day(clock)
    try:
        return _NO_DATE if time is None else tuple(day and day + time for day in _read_day(text))
    except OverflowError:
        return _NO_DATE


@lru_cache(maxsize=1 << 14)
def _read_day(text: str) -> _Readings:
    if numeric := _NUMERIC.fullmatch(text):
        first, _, second, third = numeric.groups()
        if len(first) == 4:
            return (_day(first, second, third),) * len(ORDERS)
        return _day(third, second, first), _day(third, first, second), _day(first, second, third)
    for pattern in _ONE_WAY:
        if named := pattern.fullmatch(text):
            return (_day(named["year"], named["month"], named["day"]),) * len(ORDERS)
    return _NO_DATE


def _time_of_day(clock: re.Match[str]) -> timedelta | None:
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"] or 0)
    if hour > (12 if clock["half"] else 24) or minute > 59 or second > 60:
        return None
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    ahead = int(clock["hours"] or 0) * 60 + int(clock["minutes"] or 0)
    ahead = (-ahead if clock["sign"] == "-" else ahead) + 60 * _ZONE_HOURS.get(clock["zone"], 0)
    microseconds = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return timedelta(hours=hour, minutes=minute - ahead, seconds=second, microseconds=microseconds)


def _day(year: str, month: str, day: str) -> datetime | None:
    if len(year) == 1:
        return None
    # Two digits mean 1969 to 2068, as in POSIX.
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return datetime(century + int(year), _MONTHS.get(month) or int(month), int(day or 1))
    except ValueError:
        return None


@dataclass(frozen=True)
class Dates:
    """A column of text, read in each order. A cell is null where it is no date in that order."""

    text: pl.Series
    readings: dict[DateOrder, pl.Series]
    unit: str | None = None

    @classmethod
    def read(cls, text: pl.Series, serials: bool = False) -> "Dates":
        """With `serials`, a number of five digits counts days, as in a spreadsheet."""
        native, unit = _read_natively(text), None
        if serials and (counted := _read_serials(text)).count():
            native, unit = native.fill_null(counted), SERIAL_DAYS
        rest = text.filter(native.is_null()).drop_nulls().unique()
        if rest.is_empty():
            return cls(text, dict.fromkeys(ORDERS, native), unit)
        readings = {}
        for order, moments in zip(ORDERS, zip(*map(read_date, rest), strict=True), strict=True):
            read = text.replace_strict(rest, pl.Series(moments, dtype=DATETIME), default=None)
            readings[order] = native.fill_null(read)
        return cls(text, readings, unit)

    @cached_property
    def readable(self) -> pl.Series:
        day_first, month_first, year_first = (dates.is_not_null() for dates in self.readings.values())
        return day_first | month_first | year_first

    @cached_property
    def possible(self) -> set[DateOrder]:
        """The orders that read all of its dates. A short year is taken to come first only if it must."""
        fitting = {order for order, dates in self.readings.items() if dates.count() == self.readable.sum()}
        dashed = self.text.str.contains(r"^\s*\d\d-\d\d-\d\d\b").any()
        return fitting if dashed or fitting == {"ymd"} else fitting - {"ymd"}

    @cached_property
    def proven(self) -> set[DateOrder]:
        return self.possible if len(self.possible) == 1 else set()

    def settle(self, cells: Cells, given: DateOrder | None, evidence: Collection[DateOrder]) -> pl.Series:
        """`evidence` is what other columns prove."""
        orders = {given} if given else self.possible & set(evidence) or self.possible or {"dmy"}
        first, *others = sorted(orders)
        dates = self.readings[first]
        if len(misfits := (self.readable & dates.is_null()).arg_true()):
            raise InputError(
                "ambiguous_date",
                f"{cells.describe(self.text, misfits[0])}, which is no date in the order `{first}` of the "
                "others. Write them all one way, such as 2024-03-15, or give their `date_order`.",
            )
        for other in others:
            if len(two_way := (dates != self.readings[other]).arg_true()):
                row = two_way[0]
                raise InputError(
                    "ambiguous_date",
                    f"{cells.describe(self.text, row)}, which may be {dates[row]:%d %B %Y} or "
                    f"{self.readings[other][row]:%d %B %Y}. "
                    f"Give `date_order={first}` or `date_order={other}`.",
                )
        return dates.alias(self.text.name)


def are_versions(text: pl.Series) -> bool:
    """`1.2.10` could be a date, but dates with points have two digits for each part or four for the year."""
    return bool(text.str.contains(r"^(\d\.\d\d?|\d\d?\.\d)\.\d\d?$").any())


def _read_serials(text: pl.Series) -> pl.Series:
    days = text.str.extract(r"^([0-9]{5}(?:[.,][0-9]+)?)$").str.replace(",", ".").cast(pl.Float64)
    seconds = ((days - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
    return (seconds * 1_000_000).cast(DATETIME)


def _read_natively(text: pl.Series) -> pl.Series:
    """ISO 8601 in the form of the first cell, which is how programs write whole columns."""
    first = text[text.is_not_null().arg_max() or 0] if len(text) else None
    for pattern, form in _NATIVE_FORMATS.items():
        if re.match(pattern, first or ""):
            # A zone could push the first and last years out of the calendar, which `read_date` notices.
            shaped = text.set(~text.str.contains(pattern) | text.str.contains("^(000|9999)"), None)
            return shaped.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    return pl.Series(text.name, dtype=DATETIME).extend_constant(None, len(text))
