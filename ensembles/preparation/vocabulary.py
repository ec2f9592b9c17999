"""The levels that a category has in the rows that count."""

from itertools import compress

import numpy as np
import polars as pl

from ensembles.tables.notation.categories import coded, levels_of


def vocabulary(column: pl.Series) -> tuple[list[str], np.ndarray]:
    """The sorted levels, and each row's position among them."""
    if not isinstance(column.dtype, pl.Enum):
        column = coded(column, column.unique())
    levels, physical = levels_of(column).to_list(), column.to_physical()
    has_nulls = physical.has_nulls()
    codes = (physical.cast(pl.Int64).fill_null(len(levels)) if has_nulls else physical).to_numpy()
    used = np.bincount(codes, minlength=len(levels))[: len(levels)] > 0
    if used.all() and not has_nulls:
        return levels, codes
    return list(compress(levels, used)), np.append(np.cumsum(used) - 1.0, np.nan).take(codes)
