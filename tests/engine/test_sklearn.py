"""The estimators among scikit-learn's own tools. tests/slow runs every check on every one."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator, check_parameters_default_constructible

import ensembles
from ensembles import sklearn as estimators
from ensembles.sklearn import (
    ESTIMATORS,
    BaggingRegressor,
    RandomForestClassifier,
    TreeClassifier,
    TreeRegressor,
)
from tests.estimators import small

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"size": RNG.normal(size=120), "wood": RNG.choice(["ash", "elm", "oak"], 120)})
PRICE = (FRAME["size"] + 5 * (FRAME["wood"] == "oak")).rename("price")
CLASS = FRAME["wood"].map({"ash": 0, "elm": 1, "oak": 2}).to_numpy()


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=lambda estimator: estimator.__name__)
def test_an_estimator_has_its_learners_parameters(estimator):
    instance = small(estimator)
    check_parameters_default_constructible(estimator.__name__, instance)
    assert set(estimator.learner_class.model_fields) - set(instance.get_params()) == {"method"}
    assert type(clone(instance).learner()) is estimator.learner_class


@pytest.mark.parametrize("estimator", [RandomForestClassifier, TreeRegressor])
def test_scikit_learns_checks(estimator):
    instance = small(estimator)
    check_estimator(
        instance, expected_failed_checks=estimators.expected_failed_checks(instance), on_skip=None
    )


def test_an_estimator_is_the_engines_model():
    fitted = BaggingRegressor(n_estimators=5, base={"method": "linear"}, random_state=3).fit(FRAME, PRICE)
    learner = ensembles.Bagging(n_estimators=5, base=ensembles.Linear())
    trained = ensembles.train(
        FRAME.assign(price=PRICE), target="price", learner=learner, seed=3, validation="none"
    )
    assert fitted.predictor_.target.name == "price"
    assert (fitted.predict(FRAME) == trained.predict(FRAME).predictions).all()


def test_a_grid_search_reaches_a_nested_estimator_in_a_pipeline():
    scaled = make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough")
    pipeline = make_pipeline(scaled, BaggingRegressor(base=TreeRegressor(), n_estimators=5))
    search = GridSearchCV(pipeline, {"baggingregressor__base__max_depth": np.array([1, 6])}, cv=2)
    assert search.fit(FRAME, PRICE).best_params_ == {"baggingregressor__base__max_depth": 6}
    assert search.best_score_ > 0.95


@pytest.mark.parametrize(
    "labels", [["10", "9", "NA"], ["b", "A", "a"], [7, -1, 30], [2.0, 1.0, 5.0], [True, False, True]], ids=str
)
def test_labels_keep_their_types_and_line_up_with_the_probabilities(labels):
    y = np.array(labels)[CLASS]
    fitted = TreeClassifier().fit(FRAME, y)
    assert fitted.predict(FRAME).dtype == y.dtype
    assert (fitted.predict(FRAME) == y).all()
    assert (fitted.classes_[fitted.predict_proba(FRAME).argmax(axis=1)] == y).all()
    assert repr(fitted.predictor_.predict(FRAME).predictions) == repr(y.tolist())


def test_columns_go_by_name_if_they_have_names_and_else_by_position():
    fitted = TreeRegressor().fit(FRAME, PRICE)
    expected = fitted.predict(FRAME)
    for rows in (FRAME[["wood", "size"]], pl.DataFrame(FRAME), FRAME.to_numpy(), FRAME.to_numpy().tolist()):
        assert (fitted.predict(rows) == expected).all()
    with pytest.raises(ValueError, match="no column `wood`"):
        fitted.predict(FRAME[["size"]])


def test_a_saved_or_pickled_estimator_answers_alike(tmp_path):
    fitted = RandomForestClassifier(n_estimators=5, max_depth=2).fit(FRAME, FRAME["wood"])
    fitted.save(tmp_path / "model")
    for copy in (estimators.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert copy.get_params() == fitted.get_params()
        assert (copy.predict_proba(FRAME) == fitted.predict_proba(FRAME)).all()
        assert (copy.predict(FRAME) == fitted.predict(FRAME)).all()
