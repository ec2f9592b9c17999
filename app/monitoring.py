"""The state of this node and its stores, as readiness checks and metrics report it."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from anyio import CapacityLimiter, to_thread
from sqlalchemy import func, select

from .blobs import Blobs
from .database import Database, now
from .errors import Unavailable
from .jobs.tables import JobRow, Status
from .models import registry
from .worker.tables import WorkerRow

_FRESH_SECONDS = 0.25
_PATIENCE_SECONDS = 2.0

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)


class Workload(NamedTuple):
    jobs: dict[str, int]
    wait_seconds: float
    workers: int


class Monitoring:
    def __init__(self, database: Database, blobs: Blobs, is_warm: Callable[[], bool]) -> None:
        self._is_warm = is_warm
        self._database = database
        self._blobs = blobs
        self.has_database = _Probe("database", self._reach_database)
        self.has_blobs = _Probe("blob store", self._reach_blobs)
        self.workload = _Probe("database", self._read_workload)

    def require_warm(self) -> None:
        if not self._is_warm():
            raise Unavailable("not_ready", "The server is warming up; a first start takes up to a minute.")

    async def require_ready(self) -> None:
        self.require_warm()
        probes = (self.has_database, self.has_blobs)
        for probe, answers in zip(probes, await asyncio.gather(*(probe() for probe in probes)), strict=True):
            if not answers:
                detail = f"The {probe.subject} does not answer. Models that are loaded still do."
                raise Unavailable("storage_unavailable", detail)

    def _reach_database(self) -> bool:
        with self._database.read() as session:
            registry.revision(session)
        return True

    def _reach_blobs(self) -> bool:
        self._blobs.check()
        return True

    def _read_workload(self) -> Workload:
        jobs = {status.value: 0 for status in Status}
        with self._database.read() as session:
            jobs.update(session.execute(select(JobRow.status, func.count()).group_by(JobRow.status)).all())
            oldest = session.scalar(select(func.min(JobRow.created_at)).where(JobRow.status == Status.QUEUED))
            workers = session.scalars(select(func.count(WorkerRow.id))).one()
        return Workload(jobs, (now() - oldest).total_seconds() if oldest else 0.0, workers)


class _Probe(Generic[_Result]):
    """Gives None for a store that fails or hangs. However many callers ask, one question is under way."""

    def __init__(self, subject: str, ask: Callable[[], _Result]) -> None:
        self.subject = subject
        self._ask = ask
        self._own_thread = CapacityLimiter(1)
        self._latest: asyncio.Task[_Result | None] | None = None
        self._asked_at = 0.0

    async def __call__(self) -> _Result | None:
        if self._latest is None or (
            self._latest.done() and time.monotonic() - self._asked_at > _FRESH_SECONDS
        ):
            self._latest, self._asked_at = asyncio.create_task(self._try()), time.monotonic()
        done, _ = await asyncio.wait([self._latest], timeout=_PATIENCE_SECONDS)
        return done.pop().result() if done else None

    async def _try(self) -> _Result | None:
        try:
            return await to_thread.run_sync(self._ask, abandon_on_cancel=True, limiter=self._own_thread)
        except Exception as error:
            logger.warning("The %s does not answer: %s", self.subject, error)
            return None
