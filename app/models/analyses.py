"""Judging stored models on stored tables. Requests take turns, so that predictions keep their cores."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from anyio import CapacityLimiter, to_thread

from ..blobs import Blobs
from ..child import Child, Crashed
from ..database import Database
from ..datasets.service import Datasets
from ..errors import Invalid, NotFound, ServiceError
from ..settings import Settings
from . import registry
from .cache import ModelCache
from .reporter import Reporter
from .schemas import Comparison, Evaluation
from .tables import ModelRow, report_blob

_REPORT_SECONDS_LIMIT = 300
_SMALLER = "Name a smaller labelled `dataset`."


class Analyses:
    def __init__(
        self, settings: Settings, database: Database, blobs: Blobs, cache: ModelCache, datasets: Datasets
    ) -> None:
        self._settings = settings
        self._database = database
        self._blobs = blobs
        self._cache = cache
        self._datasets = datasets
        self._judging_lane, self._reporting_lane = CapacityLimiter(1), CapacityLimiter(1)
        self._reporter: Child | None = None

    async def evaluate(self, reference: str, dataset: str) -> Evaluation:
        def work() -> Evaluation:
            served, dataset_id = self._cache.fetch(reference), self._datasets.get(dataset).id
            found = served.predictor.assess(self._datasets.load(dataset_id), self._settings.threads)
            return Evaluation(model=served.reference, dataset=dataset_id, **dict(found))

        return await to_thread.run_sync(work, limiter=self._judging_lane)

    async def compare(self, reference: str, other: str, dataset: str) -> Comparison:
        def work() -> Comparison:
            ours, theirs = self._cache.fetch(reference), self._cache.fetch(other)
            dataset_id = self._datasets.get(dataset).id
            found = ours.predictor.compare(
                theirs.predictor, self._datasets.load(dataset_id), self._settings.threads
            )
            return Comparison(model=ours.reference, other=theirs.reference, dataset=dataset_id, **dict(found))

        return await to_thread.run_sync(work, limiter=self._judging_lane)

    async def report(self, reference: str, dataset: str | None) -> bytes:
        """As JSON. The report on a model's own table is made at the first request, and kept."""
        row, dataset_id = await to_thread.run_sync(self._find, reference, dataset)
        make = partial(self._make_report, row, dataset_id)
        if dataset and dataset_id != row.dataset:
            return await to_thread.run_sync(make, limiter=self._reporting_lane)
        return await to_thread.run_sync(self._kept_report, row) or await to_thread.run_sync(
            self._make_and_keep, row, make, limiter=self._reporting_lane
        )

    def _find(self, reference: str, dataset: str | None) -> tuple[ModelRow, str | None]:
        row = self._resolve(reference)
        if dataset:
            return row, self._datasets.get(dataset).id
        with suppress(NotFound):
            # Another upload may be named like the id of a deleted one.
            if row.dataset and self._datasets.get(row.dataset).id == row.dataset:
                return row, row.dataset
        return row, None

    def _resolve(self, reference: str) -> ModelRow:
        with self._database.read() as session:
            return registry.resolve(session, reference)

    def _kept_report(self, row: ModelRow) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._blobs.get(report_blob(row.id))
        return None

    def _make_and_keep(self, row: ModelRow, make: Callable[[], bytes]) -> bytes:
        """An earlier request in the lane may have made it, and the model may be deleted meanwhile."""
        if kept := self._kept_report(row):
            return kept
        content = make()
        with self._blobs.discarding_on_error(report_blob(row.id)):
            self._blobs.put(report_blob(row.id), content)
            self._resolve(row.reference)
        return content

    def _make_report(self, row: ModelRow, dataset_id: str | None) -> bytes:
        deadline = time.monotonic() + _REPORT_SECONDS_LIMIT

        def watch() -> None:
            if time.monotonic() > deadline:
                raise Invalid(
                    "report_too_slow", f"The report took over {_REPORT_SECONDS_LIMIT} s. {_SMALLER}"
                )

        # The same errors as for a prediction, if the file is damaged.
        self._cache.fetch(row.reference)
        file = self._datasets.file(dataset_id) if dataset_id else None
        self._reporter = self._reporter or Child(f"{Reporter.__module__}:Reporter", self._settings)
        try:
            content: bytes = self._reporter.call("report", row.reference, row.id, file, on_tick=watch)
        except Crashed as error:
            detail = f"The report ended its process ({error}), and may not fit in memory. {_SMALLER}"
            raise ServiceError("report_crashed", detail) from None
        return content
