"""Looks for work whenever there may be some: a waiting job, or else parts of another worker's long one."""

import logging
import threading
from collections.abc import Callable

from sqlalchemy import select

from ..child import Crashed
from ..database import Database, now
from ..errors import ServiceError
from ..jobs.attempts import Order
from ..jobs.parts import accept_offer
from ..jobs.tables import JobRow, Status
from .queue import Queue
from .trainers import OutOfMemory, Stopped, Trainers

# A busy worker has room in its other lanes, but lets idle ones choose first.
_COURTESY_SECONDS = 0.1

logger = logging.getLogger(__name__)


class Scout:
    def __init__(
        self, database: Database, queue: Queue, trainers: Trainers, stopping: threading.Event
    ) -> None:
        self._database = database
        self._queue = queue
        self._trainers = trainers
        self._stopping = stopping
        self._failed_jobs: set[str] = set()
        self.jobs_may_wait = self._on_demand(self._wake_lanes)
        self.parts_may_wait = self._on_demand(self._help)

    def _wake_lanes(self) -> None:
        if not self._trainers.are_idle:
            self._stopping.wait(_COURTESY_SECONDS)
        with self._database.read() as session:
            lanes = session.scalars(select(JobRow.lane).filter_by(status=Status.QUEUED).distinct()).all()
        for lane in lanes:
            self._queue.wake(lane)

    def _help(self) -> None:
        def is_wanted() -> bool:
            return not (self._trainers.n_jobs or self._stopping.is_set())

        while is_wanted() and (offer := accept_offer(self._database, self._failed_jobs)):
            job, stage = offer
            with self._database.read() as session:
                order = Order.of(session, job)
            lateness = (now() - (job.started_at or now())).total_seconds()
            logger.info("Helping with another worker's job", extra={"job": job.id})
            try:
                with self._trainers.for_help() as child:
                    if child:
                        self._trainers.call(child, "help", order, stage, lateness, is_wanted=is_wanted)
            except Stopped:
                return
            except (ServiceError, OutOfMemory, Crashed, RuntimeError) as error:
                # The job's own worker will meet the same fault, if the job is at fault.
                logger.warning("Gave up helping: %r", error, extra={"job": job.id})
                self._failed_jobs.add(job.id)

    def _on_demand(self, action: Callable[[], None]) -> Callable[[], None]:
        """Calls that come while the action runs on its thread cause one more run."""
        wanted = threading.Event()

        def serve() -> None:
            while wanted.wait() and not self._stopping.is_set():
                wanted.clear()
                try:
                    action()
                except Exception as error:
                    logger.warning("Could not look for work: %s", error)

        threading.Thread(target=serve, name=action.__name__, daemon=True).start()
        return wanted.set
