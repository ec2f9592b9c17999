"""An answer, in the user's own labels."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ensembles.arrays import Floats, Integers, Mask
from ensembles.dataset import Label


@dataclass(slots=True)
class Prediction:
    outputs: Floats
    """[rows, classes] or [rows, 1]."""
    classes: tuple[Label, ...]
    """Empty for regression; a density's components are numbered from 0."""
    chosen: Integers | None
    """Each row's position in `classes`."""
    member_outputs: NDArray[Any] | None
    """[rows, members]: each member's value, or its position in `classes`."""
    extras: dict[str, NDArray[Any]]
    warnings: list[str]
    intervals: Floats | None = None
    """[rows, 2]: the low and the high end."""
    in_set: Mask | None = None
    """[rows, classes]"""

    @property
    def predictions(self) -> list[Label] | Floats:
        if self.chosen is None:
            return self.outputs.reshape(-1)
        classes = self.classes
        return [classes[position] for position in self.chosen.tolist()]

    @property
    def probabilities(self) -> Floats | None:
        return self.outputs if self.classes else None

    @property
    def members(self) -> list[list[Label]] | Floats | None:
        if self.member_outputs is None or not self.classes:
            return self.member_outputs
        return list(np.array(self.classes, dtype=object)[self.member_outputs].tolist())

    @property
    def sets(self) -> list[list[Label]] | None:
        if self.in_set is None:
            return None
        return [list(compress(self.classes, row)) for row in self.in_set.tolist()]

    def to_dict(self) -> dict[str, Any]:
        """JSON values and C-contiguous arrays."""
        answer: dict[str, Any] = {"predictions": self.predictions}
        if self.classes:
            answer["classes"], answer["probabilities"] = self.classes, self.outputs
        if self.member_outputs is not None:
            answer["members"] = self.members
        if self.intervals is not None:
            answer["intervals"] = self.intervals
        if self.in_set is not None:
            answer["sets"] = self.sets
        answer.update(self.extras, warnings=self.warnings)
        return answer

    def to_frame(self) -> pl.DataFrame:
        labels = pl.Series(self.classes, strict=False)

        def labelled(name: str, values: NDArray[Any]) -> pl.Series:
            return labels[values].alias(name) if self.classes else pl.Series(name, values)

        columns = [labelled("prediction", self.outputs[:, 0] if self.chosen is None else self.chosen)]
        for label, chances in zip(labels.cast(pl.String).to_list(), self.outputs.T, strict=False):
            columns.append(pl.Series(f"probability_{label}", chances))
        if self.member_outputs is not None:
            columns += [labelled(f"member_{index}", own) for index, own in enumerate(self.member_outputs.T)]
        if self.intervals is not None:
            columns += map(pl.Series, ("interval_low", "interval_high"), self.intervals.T)
        if self.in_set is not None:
            # No set is empty, so every row makes a group.
            rows, positions = self.in_set.nonzero()
            pairs = pl.DataFrame([pl.Series("row", rows), labelled("set", positions)])
            columns.append(pairs.group_by("row", maintain_order=True).agg("set")["set"])
        return pl.DataFrame(columns + [pl.Series(name, values) for name, values in self.extras.items()])
