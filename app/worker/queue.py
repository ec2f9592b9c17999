"""The durable queue. Nothing else imports DBOS."""

import logging
import threading
from collections.abc import Callable, Collection

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy.orm import Session

from ..database import Database

_APPLICATION = "comitia"
# By default the version is a hash of the source, and an upgrade would strand the accepted jobs.
_VERSION = "1"
_QUEUE = "training"
_WORKFLOW = "job"
_SETTLE_POLL_SECONDS = 0.005


class Queue:
    def __init__(self, database: Database) -> None:
        self._url = database.engine.url.render_as_string(hide_password=False)
        logging.getLogger("dbos").setLevel(logging.WARNING)
        DBOS.migrate(self._url)
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
        )

    def enqueue(self, session: Session, job_id: str) -> None:
        """In the caller's transaction, so that a job's row and its place in the queue exist together."""
        options = EnqueueOptions(
            queue_name=_QUEUE, workflow_name=_WORKFLOW, workflow_id=job_id, app_version=_VERSION
        )
        self._client.enqueue_in_transaction(session, options, job_id)

    def consume(self, worker_id: str, attempt: Callable[[str], bool]) -> None:
        """From now on, call `attempt(job_id)` for one job at a time, until it says that the job has ended.

        If it raises `SystemExit`, the job stays with this worker until `reclaim` passes it on.
        """

        @DBOS.step(name="attempt")
        def step(job_id: str) -> bool:
            return attempt(job_id)

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def run(job_id: str) -> None:
            # DBOS stops a worker that has lost the workflow as it records a step, so only the owner loops.
            while not step(job_id):
                pass
            threading.Thread(target=self._wake_after, args=(job_id,), daemon=True).start()

        self._client.register_queue(_QUEUE, worker_concurrency=1)
        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": worker_id,
                "system_database_url": self._url,
                "sys_db_pool_size": 4,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()

    def wake(self) -> None:
        """Look for work now, rather than at the next poll a second later."""
        DBOS.wake_queue(_QUEUE)

    def _wake_after(self, job_id: str) -> None:
        """The worker has room again only once DBOS has closed the workflow."""
        DBOS.retrieve_workflow(job_id).get_result(polling_interval_sec=_SETTLE_POLL_SECONDS)
        self.wake()

    def busy_workers(self) -> set[str]:
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        return {workflow.executor_id for workflow in pending if workflow.executor_id}

    def reclaim(self, worker_ids: Collection[str]) -> None:
        """Put these workers' jobs back in the queue."""
        DBOS.recover_workflows(list(worker_ids))
        self.wake()

    def stop(self) -> None:
        DBOS.destroy()
