from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from ensembles import GradientBoosting, InputError, Linear, RandomForest, Tree, train
from ensembles.splits import folds, holdout
from tests.engine.synthetic import classification

RNG = np.random.default_rng
SPLITTERS = pytest.mark.parametrize(
    "split", [lambda data: folds(data, 5, RNG(0)), lambda data: holdout(data, 0.2, RNG(0))]
)


@pytest.fixture
def data():
    return classification(np.zeros((500, 1)), np.arange(500) < 50)


@SPLITTERS
def test_splits_are_stratified_and_never_learn_from_their_test_rows(data, split):
    for learn, test in split(data):
        assert (len(test), data.target[test].sum(), learn.weights[test].sum(), len(learn.active)) == (
            100,
            10,
            0,
            400,
        )


@SPLITTERS
def test_a_group_stays_on_one_side(data, split):
    groups = RNG(1).integers(40, size=500)
    for learn, test in split(replace(data, groups=groups)):
        assert not set(groups[learn.active]) & set(groups[test])


@SPLITTERS
def test_a_time_order_learns_only_from_the_past(data, split):
    times = RNG(1).integers(40, size=500).astype(float)
    for learn, test in split(replace(data, times=times)):
        assert times[learn.active].max() < times[test].min()


@SPLITTERS
@pytest.mark.parametrize("counts", [(125, 125, 125, 125), (160, 170, 168, 2), (20, 480)])
def test_coarse_times_still_give_a_sizeable_test(data, split, counts):
    splits = split(replace(data, times=np.arange(len(counts), dtype=float).repeat(counts)))
    assert sum(len(test) for _, test in splits) >= 100


@SPLITTERS
def test_two_groups_are_enough(data, split):
    assert len(split(replace(data, groups=np.arange(500) % 2))[0].test) == 250


@SPLITTERS
def test_the_groups_of_a_rare_class_are_spread(data, split):
    assert {data.target[test].sum() for _, test in split(replace(data, groups=np.arange(500) // 10))} == {10}


def test_fewer_folds_than_asked_for_are_reported():
    table = {"g": [1, 2, 3] * 10, "x": RNG(0).random(30), "y": RNG(1).random(30)}
    warnings = train(table, target="y", learner=Tree(), validation={"group": "g", "folds": 10}).warnings
    assert any("3 of the 10 folds" in warning for warning in warnings)


def test_choosing_the_threshold_does_not_flatter_the_score():
    tables = ({"x": RNG(seed).random(60), "y": np.arange(60) % 2 == 0} for seed in range(30))
    fits = [train(table, target="y", learner=Linear(alpha=1), threshold="accuracy") for table in tables]
    assert np.mean([fit.metrics["accuracy"] for fit in fits]) < 0.53


@pytest.mark.parametrize("learner", [RandomForest(n_estimators=20), GradientBoosting(), None])
def test_a_group_column_stops_near_copies_from_flattering_the_score(learner):
    customer, rng = np.arange(120).repeat(4), RNG(0)
    table = {"customer": customer, "trait": rng.random(120)[customer], "y": (rng.random(120) < 0.5)[customer]}
    assert train(table, target="y", ignore=["customer"], learner=learner).metrics["accuracy"] > 0.8
    assert (
        train(table, target="y", validation={"group": "customer"}, learner=learner).metrics["accuracy"] < 0.65
    )


def test_validation_that_cannot_be_done_is_refused():
    with pytest.raises(InputError, match="too few"):
        train({"g": [1] * 9, "x": list(range(9)), "y": list(range(9))}, target="y", validation={"group": "g"})


def test_a_threshold_can_be_given_or_chosen():
    x = RNG(0).integers(10, size=3000)
    table = pl.DataFrame({"x": x, "y": RNG(1).random(3000) < x / 25})
    given = train(table, target="y", learner=Tree(), threshold=0.22).predict(table)
    assert given.predictions == (given.probabilities[:, 1] >= 0.22).tolist()
    chosen = train(table, target="y", learner=Tree(), threshold="f1")
    best = max(metrics.f1_score(table["y"], x >= cut) for cut in range(10))
    assert metrics.f1_score(table["y"], chosen.predict(table).predictions) == pytest.approx(best, abs=0.01)
    assert chosen.metrics["f1"] == pytest.approx(best, abs=0.02)


def test_a_trend_goes_on_into_a_year_that_training_never_saw():
    days = np.arange(400)
    table = {
        "day": np.datetime64("2024-01-01") + days,
        "y": days / 10 + np.random.default_rng(0).normal(size=400),
    }
    past, future = ({name: values[part] for name, values in table.items()} for part in np.split(days, [330]))
    assert train(past, target="y", learner={"method": "linear"}).evaluate(future)["rmse"] < 1.5
