"""What the textbook says of bags, forests and committees."""

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.optimize import minimize

from ensembles import Bagging, Committee, GradientBoosting, Linear, RandomForest, Task, Tree
from ensembles.context import Context
from ensembles.dense.stacking import stacking_weights
from ensembles.methods.committee import stack_out_of_fold
from tests.engine.synthetic import classification, fit, friedman, regression, squared_error


def error_moments(model, data):
    """v and c: the members' mean squared error, and the mean product of two members' errors."""
    errors = model.member_outputs(data.matrix)[:, :, 0] - data.target[:, None]
    products = errors.T @ errors / len(errors)
    return products.diagonal().mean(), products[~np.eye(len(products), dtype=bool)].mean()


def test_a_tree_splits_at_zero_gain():
    xor = classification(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0])
    assert fit(Tree(), xor).predict(xor.matrix)[:, 1].tolist() == [0, 1, 1, 0]


def test_about_63_percent_of_rows_are_in_each_bag():
    # A full tree gives a row's own target back exactly if, and only if, it was in the bag.
    data = regression(np.arange(250.0)[:, None], np.arange(250.0))
    in_bag = fit(Bagging(), data).member_outputs(data.matrix)[:, :, 0] == data.target[:, None]
    assert in_bag.mean() == pytest.approx(0.632, abs=0.01)
    assert np.abs(in_bag.mean(axis=0) - 0.632).max() < 0.08


def test_a_forest_that_sees_every_column_is_bagging():
    data, fresh = friedman(200, 0), friedman(200, 1).matrix
    forest, bag = RandomForest(max_features=8, n_estimators=10), Bagging(n_estimators=10)
    np.testing.assert_array_equal(fit(forest, data).predict(fresh), fit(bag, data).predict(fresh))


def test_with_a_dominant_column_a_forests_errors_are_less_correlated_than_a_bags():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 9))
    y = 4 * x[:, 0] + x[:, 1:].sum(axis=1) + rng.normal(size=1000)
    data, fresh = regression(x[:500], y[:500]), regression(x[500:], y[500:])
    (v_forest, c_forest), (v_bag, c_bag) = (
        error_moments(fit(each, data), fresh) for each in (RandomForest(), Bagging())
    )
    assert c_forest / v_forest < 0.9 * c_bag / v_bag


@pytest.mark.parametrize("k", [2, 7, 30])
def test_the_error_of_an_average_is_v_over_k_plus_the_rest_of_c(k):
    model, fresh = fit(Bagging(n_estimators=k), friedman(200, 0)), friedman(300, 1)
    v, c = error_moments(model, fresh)
    assert squared_error(model, fresh) == pytest.approx(v / k + (k - 1) * c / k, rel=1e-12)


def test_boosting_from_zero_is_the_textbook_loop():
    data = friedman(200, 0)
    total = np.zeros(200)
    for _ in range(10):
        tree = fit(Tree(max_leaf_nodes=3), regression(data.matrix, data.target - total))
        total += 0.3 * tree.predict(data.matrix)[:, 0]
    textbook = GradientBoosting(
        init="zero", n_estimators=10, learning_rate=0.3, max_leaf_nodes=3, min_samples_leaf=1
    )
    np.testing.assert_allclose(fit(textbook, data).predict(data.matrix)[:, 0], total, rtol=1e-5)


def test_given_weights_count_in_the_average_and_in_the_vote():
    rows = friedman(200, 0)
    data = classification(rows.matrix, rows.target > 14)
    model = fit(Committee(members=(Linear(), Tree(max_depth=1), Tree(max_depth=2)), weights=(3, 1, 1)), data)
    members = model.member_outputs(data.matrix)
    np.testing.assert_allclose(model.predict(data.matrix), members.transpose(0, 2, 1) @ [0.6, 0.2, 0.2])
    np.testing.assert_array_equal(model.aggregate(data.matrix, "vote").winners, members[:, 0].argmax(axis=1))


@pytest.mark.parametrize(
    "fields", [{"weights": (1,)}, {"weights": (0, 0)}, {"weights": (1, 1), "stacking": True}]
)
def test_weights_that_make_no_sense_are_refused(fields):
    with pytest.raises(ValidationError, match="weights"):
        Committee(members=(Linear(), Tree()), **fields)


def test_stacking_is_not_fooled_by_a_member_that_memorises():
    x = np.random.default_rng(0).normal(size=(400, 4))
    data = regression(x[:, 1:], x.sum(axis=1))
    model, held_out = Committee(members=(Tree(), Linear()), stacking=True).fit_validated(data, Context())
    assert model.shares[1] > 0.85
    assert np.mean((held_out.outputs[:, 0] - data.target[held_out.rows]) ** 2) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("task", [Task.REGRESSION, Task.CLASSIFICATION])
def test_stacking_weights_minimise_the_held_out_loss(task):
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=5000).astype(float)
    guesses = 1 / (1 + np.exp(1 - 2 * target[:, None] + rng.normal(size=(5000, 4)) * [1, 1.2, 2, 9]))
    outputs = guesses[:, :, None] if task is Task.REGRESSION else np.stack([1 - guesses, guesses], axis=2)

    def loss(shares):
        errors = np.abs(guesses @ shares - target)
        return np.mean(errors**2 if task is Task.REGRESSION else -np.log(1 - errors))

    simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda shares: shares.sum() - 1}}
    best = minimize(loss, np.full(4, 0.25), **simplex).fun
    assert loss(stacking_weights(task, outputs, target, np.ones(5000))) == pytest.approx(best, rel=1e-3)
    assert stacking_weights(task, outputs[:4], target[:4], np.ones(4)).min() > 0.03


def test_choosing_among_useless_members_does_not_flatter_the_score():
    rng = np.random.default_rng(0)
    data, outputs = regression(np.zeros((30, 1)), rng.normal(size=30)), rng.normal(size=(30, 40, 1))
    flattered = outputs[:, :, 0] @ stacking_weights(data.task, outputs, data.target, data.weights)
    honest = stack_out_of_fold(data, data.active, outputs)[:, 0]
    assert np.mean((flattered - data.target) ** 2) < 0.95 * np.mean((honest - data.target) ** 2)
