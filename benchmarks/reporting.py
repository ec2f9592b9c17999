"""Timing, and results as Markdown tables."""

import math
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

_Result = TypeVar("_Result")


def timed(
    work: Callable[[], _Result], repeats: int = 3, enough_seconds: float = 1.0
) -> tuple[float, _Result]:
    """The fastest of a few runs; a long one is not repeated."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < enough_seconds:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def header(*titles: str) -> None:
    print()
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figure(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{value:#.{digits}g}"
