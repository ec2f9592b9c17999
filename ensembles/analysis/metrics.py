"""Scores of predictions against the truth."""

import numpy as np

from ensembles.arrays import Floats
from ensembles.dataset import Task

_SMALLEST_PROBABILITY = 1e-15


def measure(task: Task, target: Floats, outputs: Floats, weights: Floats) -> dict[str, float]:
    """The usual metrics for the task, less those that these rows leave undefined."""
    shares = weights / weights.sum()
    with np.errstate(all="ignore"):
        if task is Task.CLASSIFICATION:
            metrics = _of_classes(target, outputs, shares)
        elif task is Task.REGRESSION:
            metrics = _of_values(target, outputs[:, 0], shares)
        else:
            metrics = {"log_density": shares @ outputs[:, 0]}
    return {name: float(value) for name, value in metrics.items() if np.isfinite(value)}


def _of_classes(target: Floats, probabilities: Floats, shares: Floats) -> dict[str, float]:
    classes = target.astype(np.int64)
    of_truth = probabilities[np.arange(len(classes)), classes]
    metrics = {
        "log_loss": shares @ -np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)),
        "accuracy": min(shares @ (probabilities.argmax(axis=1) == classes), 1.0),
        "brier": shares @ (np.einsum("ij,ij->i", probabilities, probabilities) - 2 * of_truth + 1),
    }
    if probabilities.shape[1] == 2:
        metrics["roc_auc"] = _roc_auc(target, probabilities[:, 1], shares)
    return metrics


def _roc_auc(is_positive: Floats, scores: Floats, shares: Floats) -> float:
    _, rank = np.unique(scores, return_inverse=True)
    positives, negatives = (
        np.bincount(rank, shares * is_positive),
        np.bincount(rank, shares * (1 - is_positive)),
    )
    return float(positives @ (negatives.cumsum() - negatives / 2) / (positives.sum() * negatives.sum()))


def _of_values(target: Floats, predictions: Floats, shares: Floats) -> dict[str, float]:
    scale = np.abs(target).max() or 1.0
    errors, deviations = target / scale - predictions / scale, target / scale - shares @ (target / scale)
    return {
        "rmse": scale * np.sqrt(shares @ errors**2),
        "mae": scale * (shares @ np.abs(errors)),
        "r2": 1 - (shares @ errors**2) / (shares @ deviations**2),
    }
