"""Categories as a table holds them: codes into their sorted levels, so that training hashes no text."""

import polars as pl

from ensembles.tables.notation.words import tidy_column

# Beyond this the column is an id or free text, which is seldom learnt from and slow to sort.
_MOST_LEVELS = 100_000


def as_category(text: pl.Series, distinct: pl.Series) -> pl.Series:
    if len(distinct) > _MOST_LEVELS:
        return tidy_column(text, distinct)
    return retidied(coded(text, distinct))


def coded(text: pl.Series, distinct: pl.Series) -> pl.Series:
    return text.cast(pl.Enum(distinct.drop_nulls().sort()))


def retidied(column: pl.Series) -> pl.Series:
    """Codes with tidy, sorted levels in place of their own."""
    levels = levels_of(column)
    tidied = tidy_column(levels, levels)
    if tidied is levels and levels.is_sorted():
        return column
    return coded(tidied, tidied.unique()).gather(column.to_physical()).alias(column.name)


def levels_of(column: pl.Series) -> pl.Series:
    assert isinstance(column.dtype, pl.Enum)
    return column.dtype.categories.alias(column.name)
