"""One rule for each type of column. `cell_rule` is its short cut for a plain JSON value."""

import math
from abc import abstractmethod
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cached_property, lru_cache, partial
from typing import Any, ClassVar, Literal, get_args

import numpy as np
import polars as pl

from ensembles.arrays import Floats
from ensembles.dataset import UNSEEN, Feature
from ensembles.schema.levels import Levels
from ensembles.schema.request import Request
from ensembles.stored import Stored
from ensembles.tables.notation.dates import DATETIME, read_iso
from ensembles.tables.notation.words import BOOLEAN_WORDS, column_as_text, read_booleans
from ensembles.tables.options import ColumnType
from ensembles.tables.table import json_value

CalendarPart = Literal["weekday", "day", "month", "day_of_year", "hour"]
CALENDAR_PARTS: tuple[CalendarPart, ...] = get_args(CalendarPart)

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


class Column(Stored):
    type: ClassVar[ColumnType]

    name: str

    @property
    @abstractmethod
    def features(self) -> tuple[Feature, ...]: ...

    @abstractmethod
    def encode(self, column: pl.Series, request: Request) -> list[Floats]:
        """An array for each feature."""

    @abstractmethod
    def cell_rule(self) -> Callable[[Any], Any]:
        """Gives a feature's value, or a date's several. It raises for all that `encode` must see."""

    @abstractmethod
    def decode(self, value: float) -> Any:
        """The JSON value behind a value of its first feature, which is not NaN."""

    @abstractmethod
    def json_schema(self) -> dict[str, Any]: ...


class NumberColumn(Column):
    kind: ClassVar[str] = "number_column"
    type: ClassVar[ColumnType] = "number"

    unit: str = ""

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(self.name, self.name),)

    def encode(self, column: pl.Series, request: Request) -> list[Floats]:
        return [floats(request.numbers(column, self.unit))]

    def cell_rule(self) -> Callable[[Any], Any]:
        return plain_number

    def decode(self, value: float) -> Any:
        return int(value) if value.is_integer() and abs(value) < 1e15 else json_value(value)

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["number", "null"]}


class BooleanColumn(Column):
    kind: ClassVar[str] = "boolean_column"
    type: ClassVar[ColumnType] = "boolean"

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(self.name, self.name, "boolean"),)

    def encode(self, column: pl.Series, request: Request) -> list[Floats]:
        if column.dtype != pl.Boolean:
            text = column_as_text(column)
            column = read_booleans(text)
            request.check(text, column, "a boolean, such as true or false")
        return [floats(column.cast(pl.Float64))]

    def cell_rule(self) -> Callable[[Any], Any]:
        return _PLAIN_BOOLEANS.__getitem__

    def decode(self, value: float) -> Any:
        return value > 0.5

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["boolean", "null"]}


class CategoryColumn(Column):
    kind: ClassVar[str] = "category_column"
    type: ClassVar[ColumnType] = "category"

    levels: tuple[str, ...]

    @cached_property
    def positions(self) -> Levels:
        return Levels(self.levels)

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(self.name, self.name, "category", self.levels),)

    def encode(self, column: pl.Series, request: Request) -> list[Floats]:
        return [request.positions(column, self.positions)]

    def cell_rule(self) -> Callable[[Any], Any]:
        return self.positions.__getitem__

    def decode(self, value: float) -> Any:
        return None if value == UNSEEN else self.levels[int(value)]

    def json_schema(self) -> dict[str, Any]:
        # Other values are accepted, so the levels are no `enum`.
        return {"type": ["string", "null"], "examples": list(self.levels[:20])}


class DateColumn(Column):
    """Seconds since 1970, and the parts of the calendar that came round again in training."""

    kind: ClassVar[str] = "date_column"
    type: ClassVar[ColumnType] = "datetime"

    parts: tuple[CalendarPart, ...] = CALENDAR_PARTS
    unit: str = ""

    @property
    def features(self) -> tuple[Feature, ...]:
        calendar = (Feature(f"{self.name}.{part}", self.name, "calendar") for part in self.parts)
        return (Feature(self.name, self.name, "timestamp"), *calendar)

    def encode(self, column: pl.Series, request: Request) -> list[Floats]:
        moments = column if column.dtype == DATETIME else request.dates(column, self.unit)
        return [seconds(moments), *map(floats, calendar_parts(moments, self.parts))]

    def cell_rule(self) -> Callable[[Any], Any]:
        return partial(_plain_date, self.parts)

    def decode(self, value: float) -> Any:
        earliest, latest = ((limit - _EPOCH).total_seconds() for limit in (datetime.min, datetime.max))
        return json_value(_EPOCH + timedelta(seconds=min(max(value, earliest), latest - 1)))

    def json_schema(self) -> dict[str, Any]:
        return {
            "type": ["string", "null"],
            "description": "ISO 8601, such as 2024-03-15 or 2024-03-15T09:30Z",
        }


_PLAIN_BOOLEANS: dict[object, float] = {None: math.nan, False: 0.0, True: 1.0} | {
    form: float(truth) for word, truth in BOOLEAN_WORDS.items() for form in (word, word.title(), word.upper())
}


def plain_number(value: object) -> float:
    if type(value) is int or isinstance(value, float):
        return float(value)
    if value is None:
        return math.nan
    raise TypeError("not a plain number")


@lru_cache(maxsize=4096)
def _plain_date(wanted: tuple[CalendarPart, ...], value: str | None) -> tuple[float, ...]:
    if value is None:
        return (math.nan,) * (1 + len(wanted))
    if (moment := read_iso(value)) is None:
        raise ValueError("not in ISO 8601")
    parts = {
        "weekday": moment.isoweekday(),
        "day": moment.day,
        "month": moment.month,
        "day_of_year": (moment - datetime(moment.year, 1, 1)).days + 1,
        "hour": moment.hour,
    }
    return (moment - _EPOCH) // _MICROSECOND / 1e6, *(float(parts[part]) for part in wanted)


def floats(column: pl.Series) -> Floats:
    return np.asarray(column.to_numpy(), np.float64)


def seconds(moments: pl.Series) -> Floats:
    return floats(moments.to_physical()) / 1e6


def calendar_parts(moments: pl.Series, parts: tuple[CalendarPart, ...]) -> list[pl.Series]:
    moment = pl.first().dt
    rules = {
        "weekday": moment.weekday,
        "day": moment.day,
        "month": moment.month,
        "day_of_year": moment.ordinal_day,
        "hour": moment.hour,
    }
    return moments.to_frame().select(rules[part]().alias(part) for part in parts).get_columns()
