"""What a learner sees: a matrix of numbers, a target and row weights."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np

from ensembles.arrays import Floats, Integers, for_kernel

UNSEEN = -1.0
"""The code of a category that training never saw. Missing values, of any kind, are NaN."""

Label = bool | int | float | str


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    DENSITY = "density"


class Feature(NamedTuple):
    """One column of the matrix. A date column gives several: its timestamp and its calendar parts."""

    name: str
    column: str
    """The table's column that it comes from."""
    kind: Literal["number", "boolean", "category", "timestamp", "calendar"] = "number"
    levels: tuple[str, ...] = ()
    """A category's values in sorted order; the matrix holds positions in it."""


class Shape(NamedTuple):
    """The size of a problem, from which a learner counts its work."""

    task: Task
    n_rows: int
    n_features: int
    n_outputs: int
    labels: tuple[Label, ...] = ()
    columns: Mapping[str, str] | None = None
    """The input columns' types by name, where known, to check parameters that name a column."""

    @property
    def number_columns(self) -> frozenset[str] | None:
        if self.columns is None:
            return None
        return frozenset(name for name, kind in self.columns.items() if kind in ("number", "boolean"))


_Derived = TypeVar("_Derived")


class Inputs:
    """The encoded matrix, and the target-free forms of it that all members of an ensemble share."""

    def __init__(self, matrix: Floats, features: Sequence[Feature] | None = None) -> None:
        self.matrix: Floats = for_kernel(matrix)
        if features is None:
            features = [Feature(f"x{index}", f"x{index}") for index in range(matrix.shape[1])]
        self.features = tuple(features)
        self._derived: dict[str, Any] = {}
        self._lock = threading.RLock()

    def derived(self, name: str, compute: Callable[[], _Derived]) -> _Derived:
        """Compute something once, whichever member or thread asks first."""
        with self._lock:
            if name not in self._derived:
                self._derived[name] = compute()
            return cast(_Derived, self._derived[name])


@dataclass(frozen=True)
class Dataset:
    """Bags, folds and boosting rounds are all the same rows under other weights.

    A row of weight zero is held out: a learner may predict it, but must learn nothing from its target.
    """

    inputs: Inputs
    task: Task
    target: Floats
    """The value, or the class's position; zeros for a density."""
    weights: Floats
    n_classes: int = 0
    groups: Integers | None = None
    """Rows of one group, numbered from 0, stay on one side of every validation split."""
    times: Floats | None = None
    """Validation splits train on the earlier rows only."""
    labels: tuple[Label, ...] = ()
    """The classes as the user wrote them, for parameters that name one."""

    @property
    def matrix(self) -> Floats:
        return self.inputs.matrix

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.inputs.features

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @property
    def n_outputs(self) -> int:
        """The width of a prediction: one probability per class, or one value."""
        return max(self.n_classes, 1)

    @cached_property
    def active(self) -> Integers:
        """The rows that may be learnt from."""
        return np.flatnonzero(self.weights > 0)

    @cached_property
    def classes(self) -> Integers:
        return self.target.astype(np.int64)

    @property
    def shape(self) -> Shape:
        return Shape(self.task, len(self.active), len(self.features), self.n_outputs, self.labels)

    def outputs(self, rows: Integers) -> Floats:
        """What a perfect model would predict for these rows."""
        if self.task is not Task.CLASSIFICATION:
            return self.target[rows, None]
        return np.equal.outer(self.classes[rows], np.arange(self.n_classes)).astype(np.float64)

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, weights=for_kernel(weights))

    def restricted_to(self, rows: Integers) -> Self:
        """Hold out every other row."""
        weights = np.zeros(self.n_rows)
        weights[rows] = self.weights[rows]
        return self.reweighted(weights)
