"""What is shown in a terminal. Users' text stays text there: no markup, and no control codes."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from rich.cells import cell_len

_LONGEST_RULE = 60


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say(message: str) -> None:
    print(printable(message))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """No value is cut short or wrapped, so that a reference can be copied and a line can be searched."""
    columns = []
    for title, *values in zip(titles, *rows, strict=True):
        texts = [printable(title), *map(cell, values)]
        width = max(map(cell_len, texts))
        texts.insert(1, "-" * min(width, _LONGEST_RULE))
        padded = ((text, " " * (width - cell_len(text))) for text in texts)
        is_numeric = values and all(type(value) in (int, float, type(None)) for value in values)
        columns.append([gap + text if is_numeric else text + gap for text, gap in padded])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
        case list() | tuple():
            return ", ".join(map(cell, value))
        case Mapping():
            return printable(json.dumps(value, ensure_ascii=False))
    return printable(str(value))


def span(interval: Sequence[float] | None) -> str | None:
    return None if interval is None else " to ".join(map(cell, interval))


def moment(timestamp: str) -> str:
    """In this machine's time zone."""
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
