"""From scores to outputs. A number has one score, two classes share one, and more classes have one each."""

from typing import Self

import numpy as np
from pydantic import Field

from ensembles.arrays import Floats, Integers
from ensembles.dataset import Dataset
from ensembles.dense.scaling import Scale
from ensembles.stored import Stored

_SIGNS = np.array([1.0, -1.0])


def softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Each row's shares, and the log of the sum that they were divided by."""
    # numpy reduces a short last axis slowly, so the work is done on the transpose.
    shares, log_totals = softmax_down(np.array(scores.T, order="C"))
    return np.ascontiguousarray(shares.T), log_totals


def softmax_down(scores: Floats) -> tuple[Floats, Floats]:
    """The same down each column, in place."""
    top = scores.max(axis=0)
    scores -= top
    np.exp(scores, out=scores)
    # `sum` would add a single column in another order, and a row alone must give the same bits.
    total = scores.cumsum(axis=0)[-1] if scores.shape[1] == 1 else scores.sum(axis=0)
    scores /= total
    return scores, top + np.log(total)


class Link(Stored):
    n_classes: int = Field(0, ge=0)
    """Zero for a number."""
    scale: Scale = Scale()

    @classmethod
    def of(cls, data: Dataset) -> Self:
        return cls(n_classes=data.n_classes, scale=Scale.of(data))

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def targets(self, data: Dataset, rows: Integers) -> Floats:
        """[rows, scores]: what `judge` compares the scores with."""
        return self.from_outputs(data.outputs(rows))

    def from_outputs(self, outputs: Floats) -> Floats:
        return self.scale.standardise(outputs[:, -self.n_scores :])

    def constant(self, targets: Floats, weights: Floats) -> Floats:
        """The best scores that ignore the inputs."""
        mean: Floats = np.average(targets, axis=0, weights=weights)
        if not self.n_classes:
            return mean
        shares = np.clip(mean, 1e-6, 1 - 1e-6)
        return np.log(shares if self.n_classes > 2 else shares / (1 - shares))

    def outputs(self, scores: Floats) -> Floats:
        if not self.n_classes:
            return self.scale.restore(scores)
        if self.n_classes > 2:
            return softmax(scores)[0]
        odds: Floats = np.exp(np.minimum(scores * _SIGNS, 700.0))
        return 1 / (1 + odds)

    def judge(self, scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The expected targets, and each row's loss, whose gradient is the expected less the true target."""
        if not self.n_classes:
            return scores, 0.5 * (scores - targets)[:, 0] ** 2
        if self.n_classes > 2:
            shares, log_total = softmax(scores)
            return shares, log_total - np.einsum("ik,ik->i", scores, targets)
        # log(1 + eˢ), written so that nothing overflows.
        log_total = np.maximum(scores, 0) + np.log(1 + np.exp(-np.abs(scores)))
        return np.exp(scores - log_total), (log_total - scores * targets)[:, 0]
