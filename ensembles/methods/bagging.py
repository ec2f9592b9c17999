"""Bagging: copies of one learner, each fitted on N rows drawn from N with replacement."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import ConfigDict, Field

from ensembles.arrays import Floats, Integers, IntegerVector, Matrix
from ensembles.context import Context, row_blocks
from ensembles.dataset import Dataset, Shape
from ensembles.learner import Fit, HeldOut, Learner, shared
from ensembles.methods.tree import Forest, Tree
from ensembles.model import Committee, Model, Names
from ensembles.splits import Split
from ensembles.stage import narrowed_to
from ensembles.stored import OneOf
from ensembles.trees.cart import draw_bag
from ensembles.trees.grove import Trees
from ensembles.trees.saved import SavedTrees

if TYPE_CHECKING:
    from ensembles.methods.catalog import AnyLearner

_Member = TypeVar("_Member")
# Saved as they are, votes would be most of a part. Pure leaves vote with zeros and ones.
_Vote = tuple[Annotated[IntegerVector, narrowed_to(np.uint32)], Annotated[Matrix, narrowed_to(np.bool_)]]

_WORK_PER_BATCH = 20e6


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
        seeds = context.rng().integers(1 << 32, size=self.n_estimators)
        votes = _OutOfBag(data, self.n_estimators, wanted=out_of_bag)
        if isinstance(self.base, Tree):
            model: Model = self._fit_trees(self.base, data, seeds, votes, context)
        else:
            model = self._fit_others(data, seeds, votes, context)
        return Fit(model, votes.held_out())

    def _fit_others(self, data: Dataset, seeds: Integers, votes: "_OutOfBag", context: Context) -> "Bag":
        def fit_member(seed: int, part: Context) -> tuple[Model, list[_Vote]]:
            member = self.base.fit(data.reweighted(bag_weights(data, seed)) if self.bootstrap else data, part)
            return member, votes.of(seed, lambda rows: member.predict(data.matrix[rows]))

        sharing = shared(tuple[OneOf[Model], list[_Vote]], self.work(data.shape), data)
        fitted = context.stream(fit_member, seeds.tolist(), optional=True, sharing=sharing)
        members = tuple(votes.collect(fitted))
        return Bag(members=members, weights=np.ones(len(members)), bootstrap=self.bootstrap)

    def _fit_trees(
        self, base: Tree, data: Dataset, seeds: Integers, votes: "_OutOfBag", context: Context
    ) -> Forest:
        """The same, with the table binned once and small trees grown in batches."""
        fitter = base.prepare(data, context, order_by_target=not self.bootstrap)

        def fit_batch(batch: slice, _: Context) -> tuple[Trees, list[_Vote]]:
            trees = fitter.fit_many(data.weights, seeds[batch], self.bootstrap)
            each = zip(seeds[batch].tolist(), trees.one_by_one(), strict=True) if votes.wanted else ()
            return trees, [
                vote for seed, tree in each for vote in votes.of(seed, partial(fitter.outputs, tree))
            ]

        batch_size = int(np.clip(_WORK_PER_BATCH // base.work(data.shape), 1, max(len(seeds) // 8, 1)))
        sharing = shared(tuple[SavedTrees, list[_Vote]], self.work(data.shape), data)
        grown = context.stream(fit_batch, row_blocks(len(seeds), batch_size), optional=True, sharing=sharing)
        grove = fitter.grove(votes.collect(grown))
        return Forest(grove=grove, weights=np.ones(grove.n_trees))


def bag_weights(data: Dataset, seed: int) -> Floats:
    bag = np.empty(data.n_rows)
    draw_bag(data.weights, data.active, seed, bag)
    return bag


class _OutOfBag:
    """Each row's mean prediction over the members that did not draw it, added up in the members' order."""

    def __init__(self, data: Dataset, n_members: int, wanted: bool) -> None:
        self.wanted = wanted
        self._data, self._share = data, 1 / n_members
        self._sums, self._shares = np.zeros((data.n_rows, data.n_outputs)), np.zeros(data.n_rows)

    def of(self, seed: int, predict: Callable[[Integers], Floats]) -> list[_Vote]:
        if not self.wanted:
            return []
        rows = np.flatnonzero((bag_weights(self._data, seed) == 0) & (self._data.weights > 0))
        return [(rows, predict(rows))] if len(rows) else []

    def collect(self, results: Iterable[tuple[_Member, list[_Vote]]]) -> Iterator[_Member]:
        for member, votes in results:
            for rows, outputs in votes:
                self._sums[rows] += outputs * self._share
                self._shares[rows] += self._share
            yield member

    def held_out(self) -> HeldOut | None:
        rows = np.flatnonzero(self._shares)
        return HeldOut("out_of_bag", rows, self._sums[rows] / self._shares[rows, None]) if len(rows) else None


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
