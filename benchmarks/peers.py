"""Other libraries' boosting and forests, all of one size and on all cores."""

from typing import Any

import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble

import ensembles
from benchmarks.problems import Problem

THREADS = ensembles.available_cores()

BOOSTING = ensembles.GradientBoosting(n_estimators=100, max_leaf_nodes=31, learning_rate=0.1)
FOREST = ensembles.RandomForest(n_estimators=100)


def lightgbm_model(has_classes: bool) -> Any:
    kind = lightgbm.LGBMClassifier if has_classes else lightgbm.LGBMRegressor
    return kind(n_estimators=100, num_leaves=31, learning_rate=0.1, n_jobs=THREADS, verbose=-1)


def xgboost_model(has_classes: bool) -> Any:
    kind = xgboost.XGBClassifier if has_classes else xgboost.XGBRegressor
    size = {"n_estimators": 100, "max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    return kind(**size, learning_rate=0.1, n_jobs=THREADS, enable_categorical=True)


def histogram_model(has_classes: bool) -> Any:
    kind = ensemble.HistGradientBoostingClassifier if has_classes else ensemble.HistGradientBoostingRegressor
    return kind(max_iter=100, max_leaf_nodes=31, learning_rate=0.1, early_stopping=False, random_state=0)


def forest_model(has_classes: bool, library: Any = ensemble, **changes: Any) -> Any:
    """`library` is scikit-learn's `ensemble`, or that of scikit-learn-intelex."""
    kind = library.RandomForestClassifier if has_classes else library.RandomForestRegressor
    return kind(100, max_features="sqrt" if has_classes else 1 / 3, n_jobs=THREADS, random_state=0, **changes)


def outputs(model: Any, problem: Problem, rows: Any) -> np.ndarray:
    return model.predict_proba(rows) if problem.has_classes else model.predict(rows)
