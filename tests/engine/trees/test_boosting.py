from itertools import product

import numpy as np
import pytest
from sklearn import ensemble

from ensembles import GradientBoosting, InputError
from ensembles.context import Context
from ensembles.trees import booster, team
from tests.engine.synthetic import classification, fit, regression

PLAIN = {"n_estimators": 15, "max_leaf_nodes": 6, "min_samples_leaf": 1, "learning_rate": 0.2}
GROWTHS = pytest.mark.parametrize("growth", ["leafwise", "symmetric"])


def table(n_rows=1500, gaps=0.0):
    rng = np.random.default_rng(0)
    matrix = rng.integers(100, size=(n_rows, 5)).astype(float)
    value = np.sin(matrix[:, 0] / 15) + matrix[:, 1] * matrix[:, 2] / 3000 + 0.5 * rng.normal(size=n_rows)
    return np.where(rng.random(matrix.shape) < gaps, np.nan, matrix), value


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_regression_matches_scikit_learn(loss):
    matrix, value = table(gaps=0.1)
    target, weights = np.exp(value / 2), np.random.default_rng(1).choice([0.5, 1.5], len(value))
    weights /= weights.mean()
    settings = {
        "max_leaf_nodes": 6,
        "min_samples_leaf": 1,
        "learning_rate": 0.2,
        "l2_regularization": 2.0,
        "loss": loss,
    }
    theirs = ensemble.HistGradientBoostingRegressor(max_iter=15, **settings).fit(matrix, target, weights)
    ours = fit(GradientBoosting(n_estimators=15, **settings), regression(matrix, target).reweighted(weights))
    np.testing.assert_allclose(ours.predict(matrix)[:, 0], theirs.predict(matrix), rtol=1e-3)


@pytest.mark.parametrize("cuts", [[1], [0.5, 1.5]])
def test_classes_match_scikit_learn(cuts):
    matrix, value = table()
    classes = np.digitize(value, cuts)
    theirs = ensemble.HistGradientBoostingClassifier(
        max_iter=8, max_leaf_nodes=6, min_samples_leaf=1, learning_rate=0.2
    )
    ours = fit(GradientBoosting(**PLAIN | {"n_estimators": 8}), classification(matrix, classes))
    np.testing.assert_allclose(
        ours.predict(matrix), theirs.fit(matrix, classes).predict_proba(matrix), atol=1e-5
    )


@pytest.mark.parametrize(("loss", "level"), [("absolute_error", None), ("quantile", 0.8), ("huber", 0.9)])
def test_robust_losses_match_scikit_learn(loss, level):
    matrix, value = table()
    value[::50] += 100
    theirs = ensemble.GradientBoostingRegressor(loss=loss, alpha=level or 0.5, max_depth=None, **PLAIN)
    ours = fit(GradientBoosting(loss=loss, quantile=level, **PLAIN), regression(matrix, value))
    assert np.abs(ours.predict(matrix)[:, 0] - theirs.fit(matrix, value).predict(matrix)).mean() < 0.08


def test_the_exponential_loss_estimates_probabilities():
    data = classification(
        np.arange(2.0).repeat(100)[:, None], np.arange(200) % 100 < np.repeat([20, 70], 100)
    )
    model = fit(GradientBoosting(loss="exponential", n_estimators=100, max_leaf_nodes=2), data)
    np.testing.assert_allclose(model.predict(np.array([[0.0], [1]]))[:, 1], [0.2, 0.7], atol=1e-3)


def test_a_symmetric_tree_takes_the_best_split_for_each_whole_level():
    matrix, value = table(400)
    matrix //= 10
    leaf = np.zeros(400, int)

    def means(leaves):
        return (np.bincount(leaves, value) / np.maximum(np.bincount(leaves), 1))[leaves]

    for _ in range(4):
        options = (2 * leaf + (matrix[:, column] > cut) for column, cut in product(range(5), range(9)))
        leaf = min(options, key=lambda leaves: ((value - means(leaves)) ** 2).sum())
    learner = GradientBoosting(
        n_estimators=1, max_depth=4, learning_rate=1, l2_regularization=0, split_noise=0
    )
    np.testing.assert_allclose(
        fit(learner, regression(matrix, value)).predict(matrix)[:, 0], means(leaf), atol=1e-5
    )


@GROWTHS
@pytest.mark.parametrize("n_classes", [0, 4])
def test_a_team_of_any_size_grows_the_same_trees(monkeypatch, growth, n_classes):
    monkeypatch.setattr(team.Team, "size", lambda self, wanted: wanted)
    monkeypatch.setattr(booster, "_WORK_PER_THREAD", 1)
    matrix, value = table(3500, gaps=0.05)
    matrix = np.column_stack([matrix, matrix[:, 0]])
    data = classification(matrix, np.digitize(value, [0, 1, 2])) if n_classes else regression(matrix, value)
    learner = GradientBoosting(
        growth=growth, max_depth=2, n_estimators=2, subsample=0.7, max_features=4, split_noise=1
    )
    alone, *together = (
        learner.fit(data, Context(threads=threads)).predict(matrix) for threads in (1, 2, 3, 5)
    )
    for outputs in together:
        np.testing.assert_array_equal(outputs, alone)


@GROWTHS
def test_monotone_constraints_hold_for_every_row(growth):
    matrix, value = table(gaps=0.05)
    model = fit(
        GradientBoosting(growth=growth, n_estimators=40, monotonic_cst={"x0": -1, "x1": 1}),
        regression(matrix, value),
    )
    for column, direction in ((0, -1), (1, 1)):
        rows = matrix[:50].repeat(100, axis=0)
        rows[:, column] = np.tile(np.arange(100), 50)
        steps = direction * np.diff(model.predict(rows).reshape(50, 100))
        assert steps.min() >= 0
        assert steps.sum(axis=1).mean() > 0.2


@GROWTHS
@pytest.mark.parametrize("n_low", [30, 170])
def test_a_missing_value_that_training_never_saw_takes_the_heavier_branch(growth, n_low):
    data = classification(np.arange(200.0)[:, None], np.arange(200) >= n_low)
    model = fit(GradientBoosting(growth=growth, n_estimators=50, max_depth=1), data)
    assert model.predict(np.array([[np.nan]])).argmax() == (n_low < 100)


@pytest.mark.parametrize(("class_weight", "expected"), [("balanced", 0.5), ({"1": 3}, 0.25), (None, 0.1)])
def test_class_weights_move_the_probabilities(class_weight, expected):
    data = classification(np.zeros((100, 1)), np.arange(100) < 10)
    model = fit(GradientBoosting(n_estimators=5, class_weight=class_weight), data)
    assert model.predict(np.zeros((1, 1)))[0, 1] == pytest.approx(expected, abs=1e-4)


def test_early_stopping_ends_soon_on_noise_and_goes_on_with_a_signal():
    matrix, value = table(600)
    noise = np.random.default_rng(5).normal(size=600)
    assert fit(GradientBoosting(), regression(matrix, noise)).grove.n_trees < 30
    assert fit(GradientBoosting(), regression(matrix, value)).grove.n_trees > 60


def test_heavy_tails_do_not_round_the_other_rows_away():
    matrix, value = table(5000)
    matrix[:, 4], value[:5] = np.arange(5000) < 5, 1e9
    model = fit(
        GradientBoosting(n_estimators=150, max_leaf_nodes=8, min_samples_leaf=1, learning_rate=0.3),
        regression(matrix, value),
    )
    assert np.std(model.predict(matrix)[5:, 0] - value[5:]) < 0.6


def test_poisson_refuses_negative_counts():
    with pytest.raises(InputError, match="negative"):
        fit(GradientBoosting(loss="poisson"), regression(*table(100)))
