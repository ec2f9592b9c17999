import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from ensembles import InputError, Predictor, TrainingSpec, train
from ensembles.analysis.evaluation import confidence_intervals
from ensembles.analysis.scored import Scored

FOREST = {"method": "random_forest", "n_estimators": 20}


@pytest.fixture(scope="module")
def table(make_table):
    return make_table(600)


@pytest.fixture(scope="module")
def new_rows(make_table):
    return make_table(400, seed=1)


def test_metrics_and_plots_of_classes_agree_with_scikit_learn(fit, table, new_rows):
    predictor = fit(table, "two", {"method": "linear"})
    report, answer, truth = (
        predictor.report(new_rows),
        predictor.predict(new_rows),
        new_rows["two"].to_numpy(),
    )
    auc = metrics.roc_auc_score(truth == "low", answer.probabilities[:, 1])
    assert report.metrics["roc_auc"] == pytest.approx(auc) == report.roc[0].auc
    assert np.trapezoid(report.roc[0].true_positive_rate, report.roc[0].false_positive_rate) == pytest.approx(
        auc, abs=0.003
    )
    assert report.confusion_matrix.counts == metrics.confusion_matrix(truth, answer.predictions).tolist()
    assert np.average(report.calibration.observed, weights=report.calibration.rows) == pytest.approx(
        np.mean(truth == "low")
    )
    prior = (table["two"] == "low").mean()
    assert report.baseline["log_loss"] == pytest.approx(metrics.log_loss(truth == "low", [prior] * 400))
    exact = stats.binomtest(int(np.sum(truth == answer.predictions)), 400).proportion_ci(method="wilson")
    assert report.intervals["accuracy"] == pytest.approx(tuple(exact), abs=0.01)


def test_a_sample_gives_the_interval_of_the_whole():
    errors = np.random.default_rng(0).normal(size=(1000, 1))
    sample = Scored(
        task="regression", target=np.zeros(1000), outputs=errors, weights=np.ones(1000), chosen=[0] * 1000
    )
    low, high = confidence_intervals(sample, {"mae": 0.8}, 1_000_000)["mae"]
    assert high - low == pytest.approx(2 * 1.96 * np.abs(errors).std() / 1000, rel=0.15)
    assert low < 0.8 < high


def test_a_comparison_tells_a_real_difference_from_noise(fit, table, new_rows):
    forest, stump = fit(table, "value", FOREST), fit(table, "value", {"method": "tree", "max_depth": 1})
    assert forest.compare(stump, new_rows).verdict == "better"
    assert stump.compare(forest, new_rows).metrics["r2"].verdict == "worse"
    assert forest.compare(fit(table, "value", FOREST, seed=1), new_rows).verdict == "unclear"
    assert forest.compare(stump, new_rows[:3]).verdict == "unclear"
    with pytest.raises(InputError, match="one target"):
        forest.compare(fit(table, "two", FOREST), new_rows)


def test_judging_on_the_training_table_warns(fit, table, new_rows):
    predictor = fit(table, "value", FOREST)
    assert "flatter" in predictor.assess(table).warnings[0]
    assert predictor.assess(new_rows).warnings == []


def test_importance_puts_the_signal_first_and_memorised_noise_near_zero():
    rng = np.random.default_rng(0)
    label = rng.random(1000) < 0.5
    table = {"noise": rng.permutation(1000), "signal": label ^ (rng.random(1000) > 0.7), "y": label}
    report = train(table, target="y", learner=FOREST).report(table)
    signal, noise = report.importance.columns
    assert (report.basis.source, signal.column) == ("training_table", "signal")
    assert abs(noise.importance) < 3 * noise.standard_error < signal.importance


def test_partial_dependence_recovers_a_line_with_or_without_a_table():
    a, b = np.random.default_rng(0).random((2, 200))
    table = {"a": a, "b": b, "y": a + 5 * b}
    predictor = train(table, target="y", learner={"method": "linear", "alpha": 0})
    for report in (predictor.report(table), predictor.report()):
        slopes = {
            one.column: np.polyfit(one.values, one.outputs, 1)[0, 0] for one in report.partial_dependence
        }
        assert list(slopes.items()) == [("b", pytest.approx(5)), ("a", pytest.approx(1))]
    assert report.importance is None
    assert "need a table" in report.basis.effects


def test_v_and_c_are_as_defined_and_give_the_averages_error(fit, table, new_rows):
    predictor = fit(table, "value", FOREST)
    report = predictor.report(new_rows)
    errors = predictor.predict(new_rows, members=True).members - new_rows["value"].to_numpy()[:, None]
    products, pairs, members = errors.T @ errors / 400, ~np.eye(20, dtype=bool), report.members
    assert (members.v, members.c) == pytest.approx((products.diagonal().mean(), products[pairs].mean()))
    assert members.correlation == pytest.approx(np.corrcoef(errors.T)[pairs].mean())
    assert members.expected_errors[members.sizes.index(20)] == pytest.approx(report.metrics["rmse"] ** 2)
    assert members.advice.startswith("More members would help")


def test_identical_members_gain_nothing(fit, table):
    bag = {"method": "bagging", "base": {"method": "linear"}, "n_estimators": 3, "bootstrap": False}
    members = fit(table, "two", bag).report(table).members
    assert members.c_over_v == pytest.approx(1)
    assert members.advice.startswith("More members would not help")


@pytest.mark.parametrize(
    ("learner", "target", "final"),
    [
        (FOREST, "three", lambda found: found["brier"]),
        (
            {"method": "gradient_boosting", "n_estimators": 9, "max_leaf_nodes": 4},
            "three",
            lambda found: found["brier"],
        ),
        ({"method": "adaboost", "n_estimators": 9}, "two", lambda found: 1 - found["accuracy"]),
        ({"method": "adaboost", "n_estimators": 9}, "value", lambda found: found["rmse"] ** 2),
    ],
)
def test_the_curve_over_size_ends_at_the_models_error(fit, table, new_rows, learner, target, final):
    report = fit(table, target, learner, validation="none").report(new_rows)
    assert report.ensemble_size.sizes[-1] == learner["n_estimators"]
    assert report.ensemble_size.errors[-1] == pytest.approx(final(report.metrics))


@pytest.mark.parametrize("n_rows", [2, 6])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_tiny_tables_get_a_report(n_rows, task):
    table = {"x": list(range(n_rows)), "y": [0, 1] * (n_rows // 2)}
    report = train(table, target="y", task=task, learner=FOREST).report(table)
    assert report.partial_dependence[0].values == table["x"]


def test_a_model_file_holds_no_training_row_but_keeps_their_correlations():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(500, 6))
    matrix[:, 1] += 2 * matrix[:, 0]
    background = train(matrix, target="x5", learner={"method": "linear"}).record.background
    assert (background[:, None] == matrix[:, :5]).sum(axis=2).max() < 4
    assert np.corrcoef(background.T)[0, 1] > 0.7


def test_a_file_whose_background_would_mislead_a_kernel_is_refused(fit, table):
    predictor = fit(table, "value", {"method": "linear"})
    predictor.record.background[0, 2] = 1e9
    with pytest.raises(InputError, match="unknown category"):
        Predictor.from_bytes(predictor.to_bytes())


def test_an_evaluation_claims_no_more_than_its_rows_show():
    predictor = train(
        {"x": np.arange(50), "y": np.arange(50) / 7}, TrainingSpec(target="y", learner={"method": "linear"})
    )
    constant = predictor.assess({"x": np.arange(200), "y": np.full(200, 3.0)})
    assert "r2" not in constant.metrics | constant.intervals | constant.baseline
    assert not constant.warnings
    assert "too narrow" in predictor.assess({"x": [1, 2], "y": [0.5, 1.5]}).warnings[0]
