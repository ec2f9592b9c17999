"""What runs in the training process. Of the database it touches only a long job's parts."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cached_property
from typing import TypeVar

from ensembles import Cancelled, InputError, Monitor, Predictor, train, warm_up

from ..blobs import Blobs
from ..child import Gauge
from ..database import Database
from ..datasets.files import load_table
from ..errors import Invalid
from ..jobs.attempts import Order, Trained
from ..jobs.parts import Parts
from ..jobs.schemas import JobRequest
from ..jobs.tables import Lane
from ..models.description import describe
from ..models.tables import model_blob
from ..patience import patiently
from ..settings import Settings
from .journal import JobJournal

_TIMEOUTS_TO_WAIT_FOR_BLOBS = 30

_Result = TypeVar("_Result")


class Trainer:
    def __init__(self, gauge: Gauge, settings: Settings) -> None:
        self._gauge = gauge
        self._settings = settings
        self._blobs = Blobs(settings)
        warm_up()

    def ping(self) -> None:
        """Returns once the kernels are warm."""

    def train(self, order: Order, model_id: str) -> Trained | None:
        """None if the parent has asked it to stop."""
        try:
            with nullcontext() if order.lane == Lane.SHORT else self._journal(order) as journal:
                predictor = self._fit(order, journal)
        except Cancelled:
            return None
        content = predictor.to_bytes()
        self._patiently(lambda: self._blobs.put(model_blob(model_id), content))
        return Trained(len(content), describe(predictor))

    def help(self, order: Order, stage: str, lateness: float) -> None:
        with suppress(Cancelled), self._journal(order) as journal:
            journal.helps_with, journal.lateness = stage, lateness
            self._fit(order, journal)

    def _fit(self, order: Order, journal: JobJournal | None) -> Predictor:
        gauge = self._gauge
        monitor = Monitor(lambda done: setattr(gauge, "progress", done), lambda: gauge.cancelled, journal)
        table = self._patiently(lambda: load_table(self._blobs, order.table))
        try:
            spec = JobRequest.model_validate(order.request).spec()
            return train(table, spec, threads=self._settings.threads, monitor=monitor)
        except InputError as error:
            raise Invalid(error.code, error.message) from None

    def _journal(self, order: Order) -> JobJournal:
        parts = Parts(self._database, order.job)
        return JobJournal(self._settings, parts, self._blobs, order.job, lambda: self._gauge.cancelled)

    @cached_property
    def _database(self) -> Database:
        return Database(self._settings, connections=1)

    def _patiently(self, action: Callable[[], _Result]) -> _Result:
        deadline = time.monotonic() + _TIMEOUTS_TO_WAIT_FOR_BLOBS * self._settings.worker_timeout
        return patiently(action, give_up=lambda: self._gauge.cancelled or time.monotonic() > deadline)
