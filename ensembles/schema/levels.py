"""Finding a value among a column's known levels, however it is spelt."""

import math
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property

import numpy as np
import polars as pl

from ensembles.arrays import Floats
from ensembles.dataset import UNSEEN
from ensembles.tables.notation.categories import coded, levels_of
from ensembles.tables.notation.dates import read_iso
from ensembles.tables.notation.words import BOOLEAN_WORDS, as_text, column_as_text, tidy

_SHORT_COLUMN = 5_000


class Levels(dict[str | None, float]):
    """A level's position: by its exact text, or else the one level of equal value, or else `UNSEEN`."""

    def __init__(self, levels: Sequence[str]) -> None:
        super().__init__(zip(levels, map(float, range(len(levels))), strict=True))
        self[None] = math.nan

    def __missing__(self, value: object) -> float:
        if not isinstance(value, str | int | float):
            raise TypeError("not a plain value")
        text = tidy(as_text(value) or "")
        if not text:
            return math.nan
        return self[text] if text in self else self._by_value.get(_value_of(text), UNSEEN)

    @cached_property
    def _by_value(self) -> dict[object, float]:
        positions: dict[object, float] = {}
        for level, position in self.items():
            if level is not None and (value := _value_of(level)) is not None:
                positions[value] = UNSEEN if value in positions else position
        return positions

    def encode(self, column: pl.Series) -> Floats:
        if not isinstance(column.dtype, pl.Enum) or len(column.dtype.categories) > len(column):
            text = column_as_text(column)
            if len(text) <= _SHORT_COLUMN:
                return np.fromiter(map(self.__getitem__, text.to_list()), np.float64, len(text))
            column = coded(text, text.unique())
        positions: Floats = np.array([*map(self.__getitem__, levels_of(column).to_list()), math.nan])
        return positions.take(column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy())


def _value_of(text: str) -> object:
    if text[:1].isalpha() or len(text) > 40:
        truth = BOOLEAN_WORDS.get(text.lower()) if len(text) > 1 else None
        return None if truth is None else ("boolean", truth)
    try:
        # Unlike a float, a decimal tells long codes apart.
        number = Decimal(text.replace(",", ".") if text[-4:-3] != "," else text)
    except InvalidOperation:
        return read_iso(text)
    return number if number.is_finite() and "_" not in text else None
