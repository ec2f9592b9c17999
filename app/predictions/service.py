"""A request is answered in the cheapest place that keeps the event loop responsive."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import orjson
from anyio import CapacityLimiter, to_thread

from ensembles import Prediction, available_cores
from ensembles.tables import Limits, write_frame

from ..models.cache import ModelCache, Served
from ..settings import Settings
from .gathering import Gatherer
from .reading import Rows, read_request
from .schemas import AnswerOptions, ExplanationOptions, ExplanationQuery, PredictionQuery

JSON = "application/json"

# The largest body, and the most nanoseconds in the model, for the event loop and for the lane of batches.
_INLINE_BYTES, _INLINE_COST = 16 << 10, 500_000
_BATCH_BYTES, _BATCH_COST = 1 << 20, 5_000_000

_Written = TypeVar("_Written")
_Request = tuple[Rows, dict[str, Any]]


class Answer(NamedTuple):
    content: bytes
    model: str
    warnings: list[str]


class Predictions:
    def __init__(self, settings: Settings, cache: ModelCache) -> None:
        self._cache = cache
        self._threads = settings.threads or available_cores()
        self.limits = Limits(bytes=settings.max_prediction_bytes, cells=settings.max_prediction_bytes // 2)
        self._gatherer = Gatherer()
        # Modest batches spend their time holding the GIL, so they are fastest one after another,
        # on a thread that goes from each to the next without waiting for the event loop.
        self._batch_lane = ThreadPoolExecutor(1, "batches")
        self._heavy_lanes = CapacityLimiter(self._threads)
        self._explaining_lane = CapacityLimiter(1)

    async def answer(self, reference: str, body: bytes, query: PredictionQuery, media_type: str) -> Answer:
        served = await self._cache.get(reference)
        parse = served.predictor.inputs.parse_rows
        is_plain = body.startswith(b"{") and not query.model_fields_set
        if is_plain and media_type == JSON and len(body) <= _INLINE_BYTES:
            # The commonest request, for which the steps below would take longer than the model.
            rows = parse(body)
            if rows and len(rows) * served.row_cost <= _INLINE_COST:
                return _write(JSON, served, await self._gatherer.predict(served, rows))

        def read() -> _Request:
            rows = parse(body) if is_plain else None
            return (rows, {}) if rows else read_request(body, query, AnswerOptions, self.limits)

        inline = media_type == JSON and body.startswith(b"{")
        return await self.run(served.reference, len(body), read, partial(_write, media_type), inline)

    async def run(
        self,
        reference: str,
        size: int,
        read: Callable[[], _Request],
        write: Callable[[Served, Prediction], _Written],
        inline: bool,
    ) -> _Written:
        """For a body of `size` bytes in any form. `inline` if a small one is quick to read and write."""
        served = await self._cache.get(reference)
        work = _Work(served, read, write)
        if inline and size <= _INLINE_BYTES:
            rows, options = work.read()
            if isinstance(rows, list) and work.cost() <= _INLINE_COST:
                return work.run(1) if options else write(served, await self._gatherer.predict(served, rows))
        if size <= _BATCH_BYTES:
            written = await asyncio.get_running_loop().run_in_executor(self._batch_lane, work.run_if_modest)
            if written is not None:
                return written
        return await to_thread.run_sync(work.run, self._threads, limiter=self._heavy_lanes)

    async def explain(self, reference: str, body: bytes, query: ExplanationQuery) -> bytes:
        """In a lane of its own, so that no prediction waits behind an explanation."""
        served = await self._cache.get(reference)

        def work() -> bytes:
            rows, options = read_request(body, query, ExplanationOptions, self.limits)
            return _as_json(
                served, served.predictor.explain(rows, threads=self._threads, **options).to_dict()
            )

        return await to_thread.run_sync(work, limiter=self._explaining_lane)


class _Work(Generic[_Written]):
    """One request, which is read once however many places it passes through."""

    def __init__(
        self, served: Served, read: Callable[[], _Request], write: Callable[[Served, Prediction], _Written]
    ) -> None:
        self._served = served
        self._read = read
        self._write = write
        self._request: _Request | None = None

    def read(self) -> _Request:
        self._request = self._request or self._read()
        return self._request

    def cost(self) -> float:
        rows, _ = self.read()
        return (len(rows) if isinstance(rows, list) else rows.n_rows) * self._served.row_cost

    def run_if_modest(self) -> _Written | None:
        return self.run(threads=1) if self.cost() <= _BATCH_COST else None

    def run(self, threads: int) -> _Written:
        rows, options = self.read()
        return self._write(self._served, self._served.predictor.predict(rows, threads=threads, **options))


def _write(media_type: str, served: Served, prediction: Prediction) -> Answer:
    if media_type == JSON:
        content = _as_json(served, prediction.to_dict())
    else:
        content = write_frame(prediction.to_frame(), media_type)
    return Answer(content, served.reference, prediction.warnings)


def _as_json(served: Served, fields: dict[str, Any]) -> bytes:
    return orjson.dumps({"model": served.reference, **fields}, option=orjson.OPT_SERIALIZE_NUMPY)
