from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ensembles import Aggregation, Label
from ensembles.tables import ReadOptions


class AnswerOptions(BaseModel):
    """Each field is the argument of that name to `Predictor.predict`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    aggregation: Aggregation | None = Field(
        None,
        description="`average` the members' values or probabilities, or let them `vote`, which makes "
        "`probabilities` the shares of the vote. The default is the method's own.",
    )
    members: bool = Field(False, description="Also give each member's own label or value.")


class PredictionQuery(ReadOptions, AnswerOptions):
    """With a file as the body, this is where the options go."""


class PredictionRequest(AnswerOptions):
    rows: list[dict[str, Any]] = Field(
        description="Columns are matched by name. `null` is a missing value, and extra columns are ignored."
    )


_EXAMPLE: dict[str, Any] = {
    "model": "apples:1",
    "predictions": ["Crimson"],
    "classes": ["Amber", "Crimson", "Meadow"],
    "probabilities": [[0.04, 0.95, 0.01]],
    "warnings": [],
}


class Prediction(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    model: str = Field(description="The version that gave this whole answer.")
    predictions: list[Label | None] = Field(description="A label, a value or a mixture's component per row.")
    classes: list[Label] | None = None
    probabilities: list[list[float]] | None = Field(None, description="Per row, in the order of `classes`.")
    members: list[list[Label | None]] | None = None
    log_density: list[float | None] | None = None
    warnings: list[str]
