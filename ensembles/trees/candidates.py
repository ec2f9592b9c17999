"""Every split that a boosting histogram allows."""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Integers
from ensembles.compiled import inline
from ensembles.trees.histograms import RowBins
from ensembles.trees.pairs import gradient_of, hessian_of
from ensembles.trees.types import Indices, Singles, Sums, u64


class Candidates(NamedTuple):
    """One per bin with missing values on the left and, in a column that has any, one with them right."""

    starts: Indices
    columns: Indices
    directions: Singles
    """+1 or -1 where the prediction may only rise or fall with the column."""


def list_candidates(bins: RowBins, directions: Singles) -> Candidates:
    counts = np.diff(bins.starts).astype(np.int64) * (1 + bins.has_missing)
    starts = np.concatenate([[0], counts]).cumsum().astype(np.uint32)
    return Candidates(
        starts, np.arange(len(counts), dtype=np.uint32).repeat(counts), directions.repeat(counts)
    )


@inline
def sum_left_sides(
    bins: RowBins,
    first_column: int,
    end_column: int,
    histogram: Integers,
    total: int,
    gradients: Sums,
    hessians: Sums,
) -> None:
    at = u64(0)
    for column in range(u64(first_column), u64(end_column)):
        first, end, start = u64(bins.starts[column]), u64(bins.starts[column + u64(1)]), at
        running = 0
        for slot in range(first, end):
            running += histogram[slot]
            gradients[at], hessians[at] = gradient_of(running), hessian_of(running)
            at += u64(1)
        if running != total:
            for i in range(start + u64(bins.usual_bins[column]), at):
                gradients[i] += gradient_of(total - running)
                hessians[i] += hessian_of(total - running)
        if bins.has_missing[column]:
            size, missing_gradient, missing_hessian = end - first, gradients[start], hessians[start]
            for i in range(start, at):
                gradients[i + size] = gradients[i] - missing_gradient
                hessians[i + size] = hessians[i] - missing_hessian
            at += size
