"""Users' values and names inside our messages, cut to a readable length."""

import reprlib
from collections.abc import Sequence

_LONGEST = 80
_LISTED = 5


def quoted(value: object) -> str:
    text = value if isinstance(value, str) else reprlib.repr(value)
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[: _LONGEST + 1])
    return f"`{text[:_LONGEST]}…`" if len(text) > _LONGEST else f"`{text}`"


def listed(values: Sequence[object], most: int = _LISTED) -> str:
    shown = ", ".join(map(quoted, values[:most]))
    return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
