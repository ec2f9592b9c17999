"""The shape of a boosting run's trees and steps, and the work that a round of them takes."""

import math
from dataclasses import dataclass

from ensembles.trees.losses import Loss


@dataclass(frozen=True)
class Settings:
    loss: Loss
    learning_rate: float
    symmetric: bool
    max_depth: int
    max_leaves: int
    min_samples_leaf: int
    penalty: float
    subsample: float
    split_noise: float
    shared_trees: bool


def round_work(settings: Settings, n_rows: int, n_columns: int, n_bins: int, n_outputs: int) -> float:
    """Counted nanoseconds."""
    depth = math.log2(settings.max_leaves)
    tree = n_rows * (depth + 0.12 * n_columns * (2 + depth)) + 2 * settings.max_leaves * (n_bins + 200)
    return tree * (1 if settings.shared_trees else n_outputs) + 3 * n_rows * n_outputs
