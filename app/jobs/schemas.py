from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ensembles import Task, TrainingSpec

from ..names import Name, Text
from ..paging import Paging
from .tables import UNFINISHED, Status


class JobRequest(TrainingSpec):
    """What to learn, and from which table. Only `dataset` and `target` are needed."""

    dataset: Text = Field(description="An id, or a name for the newest upload of that name.")
    name: Name | None = Field(
        None, description="The model becomes this name's newest version. The default is a fresh name."
    )

    def spec(self) -> TrainingSpec:
        given = self.model_fields_set & TrainingSpec.model_fields.keys()
        return TrainingSpec(**{field: getattr(self, field) for field in given})

    def planning_columns(self) -> list[str]:
        """The only ones whose values are needed to plan the job."""
        named = (self.target, self.weight, self.held_out_by.group, self.held_out_by.time)
        return [column for column in named if column is not None]


class JobFilter(Paging):
    status: Status | None = None


class Failure(BaseModel):
    code: str
    detail: str


class Job(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    status: Status
    progress: float = Field(description="From 0 to 1.")
    model: str | None = Field(description="The published version, such as `apples:1`.")
    error: Failure | None
    warnings: list[str]
    name: str
    dataset: str
    task: Task = Field(description="As requested, or as chosen from the target.")
    learner: dict[str, Any] = Field(description="With its fixed defaults filled in.")
    tries: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status not in UNFINISHED
