"""What the quick and the full checks of the scikit-learn estimators share."""

from inspect import signature

from ensembles import Task

_SMALL = {
    "n_estimators": 8,
    "n_init": 1,
    "max_iter": 30,
    "hidden_layer_sizes": (16,),
    "max_units": 4,
    "n_jobs": 1,
}


def small(estimator):
    parameters = signature(estimator).parameters
    member = {"method": "mixture", "n_init": 1} if estimator.task is Task.DENSITY else {"method": "linear"}
    settings = _SMALL | {"members": [member]}
    return estimator(**{name: value for name, value in settings.items() if name in parameters})
