"""A typical row, put together column by column, so that a model file holds no row of its table."""

import numpy as np

from ensembles.arrays import Floats
from ensembles.schema import Schema

_SAMPLE_ROWS = 101


def typical_row(schema: Schema, matrix: Floats) -> list[float]:
    """Each feature's lower median, or a category's commonest level, in rows from all over the table."""
    sample = np.sort(matrix[:: len(matrix) // _SAMPLE_ROWS + 1], axis=0)
    present = np.count_nonzero(~np.isnan(sample), axis=0)
    row: list[float] = sample[np.maximum(present - 1, 0) // 2, np.arange(len(present))].tolist()
    for at, feature in enumerate(schema.features):
        if feature.kind == "category" and present[at]:
            row[at] = float(np.bincount(sample[: present[at], at].astype(np.intp)).argmax())
    return row
