import numpy as np
import polars as pl
import pytest

from ensembles import Auto, InputError, Task, train
from ensembles.selection.blend import Blender
from ensembles.selection.portfolio import choose_portfolio
from tests.engine.synthetic import friedman


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 3))
    chance = 1 / (1 + np.exp(-2 * x[:, 0] * x[:, 1] - x[:, 2] + 1))
    return pl.from_numpy(x, ["a", "b", "c"], orient="row").with_columns(y=rng.random(n_rows) < chance)


@pytest.fixture(scope="module")
def default():
    return train(table(1500), target="y")


def blender(task, metric, outputs, target, costs=None, max_cost=np.inf):
    costs = np.ones(len(outputs)) if costs is None else np.array(costs)
    return Blender(task, metric, np.stack(outputs, axis=1), target, np.ones(len(target)), costs, max_cost)


def test_the_reported_score_holds_on_fresh_rows(default):
    assert default.learner == Auto()
    assert default.metrics["log_loss"] == pytest.approx(
        default.evaluate(table(20_000, 1))["log_loss"], abs=0.03
    )


def test_probabilities_are_calibrated(default):
    fresh = table(20_000, 1)
    chances, happened = default.predict(fresh).probabilities[:, 1], fresh["y"].to_numpy()
    for rows in np.array_split(chances.argsort(), 8):
        assert chances[rows].mean() == pytest.approx(happened[rows].mean(), abs=0.05)


def test_the_leaderboard_shows_what_was_tried(default):
    board = {standing["name"]: standing for standing in default.details()["leaderboard"]}
    assert len(board) == 5
    assert board["linear"]["weight"] < 0.1
    assert board["linear"]["score"] > board["symmetric_trees"]["score"] + 0.05
    assert sum(standing["weight"] for standing in board.values()) == pytest.approx(1)
    assert all(standing["fit_seconds"] > 0 < standing["predict_microseconds"] for standing in board.values())


def test_a_stray_value_does_not_carry_the_prediction_away():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    model = train({"x": x, "y": x + 0.1 * noise}, target="y")
    nearby, stray = model.predict({"x": [3.0, 99_999.0]}).predictions
    assert 2.5 < nearby < stray < 10


def test_the_cap_on_prediction_cost_holds():
    assert train(table(300), target="y", learner=Auto(max_prediction_microseconds=0.4)).model.cost() <= 400
    with pytest.raises(InputError, match="max_prediction_microseconds"):
        train(table(50), target="y", learner=Auto(max_prediction_microseconds=1e-4))


def test_a_metric_must_suit_the_target():
    with pytest.raises(InputError, match="Choose from rmse, mae"):
        train(table(50), target="a", learner=Auto(metric="roc_auc"))


def test_the_blend_follows_the_chosen_metric():
    target = np.random.default_rng(0).exponential(size=5000)
    outputs = [np.full((5000, 1), value) for value in (target.mean(), np.median(target))]
    assert blender(Task.REGRESSION, "rmse", outputs, target).blend().weights[0] > 0.8
    assert blender(Task.REGRESSION, "mae", outputs, target).blend().weights[1] > 0.8


def test_of_two_equal_members_the_dearer_goes():
    target, noise = np.random.default_rng(0).normal(size=(2, 5000))
    twins = blender(Task.REGRESSION, "rmse", [(target + noise)[:, None]] * 2, target, costs=[100, 1])
    assert twins.blend().weights.tolist() == [0, 1]


def test_a_useless_member_goes_on_a_small_table_too():
    target, noise = np.random.default_rng(0).normal(size=(2, 200))
    outputs = [(target + 0.1 * noise)[:, None], np.zeros((200, 1))]
    assert blender(Task.REGRESSION, "rmse", outputs, target).blend().weights.tolist() == [1, 0]


def test_timid_probabilities_are_sharpened():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=8000)
    target, timid = (
        (rng.logistic(size=8000) < logits).astype(float),
        1 / (1 + np.exp(np.outer(logits, [1, -1]) / 1.3)),
    )
    assert blender(Task.CLASSIFICATION, "log_loss", [timid], target).blend().sharpness == pytest.approx(
        1.3, abs=0.1
    )


def test_nearly_separable_classes_are_sharpened_despite_few_errors():
    target = np.arange(100) % 2.0
    timid = np.abs(np.column_stack([1 - target, target]) - 0.02)
    assert blender(Task.CLASSIFICATION, "log_loss", [timid], target).blend().sharpness > 1.1


def test_planned_work_shrinks_with_the_time_allowed():
    data = friedman(50_000, 0)
    plans = [
        choose_portfolio(data, [], seconds, np.inf, False, np.random.default_rng(0))
        for seconds in (1, 10, np.inf)
    ]
    work = [sum(candidate.learner.work(data.shape) for candidate in plan.candidates) for plan in plans]
    assert work[0] < 1e9 < work[1] < 10e9 < work[2]
