import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ensembles import RandomForest, Tree
from tests.engine.synthetic import classification, details, fit, regression


def impurity(outputs, weights):
    return weights @ ((outputs - np.average(outputs, 0, weights)) ** 2).sum(axis=1)


def misclassified(outputs, weights):
    return weights.sum() - (weights @ outputs).max()


def best_stump(matrix, outputs, weights, least_rows, cost):
    """By trying every threshold with missing values on either side."""
    costs = [cost(outputs, weights)]
    for column in matrix.T:
        for threshold in [-np.inf, *np.unique(column[~np.isnan(column)])]:
            costs += [
                cost(outputs[left], weights[left]) + cost(outputs[~left], weights[~left])
                for left in (column <= threshold, ~(column > threshold))
                if least_rows <= left.sum() <= len(left) - least_rows
            ]
    return min(costs)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([2, 3, 5, 8, 9, 40, 300]),
    n_values=st.sampled_from([2, 5, 200]),
    n_classes=st.sampled_from([0, 2, 5]),
    least_rows=st.sampled_from([1, 1, 3]),
    criterion=st.sampled_from(["gini", "error"]),
)
def test_a_stump_is_as_good_as_exhaustive_search(seed, n_rows, n_values, n_classes, least_rows, criterion):
    rng = np.random.default_rng(seed)
    matrix = np.where(rng.random((n_rows, 3)) < [0, 0, 0.3], np.nan, rng.integers(n_values, size=(n_rows, 3)))
    weights, by_error = rng.lognormal(size=n_rows), n_classes > 0 and criterion == "error"
    if n_classes:
        data = classification(matrix, np.r_[n_classes - 1, rng.integers(n_classes, size=n_rows - 1)])
    else:
        data = regression(matrix, rng.normal(size=n_rows))
    stump = Tree(max_depth=1, min_samples_leaf=least_rows, criterion="error" if by_error else "gini")
    predicted, truth = fit(stump, data.reweighted(weights)).predict(matrix), data.outputs(data.active)
    errors = predicted.argmax(axis=1) != data.target if by_error else ((predicted - truth) ** 2).sum(axis=1)
    expected = best_stump(matrix, truth, weights, least_rows, misclassified if by_error else impurity)
    assert weights @ errors == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("limits", [{"max_depth": 5}, {"max_leaf_nodes": 25}, {"min_samples_leaf": 15}])
def test_trees_match_scikit_learn(limits):
    rng = np.random.default_rng(1)
    matrix, weights = rng.integers(200, size=(1500, 4)).astype(float), rng.uniform(0.5, 2, 1500)
    target = np.sin(matrix[:, 0] / 30) + matrix[:, 1] / 100 + rng.normal(size=1500)
    classes = np.digitize(target, [0, 1, 2])
    theirs = DecisionTreeRegressor(**limits).fit(matrix, target, weights).predict(matrix)
    ours = fit(Tree(**limits), regression(matrix, target).reweighted(weights)).predict(matrix)
    np.testing.assert_allclose(ours[:, 0], theirs, atol=1e-9)
    theirs = DecisionTreeClassifier(**limits).fit(matrix, classes, weights).predict_proba(matrix)
    ours = fit(Tree(**limits), classification(matrix, classes).reweighted(weights)).predict(matrix)
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_deep_tree_resolves_tiny_differences_beside_huge_ones(splitter):
    rng = np.random.default_rng(0)
    matrix = np.column_stack([np.arange(200), rng.integers(3, size=200)]).astype(float)
    target = np.where(matrix[:, 0] < 100, 1e12, 0) + rng.normal(size=200) * 1e-3
    np.testing.assert_array_equal(
        fit(Tree(splitter=splitter), regression(matrix, target)).predict(matrix)[:, 0], target
    )


def test_a_threshold_lies_in_the_middle_of_the_gap_within_its_node():
    group, x = np.r_[np.zeros(101), 1, 1], np.r_[np.arange(101), 0, 100]
    model = fit(Tree(), regression(np.column_stack([group, x]), np.r_[np.zeros(101), 100, 110]))
    assert model.predict(np.array([[1.0, 45], [1, 55]]))[:, 0].tolist() == [100, 110]


@pytest.mark.parametrize("n_low", [3, 17])
def test_a_missing_value_that_training_never_saw_takes_the_heavier_branch(n_low):
    data = regression(np.arange(20.0)[:, None], np.arange(20) >= n_low)
    assert fit(Tree(), data).predict(np.array([[np.nan]]))[0, 0] == (n_low < 10)


def test_pure_leaves_of_one_class_share_their_values():
    rng = np.random.default_rng(0)
    grove = fit(
        RandomForest(n_estimators=1), classification(rng.random((2000, 6)), rng.integers(50, size=2000))
    ).grove
    assert len(grove.nodes) > 1000
    assert len(grove.values) == 50


def test_a_tree_reads_as_rules():
    data = regression(np.array([[1.0], [2], [7], [8], [9], [np.nan]]), [0, 0, 5, 5, 5, 0])
    assert details(fit(Tree(), data), data)["rules"] == [
        "if x0 <= 4.5 or missing:",
        "  predict 0",
        "else:",
        "  predict 5",
    ]
