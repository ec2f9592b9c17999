"""How predictions stand to the truth, as the points of the usual plots."""

import numpy as np

from ensembles.analysis.evaluation import Finding
from ensembles.analysis.scored import Scored
from ensembles.arrays import Floats, Integers, sum_by
from ensembles.dataset import Label

_MAX_CLASSES = 40
_ROC_POINTS = 100
_CALIBRATION_BINS, _MIN_ROWS_PER_BIN = 10, 15
_HISTOGRAM_BINS = 30
_SCATTERED_ROWS = 400


class Confusion(Finding):
    labels: list[Label | None]
    """Beyond 40 classes, the rarer ones are joined under null."""
    counts: list[list[int]]
    """Rows by actual class, and within that by predicted class."""


class Roc(Finding):
    """One class against all the others."""

    label: Label
    auc: float
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Calibration(Finding):
    """Rows in groups of about equal size, by their probability."""

    label: Label | None
    """The second of two classes; null for each row's likeliest class."""
    predicted: list[float]
    observed: list[float]
    rows: list[int]


class Histogram(Finding):
    edges: list[float]
    counts: list[int]
    """The outer bins also hold the 1% of values that lie furthest out."""


class Residuals(Finding):
    histogram: Histogram
    """Of the actual less the predicted value."""
    predicted: list[float]
    """Of a random few hundred rows."""
    actual: list[float]


def confusion(scored: Scored, labels: tuple[Label, ...]) -> Confusion:
    shown = _commonest_classes(scored)
    names: list[Label | None] = [labels[position] for position in shown]
    names += [None] * (len(shown) < len(labels))
    place = np.full(len(labels), len(shown))
    place[shown] = np.arange(len(shown))
    cells = place[scored.target.astype(np.int64)] * len(names) + place[scored.chosen]
    counts = np.bincount(cells, minlength=len(names) ** 2).reshape(len(names), -1)
    return Confusion(labels=names, counts=counts.tolist())


def roc_curves(scored: Scored, labels: tuple[Label, ...]) -> list[Roc]:
    curves = []
    for position in [1] if len(labels) == 2 else _commonest_classes(scored).tolist():
        is_positive = scored.target == position
        if is_positive.all() or not is_positive.any():
            continue
        distinct, rank = np.unique(-scored.outputs[:, position], return_inverse=True)
        hits, alarms = (
            sum_by(rank + 1, scored.weights * side, len(distinct) + 1).cumsum()
            for side in (is_positive, ~is_positive)
        )
        hits, alarms = hits / hits[-1], alarms / alarms[-1]
        # Evenly spaced along the curve, and on both sides of each long step.
        marks = np.searchsorted(hits + alarms, np.linspace(0, 2, _ROC_POINTS))
        kept = np.union1d(marks, np.maximum(marks - 1, 0))
        curves.append(
            Roc(
                label=labels[position],
                auc=float(np.trapezoid(hits, alarms)),
                false_positive_rate=alarms[kept].tolist(),
                true_positive_rate=hits[kept].tolist(),
            )
        )
    return curves


def calibration(scored: Scored, labels: tuple[Label, ...]) -> Calibration:
    is_binary = len(labels) == 2
    claimed = np.ones(len(scored), np.int64) if is_binary else scored.outputs.argmax(axis=1)
    chances = scored.outputs[np.arange(len(scored)), claimed]
    n_bins = int(np.clip(len(scored) // _MIN_ROWS_PER_BIN, 2, _CALIBRATION_BINS))
    edges = np.quantile(chances, np.arange(1, n_bins) / n_bins)
    _, bins, counts = np.unique(np.searchsorted(edges, chances), return_inverse=True, return_counts=True)
    mass = np.bincount(bins, scored.weights)
    return Calibration(
        label=labels[1] if is_binary else None,
        predicted=(np.bincount(bins, scored.weights * chances) / mass).tolist(),
        observed=(np.bincount(bins, scored.weights * (scored.target == claimed)) / mass).tolist(),
        rows=counts.tolist(),
    )


def residuals(scored: Scored) -> Residuals:
    predicted, shown = (
        scored.outputs[:, 0],
        np.random.default_rng(0).permutation(len(scored))[:_SCATTERED_ROWS],
    )
    return Residuals(
        histogram=histogram(scored.target - predicted),
        predicted=predicted[shown].tolist(),
        actual=scored.target[shown].tolist(),
    )


def histogram(values: Floats) -> Histogram:
    values = np.nan_to_num(values).clip(-1e300, 1e300)
    low, high = np.quantile(values, [0.005, 0.995])
    edges = np.linspace(low, high, int(np.clip(np.sqrt(len(values)), 1, _HISTOGRAM_BINS)) + 1)
    counts = np.bincount(np.searchsorted(edges[1:-1], values), minlength=len(edges) - 1)
    return Histogram(edges=edges.tolist(), counts=counts.tolist())


def _commonest_classes(scored: Scored) -> Integers:
    counts = np.bincount(scored.target.astype(np.int64), minlength=scored.outputs.shape[1])
    return np.sort(np.argsort(-counts, kind="stable")[:_MAX_CLASSES])
