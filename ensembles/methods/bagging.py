"""Bagging: copies of one learner, each fitted on N rows drawn from N with replacement."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import ConfigDict, Field

from ensembles.arrays import Floats, Integers
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape
from ensembles.learner import Fit, HeldOut, Learner
from ensembles.methods.tree import Forest, Tree
from ensembles.model import Committee, Model, Names
from ensembles.splits import Split

if TYPE_CHECKING:
    from ensembles.methods.catalog import AnyLearner

_Member = TypeVar("_Member")


class Bagging(Learner):
    """Bootstrap aggregation of any learner. Out-of-bag estimates come free."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"method": "bagging", "n_estimators": 50, "base": {"method": "tree"}}]
        }
    )

    method: Literal["bagging"] = "bagging"
    base: "AnyLearner" = Tree()
    """The learner to copy. By default a deep, unpruned tree."""
    n_estimators: int = Field(100, ge=1, le=10_000)
    """How many copies."""
    bootstrap: bool = True
    """Without it, every copy sees all rows and only the seed differs, which is enough for neural nets."""

    def fit(self, data: Dataset, context: Context) -> Model:
        return self._fit(data, context, out_of_bag=False).model

    def fit_validated(self, data: Dataset, context: Context, splits: Sequence[Split] | None = None) -> Fit:
        # A bag ignores groups and time, so the rows outside it would flatter the model there.
        if splits is None and self.bootstrap and data.groups is None and data.times is None:
            return self._fit(data, context, out_of_bag=True)
        return super().fit_validated(data, context, splits)

    def check(self, shape: Shape) -> None:
        super().check(shape)
        self.base.check(shape)

    def work(self, shape: Shape) -> float:
        return self.n_estimators * self.base.work(shape) * (0.7 if self.bootstrap else 1)

    def _fit(self, data: Dataset, context: Context, out_of_bag: bool) -> Fit:
        if isinstance(self.base, Tree):
            fitter = self.base.prepare(data, context, order_by_target=not self.bootstrap)
            trees, held_out = self._fit_members(
                data, context, fitter.fit, fitter.outputs if out_of_bag else None
            )
            return Fit(Forest(grove=fitter.grove(trees), weights=np.ones(len(trees))), held_out)
        members, held_out = self._fit_members(
            data,
            context,
            lambda weights, part: self.base.fit(data.reweighted(weights), part),
            (lambda member, rows: member.predict(data.matrix[rows])) if out_of_bag else None,
        )
        return Fit(
            Bag(members=tuple(members), weights=np.ones(len(members)), bootstrap=self.bootstrap), held_out
        )

    def _fit_members(
        self,
        data: Dataset,
        context: Context,
        fit: Callable[[Floats, Context], _Member],
        predict: Callable[[_Member, Integers], Floats] | None,
    ) -> tuple[list[_Member], HeldOut | None]:
        members: list[_Member] = []
        sums, counts = np.zeros((data.n_rows, data.n_outputs)), np.zeros(data.n_rows)

        def fit_member(_: int, part: Context) -> tuple[_Member, Integers, Floats]:
            weights = data.weights * bootstrap_counts(data, part.rng()) if self.bootstrap else data.weights
            member = fit(weights, part.part(0, 1.0))
            if predict is None or not len(rows := np.flatnonzero((weights == 0) & (data.weights > 0))):
                return member, np.empty(0, np.int64), sums[:0]
            return member, rows, predict(member, rows)

        for member, rows, outputs in context.stream(fit_member, range(self.n_estimators), optional=True):
            members.append(member)
            sums[rows] += outputs / self.n_estimators
            counts[rows] += 1
        covered = np.flatnonzero(counts)
        means = sums[covered] / (counts[covered, None] / self.n_estimators)
        return members, HeldOut("out_of_bag", covered, means) if len(covered) else None


def bootstrap_counts(data: Dataset, rng: np.random.Generator) -> Integers:
    """How often each row is drawn."""
    draws = rng.integers(len(data.active), size=len(data.active))
    return np.bincount(draws if len(draws) == data.n_rows else data.active[draws], minlength=data.n_rows)


class Bag(Committee):
    kind: ClassVar[str] = "bag"

    bootstrap: bool

    def details(self, names: Names) -> dict[str, Any]:
        details: dict[str, Any] = {"members": len(self.members)}
        fits = [member.coefficients(names) for member in self.members]
        if self.bootstrap and len(fits) > 1 and fits[0]:
            spread = {name: np.array([fit.get(name, 0.0) for fit in fits]) for name in fits[0]}
            details["coefficients"] = {name: float(values.mean()) for name, values in spread.items()}
            details["standard_errors"] = {name: float(values.std(ddof=1)) for name, values in spread.items()}
        return details
