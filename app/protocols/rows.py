"""Columns and rows without names, which both protocols allow, as the engine's rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensembles.tables import Limits, as_cells

from ..errors import Invalid
from ..predictions.reading import Rows

# Up to here, plain rows cost less than a frame does.
_FEW_ROWS = 16


def rows_of_columns(columns: Mapping[str, NDArray[Any] | list[Any]], limits: Limits) -> Rows:
    lengths = set(map(len, columns.values()))
    limits.check_shape(max(lengths, default=0), len(columns))
    if len(lengths) != 1 or max(lengths) > _FEW_ROWS:
        return as_cells(columns)
    lists = (column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def check_width(width: int, names: Sequence[str], subject: str) -> None:
    if width != len(names):
        shown = ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)
        raise Invalid(
            "wrong_width", f"{subject} has {width:,} values, and needs {len(names):,} in this order: {shown}."
        )
