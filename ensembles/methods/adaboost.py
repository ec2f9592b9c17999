"""AdaBoost: each member is fitted to the rows that those before it got wrong."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ensembles.arrays import Floats, Vector
from ensembles.context import Context, row_blocks
from ensembles.dataset import Dataset, Shape, Task
from ensembles.errors import InputError
from ensembles.learner import Learner
from ensembles.methods.tree import Forest, Tree
from ensembles.model import Aggregation, Answer, Committee, Ensemble, Model, Names
from ensembles.stored import OneOf

if TYPE_CHECKING:
    from ensembles.methods.catalog import AnyLearner

_Member = TypeVar("_Member")

# A weight that underflowed to zero would hold its row out for good.
_SMALLEST_WEIGHT = 1e-30


class Round(NamedTuple):
    error: float
    alpha: float


class AdaBoost(Learner):
    """Discrete AdaBoost for two classes, SAMME for more, and AdaBoost.R2 for a number."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "adaboost", "n_estimators": 50}]})

    method: Literal["adaboost"] = "adaboost"
    base: "AnyLearner | None" = None
    """The learner of each round. By default a stump for classes, and a tree of depth 3 for a number."""
    n_estimators: int = Field(50, ge=1, le=10_000)
    """The most rounds. A perfect member, or one no better than chance, ends the fit sooner."""
    learning_rate: float = Field(1.0, gt=0, le=10)
    """Multiplies each member's weight α."""
    loss: Literal["linear", "square", "exponential"] = "linear"
    """For a number: how a row's error, as a share of the largest, becomes its loss."""

    def _boost(
        self, data: Dataset, context: Context, fit: Callable[[Floats, Context], tuple[_Member, Floats]]
    ) -> tuple[list[_Member], list[Round]]:
        members: list[_Member] = []
        rounds: list[Round] = []
        rivals = max(data.n_classes - 1, 1)
        weights = data.weights / data.weights.max()
        floor = _SMALLEST_WEIGHT * (data.weights > 0)
        while len(rounds) < self.n_estimators and not (rounds and context.out_of_time()):
            weights = np.maximum(weights / weights.sum(), floor)
            part = context.part(len(rounds), 1 / self.n_estimators)
            member, outputs = fit(weights, part)
            part.report(1.0)
            losses = self._losses(data, outputs)
            error = float(weights @ losses)

            if error == 0:
                # Its α is infinite: any weight that outvotes all the others means the same.
                return [*members, member], [*rounds, Round(0.0, 1 + sum(done.alpha for done in rounds))]
            if error >= rivals / (rivals + 1) - 1e-12:
                if rounds:
                    break
                _report_useless_start(data.task, error, context)
                return [member], [Round(error, 1.0)]

            alpha = self.learning_rate * (math.log((1 - error) / error) + math.log(rivals))
            # Wrong rows gain exp(α) on the right ones; dividing all by the largest gain avoids overflow.
            weights = weights * np.exp(alpha * (losses - losses.max()))
            members.append(member)
            rounds.append(Round(error, alpha))
        return members, rounds

    def _losses(self, data: Dataset, outputs: Floats) -> Floats:
        """Each row's, from 0 to 1."""
        if data.task is Task.CLASSIFICATION:
            wrong = (
                outputs[:, 1] > outputs[:, 0] if data.n_classes == 2 else outputs.argmax(axis=1)
            ) != data.target
            return np.asarray(wrong & (data.weights > 0), np.float64)
        errors = np.where(data.weights > 0, np.abs(outputs[:, 0] / 2 - data.target / 2), 0)
        errors /= errors.max() or 1.0
        return errors if self.loss == "linear" else errors**2 if self.loss == "square" else -np.expm1(-errors)

    def fit(self, data: Dataset, context: Context) -> "Boosted":
        base = self._base(data.task)
        if isinstance(base, Tree):
            fitter = base.prepare(data, context)
            trees, rounds = self._boost(
                data, context, lambda weights, part: (tree := fitter.fit(weights, part), fitter.outputs(tree))
            )
            errors, alphas = np.array(rounds).T
            ensemble = Forest(grove=fitter.grove(trees), weights=alphas)
            return Boosted(ensemble=ensemble, weights=alphas, errors=errors, n_classes=data.n_classes)

        def fit_member(weights: Floats, part: Context) -> tuple[Model, Floats]:
            member = base.fit(data.reweighted(weights), part)
            return member, member.predict(data.matrix)

        members, rounds = self._boost(data, context, fit_member)
        errors, alphas = np.array(rounds).T
        committee = Committee(members=tuple(members), weights=alphas)
        return Boosted(ensemble=committee, weights=alphas, errors=errors, n_classes=data.n_classes)

    def check(self, shape: Shape) -> None:
        super().check(shape)
        self._base(shape.task).check(shape)

    def work(self, shape: Shape) -> float:
        return self.n_estimators * (self._base(shape.task).work(shape) + 20 * shape.n_rows)

    def _base(self, task: Task) -> Learner:
        return self.base or Tree(max_depth=1 if task is Task.CLASSIFICATION else 3)


def _report_useless_start(task: Task, error: float, context: Context) -> None:
    if task is Task.CLASSIFICATION:
        raise InputError(
            "useless_base_learner",
            f"AdaBoost's first member is no better than chance (weighted error {error:.3f}), so there is "
            "nothing to boost. Give it a stronger `base`, such as a deeper tree.",
        )
    # The loss is relative to the largest error, so evenly spread errors reach ½ however small they are.
    context.warn(
        f"AdaBoost stopped at its first member, whose mean loss of {error:.3f} is not below ½. The model is "
        "that member alone; try `loss: square` or `gradient_boosting`."
    )


class Boosted(Ensemble):
    """Answers by the α-weighted vote, which for a number is the weighted median."""

    kind: ClassVar[str] = "adaboost"
    default_aggregation: ClassVar[Aggregation] = "vote"

    ensemble: OneOf[Ensemble]
    errors: Vector
    n_classes: int = Field(ge=0)

    @model_validator(mode="after")
    def _check_rounds(self) -> Self:
        if not np.array_equal(self.weights, self.ensemble.weights) or len(self.errors) != len(self.weights):
            raise ValueError("each round needs one member, one weight and one error")
        return self

    def predict(self, matrix: Floats) -> Floats:
        return self.vote_shares(matrix, self.n_classes) if self.n_classes else self._median(matrix)

    def aggregate(self, matrix: Floats, aggregation: Aggregation) -> Answer:
        if aggregation == "vote" and not self.n_classes:
            return Answer(self._median(matrix))
        return super().aggregate(matrix, aggregation)

    def average(self, matrix: Floats) -> Floats:
        return self.ensemble.average(matrix)

    def vote_shares(self, matrix: Floats, n_classes: int) -> Floats:
        return self.ballots.average(matrix) if self.ballots else super().vote_shares(matrix, n_classes)

    def member_outputs(self, matrix: Floats) -> Floats:
        return self.ensemble.member_outputs(matrix)

    def cost(self) -> float:
        return self.ensemble.cost() + (0 if self.n_classes else 20 * len(self.weights))

    def details(self, names: Names) -> dict[str, Any]:
        return {"rounds": len(self.errors), "errors": self.errors.tolist(), "alphas": self.weights.tolist()}

    @cached_property
    def ballots(self) -> Forest | None:
        """The same trees with each leaf wholly for its winner, so that their average is the vote."""
        if not isinstance(self.ensemble, Forest):
            return None
        grove = self.ensemble.grove
        winners = np.equal.outer(grove.values.argmax(axis=1), np.arange(grove.n_outputs)).astype(np.float64)
        return Forest(grove=grove.model_copy(update={"values": winners}), weights=self.weights)

    def _median(self, matrix: Floats) -> Floats:
        medians = np.empty((len(matrix), 1))
        for block in row_blocks(len(matrix), max(2**18 // len(self.weights), 1)):
            values = self.member_outputs(matrix[block])[:, :, 0]
            order, rows = values.argsort(axis=1), np.arange(len(values))
            middle = (self.shares[order].cumsum(axis=1) >= 0.5).argmax(axis=1)
            medians[block, 0] = values[rows, order[rows, middle]]
        return medians
