"""Columns that are nearly all one bin, as one-hot codes and counts are. Only their other rows cost time."""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Integers, Mask
from ensembles.trees.types import Bytes, Indices

_UNUSUAL_SHARE = 0.12
# With fewer, keeping track of them costs more than it saves.
_MIN_COLUMNS = 16


class Sparse(NamedTuple):
    is_sparse: Mask
    usual_bins: Bytes
    starts: Integers
    rows: Indices
    """Column by column, the rows that are not in the usual bin."""


def find_sparse(columns: Bytes) -> Sparse:
    sample = np.sort(columns[:, :: max(columns.shape[1] // 127, 1)], axis=1, kind="stable")
    usual = np.ascontiguousarray(sample[:, sample.shape[1] // 2])
    is_sparse = (sample != usual[:, None]).mean(axis=1) < _UNUSUAL_SHARE
    is_sparse &= is_sparse.sum() >= _MIN_COLUMNS
    rows = [np.flatnonzero(columns[at] != usual[at]).astype(np.uint32) for at in np.flatnonzero(is_sparse)]
    counts = np.zeros(len(columns) + 1, np.int64)
    counts[1:][is_sparse] = [len(some) for some in rows]
    return Sparse(is_sparse, usual, counts.cumsum(), np.concatenate([np.empty(0, np.uint32), *rows]))
