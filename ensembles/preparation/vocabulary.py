"""The levels that a category has in the rows that count."""

import numpy as np
import polars as pl

from ensembles.arrays import Floats
from ensembles.tables.notation.categories import coded, levels_of


def vocabulary(column: pl.Series) -> tuple[list[str], Floats]:
    """The sorted levels, and each row's position among them."""
    if not isinstance(column.dtype, pl.Enum):
        column = coded(column, column.unique())
    levels = levels_of(column)
    codes = column.to_physical().cast(pl.Int64).fill_null(len(levels)).to_numpy()
    used = np.bincount(codes, minlength=len(levels))[: len(levels)] > 0
    positions: Floats = np.append(np.cumsum(used) - 1.0, np.nan)
    return levels.filter(used).to_list(), positions.take(codes)
