"""One try at a job, as the database sees it.

Every write is conditional on the attempt still holding the job. So a worker that was taken for dead, or
whose job was cancelled, changes nothing, and a job publishes at most one model. Each write can be
repeated, in case the answer to its commit was lost.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from ..changes import Topic
from ..database import Database, now
from ..datasets.tables import DatasetRow, TableFile
from ..models import registry
from ..models.tables import ModelRow
from .tables import UNFINISHED, JobRow, Status

MAX_TRIES = 3

_PROGRESS_STEP = 0.005


class Order(NamedTuple):
    """What a training process needs to know of a job."""

    job: str
    lane: str
    request: dict[str, Any]
    table: TableFile

    @classmethod
    def of(cls, session: Session, job: JobRow) -> Self:
        checksum = session.scalars(select(DatasetRow.checksum).filter_by(id=job.dataset)).one()
        return cls(job.id, job.lane, job.request, TableFile(job.dataset, checksum))


class Trained(NamedTuple):
    """A model whose file is stored under its attempt's id, and is not yet published."""

    size: int
    description: dict[str, Any]


@dataclass
class Attempt:
    database: Database
    id: str
    job: JobRow
    order: Order
    _progress: float = 0.0

    @classmethod
    def claim(cls, database: Database, job_id: str, attempt_id: str) -> Self | None:
        """Take the job from whoever held it. None if it has ended, or ends now for want of tries."""
        with database.write(Topic.JOBS) as session:
            job = session.get(JobRow, job_id, with_for_update=True)
            if job is None or job.status not in UNFINISHED:
                return None
            if job.attempt != attempt_id:
                if job.tries >= MAX_TRIES:
                    detail = (
                        f"The job lost its worker on the last of {MAX_TRIES} tries. It may need more memory."
                    )
                    _fail(job, "worker_lost", detail)
                    return None
                job.status, job.progress, job.started_at = Status.RUNNING, 0.0, now()
                job.attempt, job.tries = attempt_id, job.tries + 1
            return cls(database, attempt_id, job, Order.of(session, job))

    @property
    def is_last(self) -> bool:
        return self.job.tries >= MAX_TRIES

    def report(self, progress: float) -> bool:
        """Whether the job is still this attempt's."""
        if progress < self._progress + _PROGRESS_STEP:
            with self.database.read() as session:
                return session.scalar(self._held()) is not None
        self._progress = progress
        with self.database.write(Topic.JOBS) as session:
            if job := self._lock(session):
                job.progress = round(progress, 3)
            return job is not None

    def publish(self, trained: Trained) -> bool:
        """Whether the job's model is this attempt's."""
        with self.database.write(Topic.MODELS, Topic.JOBS) as session:
            if job := self._lock(session):
                model = ModelRow(
                    id=self.id, name=job.name, job=job.id, dataset=job.dataset, **trained._asdict()
                )
                registry.publish(session, model)
                job.status, job.progress, job.finished_at = Status.SUCCEEDED, 1.0, now()
                job.model = model.reference
                job.warnings = list(dict.fromkeys([*job.warnings, *trained.description["warnings"]]))
            return session.get(ModelRow, self.id) is not None

    def fail(self, code: str, detail: str) -> None:
        with self.database.write(Topic.JOBS) as session:
            if job := self._lock(session):
                _fail(job, code, detail)

    def release(self) -> None:
        """Hand the job back through no fault of its own, which costs it no try."""
        with self.database.write(Topic.JOBS) as session:
            if job := self._lock(session):
                job.status, job.progress, job.attempt, job.started_at = Status.QUEUED, 0.0, None, None
                job.tries -= 1

    def _held(self) -> Select[JobRow]:
        return select(JobRow).filter_by(id=self.job.id, attempt=self.id, status=Status.RUNNING)

    def _lock(self, session: Session) -> JobRow | None:
        return session.scalar(self._held().with_for_update())


def _fail(job: JobRow, code: str, detail: str) -> None:
    job.status, job.finished_at, job.error = Status.FAILED, now(), {"code": code, "detail": detail}
