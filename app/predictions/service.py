"""A request is answered in the cheapest place that keeps the event loop responsive."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import orjson
from anyio import CapacityLimiter, to_thread

from ensembles import Prediction, available_cores
from ensembles.tables import Limits, write_frame

from ..models.cache import ModelCache, Served
from ..settings import Settings
from .gathering import Gatherer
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
    def __init__(self, settings: Settings, cache: ModelCache) -> None:
        self._cache = cache
        self._threads = settings.threads or available_cores()
        self._limits = Limits(bytes=settings.max_prediction_bytes, cells=settings.max_prediction_bytes // 2)
        self._gatherer = Gatherer()
        # Modest batches spend their time holding the GIL, so they are fastest one after another.
        self._batch_lane = CapacityLimiter(1)
        self._heavy_lanes = CapacityLimiter(self._threads)

    async def answer(self, reference: str, body: bytes, query: PredictionQuery, media_type: str) -> Answer:
        served = await self._cache.get(reference)
        work = _Work(served, partial(read_request, body, query, self._limits), media_type)
        if len(body) <= _INLINE_BYTES and media_type == JSON and body.startswith(b"{"):
            rows, options = work.read()
            if isinstance(rows, list) and work.cost() <= _INLINE_COST:
                return work.run(1) if options else work.write(await self._gatherer.predict(served, rows))
        if len(body) <= _BATCH_BYTES and (
            answer := await to_thread.run_sync(work.run_if_modest, limiter=self._batch_lane)
        ):
            return answer
        return await to_thread.run_sync(work.run, self._threads, limiter=self._heavy_lanes)


class _Work:
    """One request, which is read once however many places it passes through."""

    def __init__(
        self, served: Served, read: Callable[[], tuple[Rows, dict[str, Any]]], media_type: str
    ) -> None:
        self._served = served
        self._read = read
        self._media_type = media_type
        self._request: tuple[Rows, dict[str, Any]] | None = None

    def read(self) -> tuple[Rows, dict[str, Any]]:
        self._request = self._request or self._read()
        return self._request

    def cost(self) -> float:
        rows, _ = self.read()
        return (len(rows) if isinstance(rows, list) else rows.n_rows) * self._served.row_cost

    def run_if_modest(self) -> Answer | None:
        return self.run(threads=1) if self.cost() <= _BATCH_COST else None

    def run(self, threads: int) -> Answer:
        rows, options = self.read()
        return self.write(self._served.predictor.predict(rows, threads=threads, **options))

    def write(self, prediction: Prediction) -> Answer:
        if self._media_type == JSON:
            fields = {"model": self._served.reference, **prediction.to_dict()}
            content = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
        else:
            content = write_frame(prediction.to_frame(), self._media_type)
        return Answer(content, self._served.reference, prediction.warnings)
