"""Choosing the probability from which the second of two classes is predicted."""

from typing import Literal

import numpy as np

from ensembles.arrays import Floats, sum_by

ThresholdGoal = Literal["accuracy", "balanced_accuracy", "f1"]


def best_threshold(goal: ThresholdGoal, is_positive: Floats, chances: Floats, weights: Floats) -> float:
    distinct, rank = np.unique(chances, return_inverse=True)
    # Entry i describes predicting positive from distinct[i] up; the last one, never.
    hits = sum_by(rank, weights * is_positive, len(distinct) + 1)[::-1].cumsum()[::-1]
    false_alarms = sum_by(rank, weights * (1 - is_positive), len(distinct) + 1)[::-1].cumsum()[::-1]
    positives, negatives = hits[0], false_alarms[0]
    if not (positives and negatives):
        return 0.5
    scores = {
        "accuracy": hits - false_alarms,
        "balanced_accuracy": hits / positives - false_alarms / negatives,
        "f1": hits / (hits + false_alarms + positives),
    }[goal]
    bounds = np.concatenate([[0], distinct, [1]])
    best = scores.argmax()
    return float(bounds[best] + bounds[best + 1]) / 2
