"""The weights that make an average of members best on held-out rows."""

from collections.abc import Callable

import numpy as np

from ensembles.arrays import Floats
from ensembles.dataset import Task
from ensembles.dense.scaling import as_counts

_Derivatives = Callable[[Floats], tuple[Floats, Floats]]


def stacking_weights(
    task: Task, outputs: Floats, target: Floats, weights: Floats, prior: float = 0.5
) -> Floats:
    """Positive shares with sum 1 that minimise the log loss or squared error of `outputs`' weighted average.

    `outputs` is [rows, members, outputs]. Each member is credited with `prior` rows that it alone got right,
    which pulls the shares towards equal on a small table and fades on a large one.
    """
    counts = as_counts(weights)
    if task is Task.REGRESSION:
        derivatives = _squared_error(outputs[:, :, 0] / 2 - target[:, None] / 2, counts)
    elif task is Task.CLASSIFICATION:
        derivatives = _log_loss(outputs[np.arange(len(target)), :, target.astype(np.int64)], counts)
    else:
        derivatives = _log_loss(np.exp(outputs[:, :, 0] - outputs.max(axis=1)), counts)

    shares = np.full(outputs.shape[1], 1 / outputs.shape[1])
    for _ in range(200):
        # Newton's step in relative changes, under the constraint that the sum stays 1.
        gradient, hessian = derivatives(shares)
        gradient = shares * gradient - prior
        hessian = hessian * np.outer(shares, shares) + prior * np.eye(len(shares))
        free, correction = np.linalg.solve(hessian, np.column_stack([-gradient, shares])).T
        change = free - correction * (shares @ free) / (shares @ correction)
        shares *= 1 + change / max(1, -change.min() / 0.75)
        if np.abs(change).max() < 1e-6:
            break
    return np.asarray(shares / shares.sum())


def _log_loss(likelihoods: Floats, counts: Floats) -> _Derivatives:
    likelihoods = np.maximum(likelihoods, 1e-15)

    def derivatives(shares: Floats) -> tuple[Floats, Floats]:
        ratios = likelihoods / (likelihoods @ shares)[:, None]
        return -(counts @ ratios), (ratios.T * counts) @ ratios

    return derivatives


def _squared_error(errors: Floats, counts: Floats) -> _Derivatives:
    """As a normal log likelihood, so that it weighs against the prior in the same units at any scale."""
    errors = errors / (np.abs(errors).max() or 1.0)
    products = (errors.T * counts) @ errors

    def derivatives(shares: Floats) -> tuple[Floats, Floats]:
        variance = (shares @ products @ shares + 1e-12) / counts.sum()
        return products @ shares / variance, products / variance

    return derivatives
