"""Compiling or loading every kernel ahead of the first request."""

from collections import deque
from contextlib import ExitStack

import numpy as np
from filelock import FileLock, Timeout

from ensembles.analysis.attribution.explainer import Explainer
from ensembles.analysis.columns import Columns
from ensembles.compiled import cache_folder
from ensembles.context import Context
from ensembles.dataset import Dataset, Feature, Inputs, Task
from ensembles.learner import Learner
from ensembles.methods.bagging import Bagging
from ensembles.methods.gradient_boosting import GradientBoosting
from ensembles.methods.linear import Linear
from ensembles.methods.mixture import Mixture
from ensembles.methods.neural_net import NeuralNet

# Between them, these reach every kernel.
_LEARNERS = (
    Bagging(n_estimators=2),
    GradientBoosting(n_estimators=1),
    Linear(),
    NeuralNet(max_iter=1),
    Mixture(n_components=1, covariance_type="diag"),
)


def warm_up() -> None:
    """Processes that start together share the compiling: each takes a learner that no other is busy with."""
    waiting = deque(_LEARNERS)
    while waiting:
        learner = waiting.popleft()
        with ExitStack() as held:
            if _claim(learner.method, held):
                _exercise(learner)
            else:
                waiting.append(learner)


def _claim(name: str, held: ExitStack) -> bool:
    try:
        held.enter_context(FileLock(cache_folder() / f"{name}.lock", timeout=0.1))
    except OSError as error:
        # Any other error means a read-only cache, which leaves nothing to share out.
        return not isinstance(error, Timeout)
    return True


def _exercise(learner: Learner) -> None:
    matrix = np.random.default_rng(0).integers(20, size=(64, 2)).astype(np.float64)
    features = [Feature("x", "x"), Feature("c", "c", "category", tuple(map(str, range(20))))]
    data = Dataset(Inputs(matrix, features), Task.CLASSIFICATION, matrix[:, 0] % 2, np.ones(64), 2)
    if isinstance(learner, Mixture):
        data = Dataset(data.inputs, Task.DENSITY, np.zeros(64), data.weights)
    context = Context(threads=1)
    if isinstance(learner, Bagging):
        model = learner.fit_validated(data, context).model
        Explainer(model, Columns.of(features), matrix, as_predicted=False).contributions(matrix[:1])
    else:
        model = learner.fit(data, context)
    model.predict(matrix)
