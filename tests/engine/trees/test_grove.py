import numpy as np
import pytest
from pydantic import ValidationError

from ensembles import GradientBoosting, RandomForest
from ensembles.trees.binning import Binning
from ensembles.trees.grove import Grove
from ensembles.trees.nodes import unpack_node
from tests.engine.synthetic import classification, fit


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((1100, 4)) < 0.1, np.nan, rng.normal(size=(1100, 4)))
    return classification(matrix, rng.integers(3, size=1100))


@pytest.fixture(scope="module")
def grove(data):
    return fit(RandomForest(n_estimators=2, max_depth=3), data).grove


def naive_total(grove, row):
    total = np.zeros((grove.n_outputs // grove.values.shape[1], grove.values.shape[1]))
    for tree, root in enumerate(grove.roots[:-1]):
        index = 0
        while (split := unpack_node(int(grove.nodes[root + index]))).left != index:
            rule = grove.binning.rule(split.column)
            value, edges = row[rule.source], [-np.inf, *rule.table, np.inf]
            index = split.left + int(
                split.missing_right if np.isnan(value) else value > edges[split.last_left_bin]
            )
        total[tree % len(total)] += grove.values[grove.value_rows[root + index]]
    return total.ravel()


@pytest.mark.parametrize(
    "learner",
    [
        RandomForest(n_estimators=3),
        GradientBoosting(n_estimators=12, max_leaf_nodes=20),
        GradientBoosting(n_estimators=3, max_depth=8),
        GradientBoosting(n_estimators=2, max_depth=9),
    ],
)
def test_every_route_to_a_leaf_agrees_with_a_plain_walk(data, learner):
    grove, rows = fit(learner, data).grove, np.r_[0:30, 1070:1100]
    expected, ones = np.array([naive_total(grove, row) for row in data.matrix[rows]]), np.ones(grove.n_trees)
    np.testing.assert_array_equal(grove.total(data.matrix, ones)[rows], expected)
    np.testing.assert_array_equal(grove.total(data.matrix[:5], ones), expected[:5])


def with_first(array, value):
    return np.r_[np.array([value], array.dtype), array[1:]]


@pytest.mark.parametrize(
    "damage",
    [
        lambda grove: {"nodes": with_first(grove.nodes, 1000 << 32)},
        lambda grove: {"nodes": with_first(grove.nodes, 5)},
        lambda grove: {"nodes": with_first(grove.nodes, int(grove.nodes[0]) | 999 << 9)},
        lambda grove: {"nodes": np.r_[grove.nodes[0], grove.nodes[0], grove.nodes[2:]]},
        lambda grove: {"value_rows": with_first(grove.value_rows, len(grove.values))},
        lambda grove: {"roots": grove.roots + 1},
        lambda grove: {"values": grove.values[:, :2]},
        lambda grove: {"values": grove.values * np.nan},
        lambda grove: {"symmetric": True},
    ],
)
def test_trees_that_would_mislead_a_kernel_are_refused(grove, damage):
    with pytest.raises(ValidationError):
        Grove(**dict(grove) | damage(grove))


@pytest.mark.parametrize(("field", "value"), [("sources", 4), ("sources", -1), ("table_starts", -300)])
def test_bins_that_would_mislead_a_kernel_are_refused(grove, field, value):
    with pytest.raises(ValidationError):
        Binning(**dict(grove.binning) | {field: with_first(getattr(grove.binning, field), value)})
