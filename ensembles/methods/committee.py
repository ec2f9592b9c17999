"""Members of any kinds, combined by given weights or by weights learnt on held-out rows (stacking)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ensembles import model
from ensembles.arrays import Floats, Integers
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape
from ensembles.dense.stacking import stacking_weights
from ensembles.learner import Fit, HeldOut, Learner
from ensembles.splits import Split, cheapest_sound, choice_folds

if TYPE_CHECKING:
    from ensembles.methods.catalog import AnyLearner


class Committee(Learner):
    """Different learners fitted on the same rows. Each request picks their average or their vote."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "method": "committee",
                    "members": [{"method": "linear"}, {"method": "random_forest", "n_estimators": 30}],
                    "stacking": True,
                }
            ]
        }
    )

    method: Literal["committee"] = "committee"
    members: tuple["AnyLearner", ...] = Field(min_length=1, max_length=100)
    """The learners."""
    weights: tuple[Annotated[float, Field(ge=0, le=1e9)], ...] | None = Field(None, max_length=100)
    """Each member's relative say. By default, equal."""
    stacking: bool = False
    """Learn the weights that minimise the loss on held-out rows."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights is not None:
            if self.stacking:
                raise ValueError("give `weights` or let `stacking` learn them, not both")
            if len(self.weights) != len(self.members) or not any(self.weights):
                raise ValueError(
                    f"`weights` needs one number for each of the {len(self.members)} members, not all 0"
                )
        return self

    def fit(self, data: Dataset, context: Context) -> model.Model:
        if self.stacking:
            return self.fit_validated(data, context).model
        members = context.map(
            lambda member, part: member.fit(data, part), self.members, self._costs(data.shape)
        )
        return model.Committee(members=tuple(members), weights=self._given_weights())

    def fit_validated(self, data: Dataset, context: Context, splits: Sequence[Split] | None = None) -> Fit:
        if splits is None:
            splits = cheapest_sound(data, context.rng())
        fits = context.map(
            lambda member, part: member.fit_validated(data, part, splits),
            self.members,
            self._costs(data.shape),
        )
        members, weights = tuple(fit.model for fit in fits), self._given_weights()
        held_out = [fit.held_out for fit in fits if fit.held_out]
        if len(held_out) < len(fits):
            if self.stacking:
                context.warn("No rows could be held out to learn the committee's weights, so they are equal.")
            return Fit(model.Committee(members=members, weights=weights), None)

        method, rows, _ = held_out[0]
        outputs = np.stack([part.outputs for part in held_out], axis=1)
        if self.stacking:
            weights = stacking_weights(data.task, outputs, data.target[rows], data.weights[rows])
            combined = stack_out_of_fold(data, rows, outputs)
        else:
            combined = np.einsum("imk,m->ik", outputs, weights / weights.sum())
        return Fit(model.Committee(members=members, weights=weights), HeldOut(method, rows, combined))

    def check(self, shape: Shape) -> None:
        super().check(shape)
        for member in self.members:
            member.check(shape)

    def work(self, shape: Shape) -> float:
        fits = 1 if not self.stacking else 2 if shape.n_rows >= 5000 else 5
        return fits * sum(self._costs(shape))

    def _costs(self, shape: Shape) -> list[float]:
        return [member.work(shape) for member in self.members]

    def _given_weights(self) -> Floats:
        return np.array(self.weights or [1.0] * len(self.members))


def stack_out_of_fold(data: Dataset, rows: Integers, outputs: Floats) -> Floats:
    """Combine held-out `outputs` by weights learnt on other rows, so that the choice flatters no score."""
    combined: Floats = outputs.mean(axis=1)
    for test in choice_folds(len(rows), None if data.groups is None else data.groups[rows]):
        others = rows[~test]
        shares = stacking_weights(data.task, outputs[~test], data.target[others], data.weights[others])
        combined[test] = np.einsum("imk,m->ik", outputs[test], shares)
    return combined
