import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from anyio import to_thread
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from ensembles import plan

from ..changes import Topic
from ..database import Database, now
from ..datasets.service import Datasets, lock
from ..errors import Conflict, NotFound, TooManyRequests
from ..models.cache import ModelCache
from ..names import fresh_model_name, new_id
from ..paging import Page
from ..settings import Settings
from ..worker.queue import Queue
from .schemas import Job, JobFilter, JobRequest
from .tables import UNFINISHED, JobRow, Lane, Status


class Jobs:
    def __init__(
        self, settings: Settings, database: Database, datasets: Datasets, cache: ModelCache, queue: Queue
    ) -> None:
        self._settings = settings
        self._database = database
        self._datasets = datasets
        self._cache = cache
        self._queue = queue
        self._closing = False

    def submit(self, request: JobRequest, idempotency_key: str | None = None) -> Job:
        written = request.model_dump(mode="json", exclude_unset=True)
        if earlier := self._submitted_before(idempotency_key, written):
            return earlier
        with self._database.read() as session:
            self._require_room(session)
        dataset_id = self._datasets.get(request.dataset).id
        planned = plan(self._datasets.load(dataset_id, request.planning_columns()), request.spec())
        seconds = min(planned.work / 1e9, request.time_limit or math.inf)
        row = JobRow(
            id=new_id(),
            dataset=dataset_id,
            name=request.name or fresh_model_name(),
            request=written,
            task=planned.task,
            learner=planned.learner.model_dump(mode="json", exclude_none=True),
            warnings=list(planned.warnings),
            lane=Lane.of(seconds, self._settings.long_job_seconds),
            idempotency_key=idempotency_key,
        )
        try:
            with self._database.write(Topic.QUEUE, Topic.JOBS) as session:
                lock(session, dataset_id)
                self._require_room(session)
                session.add(row)
                session.flush()
                self._queue.enqueue(session, row.id, row.lane)
        except IntegrityError:
            if earlier := self._submitted_before(idempotency_key, written):
                return earlier
            raise
        return Job.model_validate(row)

    def page(self, wanted: JobFilter) -> Page[Job]:
        conditions = [JobRow.status == wanted.status] if wanted.status else []
        with self._database.read() as session:
            rows, total = wanted.select(session, JobRow, *conditions)
        return Page(items=[Job.model_validate(row) for row in rows], total=total)

    def get(self, job_id: str) -> Job:
        with self._database.read() as session:
            job = Job.model_validate(_find(session, job_id))
        if job.model:
            # Whoever has seen the job succeed gets its model under the bare name.
            self._cache.refresh()
        return job

    def cancel(self, job_id: str) -> Job:
        """The job can publish nothing from here on, though its worker takes a moment to notice."""
        with self._database.write(Topic.JOBS) as session:
            row = _find(session, job_id, for_update=True)
            if row.status in UNFINISHED:
                row.status, row.finished_at = Status.CANCELLED, now()
            elif row.status != Status.CANCELLED:
                raise Conflict("job_finished", f"Job {job_id} has {row.status} already.")
        return Job.model_validate(row)

    async def follow(self, job_id: str, seconds: float = math.inf) -> AsyncIterator[Job]:
        """The job now and after each change, until it ends, the time is up, or the server stops."""
        deadline, loop, changed = time.monotonic() + seconds, asyncio.get_running_loop(), asyncio.Event()
        last = None
        with self._database.changes.subscription(Topic.JOBS, lambda: loop.call_soon_threadsafe(changed.set)):
            while True:
                changed.clear()
                job = await to_thread.run_sync(self.get, job_id)
                if job != last:
                    yield (last := job)
                left = deadline - time.monotonic()
                if job.has_ended or left <= 0 or self._closing:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), left if math.isfinite(left) else None)

    async def wait(self, job_id: str, seconds: float) -> Job:
        return [job async for job in self.follow(job_id, seconds)][-1]

    def release_waiters(self) -> None:
        """Answer everyone who waits with the job as it is, because the server is stopping."""
        self._closing = True
        self._database.changes.deliver([Topic.JOBS])

    def _require_room(self, session: Session) -> None:
        limit = self._settings.max_queued_jobs
        if session.scalars(select(func.count()).where(JobRow.status == Status.QUEUED)).one() >= limit:
            raise TooManyRequests(
                "queue_full", f"{limit} jobs are waiting already. Try again later, or add workers."
            )

    def _submitted_before(self, key: str | None, written: dict[str, Any]) -> Job | None:
        if key is None:
            return None
        with self._database.read() as session:
            row = session.scalar(select(JobRow).filter_by(idempotency_key=key))
        if row and row.request != written:
            raise Conflict(
                "idempotency_key_reused",
                f"This Idempotency-Key belongs to job {row.id}, which had another body. Use a new key.",
            )
        return self.get(row.id) if row else None


def _find(session: Session, job_id: str, for_update: bool = False) -> JobRow:
    row = session.get(JobRow, job_id, with_for_update=for_update)
    if row is None:
        raise NotFound("job_not_found", f"No job has the id {job_id!r}. GET /api/v1/jobs lists them.")
    return row
