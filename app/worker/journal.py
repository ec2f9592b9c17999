"""The engine's journal, kept in the database and the blob store. It lives in the training process."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

from sqlalchemy.exc import SQLAlchemyError

from ensembles import Journal

from ..blobs import Blobs
from ..errors import ServiceError
from ..jobs.parts import Parts
from ..jobs.tables import parts_folder
from ..patience import patiently
from ..settings import Settings
from .tables import BEATS_PER_TIMEOUT

# Of the work that makes a job long.
_LEAST_SHARE = 0.2

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)


class JobJournal(Journal):
    """While it is entered, it keeps hold of the parts that it has claimed."""

    def __init__(
        self, settings: Settings, parts: Parts, blobs: Blobs, job_id: str, is_cancelled: Callable[[], bool]
    ) -> None:
        self.least_work = _LEAST_SHARE * settings.long_job_seconds * 1e9
        self.interval = settings.long_job_seconds
        self._parts = parts
        self._blobs = blobs
        self._folder = parts_folder(job_id)
        self._is_cancelled = is_cancelled
        self._renewal_seconds = settings.worker_timeout / BEATS_PER_TIMEOUT
        self._stage = ""
        self._held: set[int] = set()
        self._leaving = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._renew, name="leases", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        if self._held:
            # Otherwise they lapse.
            with suppress(SQLAlchemyError):
                self._parts.release(self._stage, self._held)

    def save(self, key: str, content: bytes) -> None:
        try:
            self._blobs.put(f"{self._folder}/{key}", content, durable=False)
        except ServiceError as error:
            logger.warning("Training goes on without a checkpoint: %s", error.detail)

    def load(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._patiently(lambda: self._blobs.get(f"{self._folder}/{key}"))
        return None

    def open(self, stage: str, n_parts: int) -> None:
        self._patiently(lambda: self._parts.open(stage, n_parts))

    def claim(self, stage: str) -> int | None:
        part = self._patiently(lambda: self._parts.claim(stage))
        if part is not None:
            self._stage = stage
            self._held.add(part)
        return part

    def finish(self, stage: str, part: int) -> None:
        self._patiently(lambda: self._parts.finish(stage, part))
        self._held.discard(part)

    def unfinished(self, stage: str) -> dict[int, bool] | None:
        return self._patiently(lambda: self._parts.unfinished(stage))

    def _patiently(self, action: Callable[[], _Result]) -> _Result:
        return patiently(action, give_up=self._is_cancelled)

    def _renew(self) -> None:
        while not self._leaving.wait(self._renewal_seconds):
            if held := self._held.copy():
                with suppress(SQLAlchemyError):
                    self._parts.renew(self._stage, held)
