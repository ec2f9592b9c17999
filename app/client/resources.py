"""What the server says of its datasets, jobs and models. Its own classes for these would load the engine."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self, TypedDict

Label = bool | int | float | str
Task = Literal["classification", "regression", "density"]


@dataclass(frozen=True)
class Dataset:
    """A stored table. It can stand wherever data is asked for, and is then not sent again."""

    id: str
    name: str
    rows: int
    columns: list[dict[str, Any]]
    warnings: list[str]
    reading: dict[str, Any]
    created_at: str

    @classmethod
    def of(cls, answer: dict[str, Any]) -> Self:
        return cls(*(answer[field.name] for field in fields(cls)))


class Failure(TypedDict):
    code: str
    detail: str


class Job(TypedDict):
    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    model: str | None
    error: Failure | None
    warnings: list[str]
    name: str
    dataset: str
    task: Task
    learner: dict[str, Any]
    created_at: str


class ModelInfo(TypedDict):
    model: str
    name: str
    version: int
    versions: list[int]
    aliases: dict[str, int]
    task: Task
    target: str | None
    classes: list[Label] | None
    columns: list[dict[str, str]]
    example: dict[str, Any]
    learner: dict[str, Any]
    metrics: dict[str, Any]
    details: dict[str, Any]
    warnings: list[str]
    bytes: int
    created_at: str
