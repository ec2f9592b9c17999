"""A learner is its parameters: the Python constructor, the request body and the stored job in one class."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, TypeAdapter

from ensembles.arrays import Floats, IntegerVector, Matrix
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.errors import InputError
from ensembles.model import Density, Model
from ensembles.splits import Split, cheapest_sound
from ensembles.stage import Sharing
from ensembles.stored import OneOf


class HeldOut(NamedTuple):
    """Predictions made without sight of their rows' targets. A density's one output is the log density."""

    method: str
    rows: IntegerVector
    outputs: Matrix

    @classmethod
    def join(cls, splits: Sequence[Split], outputs: Sequence[Floats]) -> "HeldOut":
        method = "holdout" if len(splits) == 1 else "folds"
        return cls(method, np.concatenate([split.test for split in splits]), np.concatenate(outputs))


class Fit(NamedTuple):
    model: OneOf[Model]
    """Learnt from every row."""
    held_out: HeldOut | None


class Trial(NamedTuple):
    held_out: HeldOut
    models: list[Model]
    final: "Learner"
    """To fit on all rows: the same learner, with whatever the trial has settled."""


class Learner(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    tasks: ClassVar[frozenset[Task]] = frozenset({Task.CLASSIFICATION, Task.REGRESSION})

    method: str

    @abstractmethod
    def fit(self, data: Dataset, context: Context) -> Model: ...

    @abstractmethod
    def work(self, shape: Shape) -> float:
        """Counted work of one `fit`, in units of about a nanosecond of one core."""

    def check(self, shape: Shape) -> None:
        """Refuse, before any work, what cannot be fitted. An ensemble checks its members too."""
        if shape.task not in self.tasks:
            raise InputError(
                "unsupported_task",
                f"`{self.method}` cannot do {shape.task}; it does {' and '.join(sorted(self.tasks))}.",
            )

    def fit_validated(self, data: Dataset, context: Context, splits: Sequence[Split] | None = None) -> Fit:
        """The model, with honest predictions on `splits` or, by default, by the cheapest sound route."""
        if splits is None:
            splits = cheapest_sound(data, context.rng())
        if not splits:
            return Fit(self.fit(data, context), None)
        share = len(splits) / (len(splits) + 1.3)
        trial = self.try_out(data, splits, context.part(0, share, share))
        return Fit(trial.final.fit(data, context.part(1, 1 - share)), trial.held_out)

    def try_out(self, data: Dataset, splits: Sequence[Split], context: Context, keep: int = 0) -> Trial:
        """Fit on each split, predict its held-out rows, and keep the models of the first few splits."""

        def fit_split(index: int, part: Context) -> tuple[list[Model], Floats]:
            train, test = splits[index]
            model, matrix = self.fit(train, part), data.matrix[test]
            outputs = (
                model.log_density(matrix)[:, None] if isinstance(model, Density) else model.predict(matrix)
            )
            return [model] if index < keep else [], outputs

        sharing = shared(tuple[list[OneOf[Model]], Matrix], len(splits) * self.work(data.shape), data)
        kept, outputs = zip(*context.map(fit_split, range(len(splits)), sharing=sharing), strict=True)
        return Trial(HeldOut.join(splits, outputs), [model for models in kept for model in models], self)


def shared(result: Any, work: float, data: Dataset) -> Sharing:
    """Lets a long job save, and spread over workers, fits on `data` that each give a `result`."""
    return Sharing(result, work, (data.target, data.weights))


def _read_learner(value: object) -> Learner:
    from ensembles.methods.catalog import AnyLearner

    return value if isinstance(value, Learner) else TypeAdapter(AnyLearner).validate_python(value)


StoredLearner = Annotated[
    Learner, PlainValidator(_read_learner), PlainSerializer(lambda learner: learner.model_dump(mode="json"))
]
"""A field that holds any learner, for the modules that the catalog itself imports."""
