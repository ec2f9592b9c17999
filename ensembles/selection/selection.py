"""The model that `auto` returns: a committee, with the record of how it was chosen."""

from typing import Any, ClassVar

from pydantic import Field

from ensembles.arrays import Floats
from ensembles.model import Committee, Names
from ensembles.selection.blend import Metric, sharpen
from ensembles.stored import Stored


class Standing(Stored):
    name: str
    learner: dict[str, Any]
    score: float | None
    weight: float
    fit_seconds: float
    predict_microseconds: float
    """Measured, per row of a batch."""
    counted_microseconds: float


class Selection(Committee):
    kind: ClassVar[str] = "selection"

    metric: Metric
    leaderboard: tuple[Standing, ...]
    """Those with a weight are the members, in this order."""

    def details(self, names: Names) -> dict[str, Any]:
        return {
            "members": [standing.name for standing in self.leaderboard if standing.weight],
            **super().details(names),
            "metric": self.metric,
            "leaderboard": [standing.model_dump() for standing in self.leaderboard],
        }


class CalibratedSelection(Selection):
    kind: ClassVar[str] = "calibrated_selection"

    sharpness: float = Field(gt=0.1, lt=10)

    def average(self, matrix: Floats) -> Floats:
        return sharpen(super().average(matrix), self.sharpness)

    def details(self, names: Names) -> dict[str, Any]:
        return {**super().details(names), "sharpness": self.sharpness}
