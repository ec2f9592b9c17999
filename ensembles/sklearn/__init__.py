"""scikit-learn estimators, one for each learner and task: `RandomForestClassifier`, `MixtureDensity`, ...

Each is made from its learner's class, so a new method needs no code here.
"""

from inspect import Parameter, Signature, cleandoc
from os import PathLike
from typing import Any

from pydantic.fields import FieldInfo

from ensembles import LEARNERS, Learner, Predictor, Task
from ensembles.sklearn.estimators import COMMON_PARAMETERS, Classifier, Density, Estimator, Regressor

_KINDS = {Task.CLASSIFICATION: Classifier, Task.REGRESSION: Regressor, Task.DENSITY: Density}


def _derive(learner: type[Learner], kind: type[Estimator]) -> type[Estimator]:
    fields = {name: field for name, field in learner.model_fields.items() if name != "method"}
    fields |= COMMON_PARAMETERS
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=_default(field, kind.task))
        for name, field in fields.items()
    ]
    signature = Signature([Parameter("self", Parameter.POSITIONAL_ONLY), *parameters])

    def initialise(self: Estimator, /, **given: Any) -> None:
        bound = signature.bind(self, **given)
        bound.apply_defaults()
        for name, value in bound.kwargs.items():
            setattr(self, name, value)

    vars(initialise)["__signature__"] = signature
    described = (f"{name}\n    {' '.join((one.description or '').split())}" for name, one in fields.items())
    manual = "\n".join([cleandoc(learner.__doc__ or ""), "", "Parameters", "----------", *described])
    members = {"__init__": initialise, "__doc__": manual, "__module__": __name__, "learner_class": learner}
    return type(learner.__name__ + kind.__name__, (kind,), members)


def _default(field: FieldInfo, task: Task) -> object:
    """scikit-learn allows only plain defaults, so None stands for a learner or a mapping."""
    parts = field.default if isinstance(field.default, tuple) else [field.default]
    if field.is_required() or any(isinstance(part, Learner) and task not in part.tasks for part in parts):
        return Parameter.empty
    return field.default if all(isinstance(part, str | int | float) for part in parts) else None


ESTIMATORS = {
    (learner, task): _derive(learner, kind)
    for learner in LEARNERS
    for task, kind in _KINDS.items()
    if task in learner.tasks
}
globals().update({estimator.__name__: estimator for estimator in ESTIMATORS.values()})
__all__ = ["ESTIMATORS", "expected_failed_checks", "load"]
__all__ += [estimator.__name__ for estimator in ESTIMATORS.values()]


def __getattr__(name: str) -> type[Estimator]:
    """Tells type checkers of the derived classes, and a person which there are."""
    known = ", ".join(estimator.__name__ for estimator in ESTIMATORS.values())
    raise AttributeError(f"{__name__} has no {name!r}. Its estimators are {known}.")


def expected_failed_checks(estimator: Estimator) -> dict[str, str]:
    """The checks of `check_estimator` that do not apply, with the reasons."""
    reasons = {
        "check_sample_weight_equivalence_on_dense_data": "Weights are relative, and not counts of rows: "
        "priors, bootstraps and held-out rows follow the number of rows."
    }
    if "max_iter" in estimator.get_params(deep=False):
        reasons["check_non_transformer_estimators_n_iter"] = "A model keeps no `n_iter_` of its training."
    return reasons


def load(path: str | PathLike[str]) -> Estimator:
    """A fitted estimator, from a model file that was saved or downloaded."""
    predictor = Predictor.load(path)
    parameters = {name: value for name, value in predictor.learner if name != "method"}
    return ESTIMATORS[type(predictor.learner), predictor.task](**parameters).adopt(predictor)
