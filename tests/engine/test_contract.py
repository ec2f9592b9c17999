"""What every learner promises. A new method is tested by being listed in the catalog."""

import json
import time
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from threadpoolctl import threadpool_limits

from ensembles import LEARNERS, AnyLearner, Cancelled, InputError, Monitor, Predictor, Task, archive, train
from ensembles.context import Context
from ensembles.dataset import UNSEEN, Dataset, Feature, Inputs
from ensembles.model import Density, Model, Names
from ensembles.stored import OneOf, Stored

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

N_ROWS = 180
FEATURES = (
    Feature("signal", "signal"),
    Feature("gappy", "gappy"),
    Feature("colour", "colour", "category", ("blue", "green", "red", "rare")),
    Feature("constant", "constant"),
    Feature("empty", "empty"),
)
parse = TypeAdapter(AnyLearner).validate_python


def examples(kind):
    return [parse(example) for example in kind.model_config["json_schema_extra"]["examples"]]


def make_data(task, n_classes=0, seed=0):
    rng = np.random.default_rng(seed)
    signal, gappy, colour = rng.normal(size=N_ROWS), rng.normal(size=N_ROWS), rng.integers(3, size=N_ROWS)
    value = 2 * signal + (colour == 1) + 0.3 * rng.normal(size=N_ROWS)
    matrix = np.column_stack([signal, gappy, colour, np.full(N_ROWS, 5.0), np.full(N_ROWS, np.nan)])
    matrix[:, 1:3][rng.random((N_ROWS, 2)) < 0.1] = np.nan
    if task is Task.CLASSIFICATION:
        value = np.digitize(value, np.quantile(value, np.arange(1, n_classes) / n_classes)).astype(float)
    target = np.zeros(N_ROWS) if task is Task.DENSITY else value
    return Dataset(
        Inputs(matrix, FEATURES), task, target, np.ones(N_ROWS), n_classes, labels=tuple("abc"[:n_classes])
    )


PROBLEMS = {
    "number": (Task.REGRESSION, 0),
    "two": (Task.CLASSIFICATION, 2),
    "three": (Task.CLASSIFICATION, 3),
    "density": (Task.DENSITY, 0),
}


def accepts(learner, problem):
    try:
        learner.check(make_data(*PROBLEMS[problem]).shape)
    except InputError:
        return False
    return True


def cases(*problems):
    """Each learner's first example that can do the problem."""
    found = [
        pytest.param(able[0], problem, id=f"{able[0].method}-{problem}")
        for kind in LEARNERS
        for problem in problems
        if (able := [learner for learner in examples(kind) if accepts(learner, problem)])
    ]
    return pytest.mark.parametrize(("learner", "problem"), found)


every_case = cases(*PROBLEMS)
every_task = cases("number", "three", "density")


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    with threadpool_limits(1):
        yield


def fit(learner, data, **context):
    return learner.fit(data, Context(**{"threads": 1, **context}))


@cache
def _fitted(specification, problem):
    data = make_data(*PROBLEMS[problem])
    return data, fit(parse(json.loads(specification)), data)


def fitted(learner, problem):
    return _fitted(learner.model_dump_json(), problem)


def with_matrix(data, matrix):
    return replace(data, inputs=Inputs(matrix, data.features))


def loss(model, data):
    """As a share of what a constant would lose."""
    if isinstance(model, Density):
        return float(np.exp(-model.log_density(data.matrix).mean()) / 100)
    truth = data.outputs(np.arange(data.n_rows))
    unit = np.abs(truth).max()
    return ((model.predict(data.matrix) / unit - truth / unit) ** 2).mean() / (truth / unit).var(
        axis=0
    ).mean()


def assert_sound(model, matrix, task):
    outputs = model.predict(matrix)
    assert len(outputs) == len(matrix) and np.isfinite(outputs).all()
    if task is not Task.REGRESSION:
        assert outputs.min() >= 0
        np.testing.assert_allclose(outputs.sum(axis=1), 1, rtol=1e-6)
    for values in model.extras(matrix).values():
        assert np.isfinite(values).all()
    json.dumps(model.details(Names(FEATURES, "abc"[: outputs.shape[1]])), allow_nan=False)


@pytest.mark.parametrize("kind", LEARNERS)
def test_parameters_are_documented_and_closed(kind):
    assert kind.__doc__ and examples(kind)
    assert all(field.description for name, field in kind.model_fields.items() if name != "method")
    for learner in examples(kind):
        assert parse(json.loads(learner.model_dump_json())) == learner
        with pytest.raises(ValidationError, match="n_estimatros"):
            parse({**learner.model_dump(), "n_estimatros": 3})


@every_case
def test_learns_from_a_mixed_table_with_gaps(learner, problem):
    data, model = fitted(learner, problem)
    assert_sound(model, data.matrix, data.task)
    assert loss(model, make_data(*PROBLEMS[problem], seed=1)) < 0.75
    assert model.cost() > 0 and learner.work(data.shape) > 0


@every_case
def test_answers_any_row(learner, problem):
    data, model = fitted(learner, problem)
    odd = np.repeat([[np.nan], [np.inf], [-np.inf], [1.7e308], [-1.7e308], [5e-324]], len(FEATURES), axis=1)
    odd[:, 2] = [np.nan, UNSEEN, 3, 0, 1, 2]
    assert_sound(model, odd, data.task)
    assert model.predict(odd[:0]).shape == (0, model.predict(odd).shape[1])


@every_case
def test_a_row_gets_the_same_answer_alone(learner, problem):
    data, model = fitted(learner, problem)
    alone = np.vstack([model.predict(row[None]) for row in data.matrix[:20]])
    # A density's matrix products go through BLAS, whose rounding depends on their shape.
    np.testing.assert_allclose(alone, model.predict(data.matrix)[:20], 0, 1e-9 * isinstance(model, Density))


class Holder(Stored):
    model: OneOf[Model]


@every_case
def test_survives_saving(learner, problem):
    data, model = fitted(learner, problem)
    loaded = archive.unpack(archive.pack(Holder(model=model)), Holder).model
    np.testing.assert_array_equal(loaded.predict(data.matrix), model.predict(data.matrix))


@every_task
def test_one_seed_gives_one_model_on_any_threads_and_reports_progress(learner, problem):
    (data, model), seen = fitted(learner, problem), []
    again = fit(learner, make_data(*PROBLEMS[problem]), threads=3, monitor=Monitor(on_progress=seen.append))
    np.testing.assert_array_equal(again.predict(data.matrix), model.predict(data.matrix))
    assert seen == sorted(seen) and all(0 <= done <= 1 for done in seen)
    assert seen or learner.method == "tree"


@every_task
def test_weights_are_relative(learner, problem):
    data, model = fitted(learner, problem)
    scaled = fit(learner, data.reweighted(data.weights * 2.0**-20))
    np.testing.assert_allclose(scaled.predict(data.matrix), model.predict(data.matrix), atol=1e-9)


@cases("number", "two")
def test_heavy_rows_win(learner, problem):
    data = make_data(*PROBLEMS[problem])
    twice = with_matrix(data, np.vstack([data.matrix, data.matrix]))
    contradicted = replace(twice, target=np.append(data.target, 1 - data.target))
    assert loss(fit(learner, contradicted.reweighted(np.repeat([1.0, 1e-3], N_ROWS))), data) < 0.75


@every_task
def test_the_target_of_a_held_out_row_teaches_nothing(learner, problem):
    data = make_data(*PROBLEMS[problem]).restricted_to(np.arange(0, N_ROWS, 2))
    if data.task is Task.DENSITY:
        other = with_matrix(data, np.where(data.weights[:, None] > 0, data.matrix, data.matrix[::-1]))
    else:
        other = replace(data, target=np.where(data.weights > 0, data.target, 0 if data.n_classes else 1e300))
    first, second = (fit(learner, each).predict(data.matrix) for each in (data, other))
    np.testing.assert_array_equal(first, second)


@every_task
@pytest.mark.parametrize("scale", [1e-300, 2e307])
def test_any_scale_of_columns_and_target(learner, problem, scale):
    data = make_data(*PROBLEMS[problem])
    data = with_matrix(data, data.matrix * [scale, scale, 1, scale, 1])
    if data.task is Task.REGRESSION:
        data = replace(data, target=data.target * scale)
    model = fit(learner, data)
    assert_sound(model, data.matrix, data.task)
    if data.task is Task.DENSITY:
        plain, expected = fitted(learner, problem)
        np.testing.assert_allclose(model.predict(data.matrix), expected.predict(plain.matrix), atol=1e-3)
    else:
        assert loss(model, data) < 0.75


@every_task
def test_infinite_and_absurd_values_do_not_blind_it(learner, problem):
    data = make_data(*PROBLEMS[problem])
    matrix, order = data.matrix.copy(), data.matrix[:, 0].argsort()
    matrix[order[[0, 1, -2, -1]], 0] = -np.inf, -1e308, 1e308, np.inf
    model = fit(learner, with_matrix(data, matrix))
    assert_sound(model, matrix, data.task)
    assert loss(model, data) < 0.75


@every_task
@pytest.mark.parametrize("n_rows", [1, 2, 6])
def test_a_handful_of_rows_gives_a_model_or_a_message(learner, problem, n_rows):
    data = make_data(*PROBLEMS[problem]).restricted_to(np.arange(n_rows))
    try:
        model = fit(learner, data)
    except InputError as error:
        assert error.code in ("invalid_parameter", "useless_base_learner")
    else:
        assert_sound(model, data.matrix, data.task)


@cases("number")
def test_a_constant_target_is_predicted(learner, problem):
    data = replace(make_data(*PROBLEMS[problem]), target=np.full(N_ROWS, 7.0))
    np.testing.assert_allclose(fit(learner, data).predict(data.matrix), 7)


@cases("number", "density")
def test_uninformative_columns_give_a_sound_model(learner, problem):
    data = make_data(*PROBLEMS[problem])
    assert_sound(fit(learner, with_matrix(data, np.ones_like(data.matrix))), data.matrix, data.task)


@every_task
def test_can_be_cancelled(learner, problem):
    data, context = make_data(*PROBLEMS[problem]), Context(monitor=Monitor(is_cancelled=lambda: True))
    with pytest.raises(Cancelled):
        learner.fit_validated(data, context)


@every_task
def test_out_of_time_it_still_gives_a_model(learner, problem):
    data, monitor = make_data(*PROBLEMS[problem]), Monitor()
    assert_sound(fit(learner, data, deadline=time.monotonic(), monitor=monitor), data.matrix, data.task)
    in_one_step = learner.method == "tree" or (learner.method, problem) == ("model_averaging", "number")
    assert monitor.ran_out_of_time or in_one_step


@cases("three")
@pytest.mark.parametrize("outer", ["bagging", "adaboost", "committee"])
def test_nests(learner, problem, outer):
    inside = {"members": [learner]} if outer == "committee" else {"base": learner, "n_estimators": 2}
    data = make_data(*PROBLEMS[problem])
    model = fit(parse({"method": outer, **inside}), data)
    assert_sound(model, data.matrix, data.task)
    assert (model.aggregate(data.matrix, "vote").winners == data.classes).mean() > 0.7


@cases("two", "density")
def test_trains_validates_and_loads_through_the_public_api(learner, problem):
    data = make_data(*PROBLEMS[problem])
    table = {"x": data.matrix[:, 0], "gappy": data.matrix[:, 1], "colour": ["red", "blue"] * (N_ROWS // 2)}
    roles = {}
    if data.task is not Task.DENSITY:
        table["y"], roles["target"] = np.where(data.target, "yes", "no").tolist(), "y"
    predictor = train(table, learner=learner, threads=1, **roles)
    loaded, row = Predictor.from_bytes(predictor.to_bytes()), {"x": 2.0, "gappy": None, "colour": "teal"}
    assert loaded.learner == learner and loaded.metrics["rows"] > 0
    assert list(loaded.predict([row]).predictions) in ([["yes"]] if roles else [[k] for k in loaded.labels])
