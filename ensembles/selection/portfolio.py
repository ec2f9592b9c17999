"""Which candidates to try, and how hard. All of it follows from counted work, never from the clock."""

from typing import NamedTuple

import numpy as np

from ensembles.dataset import Dataset, Shape
from ensembles.learner import Learner
from ensembles.methods.gradient_boosting import GradientBoosting, most_rounds
from ensembles.methods.linear import Linear
from ensembles.methods.neural_net import NeuralNet
from ensembles.methods.random_forest import RandomForest
from ensembles.splits import Split, folds, holdout

_FOLDS = 5
_MAX_COPIES = 3
_MAX_ROWS_FOR_FOLDS = 10_000
_HELD_OUT_ROWS = 100_000

# Nanoseconds of one core. A time limit is planned as if half of two cores were at hand: the threads that
# really are must not change the model.
_USUAL_BUDGET = 60e9
_USUAL_BUDGET_PER_ROW = 100e3
_WORK_PER_SECOND = 1e9

# Rounds times learning rate: how far boosting should be able to get within its budget.
_REACH = 40
_FEW_ROUNDS = 150


class Candidate(NamedTuple):
    name: str
    learner: Learner
    copies: int = 0
    """Where an average over seeds beats one model: how many to fit, unless the folds' models can serve."""


class Portfolio(NamedTuple):
    candidates: list[Candidate]
    """The most promising first."""
    splits: list[Split]


def usual_budget(shape: Shape) -> float:
    return _USUAL_BUDGET + _USUAL_BUDGET_PER_ROW * shape.n_rows


def choose_portfolio(
    data: Dataset,
    splits: list[Split],
    seconds: float,
    max_cost: float,
    robust: bool,
    rng: np.random.Generator,
) -> Portfolio:
    """`splits` are chosen here if there are none. `robust` aims at the absolute error."""
    shape, for_trees = data.shape, _as_trees_see_it(data)
    budget = min(usual_budget(shape), seconds * _WORK_PER_SECOND)
    symmetric = GradientBoosting(loss="huber" if robust else None)
    leafwise = GradientBoosting(
        loss="absolute_error" if robust else None,
        max_leaf_nodes=31 if shape.n_rows < 30_000 else 63,
        min_samples_leaf=int(np.clip(shape.n_rows // 40, 1, 10)),
        feature_fraction=0.5,
        subsample=0.7,
        l2_regularization=1,
        split_noise=1,
        one_tree_per_class=False,
    )
    if not splits:
        can_fold = 4 * _FEW_ROUNDS * _FOLDS * _round_work(symmetric, for_trees) < budget or shape.n_rows < 500
        if can_fold and shape.n_rows < _MAX_ROWS_FOR_FOLDS:
            splits = folds(data, _FOLDS, rng)
        else:
            splits = holdout(data, min(0.2, _HELD_OUT_ROWS / shape.n_rows), rng)
    per_fit = budget / (len(splits) + 1)

    first = _within(symmetric, for_trees, 0.5 * per_fit, max_cost)
    candidates = [Candidate("symmetric_trees", first)]
    epochs = int(0.25 * per_fit / NeuralNet(max_iter=1).work(shape))
    net = (
        NeuralNet()
        if NeuralNet().work(shape) < 0.25 * per_fit
        else NeuralNet(max_iter=int(np.clip(epochs, 1, 200)))
    )
    if epochs:
        copies = int(np.clip(0.3 * per_fit / net.work(shape), 1, _MAX_COPIES))
        candidates.append(Candidate("neural_net", net, copies))
    if _FEW_ROUNDS * _round_work(leafwise, for_trees) < 0.2 * per_fit:
        candidates.append(Candidate("leafwise_trees", _within(leafwise, for_trees, 0.2 * per_fit, max_cost)))
    forest = RandomForest(splitter="random", bootstrap=False, min_samples_leaf=2, feature_fraction=0.5)
    if shape.n_rows < _MAX_ROWS_FOR_FOLDS and forest.work(shape) < 0.1 * per_fit:
        candidates.append(Candidate("extra_trees", forest))
    if Linear().work(shape) < 0.1 * per_fit:
        # The other candidates are bounded. One stray value must not carry the whole blend away.
        candidates.append(Candidate("linear", Linear(extrapolation=1)))
    return Portfolio(candidates, splits)


def _within(learner: GradientBoosting, shape: Shape, budget: float, max_cost: float) -> GradientBoosting:
    """Fewer rounds take larger steps."""
    cost_per_round = 2.5 + shape.n_outputs
    affordable = min(
        budget / _round_work(learner, shape), (max_cost - 10 * shape.n_features) / cost_per_round
    )
    rounds = int(np.clip(affordable, 10, most_rounds(shape)))
    rate = float(np.clip(_REACH / max(affordable, 1), learner.rate(shape), 0.4))
    return learner.model_copy(update={"n_estimators": rounds, "early_stopping": True, "learning_rate": rate})


def _round_work(learner: GradientBoosting, shape: Shape) -> float:
    return learner.model_copy(update={"n_estimators": 1}).work(shape)


def _as_trees_see_it(data: Dataset) -> Shape:
    """A column that is nearly all one value costs boosting next to nothing."""
    sample = np.sort(data.matrix[data.active[:: max(len(data.active) // 300, 1)]], axis=0)
    unusual = (sample != sample[len(sample) // 2]).mean(axis=0)
    return data.shape._replace(n_features=int(np.ceil(np.clip(5 * unusual, 0.02, 1).sum())))
