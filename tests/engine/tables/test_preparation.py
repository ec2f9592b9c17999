import numpy as np
import pytest

from ensembles.preparation import Roles, inspect, prepare
from ensembles.tables import LIMITS, Table, as_table
from tests.forms import FORMS

Y = Roles(target="y")


@pytest.mark.parametrize(
    ("form", "values", "labels"),
    [
        ("csv", ["true", "false"], (False, True)),
        ("csv", ["Yes", "No"], ("No", "Yes")),
        ("csv", [7, -1], (-1, 7)),
        ("csv", [1.0, 0.0], (0, 1)),
        ("csv", ["1", "01"], ("01", "1")),
        ("json", ["true", "false"], ("false", "true")),
        ("json", ["10", "2"], ("2", "10")),
        ("json", [1.5, 0.5], (0.5, 1.5)),
        ("parquet", [True, False], (False, True)),
        ("xlsx", [2, 1], (1, 2)),
    ],
)
def test_labels_keep_their_value_and_type(read, tmp_path, form, values, labels):
    read(FORMS[form]({"x": ["a", "b"], "y": values})).save(tmp_path / "table")
    table = Table.load(tmp_path / "table")
    _, target, data, _ = prepare(table, Y)
    assert repr(target.labels) == repr(labels)
    assert data.target.tolist() == target.encode(table).tolist() == [1, 0]


def test_the_task_follows_from_the_target():
    def inspected(values, **roles):
        return inspect(as_table({"x": range(len(values)), "y": values}), Roles(target="y", **roles))

    assert inspected([0.5, 1.5, 2.5]).target.task == "regression"
    ratings = inspected([1, 2, 3] * 5)
    assert (ratings.target.task, "classification" in ratings.warnings[0]) == ("regression", True)
    assert inspected([1, 2, 3] * 5, task="classification").shape[:4] == ("classification", 15, 1, 3)
    assert inspected(["1", "2", "3"]).target.task == "classification"
    assert inspected([True, False], task="regression").target.labels == ()
    assert inspected([1, 2], task="density").target.name is None


def test_rows_without_a_target_or_a_weight_leave_no_trace():
    columns = {"x": ["a", "b", "c", "d"], "y": ["p", "q", None, "r"], "w": [1, 3, 1, 0]}
    schema, target, data, warnings = prepare(as_table(columns), Roles(target="y", weight="w"))
    assert (schema.features[0].levels, target.labels) == (("a", "b"), ("p", "q"))
    assert (data.matrix.tolist(), data.weights.tolist()) == ([[0], [1]], [0.5, 1.5])
    assert "Dropped 1 row" in warnings[0]


@pytest.mark.parametrize("scale", [1e-6, 3.7, 1e305])
def test_the_scale_of_the_weights_does_not_matter(scale):
    weights = np.random.default_rng(0).exponential(size=2000)

    def scaled(factor):
        return prepare(as_table({"x": weights, "w": weights * factor}), Roles(weight="w")).data.weights

    np.testing.assert_array_equal(scaled(scale), scaled(1))
    np.testing.assert_allclose(scaled(scale), weights / weights.mean(), rtol=1e-7)


@pytest.mark.parametrize(
    ("columns", "roles", "code"),
    [
        ({}, {"target": "z"}, "unknown_column"),
        ({}, {"ignore": ["z"]}, "unknown_column"),
        ({}, {"ignore": ["x"]}, "no_features"),
        ({}, {"ignore": ["y"]}, "conflicting_roles"),
        ({}, {"task": "regression"}, "invalid_target"),
        ({}, {"target": None, "task": "regression"}, "missing_target"),
        ({"y": ["a", "a"]}, {}, "single_class"),
        ({"y": [None, None]}, {}, "missing_target"),
        ({"y": [1, np.inf]}, {}, "invalid_target"),
        ({"w": [1, -1]}, {"weight": "w"}, "invalid_weight"),
        ({"w": [1, None]}, {"weight": "w"}, "invalid_weight"),
        ({"w": [0, 0]}, {"weight": "w"}, "invalid_weight"),
        ({"x": range(LIMITS.classes + 1), "y": [f"c{n}" for n in range(1001)]}, {}, "too_many_classes"),
    ],
)
def test_what_cannot_be_trained_is_known_at_once(refusal, columns, roles, code):
    table = as_table({"x": [1, 2], "y": ["a", "b"]} | columns)
    assert refusal(inspect, table, Roles(**{"target": "y"} | roles)).startswith(code)


def test_groups_and_times_come_from_their_columns(refusal):
    table = as_table({"g": ["z", "a", "z"], "t": ["1970-01-02", "1970-01-01", "1970-01-03"], "y": [1, 2, 3]})
    schema, _, data, _ = prepare(table, Y, group="g", time="t")
    assert (data.groups.tolist(), data.times.tolist()) == ([1, 0, 1], [86400, 0, 172800])
    assert schema.names == ["t"]
    assert refusal(inspect, table, Y, time="g").startswith("invalid_time")


def test_labelled_data_is_read_by_the_stored_labels(read, refusal):
    target = prepare(read("x,y\n1,Y\n2,N\n"), Y).target
    np.testing.assert_array_equal(target.encode(read("x,y\n1,Y\n2,NA\n")), [1, np.nan])
    assert "`maybe` in row 2" in refusal(target.encode, read("x,y\n1,Y\n2,maybe\n"))


def test_an_index_and_an_empty_column_are_not_asked_for(read):
    schema, _, _, warnings = prepare(read(",x,empty,y\n0,5,,1.5\n1,6,,2.5\n2,5,,3\n"), Y)
    assert schema.names == ["x"]
    assert "`column_1`" in warnings[0] and "`empty`" in warnings[1]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_warnings_name_the_hazards_and_no_sound_column(task):
    rng, n_rows = np.random.default_rng(0), 5000
    signal = rng.normal(size=n_rows)
    value = signal + 0.3 * rng.normal(size=n_rows)
    y = value > 1.8 if task == "classification" else value
    sound = {
        "signal": signal,
        "income": rng.integers(10**7, size=n_rows),
        "town": rng.integers(900, size=n_rows).astype(str).astype(object) + "t",
        "sparse": np.arange(n_rows) == 4321,
    }
    assert prepare(as_table(sound | {"y": y}), Y).warnings == []
    hazards = {
        "row": rng.permutation(n_rows),
        "key": [f"k{row}" for row in range(n_rows)],
        "five": np.full(n_rows, 5),
        "refund": np.where(y, 10 * rng.random(n_rows), np.nan) if task == "classification" else np.exp(y),
    }
    constant, ids, leaks = prepare(as_table(sound | hazards | {"y": y}), Y).warnings
    assert "learnt: `five`." in constant
    assert "row: `row`, `key`." in ids
    assert "own: `refund`." in leaks


def test_a_category_can_give_the_target_away_and_a_rare_class_is_named():
    reasons = np.random.default_rng(0).integers(12, size=300)
    columns = {"reason": [f"r{code}" for code in reasons], "x": reasons % 2 + np.arange(300) % 7}
    labels = ["odd", *np.where(reasons % 3, "kept", "lost")[1:]]
    rare, leaks = prepare(as_table(columns | {"y": labels}), Y).warnings
    assert "`odd`" in rare
    assert "own: `reason`." in leaks
