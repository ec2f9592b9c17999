"""Gradient boosting: each tree is fitted to what the model so far gets wrong, and is added shrunk."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ensembles.arrays import Floats, Vector
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.errors import InputError
from ensembles.learner import HeldOut, Trial
from ensembles.methods.tree import ColumnSampling
from ensembles.model import Model, Names
from ensembles.splits import Split, cheapest_sound
from ensembles.trees import gradients
from ensembles.trees.binned import bin_dataset
from ensembles.trees.booster import Booster
from ensembles.trees.edges import Resolution
from ensembles.trees.grove import Grove
from ensembles.trees.losses import Link, Loss, outputs_from_scores
from ensembles.trees.schedule import boost, boost_until_no_better
from ensembles.trees.settings import Settings, round_work

_MAX_LEAVES = 4096
_MAX_SYMMETRIC_DEPTH = 12
_CLASS_LOSSES = ("log_loss", "exponential")

_Value = TypeVar("_Value")


class GradientBoosting(ColumnSampling):
    """Boosted trees. With no parameters: symmetric trees, as many as held-out rows show to be useful."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"method": "gradient_boosting"},
                {
                    "method": "gradient_boosting",
                    "n_estimators": 100,
                    "max_leaf_nodes": 31,
                    "learning_rate": 0.1,
                },
            ]
        }
    )

    method: Literal["gradient_boosting"] = "gradient_boosting"
    loss: (
        Literal["squared_error", "absolute_error", "huber", "quantile", "poisson", "log_loss", "exponential"]
        | None
    ) = None
    """By default `log_loss` or `squared_error`, by the task. `exponential` is for two classes."""
    quantile: float | None = Field(None, gt=0, lt=1)
    """The quantile to predict (default 0.5), or that of the errors where `huber` turns linear (0.9)."""
    n_estimators: int | None = Field(None, ge=1, le=100_000)
    """The rounds of boosting; with early stopping, their limit. Left out, early stopping chooses them."""
    early_stopping: bool | None = None
    """Choose the rounds on held-out rows, then fit on all rows. By default, if `n_estimators` is left out."""
    learning_rate: float | None = Field(None, gt=0, le=2)
    """The share of each tree that is added. By default 0.1; with early stopping, by the table's size."""
    growth: Literal["leafwise", "symmetric"] | None = None
    """`leafwise` splits the best leaf next. `symmetric` makes one split per level, and is the default unless
    `max_leaf_nodes` is given."""
    max_leaf_nodes: int | None = Field(None, ge=2, le=_MAX_LEAVES)
    """Leaves per leafwise tree. By default 31, or all that a given `max_depth` allows."""
    max_depth: int | None = Field(None, ge=1, le=_MAX_LEAVES)
    """For symmetric trees 6 to 8 by default, by the table's size, and 12 at most. Otherwise no limit."""
    min_samples_leaf: int | None = Field(None, ge=1, le=10_000_000)
    """The fewest rows in a leaf, judged by their share of the Hessian. By default 20 for leafwise trees
    (fewer on small tables) and 1 for symmetric ones, where a smaller leaf just adds no gain."""
    l2_regularization: float | None = Field(None, ge=0, le=1e9)
    """The penalty λ on leaf values. By default 0 for leafwise trees and 3 for symmetric ones."""
    subsample: float = Field(1.0, gt=0, le=1)
    """The share of rows drawn for each tree."""
    split_noise: float | None = Field(None, ge=0, le=100)
    """Noise in the splits' scores, in units of what chance gives. By default 0 if leafwise, else 0.5."""
    one_tree_per_class: bool | None = None
    """For three or more classes: a tree for each class in every round (the default for leafwise trees),
    or one tree whose leaves hold a value for each."""
    max_bins: int = Field(255, ge=2, le=255)
    """Bins per number column. Up to this many distinct values, splits are exact."""
    init: Literal["constant", "zero"] = "constant"
    """Start from the best constant or, as the textbook does, from zero."""
    monotonic_cst: dict[str, Literal[-1, 0, 1]] = Field({}, max_length=10_000)
    """By number column: 1 if the prediction (for two classes, the second's probability) may only rise with
    it, -1 if it may only fall."""
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(gt=0, le=1e9)]] | None = None
    """A weight by class label, or `balanced` to give each class the same total."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.growth == "symmetric" and self.max_leaf_nodes:
            raise ValueError("symmetric trees are sized by `max_depth`, not `max_leaf_nodes`")
        if self._symmetric and (self.max_depth or 0) > _MAX_SYMMETRIC_DEPTH:
            raise ValueError(f"symmetric trees have a `max_depth` of {_MAX_SYMMETRIC_DEPTH} at most")
        if self.quantile is not None and self.loss not in ("quantile", "huber"):
            raise ValueError("`quantile` belongs to the losses `quantile` and `huber`")
        if self.monotonic_cst and self.loss in ("absolute_error", "quantile", "huber"):
            raise ValueError(f"`monotonic_cst` cannot be combined with the loss `{self.loss}`")
        return self

    def check(self, shape: Shape) -> None:
        super().check(shape)
        has_classes, problem = shape.task is Task.CLASSIFICATION, None
        if self.loss and (self.loss in _CLASS_LOSSES) != has_classes:
            problem = f"The loss `{self.loss}` is not for {shape.task}. Leave it out, or set `task`."
        elif shape.n_outputs > 2 and (self.loss == "exponential" or self.monotonic_cst):
            problem = "`monotonic_cst` and the loss `exponential` need exactly two classes."
        elif self.class_weight and not has_classes:
            problem = "`class_weight` needs classes. For regression, name a `weight` column."
        elif isinstance(self.class_weight, dict) and (
            unknown := self.class_weight.keys() - _class_names(shape)
        ):
            problem = (
                f"`class_weight` names {min(unknown)!r}, but the classes are {_class_names(shape)[:20]}."
            )
        elif shape.number_columns is not None and (
            unknown := self.monotonic_cst.keys() - shape.number_columns
        ):
            problem = (
                f"`monotonic_cst` names {min(unknown)!r}, which is not a number column among the inputs."
            )
        if problem:
            raise InputError("invalid_parameter", problem)

    def work(self, shape: Shape) -> float:
        n_bins = shape.n_features * min(shape.n_rows, self.max_bins // 2)
        per_round = round_work(
            self._settings(shape), shape.n_rows, shape.n_features, n_bins, _n_scores(shape)
        )
        fits = 1 if not self._stops_early else 2 if shape.n_rows >= 5000 else 5
        return per_round * (self.n_estimators or 600) * fits

    def fit(self, data: Dataset, context: Context) -> Model:
        if self._stops_early and (splits := cheapest_sound(data, context.rng())):
            return self.fit_validated(data, context, splits).model
        booster = self._booster(data, self._settings(data.shape), context)
        boost(booster, self.n_estimators or (300 if self._stops_early else 100), context)
        return BoostedTrees.of(booster)

    def try_out(self, data: Dataset, splits: Sequence[Split], context: Context, keep: int = 0) -> Trial:
        if not self._stops_early:
            return super().try_out(data, splits, context, keep)
        settings, limit = self._settings(data.shape), self.n_estimators or most_rounds(data.shape)
        boosters = context.part(0).map(lambda split, part: self._booster(split.train, settings, part), splits)
        n_rounds, scores = boost_until_no_better(boosters, self._class_weighted(data), splits, limit, context)
        # More rows bear more rounds.
        growth = len(data.active) / np.mean([len(split.train.active) for split in splits])
        settled = {
            "n_estimators": min(round(n_rounds * growth**0.5), limit),
            "learning_rate": settings.learning_rate,
            "early_stopping": False,
        }
        return Trial(
            HeldOut.join(splits, [outputs_from_scores(fold, settings.loss.link) for fold in scores]),
            [BoostedTrees.of(booster, n_rounds) for booster in boosters[:keep]],
            self.model_copy(update=settled),
        )

    def rate(self, shape: Shape) -> float:
        by_size = float(np.clip(0.04 * (shape.n_rows / 5000) ** 0.25, 0.03, 0.15))
        return self.learning_rate or (by_size if self._stops_early else 0.1)

    def _booster(self, data: Dataset, settings: Settings, context: Context) -> Booster:
        data = self._class_weighted(data)
        if self.loss == "poisson" and data.target[data.active].min() < 0:
            raise InputError("invalid_target", "The loss `poisson` needs a target with no negative values.")
        start = settings.loss.best_constant(
            data.target[data.active], data.weights[data.active], data.n_classes
        )
        # Bins much smaller than a leaf would only cost time.
        quantiles = min(max(2 * data.n_rows // settings.min_samples_leaf, 64), self.max_bins)
        binned = bin_dataset(data, context, True, Resolution(self.max_bins, quantiles))
        sources = [data.features[source] for source in binned.binning.sources]
        return Booster(
            data,
            binned,
            settings,
            start=start if self.init == "constant" else np.zeros_like(start),
            max_features=self.candidates(len(data.features), len(sources)),
            directions=np.array([self.monotonic_cst.get(source.column, 0) for source in sources], np.float32),
            seed=int(context.rng().integers(1 << 32)),
            threads=context.threads,
        )

    def _class_weighted(self, data: Dataset) -> Dataset:
        if self.class_weight is None:
            return data
        if self.class_weight == "balanced":
            factors = 1 / np.maximum(np.bincount(data.classes, data.weights, data.n_classes), 1e-300)
        else:
            names = _class_names(data.shape)
            factors = np.array([self.class_weight.get(name, 1.0) for name in names])
        return data.reweighted(data.weights * factors[data.classes])

    def _settings(self, shape: Shape) -> Settings:
        symmetric, n_rows = self._symmetric, shape.n_rows
        max_depth = self.max_depth or (
            6 + (n_rows >= 10_000) + (n_rows >= 30_000) if symmetric else _MAX_LEAVES
        )
        max_leaves = self.max_leaf_nodes or (2 ** min(max_depth, 12) if symmetric or self.max_depth else 31)
        return Settings(
            loss=self._loss(shape),
            learning_rate=self.rate(shape),
            symmetric=symmetric,
            max_depth=max_depth,
            max_leaves=max_leaves,
            min_samples_leaf=self.min_samples_leaf or (1 if symmetric else int(np.clip(n_rows // 20, 1, 20))),
            penalty=_given(self.l2_regularization, 3.0 if symmetric else 0.0),
            subsample=self.subsample,
            split_noise=_given(self.split_noise, 0.5 if symmetric else 0.0),
            shared_trees=shape.n_outputs > 2 and not _given(self.one_tree_per_class, not symmetric),
        )

    def _loss(self, shape: Shape) -> Loss:
        if shape.n_outputs > 2:
            return Loss(gradients.SOFTMAX, "softmax")
        return {
            "squared_error": Loss(gradients.SQUARED),
            "absolute_error": Loss(gradients.QUANTILE),
            "quantile": Loss(gradients.QUANTILE, level=self.quantile or 0.5),
            "huber": Loss(gradients.HUBER, level=self.quantile or 0.9),
            "poisson": Loss(gradients.POISSON, "log"),
            "log_loss": Loss(gradients.LOGISTIC, "logit"),
            "exponential": Loss(gradients.EXPONENTIAL, "half_logit"),
        }[self.loss or ("log_loss" if shape.n_outputs == 2 else "squared_error")]

    @property
    def _symmetric(self) -> bool:
        return self.growth == "symmetric" or (self.growth is None and self.max_leaf_nodes is None)

    @property
    def _stops_early(self) -> bool:
        return self.n_estimators is None if self.early_stopping is None else self.early_stopping


def most_rounds(shape: Shape) -> int:
    """A small table that can be fitted perfectly would otherwise go on gaining confidence for ever."""
    return int(np.clip(4 * shape.n_rows, 300, 3000))


def _given(value: _Value | None, default: _Value) -> _Value:
    return default if value is None else value


def _class_names(shape: Shape) -> list[str]:
    """As the keys of a JSON object spell them."""
    return [
        label if isinstance(label, str) else json.dumps(label)
        for label in shape.labels or range(shape.n_outputs)
    ]


def _n_scores(shape: Shape) -> int:
    return shape.n_outputs if shape.n_outputs > 2 else 1


class BoostedTrees(Model):
    kind: ClassVar[str] = "boosted_trees"

    grove: Grove
    start: Vector
    link: Link
    learning_rate: float

    @model_validator(mode="after")
    def _check_outputs(self) -> Self:
        if len(self.start) != self.grove.n_outputs or (self.link == "softmax") != (len(self.start) > 1):
            raise ValueError("the trees do not fit their link")
        return self

    @classmethod
    def of(cls, booster: Booster, n_rounds: int | None = None) -> Self:
        settings = booster.settings
        grove = Grove.of(
            booster.binning,
            booster.trees(n_rounds or booster.n_rounds),
            len(booster.start),
            settings.symmetric,
        )
        return cls(
            grove=grove, start=booster.start, link=settings.loss.link, learning_rate=settings.learning_rate
        )

    def scores(self, matrix: Floats) -> Floats:
        """The sum of the trees, on the scale of the link."""
        scores = self.grove.total(matrix, self._unit_weights)
        scores += self.start
        return scores

    def predict(self, matrix: Floats) -> Floats:
        return outputs_from_scores(self.grove.total(matrix, self._unit_weights), self.link, self.start)

    def cost(self) -> float:
        return self.grove.cost()

    def details(self, names: Names) -> dict[str, Any]:
        grove = self.grove
        return {
            "n_estimators": grove.n_trees * grove.values.shape[1] // grove.n_outputs,
            "trees": grove.n_trees,
            "growth": "symmetric" if grove.symmetric else "leafwise",
            "learning_rate": self.learning_rate,
        }

    @cached_property
    def _unit_weights(self) -> Floats:
        return np.ones(self.grove.n_trees)
