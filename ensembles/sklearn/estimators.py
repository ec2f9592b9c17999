"""scikit-learn's conventions around `train` and `Predictor`."""

import warnings
from collections.abc import Iterable, Mapping
from inspect import signature
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from pydantic.fields import FieldInfo
from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ensembles import Learner, Prediction, Predictor, Task, TrainingSpec, train
from ensembles.arrays import Floats
from ensembles.tables import as_cells, as_table

COMMON_PARAMETERS = {
    "random_state": FieldInfo(default=0, description="The seed. None draws one from numpy's generator."),
    "n_jobs": FieldInfo(default=None, description="Threads; None is all cores. No answer depends on it."),
    "time_limit": TrainingSpec.model_fields["time_limit"],
    "validation": FieldInfo(
        default="none", description='"auto" also measures the model, for its metrics and intervals.'
    ),
}


class Estimator(BaseEstimator):
    learner_class: ClassVar[type[Learner]]
    task: ClassVar[Task]

    predictor_: Predictor

    def learner(self) -> Learner:
        """The engine's learner with these parameters, which checks them."""
        declared = signature(type(self)).parameters
        return self.learner_class.model_validate(
            {
                name: _plain(value)
                for name, value in self.get_params(deep=False).items()
                if name not in COMMON_PARAMETERS and value is not declared[name].default
            }
        )

    def adopt(self, predictor: Predictor) -> Self:
        """Become fitted, with a model that was trained elsewhere."""
        self.predictor_, self._columns = predictor, predictor.inputs.names
        self.n_features_in_ = len(self._columns)
        if self._columns != [f"x{position}" for position in range(self.n_features_in_)]:
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        return self

    def to_bytes(self) -> bytes:
        """The model file, which a server can serve."""
        check_is_fitted(self)
        return self.predictor_.to_bytes()

    def save(self, path: str | PathLike[str]) -> None:
        check_is_fitted(self)
        self.predictor_.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file, and none of what the model has built from it."""
        state = dict(super().__getstate__())
        return state | {"predictor_": self.to_bytes()} if "predictor_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "predictor_" in state:
            self.predictor_ = Predictor.from_bytes(state["predictor_"])

    def _train(self, X: Any, y: Any, sample_weight: ArrayLike | None, target_name: object = None) -> Self:
        table = as_table(self._checked(X, reset=True))
        self._columns, roles = table.names, {}
        weights = None if sample_weight is None else column_or_1d(sample_weight, dtype=np.float64)
        for role, name, values in [("target", target_name, y), ("weight", None, weights)]:
            if values is not None:
                name = name.strip() if isinstance(name, str) and name.strip() else role
                while name in table.names:
                    name += "_"
                table, roles[role] = table.with_column(name, values), name
        seed = _plain(self.random_state)
        spec = TrainingSpec(
            task=self.task,
            learner=self.learner(),
            seed=seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31)),
            time_limit=self.time_limit,
            validation=self.validation,
            target=roles.get("target"),
            weight=roles.get("weight"),
        )
        self.predictor_ = train(table, spec, threads=self._threads())
        _warn(self.predictor_.warnings)
        return self

    def _answer(self, X: Any) -> Prediction:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        check_is_fitted(self)
        has_names = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        if not (has_names and hasattr(self, "feature_names_in_")):
            X = as_cells(self._checked(X, reset=False))
            if X.names != self._columns:
                X = dict(zip(self._columns, X.frame, strict=True))
        prediction = self.predictor_.predict(X, threads=self._threads())
        _warn(prediction.warnings)
        return prediction

    def _checked(self, X: Any, reset: bool) -> Any:
        """A data frame keeps its columns' types."""
        is_frame = hasattr(X, "columns")
        if isinstance(X, list | tuple):
            # numpy would turn the numbers beside any text into text, and None would not be missing.
            X = X if np.asarray(X).dtype.kind in "biuf" else np.array(X, dtype=object)
        return validate_data(
            self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite=False
        )

    def _target(self, X: Any, y: ArrayLike | None, dtype: type | None) -> NDArray[Any]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        values = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
        check_consistent_length(X, values)
        return np.asarray(values)

    def _threads(self) -> int | None:
        return None if self.n_jobs is None else int(effective_n_jobs(self.n_jobs))


class Regressor(RegressorMixin, Estimator):
    task = Task.REGRESSION

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._train(X, self._target(X, y, np.float64), sample_weight, getattr(y, "name", None))

    def predict(self, X: Any) -> Floats:
        return np.asarray(self._answer(X).predictions)


class Classifier(ClassifierMixin, Estimator):
    task = Task.CLASSIFICATION

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        labels = self._target(X, y, None)
        check_classification_targets(labels)
        self._train(X, _as_column(labels), sample_weight, getattr(y, "name", None))
        counted = slice(None) if sample_weight is None else column_or_1d(sample_weight) > 0
        return self._order_classes(labels[counted])

    def adopt(self, predictor: Predictor) -> Self:
        return super().adopt(predictor)._order_classes(np.array(predictor.labels))

    def predict(self, X: Any) -> NDArray[Any]:
        chosen = self._answer(X).chosen
        return np.asarray(self.classes_[self._positions.argsort()][chosen])

    def predict_proba(self, X: Any) -> Floats:
        return self._answer(X).outputs[:, self._positions]

    def _order_classes(self, labels: NDArray[Any]) -> Self:
        """scikit-learn sorts the classes its own way, and keeps their dtype."""
        self.classes_, target = np.unique(labels), self.predictor_.target
        if len(self.classes_) != len(target.labels):
            del self.predictor_
            raise ValueError("Some labels are blank, or differ from others only in their spaces.")
        self._positions = target.encode(as_table({target.name: _as_column(self.classes_)})).astype(np.intp)
        return self


class Density(DensityMixin, Estimator):
    task = Task.DENSITY

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        return self._train(X, None, sample_weight)

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Each row's component."""
        return np.asarray(self._answer(X).chosen)

    def predict_proba(self, X: Any) -> Floats:
        return self._answer(X).outputs

    def score_samples(self, X: Any) -> Floats:
        """Each row's log density."""
        return self._answer(X).extras["log_density"]

    def score(self, X: Any, y: None = None) -> float:
        return float(self.score_samples(X).mean())


def _as_column(labels: NDArray[Any]) -> Any:
    """Text is marked as categories, or labels such as "1.0" and "NA" would be read as a file's are."""
    return pl.Series(labels.tolist(), dtype=pl.Categorical) if isinstance(labels[0], str) else labels


def _plain(value: Any) -> Any:
    """A grid holds numpy's numbers, and an ensemble's members may be estimators."""
    match value:
        case Estimator():
            return value.learner()
        case np.generic() | np.ndarray():
            return value.tolist()
        case list() | tuple():
            return list(map(_plain, value))
        case Mapping():
            return {str(_plain(key)): _plain(item) for key, item in value.items()}
    return value


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)
