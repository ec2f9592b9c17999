from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from ..database import Resource


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.QUEUED, Status.RUNNING)


class JobRow(Resource):
    __tablename__ = "jobs"

    dataset: Mapped[str] = mapped_column(index=True)
    """An id with no foreign key, because a finished job outlives its dataset."""
    name: Mapped[str]
    request: Mapped[dict[str, Any]]
    task: Mapped[str]
    learner: Mapped[dict[str, Any]]
    warnings: Mapped[list[str]]
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)

    status: Mapped[str] = mapped_column(default=Status.QUEUED, index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    tries: Mapped[int] = mapped_column(default=0)
    attempt: Mapped[str | None]
    """Only the attempt with this id may change a running job."""
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    model: Mapped[str | None]
    error: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))
