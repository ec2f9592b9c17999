"""What boosting minimises: each loss's best constant, its value, and the way from a score to an output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ensembles.arrays import Floats, for_kernel
from ensembles.compiled import kernel
from ensembles.trees import gradients

Link = Literal["identity", "log", "logit", "half_logit", "softmax"]

_SMALLEST_SHARE = 1e-12


def outputs_from_scores(scores: Floats, link: Link, start: Floats | None = None) -> Floats:
    """Scores are [rows, 1], or [rows, classes] for softmax. `start` is added to them first."""
    start = np.zeros(scores.shape[1]) if start is None else start
    if link == "identity":
        return scores + start
    if link == "log":
        means: Floats = np.exp(np.minimum(scores + start, 700))
        return means
    probabilities = np.empty((len(scores), max(len(start), 2)))
    _softmax(for_kernel(scores), start, 2.0 if link == "half_logit" else 1.0, probabilities)
    return probabilities


@kernel
def _softmax(scores: Floats, start: Floats, factor: float, probabilities: Floats) -> None:
    """Of two classes, the first has no score of its own."""
    n_unscored = probabilities.shape[1] - len(start)
    for row in range(len(scores)):
        out, top, total = probabilities[row], 0.0 if n_unscored else -np.inf, 0.0
        out[0] = 0
        for k in range(len(start)):
            out[n_unscored + k] = factor * (scores[row, k] + start[k])
            top = max(top, out[n_unscored + k])
        for k in range(len(out)):
            out[k] = np.exp(out[k] - top)
            total += out[k]
        for k in range(len(out)):
            out[k] /= total


def weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    if weights.min() == weights.max():
        return float(np.quantile(values, level, method="inverted_cdf"))
    return float(np.quantile(values, level, method="inverted_cdf", weights=weights))


@dataclass(frozen=True)
class Loss:
    code: int
    link: Link = "identity"
    level: float = 0.5
    """The quantile to predict, or that of the residuals' size at which Huber's loss turns linear."""

    @property
    def refits_leaves(self) -> bool:
        """With no curvature there is no Newton step, so each leaf takes the best value for its rows."""
        return self.code in (gradients.QUANTILE, gradients.HUBER)

    def best_constant(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        if self.refits_leaves:
            return np.array(
                [weighted_quantile(target, weights, self.level if self.code == gradients.QUANTILE else 0.5)]
            )
        if not n_classes:
            mean = target @ (weights / weights.sum())
            return np.array([np.log(max(mean, _SMALLEST_SHARE)) if self.link == "log" else mean])
        shares = np.bincount(target.astype(np.int64), weights, n_classes) / weights.sum()
        # A class that a bag or fold lacks is rare, not impossible.
        logs = np.log(np.where(shares > 0, shares, 0.5 / (len(target) + 1) / n_classes))
        return logs if self.link == "softmax" else np.diff(logs) / (2 if self.link == "half_logit" else 1)

    def parameter(self, residuals: Floats, weights: Floats) -> float:
        return (
            weighted_quantile(np.abs(residuals), weights, self.level)
            if self.code == gradients.HUBER
            else self.level
        )

    def best_step(self, residuals: Floats, weights: Floats, parameter: float) -> float:
        if self.code == gradients.QUANTILE:
            return weighted_quantile(residuals, weights, self.level)
        median = weighted_quantile(residuals, weights, 0.5)
        return median + float(np.average(np.clip(residuals - median, -parameter, parameter), weights=weights))

    def of_rows(self, target: Floats, scores: Floats) -> Floats:
        """For early stopping, so up to a constant. Huber's threshold moves, so its tails stand in for it."""
        if self.link == "identity":
            residuals = target - scores[:, 0]
            level = self.level if self.code == gradients.QUANTILE else 0.5
            return (
                np.maximum(level * residuals, (level - 1) * residuals) if self.refits_leaves else residuals**2
            )
        if self.link == "log":
            return np.exp(scores[:, 0]) - target * scores[:, 0]
        chances = outputs_from_scores(scores, self.link)[np.arange(len(target)), target.astype(np.int64)]
        return -np.log(np.maximum(chances, 1e-15))
