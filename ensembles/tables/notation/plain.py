"""The short cut for columns of plain numbers, which are most of what large files hold.

It takes only what the full rules would read the same way, and leaves any other column as text.
"""

from collections.abc import Iterable
from typing import Literal

import polars as pl

from ensembles.tables.notation.numbers import TWO_WAY
from ensembles.tables.notation.words import MISSING_WORDS
from ensembles.tables.options import DecimalMark

Style = Literal["whole", ".", ","]

_SAMPLE_ROWS = 200
_MISSING = sorted({form for word in MISSING_WORDS for form in (word, word.upper(), word.title())} | {"NaN"})


def guess_styles(text: pl.DataFrame, presumed: DecimalMark | None) -> dict[int, Style]:
    """By position, from the first values. A decimal mark must be proven by a cell, or `presumed`."""
    cells = pl.all().drop_nulls().head(_SAMPLE_ROWS)
    one_way = ~cells.str.contains(f"^{TWO_WAY.pattern}$")
    started = text.select(cells.cast(pl.Int64, strict=False).is_not_null().any()).row(0)
    styles: dict[int, Style] = {position: "whole" for position, found in enumerate(started) if found}
    for mark in (",", "."):
        proof = cells.str.contains(rf"^-?[0-9]+[{mark}][0-9]+([eE][+-]?[0-9]+)?$")
        if mark != presumed or "," in styles.values():
            proof &= one_way
        styles |= {at: mark for at, found in enumerate(text.select(proof.any()).row(0)) if found}
    return {position: styles[position] for position in cast_plain(text.head(_SAMPLE_ROWS), styles)}


def cast_plain(text: pl.DataFrame, styles: dict[int, Style]) -> dict[int, pl.Series]:
    """The columns that are plain numbers of their style throughout."""
    plain: dict[int, pl.Series] = {}
    for style in set(styles.values()):
        positions = [position for position, other in styles.items() if other == style]
        group = text.select(pl.nth(positions))
        cells = pl.all()
        # Text between "00" and "0:" starts with a zero and a digit, as codes do.
        suspect = cells.is_between(pl.lit("00"), pl.lit("0:"), closed="left")
        if style == ",":
            suspect |= cells.str.contains(r"[0-9]\.")
            cells = cells.str.replace(",", ".", literal=True)
        numbers = group.select(cells.cast(pl.Int64 if style == "whole" else pl.Float64, strict=False))
        if style != "whole":
            numbers = numbers.fill_nan(None)
        checks = zip(positions, group, numbers, group.select(suspect.any()).row(0), strict=True)
        plain |= {at: values for at, written, values, odd in checks if not odd and _all_read(written, values)}
    return plain


def marks_of(styles: Iterable[Style]) -> set[DecimalMark]:
    return {style for style in styles if style != "whole"}


def _all_read(text: pl.Series, numbers: pl.Series) -> bool:
    if text.null_count() == numbers.null_count():
        return True
    return bool(text.filter(numbers.is_null()).is_in(_MISSING).all())
