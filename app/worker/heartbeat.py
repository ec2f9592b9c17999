"""Each worker says that it lives. Their leader takes back the work of those that have stopped saying so."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ..changes import Topic
from ..database import Database
from ..jobs.parts import free_abandoned
from ..settings import Settings
from .queue import Queue
from .tables import BEATS_PER_TIMEOUT, WorkerRow

_STOP_POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, database: Database, queue: Queue, worker_id: str, settings: Settings) -> None:
        self.is_leader = False
        """The live worker with the lowest id leads. Two that both think so do no harm."""
        self._database = database
        self._queue = queue
        self._worker_id = worker_id
        self._timeout = settings.worker_timeout
        self._sign_of_life = settings.data_dir / "heartbeat"

    def beat(self) -> None:
        with self._database.write() as session:
            session.merge(WorkerRow(id=self._worker_id, seen_at=func.now()))
            session.flush()
            lowest = select(func.min(WorkerRow.id)).where(WorkerRow.seen_at >= self._cutoff(session))
            self.is_leader = session.scalar(lowest) == self._worker_id
        # For a container's health check, since a worker has no port.
        with suppress(OSError):
            self._sign_of_life.touch()

    def run_until(self, is_done: Callable[[], bool]) -> None:
        judge_from, beaten_at = 0.0, time.monotonic()
        while not is_done():
            try:
                self.beat()
                # After an outage the others could not beat either, so they get time to do so.
                if time.monotonic() - beaten_at > self._timeout / 2:
                    judge_from = time.monotonic() + self._timeout
                beaten_at = time.monotonic()
                if self.is_leader and beaten_at >= judge_from:
                    self._reclaim_from_dead()
            except Exception as error:
                logger.warning("The heartbeat did not reach the database: %s", error)
            next_beat = time.monotonic() + self._timeout / BEATS_PER_TIMEOUT
            while time.monotonic() < next_beat and not is_done():
                time.sleep(_STOP_POLL_SECONDS)

    def leave(self) -> None:
        """Let others take this worker's jobs without waiting for the timeout."""
        with self._database.write() as session:
            session.execute(delete(WorkerRow).filter_by(id=self._worker_id))

    def _cutoff(self, session: Session) -> datetime:
        return session.scalars(select(func.now())).one() - timedelta(seconds=self._timeout)

    def _reclaim_from_dead(self) -> None:
        # A worker beats before it takes a job, so in this order a new one is never taken for dead.
        busy = self._queue.busy_workers()
        with self._database.write() as session:
            cutoff = self._cutoff(session)
            session.execute(delete(WorkerRow).where(WorkerRow.seen_at < cutoff))
            alive = session.scalars(select(WorkerRow.id)).all()
            if free_abandoned(session, cutoff):
                self._database.changes.announce(session, [Topic.PARTS])
        if dead := busy.difference(alive, [self._worker_id]):
            logger.warning("Taking back the jobs of stopped workers: %s", ", ".join(sorted(dead)))
            self._queue.reclaim(dead)
