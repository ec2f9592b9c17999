"""The durable queue, with a lane for each size of job. Nothing else imports DBOS."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from sqlalchemy.orm import Session

from ..database import Database
from ..jobs.tables import Lane

_APPLICATION = "comitia"
# By default the version is a hash of the source, and an upgrade would strand the accepted jobs.
_VERSION = "1"
_WORKFLOW = "job"
_ACTIVE = ["ENQUEUED", "PENDING"]
_CLOSED = ["SUCCESS", "ERROR", "CANCELLED"]
_SETTLE_POLL_SECONDS, _SETTLE_POLLS = 0.005, 100


class Queue:
    def __init__(self, database: Database) -> None:
        self._engine = database.engine
        self._url = database.engine.url.render_as_string(hide_password=False)
        logging.getLogger("dbos").setLevel(logging.WARNING)
        DBOS.migrate(self._url)
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
        )
        self._worker_id = ""
        self._running: set[str] = set()
        self._suspects: set[str] = set()

    def enqueue(self, session: Session, job_id: str, lane: str) -> None:
        """In the caller's transaction, so that a job's row and its place in the queue exist together."""
        options = EnqueueOptions(
            queue_name=lane, workflow_name=_WORKFLOW, workflow_id=job_id, app_version=_VERSION
        )
        self._client.enqueue_in_transaction(session, options, job_id, lane)

    def consume(self, worker_id: str, attempt: Callable[[str], bool]) -> None:
        """From now on, call `attempt(job_id)` for one job of each lane, until it says that the job has ended.

        If it raises `SystemExit`, the job stays with this worker until `reclaim` passes it on.
        """

        @DBOS.step(name="attempt")
        def step(job_id: str) -> bool:
            return attempt(job_id)

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def run(job_id: str, lane: str) -> None:
            self._running.add(job_id)
            try:
                # As it records a step, DBOS stops a worker that has lost the workflow.
                while not step(job_id):
                    pass
            finally:
                self._running.discard(job_id)
            threading.Thread(target=self._wake_after, args=(job_id, lane), daemon=True).start()

        self._worker_id = worker_id
        for lane in Lane:
            self._client.register_queue(lane.value, worker_concurrency=1)
        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": worker_id,
                "system_database_url": self._url,
                "system_database_engine": self._engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()

    def wake(self, lane: str) -> None:
        """Look for work now, rather than at the next poll a second later."""
        DBOS.wake_queue(lane)

    def _wake_after(self, job_id: str, lane: str) -> None:
        """The lane has room again only once DBOS has closed the workflow."""
        for _ in range(_SETTLE_POLLS):
            time.sleep(_SETTLE_POLL_SECONDS)
            if not self._list(workflow_ids=[job_id], status="PENDING"):
                break
        self.wake(lane)

    def busy_workers(self) -> set[str]:
        return {workflow.executor_id for workflow in self._list(status="PENDING") if workflow.executor_id}

    def known_jobs(self) -> set[str]:
        return {workflow.workflow_id for workflow in self._list(status=_ACTIVE)}

    def reclaim(self, worker_ids: Collection[str]) -> None:
        """Put these workers' jobs back in the queue."""
        DBOS.recover_workflows(list(worker_ids))

    def drop_stranded(self) -> None:
        """Forget what this worker has held without running it since the last call.

        That happens when DBOS cannot record a step, as on a full disk. It would never run the job again.
        """
        held = {
            workflow.workflow_id for workflow in self._list(status="PENDING", executor_id=self._worker_id)
        }
        idle = held - self._running
        if stranded := idle & self._suspects:
            self._client.delete_workflows(list(stranded))
        self._suspects = idle - stranded

    def prune(self) -> None:
        """A job's own row is its record, so the queue keeps none."""
        if closed := [workflow.workflow_id for workflow in self._list(status=_CLOSED, limit=10_000)]:
            self._client.delete_workflows(closed)

    def stop(self) -> None:
        DBOS.destroy()

    def _list(self, **filters: Any) -> list[WorkflowStatus]:
        return self._client.list_workflows(name=_WORKFLOW, load_input=False, load_output=False, **filters)
