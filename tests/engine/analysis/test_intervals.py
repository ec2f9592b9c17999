import io

import numpy as np
import polars as pl
import pytest

from ensembles import InputError, Predictor, train
from ensembles.analysis.conformal import Quantiles
from ensembles.tables import write_frame

FOREST = {"method": "random_forest", "n_estimators": 30}


@pytest.fixture(scope="module")
def new_rows(make_table):
    return make_table(4000, seed=1)


@pytest.mark.parametrize("learner", [FOREST, {"method": "linear"}], ids=["out of bag", "folds"])
def test_intervals_cover_and_widen_with_the_noise(make_table, fit, new_rows, learner):
    predictor = Predictor.from_bytes(fit(make_table(3000), "value", learner).to_bytes())
    truth, is_noisy = new_rows["value"].to_numpy(), new_rows["spread"].to_numpy() > 0.5
    for level in (0.5, 0.9):
        low, high = predictor.predict(new_rows, interval=level).intervals.T
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(level, abs=0.035)
    assert (high - low)[is_noisy].mean() > 1.4 * (high - low)[~is_noisy].mean()


@pytest.mark.parametrize("aggregation", ["average", "vote"])
def test_sets_cover_and_hold_the_prediction(make_table, fit, new_rows, aggregation):
    predictor = fit(make_table(2000), "three", {**FOREST, "min_samples_leaf": 5})
    answer = predictor.predict(new_rows, aggregation, interval=0.9)
    covered = [label in labels for label, labels in zip(new_rows["three"], answer.sets, strict=True)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)
    modest = predictor.predict(new_rows, aggregation, interval=0.01)
    assert all(label in labels for label, labels in zip(modest.predictions, modest.sets, strict=True))


def test_the_quantile_is_the_textbooks_order_statistic():
    quantiles = Quantiles.of(np.arange(19.0, 0, -1), np.ones(19))
    assert [quantiles.at(level) for level in (0.5, 0.9, 0.91, 0.95, 0.96)] == [10, 18, 19, 19, None]


def test_files_hold_the_same_intervals_and_sets(make_table, fit):
    table = make_table(200)
    values = fit(table, "value", FOREST).predict(table, interval=0.8)
    written = pl.read_csv(write_frame(values.to_frame(), "text/csv"))
    np.testing.assert_array_equal(written["interval_low", "interval_high"], values.intervals)
    classes = fit(table, "three", FOREST)
    answer = classes.predict(table, interval=0.8)
    written = pl.read_parquet(io.BytesIO(write_frame(answer.to_frame(), "application/x-parquet")))
    assert written["set"].to_list() == answer.sets
    assert classes.predict([], interval=0.8).to_frame().is_empty()


@pytest.mark.parametrize(
    ("target", "fields", "level", "cause"),
    [
        ("value", {"validation": "none"}, 0.9, 'validation: "none"'),
        ("two", {"validation": "none"}, 0.9, 'validation: "none"'),
        (None, {}, 0.9, "density"),
        ("value", {}, 0.99, "0.9677 at most"),
        ("value", {}, 90, "share such as 0.9"),
    ],
)
def test_a_model_says_why_it_has_no_interval(make_table, fit, target, fields, level, cause):
    predictor = fit(make_table(30), target, FOREST if target else None, **fields)
    with pytest.raises(InputError, match=cause):
        predictor.predict(make_table(1), interval=level)


@pytest.mark.parametrize("size", [0.0, 1e-300, 1e149])
def test_intervals_stay_finite_at_any_scale(size):
    x, noise = np.random.default_rng(0).random((2, 200))
    predictor = train({"x": x, "y": size * noise}, target="y", task="regression", learner=FOREST)
    ((low, high),) = predictor.predict([{"x": 0.5}], interval=0.9).intervals
    assert -size <= low <= high <= 2 * size
