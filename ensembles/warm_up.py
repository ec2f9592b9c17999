"""Compiling or loading every kernel ahead of the first request."""

import numpy as np

from ensembles.context import Context
from ensembles.dataset import Dataset, Feature, Inputs, Task
from ensembles.methods.gradient_boosting import GradientBoosting
from ensembles.methods.tree import Tree


def warm_up(training: bool = True) -> None:
    matrix = np.random.default_rng(0).integers(20, size=(64, 2)).astype(np.float64)
    features = [Feature("x", "x"), Feature("c", "c", "category", tuple(map(str, range(20))))]
    data = Dataset(Inputs(matrix, features), Task.CLASSIFICATION, matrix[:, 0] % 2, np.ones(64), 2)
    for learner in (Tree(), GradientBoosting(n_estimators=1)):
        model = learner.fit(data, Context(threads=1))
        model.predict(matrix)
        model.grove.leaves(matrix)
