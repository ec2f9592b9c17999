"""Tables that mislead tools of this kind, over HTTP, for each method that they concern."""

import json
import math

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from ensembles import LEARNERS
from tests.forms import FORMS, parquet

# A case counts for every method that is listed in the catalog, with its defaults but for these.
SETTINGS = {
    "bagging": {"n_estimators": 20},
    "random_forest": {"n_estimators": 20},
    "growing_net": {"max_units": 8, "n_iter_no_change": 2},
    "mixture_of_experts": {"n_init": 1, "max_iter": 3},
    "neural_net": {"hidden_layer_sizes": [32, 16]},
    "committee": {"members": [{"method": "tree"}, {"method": "linear"}]},
}
TASKS = {kind.model_fields["method"].default: kind.tasks for kind in LEARNERS}
REGRESSORS = [method for method, tasks in TASKS.items() if "regression" in tasks]
CLASSIFIERS = [method for method, tasks in TASKS.items() if "classification" in tasks]
TREES = ["tree", "bagging", "random_forest", "gradient_boosting"]


def table(pairs, times=20):
    x, y = zip(*pairs * times, strict=True)
    return {"x": list(x), "y": list(y)}


@pytest.fixture
def train(server, method):
    def train(columns, task="regression", options=None, **fields):
        dataset = server.upload(FORMS["csv"](columns), **options or {})
        learner = {"method": method, **SETTINGS.get(method, {})}
        return server.train(
            dataset["id"], "y", **{"task": task, "learner": learner, "validation": "none"} | fields
        )

    return train


@pytest.fixture
def ask(http):
    def ask(job, values, field="predictions"):
        """`values` are of the column `x`, or else a file."""
        body = (
            values if isinstance(values, bytes) else json.dumps({"rows": [{"x": value} for value in values]})
        )
        headers = {} if isinstance(values, bytes) else {"Content-Type": "application/json"}
        response = http.post(f"/models/{job['model']}/predict", content=body, headers=headers)
        assert response.status_code == 200, response.text
        return response.json()[field]

    return ask


def near(values, within=2.5):
    return pytest.approx(values, abs=within)


@pytest.mark.parametrize("method", REGRESSORS)
class TestEveryRegressor:
    def test_words_for_missing_are_real_categories(self, train, ask):
        job = train(table([("NA", 10), ("None", 20), ("EU", 30), (None, 40)]))
        assert ask(job, ["NA", "None", "EU", None]) == near([10, 20, 30, 40])

    def test_codes_keep_their_zeros(self, train, ask):
        job = train(table([("007", 10), ("07", 20), ("7", 30)]))
        answers = ask(job, ["007", "07", "7"])
        assert answers == near([10, 20, 30])
        for alone in [[7], *(FORMS[form]({"x": ["7"]}) for form in ("csv", "json", "xlsx"))]:
            assert ask(job, alone) == pytest.approx(answers[2:])

    def test_a_level_has_one_code_in_every_request(self, train, ask):
        job = train(table([("ash", 1), ("elm", 5), ("oak", 9)]))
        alone = ask(job, ["oak"])
        assert alone == near([9], 1)
        other_dictionary = parquet({"x": pa.array(["oak", "yew", "ash"]).dictionary_encode()})
        assert ask(job, ["ash", "oak"])[1:] == ask(job, other_dictionary)[:1] == pytest.approx(alone)

    def test_a_value_has_many_spellings(self, train, ask):
        job = train(table([(1, 30), (2, 10), (3, 20)]), options={"types": "x:category"})
        files = [b"x\n2.0\n", parquet({"x": pa.array([2], pa.int32())})]
        (answer,) = {ask(job, values)[0] for values in [[2], [2.0], ["2"], *files]}
        assert answer == near(10)

    def test_an_unseen_category_is_neutral_and_not_missing(self, train, ask):
        job = train(table([("red", 10), ("blue", 20)] * 2 + [(None, 100)]))
        assert 10 - 1 <= ask(job, ["teal"])[0] <= 35
        assert "teal" in ask(job, ["teal"], "warnings")[0]

    def test_rows_without_a_target_are_dropped(self, train, ask):
        job = train(table([(1, 100), (1, None), (2, 200)]))
        assert ask(job, [1]) == near([100], 10)
        assert any("20 rows" in warning for warning in job["warnings"])

    def test_large_numbers_keep_their_last_digit(self, train, ask):
        values = [1_900_000_001, 1_900_000_002, 1_900_000_003, 1_900_000_004]
        job = train(table(list(zip(values, [0, 0, 10, 10], strict=True))))
        assert [answer > 5 for answer in ask(job, values)] == [False, False, True, True]

    def test_huge_values_are_told_apart(self, train, ask):
        assert ask(train(table([(1.2e308, 0), (1.6e308, 10)])), [1.2e308, 1.6e308]) == near([0, 10], 1)

    def test_infinities_are_not_missing(self, train, ask):
        values = [-math.inf, 2, 4, math.inf, None]
        job = train(table(list(zip(values, [5, 5, 5, 5, 50], strict=True))))
        assert ask(job, values) == near([5, 5, 5, 5, 50], 5)

    def test_six_rows_are_enough(self, train, ask):
        job = train({"x": [1, 2, 3, 7, 8, 9], "y": [0, 0, 0, 10, 10, 10]}, validation="auto")
        low, high = ask(job, [1, 9])
        assert low < 3 and high > 7

    def test_column_order_and_weight_scale_change_nothing(self, train, ask):
        a, b, weights = np.random.default_rng(0).random((3, 60))
        columns = {"a": a.tolist(), "b": b.tolist(), "y": (a - 2 * b).tolist()}
        one, other = (train(columns | {"w": (weights * scale).tolist()}, weight="w") for scale in (1, 1e-6))
        assert ask(one, b"a,b\n0.1,0.9\n") == ask(one, b"b,a\n0.9,0.1\n") == ask(other, b"a,b\n0.1,0.9\n")


@pytest.mark.parametrize("method", TREES)
class TestBinnedMethods:
    def test_a_dominant_value_takes_one_bin(self, train, ask):
        rare = list(range(1, 301))
        job = train({"x": [0] * 20_000 + rare, "y": [0] * 20_000 + [100 * (x > 30) for x in rare]})
        assert ask(job, [15, 45]) == near([0, 100], 15)

    def test_more_categories_than_bins_are_all_learnt(self, train, ask):
        pairs = [(f"k{code:03}", 10 * (code % 3 == 0)) for code in range(300)]
        assert ask(train(table(pairs, 30)), [level for level, _ in pairs]) == near([y for _, y in pairs])


@pytest.mark.parametrize("method", CLASSIFIERS)
class TestEveryClassifier:
    @pytest.mark.parametrize("labels", [[False, True], [-1, 7], ["01", "1"]], ids=str)
    def test_labels_come_back_as_they_were_written(self, train, ask, labels):
        job = train(table(list(enumerate(labels))), task=None)
        assert repr(ask(job, [0, 1])) == repr(ask(job, [0], "classes")) == repr(labels)

    def test_a_class_of_one_row_keeps_its_place(self, train, ask):
        job = train(table([(1, "a"), (9, "c")] * 30 + [(5, "b")], 1), task=None, validation="auto")
        probabilities = np.array(ask(job, [1, 5, 9], "probabilities"))
        assert probabilities.shape == (3, 3)
        assert probabilities.sum(axis=1) == pytest.approx(1)
        assert any("`b`" in warning for warning in job["warnings"])

    def test_an_id_does_not_leak_into_the_reported_accuracy(self, http, train):
        coins = np.random.default_rng(0).choice(["heads", "tails"], 1000).tolist()
        job = train({"x": [f"id{row}" for row in range(1000)], "y": coins}, task=None, validation="auto")
        assert http.get(f"/models/{job['model']}").json()["metrics"]["accuracy"] == near(0.5, 0.07)
        assert any("an id" in warning for warning in job["warnings"])


def test_a_target_of_one_class_is_refused(server, http, refused):
    dataset = server.upload(pl.DataFrame(table([(1, "a"), (2, "a")])))
    refused(http.post("/jobs", json={"dataset": dataset["id"], "target": "y"}), 422, "one class")
