"""What a learner returns, and how an ensemble's members are combined."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ensembles.arrays import Floats, Integers, Vector
from ensembles.context import row_blocks
from ensembles.dataset import Feature, Label
from ensembles.errors import InputError
from ensembles.stored import OneOf, Stored

Aggregation = Literal["average", "vote"]

__all__ = ["Aggregation", "Answer", "Committee", "Density", "Ensemble", "Label", "Model", "Names"]

_MEMBER_OUTPUTS_PER_BLOCK = 1 << 21


class Names(NamedTuple):
    """The user's words for a model's inputs and classes."""

    features: Sequence[Feature]
    labels: Sequence[Label]


class Answer(NamedTuple):
    outputs: Floats
    winners: Integers | None = None
    """Each row's class, where that is not simply its first largest output."""


class Model(Stored):
    """A function from the encoded matrix to outputs: class probabilities, responsibilities, or one value."""

    default_aggregation: ClassVar[Aggregation] = "average"

    @abstractmethod
    def predict(self, matrix: Floats) -> Floats:
        """[rows, outputs]. A row's outputs do not depend on the other rows."""

    @abstractmethod
    def cost(self) -> float:
        """Counted work to predict one row of a batch, in units of about a nanosecond."""

    def aggregate(self, matrix: Floats, aggregation: Aggregation) -> Answer:
        if aggregation == "vote":
            raise InputError(
                "unsupported_aggregation",
                "This model is not made of members that each give an answer, so there is nobody to vote. "
                "Leave `aggregation` out.",
            )
        return Answer(self.predict(matrix))

    def member_outputs(self, matrix: Floats) -> Floats:
        """[rows, members, outputs]."""
        raise InputError(
            "no_members", "This model is not made of members that each give an answer. Leave `members` out."
        )

    def extras(self, matrix: Floats) -> dict[str, NDArray[Any]]:
        """Further fields of an answer, each with a value per row."""
        return {}

    def coefficients(self, names: Names) -> dict[str, float]:
        """Named parameters that mean the same in every fit, so that a bag can report their spread."""
        return {}

    def details(self, names: Names) -> dict[str, Any]:
        """What a user may want to know of this fit, as JSON values."""
        return {}


class Ensemble(Model):
    """Members that each answer on their own, combined by their weights."""

    weights: Vector

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if not (np.all(self.weights >= 0) and 0 < self.weights.sum() < np.inf):
            raise ValueError("member weights must be finite, not negative and not all zero")
        return self

    @property
    def shares(self) -> Floats:
        return self.weights / float(self.weights.sum())

    @abstractmethod
    def member_outputs(self, matrix: Floats) -> Floats: ...

    @abstractmethod
    def average(self, matrix: Floats) -> Floats: ...

    def predict(self, matrix: Floats) -> Floats:
        return self.average(matrix)

    def aggregate(self, matrix: Floats, aggregation: Aggregation) -> Answer:
        mean = self.average(matrix)
        if aggregation == "average":
            return Answer(mean)
        if mean.shape[1] == 1:
            raise InputError(
                "unsupported_aggregation",
                "A vote needs classes, and this model predicts a number. Leave `aggregation` out.",
            )
        votes = self.vote_shares(matrix, mean.shape[1])
        leading = votes >= votes.max(axis=1, keepdims=True) - 1e-12
        return Answer(votes, np.where(leading, mean, -np.inf).argmax(axis=1))

    def vote_shares(self, matrix: Floats, n_classes: int) -> Floats:
        votes = np.empty((len(matrix), n_classes))
        block_rows = max(_MEMBER_OUTPUTS_PER_BLOCK // (len(self.weights) * n_classes), 1)
        for block in row_blocks(len(matrix), block_rows):
            choices = self.member_outputs(matrix[block]).argmax(axis=2)
            cells = choices + n_classes * np.arange(len(choices))[:, None]
            totals = np.bincount(cells.ravel(), np.tile(self.weights, len(cells)), votes[block].size)
            votes[block] = totals.reshape(-1, n_classes)
        votes /= votes.sum(axis=1, keepdims=True)
        return votes


class Committee(Ensemble):
    """An ensemble of models of any kinds."""

    kind: ClassVar[str] = "committee"

    members: tuple[OneOf[Model], ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if len(self.members) != len(self.weights):
            raise ValueError("each member needs one weight")
        return self

    def member_outputs(self, matrix: Floats) -> Floats:
        return np.stack([member.predict(matrix) for member in self.members], axis=1)

    def average(self, matrix: Floats) -> Floats:
        weighted = (
            share * member.predict(matrix) for share, member in zip(self.shares, self.members, strict=True)
        )
        total: Floats = next(weighted)
        for outputs in weighted:
            total += outputs
        return total

    def cost(self) -> float:
        return sum(member.cost() for member in self.members)

    def details(self, names: Names) -> dict[str, Any]:
        return {"weights": self.shares.tolist()}


class Density(Model):
    """A distribution over rows. Its outputs are its components' responsibilities."""

    @abstractmethod
    def log_density(self, matrix: Floats) -> Floats: ...

    @abstractmethod
    def sample(self, n_rows: int, rng: np.random.Generator) -> dict[int, Floats]:
        """Drawn values of each feature that it models, by the feature's position."""

    def extras(self, matrix: Floats) -> dict[str, NDArray[Any]]:
        return {"log_density": self.log_density(matrix)}
