"""Weighing candidates by their held-out predictions, dropping those that do not pay, and calibrating."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ensembles.analysis.metrics import measure
from ensembles.arrays import Floats, Integers, Mask
from ensembles.dataset import Task
from ensembles.dense.scaling import as_counts
from ensembles.dense.stacking import stacking_weights
from ensembles.splits import choice_folds

Metric = Literal["log_loss", "brier", "roc_auc", "accuracy", "rmse", "mae"]

METRICS: dict[Task, tuple[Metric, ...]] = {
    Task.CLASSIFICATION: ("log_loss", "brier", "roc_auc", "accuracy"),
    Task.REGRESSION: ("rmse", "mae"),
}
"""The default comes first."""

_HIGHER_IS_BETTER = ("roc_auc", "accuracy")
_MAX_ROWS = 30_000
# A member must lower the loss by this share of it, and by more the larger its share of the serving cost.
_LEAST_GAIN = 0.0002
_GAIN_FOR_ALL_THE_COST = 0.002
# A member that is plainly useless still gets about this weight on a small table, from the stacking prior.
_TOKEN_WEIGHT = 0.02
# The prior standard deviation of the log sharpness. Nearly separable classes give little evidence on it.
_SHARPNESS_SPREAD = 0.2
_SHARPNESSES = 1.6 ** (np.arange(-6, 7) / 6)


class Blend(NamedTuple):
    weights: Floats
    """Zero for a dropped candidate."""
    sharpness: float = 1.0

    def apply(self, outputs: Floats) -> Floats:
        return sharpen(np.einsum("imk,m->ik", outputs, self.weights), self.sharpness)


def sharpen(probabilities: Floats, sharpness: float) -> Floats:
    """Temperature scaling: an average of calibrated members is too timid, and an overfitted one too bold."""
    if sharpness == 1:
        return probabilities
    powers: Floats = probabilities**sharpness
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


@dataclass(frozen=True)
class Blender:
    task: Task
    metric: Metric
    outputs: Floats
    """[held-out rows, candidates, outputs]"""
    target: Floats
    row_weights: Floats
    costs: Floats
    max_cost: float

    def blend(self) -> Blend:
        if len(self.target) > _MAX_ROWS:
            return self._on(np.random.default_rng(0).permutation(len(self.target))[:_MAX_ROWS]).blend()
        weights = self._pruned()
        if self.metric != METRICS[self.task][0]:
            weights = self._tuned(weights)
        return self._calibrated(weights) if self.task is Task.CLASSIFICATION else Blend(weights)

    def out_of_fold(self, groups: Integers | None) -> Floats:
        """Each row under a blend that was chosen without it, so that the choice flatters no score."""
        blended: Floats = self.outputs[:, 0].copy()
        for test in choice_folds(len(self.target), groups):
            blended[test] = self._on(np.flatnonzero(~test)).blend().apply(self.outputs[test])
        return blended

    def score(self, outputs: Floats) -> float | None:
        return measure(self.task, self.target, outputs, self.row_weights).get(self.metric)

    def _on(self, rows: Integers) -> "Blender":
        return replace(
            self, outputs=self.outputs[rows], target=self.target[rows], row_weights=self.row_weights[rows]
        )

    def _pruned(self) -> Floats:
        kept: Mask = self.costs <= self.max_cost
        while True:
            weights = np.zeros(len(kept))
            weights[kept] = stacking_weights(self.task, self.outputs[:, kept], self.target, self.row_weights)
            if kept.sum() == 1:
                return weights
            loss, cost = self._loss(Blend(weights)), self.costs[kept].sum()
            # On few rows the comparison is noisy, so a member gets one nat's benefit of the doubt.
            doubt = (1 if self.task is Task.CLASSIFICATION else loss) / len(self.target)
            surplus = np.full(len(kept), np.inf)
            for member in np.flatnonzero(kept):
                others = np.where(np.arange(len(kept)) == member, 0, weights)
                price = _LEAST_GAIN + _GAIN_FOR_ALL_THE_COST * self.costs[member] / cost
                surplus[member] = self._loss(Blend(others / others.sum())) - loss * (1 + price)
            surplus[weights > _TOKEN_WEIGHT] += doubt
            if surplus.min() > 0 and cost <= self.max_cost:
                return weights
            kept[surplus.argmin()] = False

    def _tuned(self, weights: Floats) -> Floats:
        """Move towards one member at a time, for as long as the chosen metric improves."""
        sign = -1 if self.metric in _HIGHER_IS_BETTER else 1

        def badness(shares: Floats) -> float:
            return sign * (self.score(Blend(shares).apply(self.outputs)) or 0.0)

        for step in (0.6, 0.4, 0.2, 0.1):
            moves = (1 - step) * weights + step * np.eye(len(weights))[weights > 0]
            weights = min([weights, *moves], key=badness)
        return weights

    def _calibrated(self, weights: Floats) -> Blend:
        mean = Blend(weights).apply(self.outputs)
        losses = np.array([self._log_loss(sharpen(mean, sharpness)) for sharpness in _SHARPNESSES])
        surprise = (
            losses * as_counts(self.row_weights).sum() + (np.log(_SHARPNESSES) / _SHARPNESS_SPREAD) ** 2 / 2
        )
        return Blend(weights, float(_SHARPNESSES[surprise.argmin()]))

    def _loss(self, blend: Blend) -> float:
        outputs = blend.apply(self.outputs)
        if self.task is Task.CLASSIFICATION:
            return self._log_loss(outputs)
        return measure(self.task, self.target, outputs, self.row_weights).get(self.metric, 0.0)

    def _log_loss(self, probabilities: Floats) -> float:
        of_truth = probabilities[np.arange(len(probabilities)), self.target.astype(np.int64)]
        return float(np.average(-np.log(np.maximum(of_truth, 1e-15)), weights=self.row_weights))
