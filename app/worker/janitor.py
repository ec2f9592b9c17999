"""Mends and clears up what crashes leave behind. Each chore is safe to repeat, and to do twice at once."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..blobs import Blobs
from ..changes import Topic
from ..database import Database, now
from ..datasets.tables import DatasetRow, dataset_blob
from ..jobs.parts import Parts
from ..jobs.tables import UNFINISHED, JobRow, PartRow, parts_folder
from ..models.tables import ModelRow, model_blob, report_blob
from ..settings import Settings
from .queue import Queue
from .tables import InstallationRow, owner_blob

# The store may hold other things besides, so only these folders are ever swept.
_FOLDERS = [blob("") for blob in (dataset_blob, model_blob, report_blob, parts_folder)]
_SWEEPS_PER_ORPHAN_AGE = 4

logger = logging.getLogger(__name__)


class Janitor:
    def __init__(self, settings: Settings, database: Database, blobs: Blobs, queue: Queue) -> None:
        self._settings = settings
        self._database = database
        self._blobs = blobs
        self._queue = queue

    def run_until(self, stopping: threading.Event, is_leader: Callable[[], bool]) -> None:
        sweep_at = 0.0
        while not stopping.is_set():
            try:
                self._queue.drop_stranded()
                if is_leader():
                    self.mend_queue()
                    self.forget_parts()
                    if time.monotonic() >= sweep_at:
                        self.collect_orphans()
                        sweep_at = time.monotonic() + self._settings.orphan_seconds / _SWEEPS_PER_ORPHAN_AGE
            except Exception as error:
                logger.warning("Clearing up has to wait: %s", error)
            stopping.wait(self._settings.worker_timeout)

    def mend_queue(self) -> None:
        """A full disk, or a restored backup, can leave an unfinished job with no place in the queue."""
        self._queue.prune()
        unfinished = select(JobRow.id, JobRow.lane).where(JobRow.status.in_(UNFINISHED))
        with self._database.read() as session:
            job_ids = set(session.scalars(unfinished))
        if lost := job_ids - self._queue.known_jobs():
            with self._database.write(Topic.QUEUE) as session:
                for job_id, lane in session.execute(unfinished.where(JobRow.id.in_(lost))).all():
                    logger.warning("Putting a job back in the queue", extra={"job": job_id})
                    self._queue.enqueue(session, job_id, lane)

    def forget_parts(self) -> None:
        unfinished = select(JobRow.id).where(JobRow.status.in_(UNFINISHED))
        with self._database.read() as session:
            ended = session.scalars(
                select(PartRow.job).where(PartRow.job.not_in(unfinished)).distinct()
            ).all()
        for job_id in ended:
            Parts(self._database, job_id).forget(self._blobs)

    def collect_orphans(self) -> None:
        """A blob is stored before its row, so only an old one can be known to have none."""
        cutoff = now() - timedelta(seconds=self._settings.orphan_seconds)
        if not self._owns_store_alone():
            return
        for folder in _FOLDERS:
            self._blobs.sweep_unfinished(folder, cutoff)
        old = [key for folder in _FOLDERS for key, stored in self._blobs.listing(folder) if stored < cutoff]
        with self._database.read() as session:
            # In this order, because publishing turns an attempt's blob into a model's.
            running = session.execute(select(JobRow.id, JobRow.attempt).where(JobRow.status.in_(UNFINISHED)))
            live = {key for job, attempt in running for key in (parts_folder(job), model_blob(attempt or ""))}
            live |= live_blobs(session)
        orphans = [key for key in old if live.isdisjoint((key, key.rpartition("/")[0]))]
        for key in orphans:
            self._blobs.discard(key)
        if orphans:
            logger.info("Deleted %d orphaned blobs", len(orphans))

    def _owns_store_alone(self) -> bool:
        """To a database that was pointed at another's store by mistake, every blob there looks orphaned."""
        with self._database.read() as session:
            own = owner_blob(session.scalars(select(InstallationRow.id)).one())
        owners = {key for key, _ in self._blobs.listing(owner_blob(""))}
        if own not in owners:
            self._blobs.put(own, b"")
        if others := sorted(owners - {own}):
            logger.warning(
                "Another database has used this blob store, so no orphans are collected. "
                "If that database is gone for good, delete %s from the store.",
                ", ".join(others),
            )
        return not others


def live_blobs(session: Session) -> set[str]:
    """The keys that datasets and models name. A model's report may not exist."""
    datasets, models = (session.scalars(select(table.id)).all() for table in (DatasetRow, ModelRow))
    return {*map(dataset_blob, datasets), *map(model_blob, models), *map(report_blob, models)}
