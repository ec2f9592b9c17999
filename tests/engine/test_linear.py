import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from ensembles import Bagging, InputError, Linear, NeuralNet, train
from ensembles.dataset import Feature
from tests.engine.synthetic import classification, details, fit, regression, squared_error

FEATURES = [*(Feature(name, name) for name in "abc"), Feature("k", "k", "category", tuple("wxyz"))]


def mixed(n_rows=300):
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(n_rows, 3)) * [1, 100, 0.01] + 7, rng.integers(4, size=n_rows)
    written_out = np.column_stack([StandardScaler().fit_transform(numbers), np.eye(4)[codes]])
    return (
        np.column_stack([numbers, codes]),
        written_out,
        written_out @ rng.normal(size=7) + rng.normal(size=n_rows),
    )


def test_ridge_agrees_with_scikit_learn():
    matrix, written_out, y = mixed()
    ours = fit(Linear(alpha=30), regression(matrix, y, FEATURES)).predict(matrix)[:, 0]
    np.testing.assert_allclose(ours, Ridge(30).fit(written_out, y).predict(written_out), atol=1e-3)


@pytest.mark.parametrize("cuts", [[0], [-1, 0, 1]])
def test_logistic_regression_agrees_with_scikit_learn(cuts):
    matrix, written_out, y = mixed()
    classes = np.digitize(y, cuts)
    theirs = LogisticRegression(C=0.5, tol=1e-10).fit(written_out, classes).predict_proba(written_out)
    ours = fit(Linear(alpha=2), classification(matrix, classes, FEATURES)).predict(matrix)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_an_exact_line_is_recovered_in_its_own_units():
    x = np.random.default_rng(0).normal(size=(20, 2)) * [1e-3, 1e3] + [0, 1.9e9]
    data = regression(x, 3 + 2000 * x[:, 0] - 0.001 * x[:, 1])
    found = details(fit(Linear(), data), data)["coefficients"]
    assert found == pytest.approx({"(intercept)": 3, "x0": 2000, "x1": -0.001}, rel=1e-2)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(60, 40), (50, 150)])
def test_the_default_penalty_is_about_as_good_as_the_best(n_rows, n_columns):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n_rows + 1000, n_columns))
    y = x @ rng.normal(size=n_columns) + 4 * rng.normal(size=len(x))
    data, fresh = regression(x[:n_rows], y[:n_rows]), regression(x[n_rows:], y[n_rows:])
    best = min(squared_error(fit(Linear(alpha=alpha), data), fresh) for alpha in (0.1, 1, 10, 30, 100, 1000))
    assert squared_error(fit(Linear(), data), fresh) < 1.1 * best


def test_a_category_of_noise_is_shrunk_away_and_one_of_signal_is_kept():
    rng, levels = np.random.default_rng(0), tuple(map(str, range(3000)))
    codes = rng.integers([300, 3000], size=(12_000, 2)).astype(float)
    y = 10 * (codes[:, 0] % 3 == 0) + rng.normal(size=len(codes))
    features = [Feature(name, name, "category", levels) for name in ("signal", "noise")]
    model = fit(Linear(), regression(codes[:9000], y[:9000], features))
    assert squared_error(model, regression(codes[9000:], y[9000:], features)) < 1.12


@pytest.mark.parametrize("learner", [Linear(), NeuralNet()])
def test_an_unseen_category_is_neutral_and_not_missing(learner):
    table = {"colour": ["red"] * 40 + ["blue"] * 40 + [None] * 20, "y": [10] * 40 + [20] * 40 + [100] * 20}
    predictor = train(table, target="y", learner=learner, validation="none")
    teal, missing = predictor.predict([{"colour": "teal"}, {"colour": None}]).predictions
    assert 10 < teal < 35 and missing == pytest.approx(100, abs=3)


@pytest.mark.parametrize("learner", [Linear(), NeuralNet()])
@pytest.mark.parametrize(
    ("x", "y"), [([-np.inf, 2, 4, np.inf, np.nan], [5, 5, 5, 5, 50]), ([1.2e308, 1.6e308], [0, 10])]
)
def test_infinite_huge_and_missing_values_are_told_apart(learner, x, y):
    matrix = np.array(x)[:, None]
    model = fit(learner, regression(np.tile(matrix, (20, 1)), y * 20))
    np.testing.assert_allclose(model.predict(matrix)[:, 0], y, atol=0.5)


def test_terms_add_up_to_the_scores():
    matrix, _, y = mixed()
    matrix[::7, [0, 3]] = np.nan
    model = fit(Linear(), regression(matrix, y, FEATURES))
    base, terms = model.terms(matrix)
    np.testing.assert_allclose(base + terms.sum(axis=1), model.predict(matrix))
    model = fit(Linear(), classification(matrix, np.digitize(y, [-1, 1]), FEATURES))
    base, terms = model.terms(matrix)
    np.testing.assert_allclose(softmax(base + terms.sum(axis=1), axis=1), model.predict(matrix))


def test_a_bag_gives_the_textbook_standard_error():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1)) * 5
    data = regression(x, 2 * x[:, 0] + 3 * rng.normal(size=400))
    found = details(fit(Bagging(base=Linear(alpha=0), n_estimators=150), data), data)
    assert found["standard_errors"]["x0"] == pytest.approx(3 / (5 * np.sqrt(400)), rel=0.2)


def test_an_unknown_column_is_named():
    matrix, _, y = mixed()
    with pytest.raises(InputError, match="'q'"):
        fit(Linear(columns=("a", "q")), regression(matrix, y, FEATURES))
