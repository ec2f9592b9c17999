from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from ..database import Base, Resource


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.QUEUED, Status.RUNNING)


class Lane(StrEnum):
    """A worker runs one job of each lane at once, so a job never waits for a much larger one."""

    SHORT = "short"
    LONG = "long"
    HUGE = "huge"

    @classmethod
    def of(cls, seconds: float, long_job_seconds: float) -> "Lane":
        if seconds < long_job_seconds:
            return cls.SHORT
        return cls.LONG if seconds < 60 * long_job_seconds else cls.HUGE


class JobRow(Resource):
    __tablename__ = "jobs"

    dataset: Mapped[str] = mapped_column(index=True)
    """An id with no foreign key, because a finished job outlives its dataset."""
    name: Mapped[str]
    request: Mapped[dict[str, Any]]
    task: Mapped[str]
    learner: Mapped[dict[str, Any]]
    warnings: Mapped[list[str]]
    lane: Mapped[str]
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


class PartState(StrEnum):
    OFFERED = "offered"
    """Free, and calling for a helper."""
    FREE = "free"
    HELD = "held"
    DONE = "done"


class PartRow(Base):
    __tablename__ = "parts"

    job: Mapped[str] = mapped_column(primary_key=True)
    stage: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[str] = mapped_column(default=PartState.OFFERED, index=True)
    seen_at: Mapped[datetime | None]
    """When its holder last said that it lives, by the database's clock."""


def parts_folder(job_id: str) -> str:
    return f"parts/{job_id}"
