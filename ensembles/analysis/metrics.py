"""Scores of predictions against the truth."""

import numpy as np

from ensembles.arrays import Floats, Integers, sum_by
from ensembles.dataset import Task

_SMALLEST_PROBABILITY = 1e-15


def measure(
    task: Task, target: Floats, outputs: Floats, weights: Floats, chosen: Integers | None = None
) -> dict[str, float]:
    """The usual metrics for the task, less those that these rows leave undefined.

    `chosen` are the predicted classes, if they are not simply the likeliest.
    """
    shares = weights / weights.sum()
    with np.errstate(all="ignore"):
        if task is Task.CLASSIFICATION:
            metrics = _of_classes(
                target, outputs, shares, outputs.argmax(axis=1) if chosen is None else chosen
            )
        elif task is Task.REGRESSION:
            metrics = _of_values(target, outputs[:, 0], shares)
        else:
            metrics = {"log_density": shares @ outputs[:, 0]}
    return {name: float(value) for name, value in metrics.items() if np.isfinite(value)}


def _of_classes(target: Floats, probabilities: Floats, shares: Floats, chosen: Integers) -> dict[str, float]:
    classes = target.astype(np.int64)
    of_truth = probabilities[np.arange(len(classes)), classes]
    n_classes = probabilities.shape[1]
    actual, predicted = sum_by(classes, shares, n_classes), sum_by(chosen, shares, n_classes)
    hits = sum_by(classes, shares * (chosen == classes), n_classes)
    f1 = 2 * hits / (actual + predicted)
    metrics = {
        "log_loss": shares @ -np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)),
        "accuracy": hits.sum() / actual.sum(),
        "balanced_accuracy": np.nanmean(hits / actual),
        "f1": f1[1] if n_classes == 2 else np.nanmean(f1),
        "brier": shares @ (np.einsum("ij,ij->i", probabilities, probabilities) - 2 * of_truth + 1),
    }
    if n_classes == 2:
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
    # Rounding gives a constant target a tiny variance.
    variance = shares @ deviations**2 if target.min() < target.max() else np.nan
    return {
        "rmse": scale * np.sqrt(shares @ errors**2),
        "mae": scale * (shares @ np.abs(errors)),
        "r2": 1 - (shares @ errors**2) / variance,
    }
