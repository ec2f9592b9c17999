"""Takes a job through one attempt: claim it, watch the training process, record the outcome."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from sqlalchemy.exc import SQLAlchemyError

from ..blobs import Blobs
from ..child import Child, Crashed
from ..database import Database
from ..errors import ServiceError
from ..jobs.attempts import MAX_TRIES, Attempt, Trained
from ..jobs.parts import Parts
from ..jobs.tables import Lane
from ..models.tables import model_blob
from ..names import new_id
from ..patience import patiently
from .trainers import OutOfMemory, Stopped, Trainers

_CHECK_SECONDS = 0.3
_DRAIN_SECONDS = 5.0
_RETRY_SECONDS = 1.0

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        database: Database,
        blobs: Blobs,
        trainers: Trainers,
        stopping: threading.Event,
        on_idle: Callable[[], None],
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._trainers = trainers
        self._stopping = stopping
        self._on_idle = on_idle
        self._drained_at = math.inf

    def attempt(self, job_id: str) -> bool:
        """Whether the job is known to have ended."""
        with self._trainers.for_job() as child:
            self._wait_until_warm(child)
            has_ended = self._claim_and_run(job_id, child)
        self.exit_if_stopping()
        self._on_idle()
        return has_ended

    def exit_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise SystemExit

    def _wait_until_warm(self, child: Child) -> None:
        """A process that dies as it starts should cost no try, unless none can start at all."""
        for _ in range(MAX_TRIES):
            self.exit_if_stopping()
            with suppress(Crashed):
                child.call("ping", on_tick=self.exit_if_stopping)
                return

    def _claim_and_run(self, job_id: str, child: Child) -> bool:
        try:
            attempt_id = new_id()
            attempt = self._patiently(lambda: Attempt.claim(self._database, job_id, attempt_id))
            if attempt is None:
                return True
            has_published = self._run(attempt, child)
        except Exception:
            # If this reached the queue, the job would leave it unfinished.
            logger.exception("The job will be tried again", extra={"job": job_id})
            self._stopping.wait(_RETRY_SECONDS)
            return False
        if not has_published:
            self._blobs.discard(model_blob(attempt.id))
        if attempt.order.lane != Lane.SHORT:
            self._forget_parts(job_id)
        return has_published

    def _run(self, attempt: Attempt, child: Child) -> bool:
        try:
            trained = self._train(attempt, child)
        except Stopped:
            self._patiently(attempt.release)
        except (ServiceError, OutOfMemory, Crashed, RuntimeError) as error:
            self._record_failure(attempt, error)
        else:
            if self._patiently(lambda: attempt.publish(trained)):
                logger.info("Published a version of %s", attempt.job.name, extra={"job": attempt.job.id})
                return True
        return False

    def _train(self, attempt: Attempt, child: Child) -> Trained:
        check_at = 0.0

        def is_wanted() -> bool:
            nonlocal check_at
            # A long job resumes from its checkpoints, and a short one gets time to end.
            if self._stopping.is_set() and (attempt.order.lane != Lane.SHORT or self._has_drained()):
                return False
            if time.monotonic() < check_at:
                return True
            check_at = time.monotonic() + _CHECK_SECONDS
            try:
                return attempt.report(child.gauge.progress)
            except SQLAlchemyError:
                # Training goes on through an outage; publishing will check again.
                return True

        trained: Trained | None = self._trainers.call(
            child, "train", attempt.order, attempt.id, is_wanted=is_wanted
        )
        if trained is None:
            raise Stopped
        return trained

    def _record_failure(self, attempt: Attempt, error: Exception) -> None:
        if isinstance(error, Crashed) and self._stopping.is_set():
            # A service manager sends its SIGTERM to the training process too.
            self._patiently(attempt.release)
            return
        logger.error("Try %d failed: %r", attempt.job.tries, error, extra={"job": attempt.job.id})
        if isinstance(error, ServiceError) or attempt.is_last:
            self._patiently(lambda: attempt.fail(*_explain(error)))

    def _forget_parts(self, job_id: str) -> None:
        try:
            Parts(self._database, job_id).forget(self._blobs)
        except SQLAlchemyError as error:
            logger.warning("The parts are left for later: %s", error, extra={"job": job_id})

    def _patiently(self, action: Callable[[], _Result]) -> _Result:
        return patiently(action, give_up=self._has_drained)

    def _has_drained(self) -> bool:
        if self._stopping.is_set():
            self._drained_at = min(self._drained_at, time.monotonic() + _DRAIN_SECONDS)
        return time.monotonic() > self._drained_at


def _explain(error: Exception) -> tuple[str, str]:
    match error:
        case ServiceError():
            return error.code, error.detail
        case OutOfMemory():
            return "out_of_memory", (
                f"Training passed its memory limit of {error} on the last of {MAX_TRIES} tries. "
                "Use fewer rows or a smaller learner, or raise COMITIA_JOB_MEMORY_BYTES."
            )
        case Crashed():
            return "training_crashed", (
                f"The training process died on the last of {MAX_TRIES} tries ({error}). "
                "It may need more memory."
            )
    return "training_failed", f"Training failed {MAX_TRIES} times. The worker's log says why."
