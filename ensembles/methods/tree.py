"""CART: one tree, or the member of a forest."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ensembles.arrays import Floats, Integers, power_of_two_below
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.errors import InputError
from ensembles.learner import Learner
from ensembles.model import Ensemble, Model, Names
from ensembles.trees.binned import Binned, bin_dataset
from ensembles.trees.cart import grow_trees
from ensembles.trees.cart_state import Rules
from ensembles.trees.evaluation import find_leaves
from ensembles.trees.grove import Grove, Trees
from ensembles.trees.text import tree_as_text

MaxFeatures = Annotated[int, Field(ge=1, le=1_000_000)] | Literal["sqrt", "all"]


class ColumnSampling(Learner):
    """For learners that draw candidate columns afresh at every split."""

    max_features: MaxFeatures | None = None
    """Candidate columns per split: a count, `"sqrt"` or `"all"`. By default all, except in a forest: √p for
    classes and p/3 for regression."""
    feature_fraction: float | None = Field(None, gt=0, le=1)
    """The same as a share of the columns."""

    @model_validator(mode="after")
    def _check_one_way_to_say_it(self) -> Self:
        if self.max_features is not None and self.feature_fraction is not None:
            raise ValueError("give `max_features` or `feature_fraction`, not both")
        return self

    def candidates(self, n_features: int, n_columns: int) -> int:
        """Trees may see more columns than features: a category with many levels gives several."""
        if self.max_features == "sqrt":
            count = math.isqrt(n_features)
        elif isinstance(self.max_features, int):
            count = self.max_features
        else:
            count = int((self.feature_fraction or 1) * n_features + 1e-9)
        return n_columns if count >= n_features else max(count, 1)


class CartParameters(ColumnSampling):
    max_depth: int | None = Field(None, ge=1, le=10_000)
    """The most splits from the root to a leaf. No limit by default."""
    max_leaf_nodes: int | None = Field(None, ge=2, le=10_000_000)
    """The most leaves; the best splits are made first. No limit by default."""
    min_samples_leaf: int = Field(1, ge=1, le=10_000_000)
    """The fewest rows in a leaf."""
    splitter: Literal["best", "random"] = "best"
    """`random` tries one random threshold per candidate column, which gives extremely randomised trees."""
    criterion: Literal["gini", "error"] = "gini"
    """What a split of classes minimises: Gini impurity or the weighted error."""


class Tree(CartParameters):
    """A classification or regression tree, grown until its leaves are pure unless a limit is set."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "tree", "max_depth": 3}]})

    method: Literal["tree"] = "tree"

    def fit(self, data: Dataset, context: Context) -> "TreeModel":
        fitter = self.prepare(data, context)
        return TreeModel(grove=fitter.grove([fitter.fit(data.weights, context)]))

    def prepare(self, data: Dataset, context: Context, order_by_target: bool = True) -> "TreeFitter":
        """Bin once for many trees. Honest out-of-bag scores need `order_by_target` off."""
        return TreeFitter(self, data, bin_dataset(data, context, order_by_target))

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if self.criterion == "error" and shape.task is not Task.CLASSIFICATION:
            raise InputError(
                "invalid_parameter", "`criterion: error` counts wrong classes. Leave it out for regression."
            )

    def work(self, shape: Shape) -> float:
        leaves = min(max(shape.n_rows / self.min_samples_leaf, 2), self.max_leaf_nodes or math.inf)
        depth = min(1.3 * math.log2(leaves), self.max_depth or math.inf)
        candidates = self.candidates(shape.n_features, shape.n_features)
        return 50_000 + shape.n_rows * depth * (5 + candidates * (3 + shape.n_outputs / 4))


@dataclass(frozen=True)
class TreeFitter:
    tree: Tree
    data: Dataset
    binned: Binned

    def fit(self, weights: Floats, context: Context) -> Trees:
        return self.fit_many(weights, context.rng().integers(1 << 32, size=1), bootstrap=False)

    def fit_many(self, weights: Floats, seeds: Integers, bootstrap: bool) -> Trees:
        tree, (target, scale) = self.tree, self._scaled_target
        rules = Rules(
            self.data.n_classes,
            tree.min_samples_leaf,
            tree.candidates(len(self.data.features), len(self.binned.columns)),
            random_thresholds=tree.splitter == "random",
            minimise_error=tree.criterion == "error",
        )
        weights = weights / power_of_two_below(weights.max())
        grown = grow_trees(
            self.binned, target, weights, rules, tree.max_depth, tree.max_leaf_nodes, seeds, bootstrap
        )
        np.multiply(grown.values, scale, out=grown.values)
        return grown

    def outputs(self, grown: Trees, rows: Integers | None = None) -> Floats:
        """[rows, outputs]: one tree's predictions for rows of the dataset, by default all."""
        columns = self.binned.columns if rows is None else self.binned.columns.take(rows, axis=1)
        (leaves,) = find_leaves(columns, grown.nodes, np.array([0, len(grown.nodes)], np.uint32))
        outputs: Floats = grown.values.take(grown.value_rows.take(leaves), axis=0)
        return outputs

    def grove(self, grown: Iterable[Trees]) -> Grove:
        return Grove.of(self.binned.binning, grown, self.data.n_outputs)

    @cached_property
    def _scaled_target(self) -> tuple[Floats, float]:
        if self.data.task is Task.CLASSIFICATION:
            return self.data.target, 1.0
        scale = power_of_two_below(np.abs(self.data.target[self.data.active]).max())
        return self.data.target / scale, scale


class TreeModel(Model):
    kind: ClassVar[str] = "tree"

    grove: Grove

    def predict(self, matrix: Floats) -> Floats:
        return self.grove.total(matrix, np.ones(self.grove.n_trees))

    def cost(self) -> float:
        return self.grove.cost()

    def details(self, names: Names) -> dict[str, Any]:
        return {"leaves": len(self.grove.nodes) // 2 + 1, "rules": tree_as_text(self.grove, names)}


class Forest(Ensemble):
    """Trees as the members of an ensemble."""

    kind: ClassVar[str] = "forest"

    grove: Grove

    @model_validator(mode="after")
    def _check_trees(self) -> Self:
        if len(self.weights) != self.grove.n_trees or self.grove.values.shape[1] != self.grove.n_outputs:
            raise ValueError("each tree needs one weight and all the outputs")
        return self

    def average(self, matrix: Floats) -> Floats:
        weights, total = self._summable_weights
        return self.grove.total(matrix, weights) / total

    def member_outputs(self, matrix: Floats) -> Floats:
        return self.grove.values[self.grove.value_rows[self.grove.leaves(matrix).T]]

    def cost(self) -> float:
        return self.grove.cost()

    def details(self, names: Names) -> dict[str, Any]:
        return {
            "trees": self.grove.n_trees,
            "mean_leaves": (len(self.grove.nodes) / self.grove.n_trees + 1) / 2,
        }

    @cached_property
    def _summable_weights(self) -> tuple[Floats, float]:
        """Scaled by a power of two: sums cannot overflow, and trees that all say 9 average exactly 9."""
        weights = self.weights / power_of_two_below(2 * self.weights.sum())
        return weights, float(weights.cumsum()[-1])
