from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

import ensembles
from ensembles import Label, Task
from ensembles.tables import ColumnType

from ..names import Name, Text
from ..paging import Paging


class InputColumn(BaseModel):
    name: str
    type: ColumnType


class Description(BaseModel):
    """What a model's file says about itself."""

    task: Task
    target: str | None
    classes: list[Label] | None
    columns: list[InputColumn] = Field(description="Every row sent for prediction needs these.")
    example: dict[str, Any] = Field(description="A row that this model accepts.")
    learner: dict[str, Any] = Field(description="With its fixed defaults filled in.")
    metrics: dict[str, Any] = Field(description="Measured on rows that were held out in training.")
    details: dict[str, Any] = Field(description="What the method found, such as its members' weights.")
    warnings: list[str]


class _Identity(BaseModel):
    model: str = Field(description="This version's own reference, such as `apples:1`.")
    name: str
    version: int
    versions: list[int] = Field(description="All versions of this name.")
    aliases: dict[str, int] = Field(description="All aliases of this name, with their versions.")


class Model(Description, _Identity):
    bytes: int = Field(description="The size of its file.")
    job: str | None = Field(description="Null for a model that was uploaded.")
    dataset: str | None
    created_at: datetime


class ModelFilter(Paging):
    name: Name | None = Field(None, description="Only the versions of this name.")


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=1, lt=2**31, strict=True, examples=[1])


class Alias(BaseModel):
    name: str
    alias: str
    version: int
    model: str


class EvaluationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: Text = Field(description="The id or name of a dataset that holds the target too.")


class ComparisonRequest(EvaluationRequest):
    other: Text = Field(description="A reference to another model of the same target, such as `apples:1`.")


class _Judged(BaseModel):
    model: str
    dataset: str


class Evaluation(ensembles.Evaluation, _Judged):
    pass


class Comparison(ensembles.Comparison, _Judged):
    other: str


class Report(ensembles.Report):
    model: str
    dataset: str | None = Field(description="The table that was used, if any.")
