"""Loaded models, bounded in bytes, with every reference that leads to one of them."""

import gc
import sys
import threading
import time
from dataclasses import dataclass
from types import FunctionType, ModuleType

import numpy as np
from anyio import to_thread
from sqlalchemy import func, select
from sqlalchemy.orm import Session, aliased

from ensembles import InputError, Predictor

from ..blobs import Blobs
from ..database import Database
from ..errors import ServiceError
from . import registry
from .tables import AliasRow, ModelRow, model_blob


@dataclass(slots=True)
class Served:
    reference: str
    predictor: Predictor
    size: int
    """In memory, which is more than in the file."""
    row_cost: float
    """About the nanoseconds that one row takes."""
    used_at: float


class ModelCache:
    def __init__(self, database: Database, blobs: Blobs, capacity: int) -> None:
        self._database = database
        self._blobs = blobs
        self._capacity = capacity
        # Both are replaced rather than changed, so readers need no lock.
        self._by_reference: dict[str, Served] = {}
        self._by_id: dict[str, Served] = {}
        self._revision = -1
        self._changing = threading.Lock()
        self._loading = threading.Lock()
        self.usage = (0, 0)
        """The number of loaded models, and their bytes."""

    async def get(self, reference: str) -> Served:
        """For a loaded model this takes no SQL and no thread, so it also works with the database down."""
        served = self._by_reference.get(reference) or await to_thread.run_sync(self.fetch, reference)
        served.used_at = time.monotonic()
        return served

    def fetch(self, reference: str) -> Served:
        """Asks the database what the reference means now."""
        model_id = self._resolve(reference).id
        served = self._by_id.get(model_id)
        if served is None:
            # Requests that arrive together share one load.
            with self._loading:
                served = self._by_id.get(model_id) or self._admit(*self.read_file(reference))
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
        """Follow any change to the models or aliases."""
        with self._changing, self._database.read() as session:
            revision = registry.revision(session)
            if revision != self._revision:
                self._hold(session, self._by_id)
                self._revision = revision

    def _resolve(self, reference: str) -> ModelRow:
        with self._database.read() as session:
            return registry.resolve(session, reference)

    def _admit(self, row: ModelRow, content: bytes) -> Served:
        """The least recently used models make room. One that exceeds the whole capacity is held alone."""
        try:
            predictor = open_model(content)
        except InputError as error:
            raise _damaged(row, error.message) from None
        served = Served(
            row.reference, predictor, _footprint(predictor), predictor.model.cost(), time.monotonic()
        )
        with self._changing, self._database.read() as session:
            kept, room = {row.id: served}, self._capacity - served.size
            for model_id, other in sorted(self._by_id.items(), key=lambda item: -item[1].used_at):
                if other.size <= room and model_id not in kept:
                    kept[model_id] = other
                    room -= other.size
            self._hold(session, kept)
        return served

    def _hold(self, session: Session, wanted: dict[str, Served]) -> None:
        """Keep those of the models that still exist, under all the references that they have now."""
        sibling = aliased(ModelRow)
        newest = select(func.max(sibling.version)).where(sibling.name == ModelRow.name).scalar_subquery()
        query = select(ModelRow.id, ModelRow.name, ModelRow.version == newest, AliasRow.alias)
        by_id, by_reference = {}, {}
        for model_id, name, is_newest, alias in session.execute(
            query.outerjoin(AliasRow).where(ModelRow.id.in_(wanted))
        ):
            served = by_id[model_id] = wanted[model_id]
            by_reference[served.reference] = served
            if is_newest:
                by_reference[name] = served
            if alias:
                by_reference[f"{name}@{alias}"] = served
        self._by_id, self._by_reference = by_id, by_reference
        self.usage = (len(by_id), sum(served.size for served in by_id.values()))


def open_model(content: bytes) -> Predictor:
    """Ready to answer at full speed: whatever a model builds on first use has been built."""
    predictor = Predictor.from_bytes(content)
    predictor.predict([predictor.inputs.example])
    return predictor


def _footprint(root: object) -> int:
    """The bytes of everything that the object holds, short of code."""
    seen, waiting, size = set(), [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen.add(id(item))
            size += sys.getsizeof(item)
            # An array that is a view counts only its header, and hides its base from the collector.
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return size


def _damaged(row: ModelRow, cause: str) -> ServiceError:
    return ServiceError("damaged_model", f"The stored model {row.reference} cannot be loaded. {cause}")
