"""Made-up rows that resemble the training data, so that a model file need not hold real ones."""

import numpy as np

from ensembles.analysis.columns import Columns
from ensembles.arrays import Floats
from ensembles.dataset import Dataset

ROWS = 32
_SAMPLE_ROWS = 256


def make_background(data: Dataset, rng: np.random.Generator) -> Floats:
    """Each column holds evenly spaced quantiles, ordered so that columns keep their rank correlations."""
    positions = (np.arange(_SAMPLE_ROWS) + rng.random(_SAMPLE_ROWS)) / _SAMPLE_ROWS
    cumulative = data.weights.cumsum()
    sample = data.matrix[np.searchsorted(cumulative, positions * cumulative[-1])]

    columns = Columns.of(data.features)
    values = sample[:, columns.first_features].T
    # Ties are broken at random, or they would rank alike in every column, as if correlated.
    shuffled = rng.random(values.shape, np.float32).argsort()
    order = np.take_along_axis(shuffled, np.take_along_axis(values, shuffled, axis=1).argsort(), axis=1)
    ranks = order.argsort() - (_SAMPLE_ROWS - 1) / 2
    # Random blends of the rows' ranks have the ranks' covariance.
    blended = (ranks @ rng.standard_normal((_SAMPLE_ROWS, ROWS))).argsort().argsort()
    step = _SAMPLE_ROWS // ROWS
    rows = np.take_along_axis(order, blended * step + step // 2, axis=1)
    return np.take_along_axis(sample, rows[columns.of_feature].T, axis=0)
