import threading
from pathlib import Path
from typing import Any

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from ensembles import TooLargeError
from ensembles.tables import ReadOptions, Table

from ..blobs import Blobs
from ..child import Child, Crashed
from ..database import Database
from ..errors import Conflict, NotFound, TooLarge
from ..jobs.tables import UNFINISHED, JobRow
from ..names import new_id
from ..paging import Page, Paging
from ..settings import Settings
from .files import load_table
from .ingest import Ingester
from .schemas import Dataset, Preview
from .tables import DatasetRow, TableFile, dataset_blob

# Parsers may hold the GIL for as long as a file takes, which would stall predictions.
_LARGEST_IN_PROCESS = 2 << 20


class Datasets:
    def __init__(self, settings: Settings, database: Database, blobs: Blobs) -> None:
        self._settings = settings
        self._database = database
        self._blobs = blobs
        self._ingester = Ingester(None, settings)
        self._child: Child | None = None
        self._child_lock = threading.Lock()

    def create(self, upload: Path, name: str | None, options: ReadOptions) -> Dataset:
        dataset_id = new_id()
        key = dataset_blob(dataset_id)
        with self._blobs.discarding_on_error(key):
            fields = self._ingest(upload, options, key)
        row = DatasetRow(id=dataset_id, name=name or dataset_id, **fields)
        # Not discarded on an error, because a commit whose answer was lost may have happened.
        with self._database.write() as session:
            session.add(row)
        return Dataset.model_validate(row)

    def page(self, paging: Paging) -> Page[Dataset]:
        with self._database.read() as session:
            rows, total = paging.select(session, DatasetRow)
        return Page(items=[Dataset.model_validate(row) for row in rows], total=total)

    def get(self, reference: str) -> Dataset:
        with self._database.read() as session:
            return Dataset.model_validate(_find(session, reference))

    def preview(self, reference: str, rows: int) -> Preview:
        with self._database.read() as session:
            return Preview(rows=_find(session, reference).preview[:rows])

    def load(self, dataset_id: str, columns: list[str] | None = None) -> Table:
        return load_table(self._blobs, self.file(dataset_id), columns)

    def file(self, dataset_id: str) -> TableFile:
        with self._database.read() as session:
            row = _find(session, dataset_id)
        return TableFile(row.id, row.checksum)

    def delete(self, dataset_id: str) -> None:
        """By id alone: by name, a retried request would delete the upload before it too."""
        with self._database.write() as session:
            row = lock(session, dataset_id)
            needing = select(JobRow.id).where(JobRow.dataset == row.id, JobRow.status.in_(UNFINISHED))
            if job_id := session.scalar(needing.order_by(JobRow.created_at).limit(1)):
                raise Conflict(
                    "dataset_in_use", f"Job {job_id} needs this dataset. Wait for it, or cancel it."
                )
            session.delete(row)
        self._blobs.discard(dataset_blob(dataset_id))

    def close(self) -> None:
        if self._child:
            self._child.kill()

    def _ingest(self, upload: Path, options: ReadOptions, key: str) -> dict[str, Any]:
        limit = self._settings.max_upload_bytes
        # Only reading tells whether a file is small, since it may be compressed.
        outcome = self._ingester.ingest(upload, options, key, min(limit, _LARGEST_IN_PROCESS))
        if isinstance(outcome, TooLargeError):
            with self._child_lock:
                self._child = self._child or Child(f"{Ingester.__module__}:Ingester", self._settings)
                try:
                    outcome = self._child.call("ingest", upload, options, key, limit)
                except Crashed as error:
                    detail = f"Reading the file ended its process ({error}). It may not fit in memory."
                    raise TooLarge("reader_crashed", detail) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def lock(session: Session, dataset_id: str) -> DatasetRow:
    """Taken both to delete a dataset and to give it a job, so that only one of the two happens."""
    row = session.get(DatasetRow, dataset_id, with_for_update=True)
    if row is None:
        raise NotFound("dataset_not_found", f"No dataset has the id {dataset_id!r}. {_WHERE_TO_LOOK}")
    return row


def _find(session: Session, reference: str) -> DatasetRow:
    """By id, or else the newest of that name."""
    has_id = DatasetRow.id == reference
    matches = select(DatasetRow).where(or_(has_id, DatasetRow.name == reference))
    row = session.scalar(matches.order_by(has_id.desc(), DatasetRow.created_at.desc()).limit(1))
    if row is None:
        raise NotFound("dataset_not_found", f"No dataset has the id or name {reference!r}. {_WHERE_TO_LOOK}")
    return row


_WHERE_TO_LOOK = "GET /api/v1/datasets lists them."
