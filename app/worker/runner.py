"""Takes a job through one attempt: claim it, watch the training process, record the outcome."""

import logging
import threading
import time

from sqlalchemy.exc import SQLAlchemyError

from ..blobs import Blobs
from ..child import Child, Crashed
from ..database import Database
from ..errors import ServiceError
from ..jobs.attempts import MAX_TRIES, Attempt, Trained
from ..models.tables import model_blob

_CANCEL_GRACE_SECONDS = 2.0
_RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class _Abandon(Exception):
    """Ends the training process, without waiting for it to notice."""


class Runner:
    def __init__(self, database: Database, blobs: Blobs, trainer: Child, stopping: threading.Event) -> None:
        self._database = database
        self._blobs = blobs
        self._trainer = trainer
        self._stopping = stopping
        self._busy = threading.Lock()

    def attempt(self, job_id: str) -> bool:
        """Whether the job is known to have ended."""
        with self._busy:
            has_ended = not self._stopping.is_set() and self._claim_and_run(job_id)
            if self._stopping.is_set():
                raise SystemExit
            return has_ended

    def wait_until_idle(self) -> None:
        with self._busy:
            pass

    def _claim_and_run(self, job_id: str) -> bool:
        try:
            attempt = Attempt.claim(self._database, job_id)
            return attempt is None or self._run(attempt)
        except Exception as error:
            # Mostly a database that is down. If this reached the queue, the job would never end.
            logger.warning("Job %s will be tried again: %r", job_id, error)
            self._stopping.wait(_RETRY_SECONDS)
            return False

    def _run(self, attempt: Attempt) -> bool:
        job = attempt.job
        try:
            trained = self._train(attempt)
        except ServiceError as error:
            attempt.fail(error.code, error.detail)
        except (_Abandon, Crashed, RuntimeError) as error:
            self._record_interruption(attempt, error)
        else:
            if trained and attempt.publish(trained):
                logger.info("Job %s published a version of %s", job.id, job.name)
                return True
        self._blobs.discard(model_blob(attempt.id))
        return False

    def _train(self, attempt: Attempt) -> Trained | None:
        gauge = self._trainer.gauge
        held_at = time.monotonic()

        def watch() -> None:
            nonlocal held_at
            if self._stopping.is_set():
                raise _Abandon
            if self._still_holds(attempt, gauge.progress):
                held_at = time.monotonic()
                return
            if gauge.cancelled and time.monotonic() - held_at > _CANCEL_GRACE_SECONDS:
                raise _Abandon
            gauge.cancelled = True

        job = attempt.job
        trained: Trained | None = self._trainer.call(
            "train", job.dataset, job.request, attempt.id, on_tick=watch
        )
        return trained

    def _still_holds(self, attempt: Attempt, progress: float) -> bool:
        try:
            return attempt.report(progress)
        except SQLAlchemyError:
            # Training goes on through an outage; publishing will check again.
            return True

    def _record_interruption(self, attempt: Attempt, error: Exception) -> None:
        if self._stopping.is_set() or isinstance(error, _Abandon):
            attempt.release()
            return
        logger.error("Job %s failed on try %d: %s", attempt.job.id, attempt.job.tries, error)
        if not attempt.is_last:
            return
        if isinstance(error, Crashed):
            detail = (
                f"The training process died on each of {MAX_TRIES} tries ({error}). It may need more memory."
            )
            attempt.fail("training_crashed", detail)
        else:
            attempt.fail("training_failed", f"Training failed {MAX_TRIES} times. The worker's log says why.")
