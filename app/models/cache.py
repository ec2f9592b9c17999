"""Loaded models, bounded in bytes, and what each reference meant when it was last resolved."""

import threading
import time
from dataclasses import dataclass

from anyio import to_thread
from sqlalchemy import select

from ensembles import InputError, Predictor

from ..blobs import Blobs
from ..database import Database
from ..errors import ServiceError
from . import registry
from .tables import ModelRow, model_blob


@dataclass(slots=True)
class Served:
    reference: str
    predictor: Predictor
    size: int
    row_cost: float
    """About the nanoseconds that one row takes."""
    used_at: float


class ModelCache:
    def __init__(self, database: Database, blobs: Blobs, capacity: int) -> None:
        self._database = database
        self._blobs = blobs
        self._capacity = capacity
        # Both are replaced rather than emptied, so readers need no lock, and a reference that was resolved
        # just before a change is remembered only in the map that the change has discarded.
        self._by_reference: dict[str, Served] = {}
        self._by_id: dict[str, Served] = {}
        self._revision = -1
        self._changing = threading.Lock()
        self._loading = threading.Lock()

    async def get(self, reference: str) -> Served:
        """Once a reference is known, this takes no SQL and no thread."""
        served = self._by_reference.get(reference) or await to_thread.run_sync(self.fetch, reference)
        served.used_at = time.monotonic()
        return served

    def fetch(self, reference: str) -> Served:
        by_reference = self._by_reference
        model_id = self._resolve(reference).id
        served = self._by_id.get(model_id)
        if served is None:
            # Requests that arrive together share one load.
            with self._loading:
                served = self._by_id.get(model_id) or self._admit(*self.read_file(reference))
        by_reference[reference] = served
        return served

    def read_file(self, reference: str) -> tuple[ModelRow, bytes]:
        row = self._resolve(reference)
        try:
            return row, self._blobs.get(model_blob(row.id))
        except FileNotFoundError:
            # The version may have been replaced and deleted since it was resolved.
            if self._resolve(reference).id != row.id:
                return self.read_file(reference)
            raise _damaged(row, "Its file is missing from the blob store.") from None

    def refresh(self) -> None:
        """Forget all references if any model or alias has changed, and drop the models that were deleted."""
        with self._changing, self._database.read() as session:
            revision = registry.revision(session)
            if revision != self._revision:
                existing = session.scalars(select(ModelRow.id).where(ModelRow.id.in_(self._by_id)))
                self._by_id = {model_id: self._by_id[model_id] for model_id in existing}
                self._by_reference = {}
                self._revision = revision

    def _resolve(self, reference: str) -> ModelRow:
        with self._database.read() as session:
            return registry.resolve(session, reference)

    def _admit(self, row: ModelRow, content: bytes) -> Served:
        try:
            predictor = open_model(content)
        except InputError as error:
            raise _damaged(row, error.message) from None
        served = Served(row.reference, predictor, row.size, predictor.model.cost(), time.monotonic())
        with self._changing:
            kept, room = {row.id: served}, self._capacity - served.size
            for model_id, other in sorted(self._by_id.items(), key=lambda item: -item[1].used_at):
                if other.size <= room:
                    kept[model_id] = other
                    room -= other.size
            if self._by_id.keys() - kept.keys():
                self._by_reference = {}
            self._by_id = kept
        return served


def open_model(content: bytes) -> Predictor:
    """Ready to answer at full speed: whatever a model builds on first use has been built."""
    predictor = Predictor.from_bytes(content)
    predictor.predict([predictor.inputs.example])
    return predictor


def _damaged(row: ModelRow, cause: str) -> ServiceError:
    return ServiceError("damaged_model", f"The stored model {row.reference} cannot be loaded. {cause}")
