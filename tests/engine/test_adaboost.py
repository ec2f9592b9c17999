import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier

from ensembles import AdaBoost, InputError, Linear, Tree
from tests.engine.synthetic import classification, details, fit, friedman, squared_error


def spheres(cuts=(3.4,)):
    x = np.random.default_rng(0).normal(size=(250, 4))
    return classification(x, np.digitize((x**2).sum(axis=1), cuts))


@pytest.mark.parametrize("base", [Tree(max_depth=1), Tree(max_depth=1, criterion="error"), Linear(alpha=1)])
def test_after_each_update_the_last_members_weighted_error_is_a_half(base):
    data = spheres()
    model = fit(AdaBoost(base=base, n_estimators=12), data)
    found, weights = details(model, data), np.full(data.n_rows, 1 / data.n_rows)
    mistakes = data.classes != model.member_outputs(data.matrix).argmax(axis=2).T
    assert found["rounds"] > 1
    for wrong, error, alpha in zip(mistakes, found["errors"], found["alphas"], strict=True):
        assert weights @ wrong == pytest.approx(error, abs=1e-12)
        weights = weights * np.exp(alpha * wrong)
        weights /= weights.sum()
        assert weights @ wrong == pytest.approx(0.5, abs=1e-12)


def test_the_prediction_is_the_sign_of_the_weighted_vote():
    data = spheres()
    model = fit(AdaBoost(), data)
    margins = (2 * model.member_outputs(data.matrix).argmax(axis=2) - 1) @ model.weights
    np.testing.assert_allclose(
        model.predict(data.matrix) @ [-1, 1], margins / model.weights.sum(), atol=1e-12
    )
    np.testing.assert_array_equal(model.aggregate(data.matrix, "vote").winners, margins > 0)


@pytest.mark.parametrize("cuts", [(3.4,), (2.4, 4.6)])
def test_rounds_agree_with_scikit_learn(cuts):
    data = spheres(cuts)
    theirs = AdaBoostClassifier(n_estimators=20, learning_rate=0.7, random_state=0).fit(
        data.matrix, data.classes
    )
    ours = fit(AdaBoost(n_estimators=20, learning_rate=0.7), data)
    np.testing.assert_allclose(ours.weights, theirs.estimator_weights_)


def test_a_perfect_member_ends_the_fit():
    x = np.arange(20.0)[:, None]
    model = fit(AdaBoost(), classification(x, x[:, 0] > 9))
    assert model.errors.tolist() == [0]
    np.testing.assert_array_equal(model.predict(x)[:, 1], x[:, 0] > 9)


def test_a_first_member_no_better_than_chance_is_reported():
    xor = classification(np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (20, 1)), [0, 1, 1, 0] * 20)
    with pytest.raises(InputError, match="no better than chance"):
        fit(AdaBoost(), xor)


@pytest.mark.filterwarnings("error")
def test_runaway_reweighting_stays_finite():
    data = spheres()
    model = fit(AdaBoost(learning_rate=3, n_estimators=300), data)
    assert np.isfinite(model.weights).all() and np.isfinite(model.predict(data.matrix)).all()


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_regression_answers_by_the_weighted_median_and_beats_its_base(loss):
    data, fresh = friedman(400, 0), friedman(400, 1)
    model = fit(AdaBoost(loss=loss), data)
    members, medians = model.member_outputs(fresh.matrix)[:, :, 0], model.predict(fresh.matrix)
    assert ((members < medians) @ model.shares).max() <= 0.5 >= ((members > medians) @ model.shares).max()
    assert squared_error(model, fresh) < 0.75 * squared_error(fit(Tree(max_depth=3), data), fresh)
