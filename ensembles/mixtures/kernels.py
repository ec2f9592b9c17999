"""Components with diagonal scatter, where numpy would spend its time on temporary arrays.

`values` is [dimensions, rows], and a missing one lies at each component's mean.
"""

import numpy as np

from ensembles.arrays import Floats
from ensembles.compiled import kernel, vector_step


@kernel
def add_distances(values: Floats, means: Floats, whiteners: Floats, distances: Floats) -> None:
    for k in range(len(means)):
        for j in range(len(values)):
            column, mean, whitener, out = values[j], means[k, j], whiteners[k, j, 0], distances[k]
            for i in range(len(column)):
                white = (column[i] - mean) * whitener
                out[i] += 0.0 if np.isnan(white) else white * white


@kernel
def sum_moments(values: Floats, means: Floats, weights: Floats, first: Floats, second: Floats) -> None:
    for k in range(len(means)):
        for j in range(len(values)):
            first[k, j], second[k, j, 0] = _moments(values[j], means[k, j], weights[k])


@vector_step
def _moments(column: Floats, mean: float, weights: Floats) -> tuple[float, float]:
    first = second = 0.0
    for i in range(len(column)):
        offset = 0.0 if np.isnan(column[i]) else column[i] - mean
        first += weights[i] * offset
        second += weights[i] * offset * offset
    return first, second
