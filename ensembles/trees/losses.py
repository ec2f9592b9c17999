"""What boosting minimises: each loss's best constant, its value, and the way from a score to an output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ensembles.arrays import Floats
from ensembles.trees import gradients

Link = Literal["identity", "log", "logit", "half_logit", "softmax"]

_SMALLEST_SHARE = 1e-12


def outputs_from_scores(scores: Floats, link: Link) -> Floats:
    """Scores are [rows, 1], or [rows, classes] for softmax. They may be overwritten."""
    if link == "identity":
        return scores
    if link == "log":
        np.exp(np.minimum(scores, 700), out=scores)
        return scores
    if link != "softmax":
        odds_against: Floats = np.exp(np.minimum(scores * _AGAINST[link], 700))
        return 1 / (1 + odds_against)
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


_AGAINST = {"logit": np.array([1.0, -1.0]), "half_logit": np.array([2.0, -2.0])}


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
