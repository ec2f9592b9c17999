"""A learner is its parameters: the Python constructor, the request body and the stored job in one class."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from ensembles.arrays import Floats, Integers
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.errors import InputError
from ensembles.model import Density, Model
from ensembles.splits import Split, cheapest_sound


class HeldOut(NamedTuple):
    """Predictions made without sight of their rows' targets. A density's one output is the log density."""

    method: str
    rows: Integers
    outputs: Floats

    @classmethod
    def join(cls, splits: Sequence[Split], outputs: Sequence[Floats]) -> "HeldOut":
        method = "holdout" if len(splits) == 1 else "folds"
        return cls(method, np.concatenate([split.test for split in splits]), np.concatenate(outputs))


class Fit(NamedTuple):
    model: Model
    """Learnt from every row."""
    held_out: HeldOut | None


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
        share = len(splits) / (len(splits) + 1)
        held_out = self.predict_held_out(splits, context.part(0, share, share)) if splits else None
        return Fit(self.fit(data, context.part(1, 1 - share)), held_out)

    def predict_held_out(self, splits: Sequence[Split], context: Context) -> HeldOut:
        def predict(split: Split, part: Context) -> Floats:
            model, matrix = self.fit(split.train, part), split.train.matrix[split.test]
            return model.log_density(matrix)[:, None] if isinstance(model, Density) else model.predict(matrix)

        return HeldOut.join(splits, context.map(predict, splits))
