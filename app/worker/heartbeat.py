"""Each worker says that it lives, and takes back the jobs of those that have stopped saying so."""

import logging
import threading
import time
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.exc import SQLAlchemyError

from ..database import Database
from .queue import Queue
from .tables import WorkerRow

_BEATS_PER_TIMEOUT = 5

logger = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, database: Database, queue: Queue, worker_id: str, timeout: float) -> None:
        self._database = database
        self._queue = queue
        self._worker_id = worker_id
        self._timeout = timeout

    def beat(self) -> None:
        with self._database.write() as session:
            session.merge(WorkerRow(id=self._worker_id, seen_at=func.now()))

    def run_until(self, stopping: threading.Event) -> None:
        judge_from = 0.0
        while True:
            try:
                self.beat()
                if time.monotonic() >= judge_from:
                    self._reclaim_from_dead()
            except SQLAlchemyError as error:
                logger.warning("The heartbeat did not reach the database: %s", error)
                # The others could not beat either, so they get time to do so.
                judge_from = time.monotonic() + self._timeout
            if stopping.wait(self._timeout / _BEATS_PER_TIMEOUT):
                return

    def leave(self) -> None:
        """Let others take this worker's job without waiting for the timeout."""
        with self._database.write() as session:
            session.execute(delete(WorkerRow).filter_by(id=self._worker_id))

    def _reclaim_from_dead(self) -> None:
        # A worker beats before it takes a job, so in this order a new one is never taken for dead.
        busy = self._queue.busy_workers()
        with self._database.write() as session:
            cutoff = session.scalars(select(func.now())).one() - timedelta(seconds=self._timeout)
            session.execute(
                delete(WorkerRow).where(WorkerRow.seen_at < cutoff, WorkerRow.id != self._worker_id)
            )
            alive = session.scalars(select(WorkerRow.id)).all()
        if dead := busy.difference(alive):
            logger.warning("Taking back the jobs of stopped workers: %s", ", ".join(sorted(dead)))
            self._queue.reclaim(dead)
