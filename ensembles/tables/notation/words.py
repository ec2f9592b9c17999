"""Text, and the words for true, false and missing."""

import math
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime

import polars as pl

_MISSING = (
    *("", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing"),
    *(
        "<na>",
        "\\n",
        "?",
        ".",
        "..",
        "-",
        "--",
        "–",
        "—",
        "#n/a",
        "#na",
        "#nv",
        "#div/0!",
        "#value!",
        "#ref!",
    ),
    *("#num!", "#name?", "#null!", "0000-00-00", "0000-00-00 00:00:00"),
)
MISSING_WORDS = frozenset(_MISSING)
"""In lower case. They mean a missing value only among numbers, booleans or dates."""

BOOLEAN_PAIRS = (
    *(("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y")),
    *(("falsch", "wahr"), ("faux", "vrai"), ("falso", "verdadero")),
)
BOOLEAN_WORDS = {word: bool(value) for pair in BOOLEAN_PAIRS for value, word in enumerate(pair)}
_TRUTH = BOOLEAN_WORDS | {"0": False, "1": True, "0.0": False, "1.0": True}

_INVISIBLE = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
_MAYBE_UNTIDY = r"^$|^[^!-~]|[^!-~]$|[^\x00-\x7f]"


def tidy(text: str) -> str:
    """Text that looks the same is the same: no stray spaces, and one form of each accent."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return text.strip().strip("\0")


def tidy_column(text: pl.Series, distinct: pl.Series) -> pl.Series:
    """Empty text becomes null."""
    suspects = distinct.filter(distinct.str.contains(_MAYBE_UNTIDY))
    changes = {old: new or None for old in suspects if (new := tidy(old)) != old or not new}
    return text.replace(changes) if changes else text


def is_missing(text: pl.Series) -> pl.Series:
    word = pl.first().str.strip_chars().str.to_lowercase()
    return text.to_frame().select(word.is_in(_MISSING).fill_null(True)).to_series()


def refused_rows(text: pl.Series, readable: pl.Series) -> pl.Series:
    """Those that gave no value, though they do not say that it is missing."""
    rows = (~readable).arg_true()
    return rows.filter(~is_missing(text.gather(rows)))


def are_booleans(distinct: Iterable[str]) -> bool:
    """A lone `F` or `No`, or `None` beside `Yes` and `No`, is more likely a category."""
    words = {word.strip().lower() for word in distinct}
    if "none" in words and not words & {"true", "false"}:
        return False
    words -= MISSING_WORDS
    paired = {word for pair in BOOLEAN_PAIRS if words >= set(pair) for word in pair}
    return bool(words) and words <= paired | {"true", "false"}


def read_booleans(text: pl.Series) -> pl.Series:
    """Null where a cell is no boolean."""
    truth = {word: _TRUTH.get(tidy(word).lower()) for word in text.drop_nulls().unique()}
    return text.replace_strict(truth, default=None, return_dtype=pl.Boolean)


def as_text(value: object) -> str | None:
    """One text for each value, so that 2 and 2.0 are the same category."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(float(value))
    if isinstance(value, date | datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def column_as_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.String):
        return column
    if isinstance(column.dtype, pl.Categorical | pl.Enum) or column.dtype.is_integer():
        return column.cast(pl.String)
    distinct = column.drop_nulls().unique()
    texts = pl.Series([as_text(value) for value in distinct], dtype=pl.String)
    return column.replace_strict(distinct, texts, default=None, return_dtype=pl.String).cast(pl.String)
