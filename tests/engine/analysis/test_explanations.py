import itertools
import math

import numpy as np
import pytest

from ensembles import LEARNERS, InputError, Predictor, Task, train
from ensembles.analysis.attribution.sampling import SampledShares
from ensembles.analysis.attribution.trees import TreeShares
from ensembles.analysis.columns import Columns
from ensembles.trees.nodes import unpack_node

FOREST = {"method": "random_forest", "n_estimators": 3, "max_depth": 7}
LEAFWISE = {"method": "gradient_boosting", "n_estimators": 3, "max_leaf_nodes": 12, "min_samples_leaf": 3}
SYMMETRIC = {"method": "gradient_boosting", "n_estimators": 3}
NET = {"method": "neural_net", "max_iter": 2, "hidden_layer_sizes": [8]}
LINEAR = {"method": "linear"}


def committee(*members):
    return {"method": "committee", "members": members, "weights": list(range(1, len(members) + 1))}


def shapley_values(worth, n_players):
    """By the definition, over all coalitions."""
    players = range(n_players)
    worths = {
        frozenset(c): worth(set(c)) for k in range(n_players + 1) for c in itertools.combinations(players, k)
    }
    return np.array(
        [
            sum(
                (worths[others | {player}] - value) / (n_players * math.comb(n_players - 1, len(others)))
                for others, value in worths.items()
                if player not in others
            )
            for player in players
        ]
    )


def expected_sum(grove, bins, column_of_feature, known):
    """The trees' sum when the other columns follow the training data."""

    def descend(root, index):
        left, column, last_left_bin, missing_right = unpack_node(int(grove.nodes[root + index]))
        if left == index:
            return grove.values[grove.value_rows[root + index]]
        if column_of_feature[grove.binning.sources[column]] in known:
            right = missing_right if bins[column] == 0 else bins[column] > last_left_bin
            return descend(root, left + int(right))
        cover = grove.cover[root + left : root + left + 2].astype(float)
        shares = cover / cover.sum() if cover.any() else [0.5, 0.5]
        return shares[0] * descend(root, left) + shares[1] * descend(root, left + 1)

    total = np.zeros(grove.n_outputs)
    for tree, root in enumerate(grove.roots[:-1].tolist()):
        value = descend(root, 0)
        total[slice(None) if len(value) == len(total) else [tree % len(total)]] += value
    return total


@pytest.mark.parametrize("target", ["value", "three"])
@pytest.mark.parametrize("learner", [FOREST, LEAFWISE, SYMMETRIC], ids=["forest", "leafwise", "symmetric"])
def test_tree_shap_agrees_with_the_definition(make_table, fit, learner, target):
    predictor = fit(make_table(150), target, learner, validation="none")
    grove, columns = predictor.model.grove, Columns.of(predictor.inputs.features)
    rows = [*make_table(3, seed=1).to_dicts(), {"x": None, "spread": None, "shop": "new", "day": None}]
    matrix = predictor.inputs.encode(rows).matrix
    shares = TreeShares(grove, np.ones(grove.n_trees), columns.of_feature)
    for bins, found in zip(grove.bins(matrix).T, shares.of(matrix), strict=True):
        truth = shapley_values(lambda known: expected_sum(grove, bins, columns.of_feature, known), 4)  # noqa: B023
        np.testing.assert_allclose(found, truth, atol=1e-12)
    np.testing.assert_allclose(shares.base, expected_sum(grove, None, columns.of_feature, set()))


def test_sampling_approaches_the_definition_and_is_exact_for_pairs():
    rng = np.random.default_rng(0)
    background, row = rng.normal(size=(32, 5)), rng.normal(size=5)

    def function(points):
        a, b, c, d, _ = points.T
        return np.column_stack([a * b + np.sin(c) * d, np.tanh(a + b * c - d)])

    def worth(known):
        return function(np.where(np.isin(range(5), list(known)), row, background)).mean(axis=0)

    (found,), truth = (
        SampledShares(function, 1, background, np.arange(5)).of(row[None]),
        shapley_values(worth, 5),
    )
    np.testing.assert_allclose(found[:, 0], truth[:, 0], atol=1e-12)
    np.testing.assert_allclose(found[:, 1], truth[:, 1], atol=0.03)
    assert not found[4].any()


def assert_adds_up(explanation):
    totals, prediction = (
        explanation.base_value + explanation.contributions.sum(axis=1),
        explanation.prediction,
    )
    if explanation.scale == "log_density":
        return np.testing.assert_allclose(totals[:, 0], prediction.extras["log_density"])
    restore = {
        "log": np.exp,
        "log_odds": lambda scores: 1 / (1 + np.exp(-scores)),
        "logit": lambda scores: np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True),
    }.get(explanation.scale, np.asarray)
    return np.testing.assert_allclose(restore(totals), prediction.outputs, atol=1e-9)


@pytest.mark.parametrize(
    ("learner", "target", "method", "scale"),
    [
        ({"method": "tree"}, "two", "exact", "probability"),
        (FOREST, "three", "exact", "probability"),
        (SYMMETRIC, "two", "exact", "log_odds"),
        ({**SYMMETRIC, "loss": "exponential"}, "two", "exact", "log_odds"),
        ({**SYMMETRIC, "loss": "poisson"}, "spread", "exact", "log"),
        (LEAFWISE, "three", "exact", "logit"),
        (LINEAR, "two", "exact", "log_odds"),
        (LINEAR, "three", "exact", "logit"),
        ({"method": "adaboost", "n_estimators": 5}, "three", "exact", "probability"),
        ({"method": "adaboost", "n_estimators": 5}, "value", "sampled", "value"),
        ({"method": "bagging", "n_estimators": 2, "base": LINEAR}, "value", "exact", "value"),
        (committee(LINEAR, committee(FOREST, SYMMETRIC)), "value", "exact", "value"),
        (committee(FOREST, NET), "value", "sampled", "value"),
        (committee(LINEAR, FOREST, SYMMETRIC), "three", "sampled", "probability"),
        ({"method": "mixture", "n_components": 2}, None, "sampled", "log_density"),
    ],
)
def test_contributions_add_up_on_the_stated_scale(make_table, fit, learner, target, method, scale):
    predictor, rows = fit(make_table(150), target, learner, validation="none"), make_table(3, seed=1)
    explanation = predictor.explain(rows)
    assert (explanation.method, explanation.scale) == (method, scale)
    assert explanation.columns == [name for name in ("x", "spread", "shop", "day") if name != target]
    assert_adds_up(explanation)
    np.testing.assert_array_equal(predictor.explain(rows[2]).contributions[0], explanation.contributions[2])


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_method_is_explained_and_reported_after_saving(make_table, fit, learner):
    example = learner.model_config["json_schema_extra"]["examples"]
    table, target = make_table(60), "two" if Task.CLASSIFICATION in learner.tasks else None
    predictor = Predictor.from_bytes(fit(table, target, example[0], validation={"holdout": 0.3}).to_bytes())
    explanation = predictor.explain(table[0], as_predicted=True)
    assert explanation.scale in ("probability", "log_density")
    assert_adds_up(explanation)
    assert len(predictor.report(make_table(30, seed=1)).importance.columns) == 4


def test_a_linear_contribution_is_the_coefficient_times_the_distance_from_the_mean():
    matrix = np.random.default_rng(0).normal(size=(200, 2))
    table = {"a": matrix[:, 0], "b": matrix[:, 1], "y": 5 + matrix @ [3, -2]}
    answer = (
        train(table, target="y", learner={"method": "linear", "alpha": 0})
        .explain([{"a": 1, "b": 1}])
        .to_dict()
    )
    assert answer["base_value"] == pytest.approx(table["y"].mean())
    assert list(answer["contributions"][0].values()) == pytest.approx((1 - matrix.mean(axis=0)) * [3, -2])


def test_a_tree_hundreds_of_levels_deep_adds_up():
    table = np.column_stack([np.eye(300), np.random.default_rng(0).normal(size=300)])
    predictor = train(table, target="x300", learner={"method": "tree"}, validation="none")
    assert_adds_up(predictor.explain(np.vstack([table[:3, :300], np.zeros(300)])))


@pytest.mark.parametrize("cover", [0.0, -1.0, np.nan, np.inf])
def test_nonsense_in_a_files_cover_still_adds_up(make_table, fit, cover):
    predictor = fit(make_table(100), "value", FOREST)
    predictor.model.grove.cover[::3] = cover
    assert_adds_up(Predictor.from_bytes(predictor.to_bytes()).explain(make_table(5)))


def test_too_many_rows_are_refused_before_any_work():
    table = np.random.default_rng(0).random((50, 201))
    predictor = train(table, target="x200", learner={"method": "tree"}, validation="none")
    with pytest.raises(InputError, match="10,000 rows at once"):
        predictor.explain(np.zeros((10_001, 200)))
