"""A request is answered in the cheapest place that keeps the event loop responsive."""

import asyncio
from typing import Any, NamedTuple

import orjson
from anyio import CapacityLimiter, to_thread

from ensembles import available_cores
from ensembles.tables import write_frame

from ..models.cache import ModelCache, Served
from .reading import Rows, read_request
from .schemas import PredictionQuery

JSON = "application/json"

# The largest body, and the most nanoseconds in the model, for the event loop and for the lane of batches.
_INLINE_BYTES, _INLINE_COST = 16 << 10, 500_000
_BATCH_BYTES, _BATCH_COST = 1 << 20, 5_000_000


class Answer(NamedTuple):
    content: bytes
    model: str
    warnings: list[str]


class Predictions:
    def __init__(self, cache: ModelCache, threads: int | None) -> None:
        self._cache = cache
        self._threads = threads or available_cores()
        # Modest batches spend their time holding the GIL, so they are fastest one after another.
        self._batch_lane = CapacityLimiter(1)
        self._heavy_lanes = CapacityLimiter(self._threads)

    async def answer(self, reference: str, body: bytes, query: PredictionQuery, media_type: str) -> Answer:
        work = _Work(await self._cache.get(reference), body, query, media_type)
        answer = None
        if len(body) <= _INLINE_BYTES and media_type == JSON and body.startswith(b"{"):
            answer = work.run_if_cheaper(_INLINE_COST)
            # The other waiting requests run before any is sent, while the model is in the processor's cache.
            await asyncio.sleep(0)
        if answer is None and len(body) <= _BATCH_BYTES:
            answer = await to_thread.run_sync(work.run_if_cheaper, _BATCH_COST, limiter=self._batch_lane)
        return answer or await to_thread.run_sync(work.run, self._threads, limiter=self._heavy_lanes)


class _Work:
    def __init__(self, served: Served, body: bytes, query: PredictionQuery, media_type: str) -> None:
        self._served = served
        self._body = body
        self._query = query
        self._media_type = media_type
        self._request: tuple[Rows, dict[str, Any]] | None = None

    def run_if_cheaper(self, nanoseconds: int) -> Answer | None:
        rows, _ = self._read()
        n_rows = len(rows) if isinstance(rows, list) else rows.n_rows
        return self.run(threads=1) if n_rows * self._served.row_cost <= nanoseconds else None

    def run(self, threads: int) -> Answer:
        rows, options = self._read()
        prediction = self._served.predictor.predict(rows, threads=threads, **options)
        if self._media_type == JSON:
            fields = {"model": self._served.reference, **prediction.to_dict()}
            content = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
        else:
            content = write_frame(prediction.to_frame(), self._media_type)
        return Answer(content, self._served.reference, prediction.warnings)

    def _read(self) -> tuple[Rows, dict[str, Any]]:
        self._request = self._request or read_request(self._body, self._query)
        return self._request
