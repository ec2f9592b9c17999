import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ensembles import GradientBoosting, RandomForest, Tree
from ensembles.context import Context
from ensembles.dataset import UNSEEN, Feature
from ensembles.trees import sparse
from ensembles.trees.binned import bin_dataset
from tests.engine.synthetic import classification, fit, regression


def binned(column):
    return bin_dataset(regression(np.array(column)[:, None], np.zeros(len(column))), Context(), True)


def category(n_levels):
    return [Feature("c", "c", "category", tuple(f"{level:04}" for level in range(n_levels)))]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(arrays(np.float64, st.integers(1, 300), elements=st.floats(), fill=st.nothing()))
def test_bins_keep_the_order_of_any_floats_and_are_exact_while_they_can_be(column):
    (bins,), known = binned(column).columns, ~np.isnan(column)
    distinct, ranks = np.unique(column[known], return_inverse=True)
    assert np.array_equal(bins == 0, ~known)
    assert np.all(np.diff(bins[known][np.argsort(ranks)].astype(int)) >= 0)
    assert len(distinct) > 255 or np.array_equal(bins[known], ranks + 1)


def test_a_dominant_value_takes_one_bin_and_the_rest_share_the_others():
    (bins,) = binned(np.r_[np.zeros(20_000), np.arange(1, 2541)]).columns
    assert np.bincount(bins)[1] == 20_000
    assert set(np.bincount(bins)[2:]) <= {9, 10, 11}


def test_a_value_too_rare_for_the_sample_still_gets_its_bin():
    column = np.zeros(400_000)
    column[:200] = np.arange(200)
    assert len(np.unique(binned(column).columns)) == 200


@pytest.mark.parametrize(
    "learner", [Tree(), RandomForest(n_estimators=10), GradientBoosting(n_estimators=100)]
)
def test_each_of_many_levels_is_learnt_and_an_unseen_one_is_neutral(learner):
    levels = np.arange(200.0).repeat(25)
    effects = np.random.default_rng(0).permutation(200)
    model = fit(learner, regression(levels[:, None], effects[levels.astype(int)], category(200)))
    assert np.abs(model.predict(np.arange(200.0)[:, None])[:, 0] - effects).max() < 4
    assert 90 < model.predict(np.array([[UNSEEN]]))[0, 0] < 110


@pytest.mark.parametrize("n_levels", [12, 40, 400, 2000])
def test_out_of_bag_scores_learn_nothing_from_a_category_of_pure_noise(n_levels):
    rng = np.random.default_rng(n_levels)
    data = classification(
        rng.integers(n_levels, size=(4000, 1)), rng.integers(2, size=4000), category(n_levels)
    )
    _, rows, outputs = RandomForest(n_estimators=30).fit_validated(data, Context()).held_out
    assert np.mean(outputs.argmax(axis=1) == data.classes[rows]) < 0.53


@pytest.mark.parametrize(
    "learner",
    [
        RandomForest(n_estimators=3),
        RandomForest(n_estimators=3, min_samples_leaf=4, splitter="random"),
        GradientBoosting(n_estimators=10),
        GradientBoosting(n_estimators=10, max_leaf_nodes=20),
    ],
)
@pytest.mark.parametrize("n_classes", [0, 4])
def test_sparse_columns_give_the_trees_that_dense_ones_do(monkeypatch, learner, n_classes):
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((1000, 40)) < 0.06, rng.choice([-2, -1, 1, np.nan], (1000, 40)), 0)
    value = np.nan_to_num(matrix[:, :9], nan=3).sum(axis=1)
    data = classification(matrix, value % n_classes) if n_classes else regression(matrix, value)
    assert bin_dataset(data, Context(), True).sparse.is_sparse.sum() > 30
    outputs = fit(learner, data).predict(matrix)
    monkeypatch.setattr(sparse, "_UNUSUAL_SHARE", 0)
    np.testing.assert_array_equal(outputs, fit(learner, data).predict(matrix))
