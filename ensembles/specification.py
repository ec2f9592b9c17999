"""What to train, and all that can be known about it before any work is done."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ensembles.analysis.threshold import ThresholdGoal
from ensembles.context import Context
from ensembles.dataset import Dataset, Task
from ensembles.errors import InputError
from ensembles.learner import Learner
from ensembles.methods.auto import Auto
from ensembles.methods.catalog import AnyLearner
from ensembles.methods.mixture import Mixture
from ensembles.preparation import Roles, inspect
from ensembles.splits import Split, cheapest_sound, folds, holdout
from ensembles.tables import Table

MAX_CORE_HOURS = 100
_NANOSECONDS_PER_HOUR = 3.6e12


class Validation(BaseModel):
    """How rows are held out. Folds and holdouts of classes are stratified."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate on this many folds."""
    holdout: float | None = Field(None, gt=0, lt=1)
    """Or hold out this share of the rows once."""
    group: str | None = None
    """A column, such as a customer id, whose rows stay on one side of every split. It is not an input."""
    time: str | None = None
    """Or a date or number column: each split learns from earlier rows and is judged on later ones."""

    @model_validator(mode="after")
    def _check_alternatives(self) -> Self:
        if self.folds and self.holdout:
            raise ValueError("give `folds` or `holdout`, not both")
        if self.group is not None and self.time is not None:
            raise ValueError("give `group` or `time`, not both")
        return self

    def splits(self, data: Dataset, context: Context) -> list[Split] | None:
        """None leaves the route to the learner."""
        if self == Validation():
            return None
        rng = context.rng()
        if self.folds:
            splits = folds(data, self.folds, rng)
        else:
            splits = holdout(data, self.holdout, rng) if self.holdout else cheapest_sound(data, rng)
        if not splits:
            raise InputError(
                "cannot_validate",
                "There are too few rows, groups or distinct times to hold some out in this way. "
                'Change `validation`, or set it to "none".',
            )
        if self.folds and len(splits) < self.folds:
            context.warn(
                f"The rows, groups or times were enough for {len(splits)} of the {self.folds} folds."
            )
        return splits if self.folds or self.holdout else None


class TrainingSpec(Roles):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    learner: AnyLearner | None = None
    """The method and its parameters. Left out, the best general default runs."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The same seed gives the same model, at any number of threads."""
    time_limit: float | None = Field(None, gt=0, le=30 * 86_400)
    """Seconds after which training stops and keeps its best model so far."""
    validation: Literal["auto", "none"] | Validation = "auto"
    """`auto` is an honest estimate by the cheapest sound route. The model itself learns from every row."""
    threshold: Annotated[float, Field(ge=0, le=1)] | ThresholdGoal | None = None
    """For two classes: the probability from which the second is predicted, or the metric by which to choose
    it on held-out rows. By default the likelier class is predicted."""

    @property
    def held_out_by(self) -> Validation:
        return self.validation if isinstance(self.validation, Validation) else Validation()


class Plan(NamedTuple):
    task: Task
    learner: Learner
    warnings: list[str]
    work: float
    """Counted nanoseconds of one core, validation included."""


def plan(table: Table, spec: TrainingSpec) -> Plan:
    """Raises `InputError` for whatever is sure to go wrong."""
    found = inspect(table, spec, spec.held_out_by.group, spec.held_out_by.time)
    not_inputs = {spec.target, spec.weight, spec.held_out_by.group, *spec.ignore}
    columns = {name: kind for name, kind in table.types.items() if name not in not_inputs}
    shape = found.shape._replace(labels=found.target.labels, columns=columns)
    learner = spec.learner or _default_learner(shape.task)
    learner.check(shape)
    work = learner.work(shape) * (1 + (spec.held_out_by.folds or 0))
    hours = work / _NANOSECONDS_PER_HOUR
    if hours > MAX_CORE_HOURS:
        raise InputError(
            "too_much_work",
            f"This learner would take about {hours:,.0f} hours of one core on this table, and the limit is "
            f"{MAX_CORE_HOURS}. Nested counts multiply: lower `n_estimators`, or nest less.",
        )
    if spec.threshold is not None and (shape.task is not Task.CLASSIFICATION or shape.n_outputs != 2):
        raise InputError("invalid_parameter", "`threshold` needs a target of exactly two classes.")
    if isinstance(spec.threshold, str) and spec.validation == "none":
        raise InputError("invalid_parameter", "Choosing `threshold` by a metric needs `validation`.")
    return Plan(shape.task, learner, list(found.warnings), work)


def _default_learner(task: Task) -> Learner:
    return Mixture() if task is Task.DENSITY else Auto()
