"""The table's columns among the matrix's features. Every analysis speaks of the former."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ensembles.arrays import Integers
from ensembles.dataset import Feature


class Columns(NamedTuple):
    names: list[str]
    of_feature: Integers
    """Each feature's column. A column's features stand side by side."""
    first_features: Integers

    @classmethod
    def of(cls, features: Sequence[Feature]) -> Self:
        is_first = np.array([feature.kind != "calendar" for feature in features])
        first = np.flatnonzero(is_first)
        return cls([features[position].column for position in first.tolist()], is_first.cumsum() - 1, first)

    def features(self, column: int) -> slice:
        start, end = np.searchsorted(self.of_feature, [column, column + 1])
        return slice(start, end)
