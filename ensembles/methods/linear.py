"""Ridge regression, and logistic regression for two or more classes."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ensembles.arrays import Floats, Matrix
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.dense.design import Design
from ensembles.dense.glm import Glm
from ensembles.dense.links import Link
from ensembles.dense.scaling import as_counts
from ensembles.errors import InputError
from ensembles.learner import Learner
from ensembles.model import Model, Names

_MAX_LISTED_LEVELS = 100


class Linear(Learner):
    """Ridge regression for a number, logistic regression for classes."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "linear"}]})

    method: Literal["linear"] = "linear"
    alpha: float | None = Field(None, ge=0, le=1e12)
    """The L2 penalty, on standardised numbers and one-hot categories. By default the numbers and each
    category get the penalty that the data make most probable."""
    columns: tuple[str, ...] | None = Field(None, max_length=10_000)
    """Use only these columns, so that members of an ensemble can differ. By default, all."""
    extrapolation: float | None = Field(None, ge=0, le=1e6)
    """How far outside its training range a number still moves the prediction, in multiples of that range.
    By default there is no limit."""

    def fit(self, data: Dataset, context: Context) -> "LinearModel":
        design, glm = self.pose(data)
        return LinearModel.of(design, glm.link, glm.solve(context, self.alpha).coefficients)

    def design(self, data: Dataset) -> Design:
        return Design.of(data, self._features(data), margin=self.extrapolation)

    def pose(self, data: Dataset) -> tuple[Design, Glm]:
        design, link, rows = self.design(data), Link.of(data), data.active
        terms = design.encode(data.matrix, rows)
        return design, Glm(terms, link, link.targets(data, rows), as_counts(data.weights[rows]))

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if shape.columns is not None:
            self._check_columns(shape.columns)

    def work(self, shape: Shape) -> float:
        passes = 100 if shape.task is Task.CLASSIFICATION else 40
        per_pass = shape.n_rows * (shape.n_features + 10) * (0.7 + 0.15 * shape.n_outputs)
        return 2e6 + passes * per_pass + 0.2 * min(shape.n_features, shape.n_rows, 2048) ** 3

    def _features(self, data: Dataset) -> list[int] | None:
        if self.columns is None:
            return None
        self._check_columns({feature.column for feature in data.features})
        return [j for j, feature in enumerate(data.features) if feature.column in self.columns]

    def _check_columns(self, known: Collection[str]) -> None:
        if unknown := [name for name in self.columns or () if name not in known]:
            raise InputError(
                "unknown_column",
                f"`columns` names {unknown[0]!r}, which is not among the model's input columns. Check its "
                "spelling, and that it is neither the target nor ignored.",
            )


class LinearModel(Model):
    kind: ClassVar[str] = "linear"

    design: Design
    link: Link
    weights: Matrix
    """[terms, scores]."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if (
            self.weights.shape != (self.design.width, self.link.n_scores)
            or not np.isfinite(self.weights).all()
        ):
            raise ValueError("each term needs one finite weight for each score")
        return self

    @classmethod
    def of(cls, design: Design, link: Link, coefficients: Floats) -> Self:
        weights = coefficients.copy()
        design.neutralise(weights)
        return cls(design=design, link=link, weights=weights)

    def predict(self, matrix: Floats) -> Floats:
        return self.link.outputs(self.design.encode(matrix).times_by_row(self.weights))

    def cost(self) -> float:
        terms = len(self.design.number_sources) + len(self.design.category_sources)
        return terms + (20 + 0.3 * terms) * self.link.n_scores

    def terms(self, matrix: Floats) -> tuple[Floats, Floats]:
        """A base [scores], and each feature's addition to it [rows, features, scores].

        They add up to the prediction, to the second of two classes' log odds, or to each class's logit.
        """
        design, encoded = self.design, self.design.encode(matrix)
        numbers, slots = self.weights[1 : encoded.first_slot], self.weights[encoded.first_slot :]
        means = np.zeros((len(design.category_sources), self.link.n_scores))
        np.add.at(means, design.slot_groups, design.slot_shares[:, None] * slots)
        additions = np.zeros((len(matrix), design.n_features, self.link.n_scores))
        np.add.at(
            additions.swapaxes(0, 1), design.number_sources, encoded.numbers.T[:, :, None] * numbers[:, None]
        )
        additions[:, design.category_sources] += slots[encoded.slots] - means
        scale = self.link.scale
        return scale.restore(self.weights[0] + means.sum(axis=0)), additions * scale.spread

    def coefficients(self, names: Names) -> dict[str, float]:
        """In the columns' own units. With more than two classes, each name starts with its class."""
        design, scale = self.design, self.link.scale
        half_origins, slopes, _, _, fills = design.ramps
        numbers = self.weights[1 : 1 + len(slopes)]
        with np.errstate(over="ignore", invalid="ignore"):
            rows = {"(intercept)": scale.restore(self.weights[0] - (half_origins * slopes) @ numbers)}
            for source, weights, slope, fill in zip(
                design.number_sources, numbers, slopes, fills, strict=True
            ):
                name = names.features[source].name
                rows[f"{name} is missing" if fill else name] = weights * scale.spread * (fill or slope / 2)
            for name, slot in design.level_slots(names.features, _MAX_LISTED_LEVELS).items():
                rows[name] = self.weights[1 + len(slopes) + slot] * scale.spread
        prefixes = [f"{label}: " for label in names.labels] if self.link.n_scores > 1 else [""]
        return {
            prefix + name: float(np.nan_to_num(row[k]))
            for k, prefix in enumerate(prefixes)
            for name, row in rows.items()
        }

    def details(self, names: Names) -> dict[str, Any]:
        return {"coefficients": self.coefficients(names)}
