"""The geometry of plots. The templates draw it, and so all text passes through their escaping."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from .wording import number

LEFT, RIGHT, TOP, BOTTOM = 56, 328, 8, 196

_TICKS = 4
_LARGEST = 1e300


class Series(NamedTuple):
    xs: Sequence[float | None]
    ys: Sequence[float | None]
    style: Literal["line", "marked", "cloud", "guide", "columns"] = "line"
    """The `xs` of columns are their edges, and their `ys` end with a zero."""
    name: str = ""

    @property
    def points(self) -> list[tuple[float, float]]:
        pairs = zip(self.xs, self.ys, strict=True)
        return [(x, y) for x, y in pairs if x is not None and y is not None and abs(x) + abs(y) < _LARGEST]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    start: float
    end: float
    ticks: list[tuple[float, str]]

    @classmethod
    def over(
        cls,
        title: str,
        values: Iterable[float],
        start: float,
        end: float,
        write: Callable[[float], str] | None = None,
    ) -> Self:
        ordered = sorted(values) or [0.0]
        low, high = ordered[0], ordered[-1]
        if high - low <= max(1e-12 * abs(high), 1 / _LARGEST):
            low, high = low - (abs(low) / 10 + 0.1), high + (abs(high) / 10 + 0.1)
        power = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
        step = next(
            power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= _TICKS + 1
        )
        digits = max(math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1, 3)
        marks = [index * step for index in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
        ticks = [(mark, write(mark) if write else _short(mark, digits)) for mark in marks]
        return cls(title, low, high, start, end, ticks)

    def place(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)


def _short(value: float, digits: int) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return number(value / (1e3 if suffix == "k" else size), digits) + suffix
    return number(value, digits)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    caption: str

    @classmethod
    def of(
        cls,
        title: str,
        x_title: str,
        y_title: str,
        series: Sequence[Series],
        caption: str = "",
        write_x: Callable[[float], str] | None = None,
    ) -> Self:
        points = [point for one in series for point in one.points]
        x = Axis.over(x_title, (x for x, _ in points), LEFT, RIGHT, write_x)
        return cls(title, x, Axis.over(y_title, (y for _, y in points), BOTTOM, TOP), series, caption)

    def placed(self, series: Series) -> list[tuple[float, float]]:
        return [(self.x.place(x), self.y.place(y)) for x, y in series.points]


class Bar(NamedTuple):
    name: str
    value: float | None
    error: float | None = None


@dataclass(frozen=True)
class Bars:
    title: str
    bars: Sequence[Bar]
    caption: str = ""

    def percent(self, value: float) -> float:
        """Along a scale that holds zero and every bar with its error."""
        ends = [0.0, *((bar.value or 0) + side * (bar.error or 0) for bar in self.bars for side in (-1, 1))]
        return round(100 * (value - min(ends)) / (max(ends) - min(ends) or 1), 1)
