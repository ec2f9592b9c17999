from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ensembles import Aggregation, Label, Scale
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
    interval: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Such as 0.9: also give `intervals` or, for classes, `sets` that hold the truth for this "
        "share of rows like those of training.",
    )


class ExplanationOptions(BaseModel):
    """Each field is the argument of that name to `Predictor.explain`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    as_predicted: bool = Field(
        False,
        description="Explain the probability or the value itself, by sampling, even where the model is exact "
        "on another scale, such as log odds.",
    )


class PredictionQuery(ReadOptions, AnswerOptions):
    """With a file as the body, this is where the options go."""


class ExplanationQuery(ReadOptions, ExplanationOptions):
    """With a file as the body, this is where the options go."""


class _Rows(BaseModel):
    rows: list[dict[str, Any]] = Field(
        description="Columns are matched by name. `null` is a missing value, and extra columns are ignored."
    )


class PredictionRequest(_Rows, AnswerOptions):
    pass


class ExplanationRequest(_Rows, ExplanationOptions):
    pass


_EXAMPLE: dict[str, Any] = {
    "model": "apples:1",
    "predictions": ["Crimson"],
    "classes": ["Amber", "Crimson", "Meadow"],
    "probabilities": [[0.04, 0.95, 0.01]],
    "warnings": [],
}


class _Answer(BaseModel):
    model: str = Field(description="The version that gave this whole answer.")
    predictions: list[Label | None] = Field(description="A label, a value or a mixture's component per row.")
    classes: list[Label] | None = None
    probabilities: list[list[float]] | None = Field(None, description="Per row, in the order of `classes`.")
    log_density: list[float | None] | None = None
    warnings: list[str]


class Prediction(_Answer):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    members: list[list[Label | None]] | None = None
    intervals: list[tuple[float, float]] | None = None
    sets: list[list[Label]] | None = None


_Contributions = dict[str, float | None]


class Explanation(_Answer):
    method: Literal["exact", "sampled"]
    scale: Scale = Field(
        description="On which a row's contributions and `base_value` add up to its prediction."
    )
    base_value: float | list[float] = Field(
        description="For classes, one for each, in the order of `classes`."
    )
    contributions: list[_Contributions] | list[list[_Contributions]] = Field(
        description="For each row, a number by column. For classes, each row has one such map for each class."
    )
