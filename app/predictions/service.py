"""Small requests are answered on the event loop, because a thread would cost more than their work."""

from functools import partial
from typing import Any, NamedTuple

import orjson
from anyio import CapacityLimiter, to_thread

from ensembles import available_cores
from ensembles.tables import write_frame

from ..models.cache import ModelCache, Served
from .reading import Rows, read_request
from .schemas import PredictionQuery

JSON = "application/json"

_LARGEST_INLINE_BODY = 16 << 10
_LONGEST_INLINE_NANOSECONDS = 500_000


class Answer(NamedTuple):
    content: bytes
    model: str
    warnings: list[str]


class Predictions:
    def __init__(self, cache: ModelCache, threads: int | None) -> None:
        self._cache = cache
        self._threads = threads or available_cores()
        # More at once would only share the same cores, and take the threads that other routes need.
        self._lanes = CapacityLimiter(self._threads + 1)

    async def answer(self, reference: str, body: bytes, query: PredictionQuery, media_type: str) -> Answer:
        served = await self._cache.get(reference)
        if len(body) <= _LARGEST_INLINE_BODY and media_type == JSON and body.startswith(b"{"):
            rows, options = read_request(body, query)
            if type(rows) is list and len(rows) * served.row_cost <= _LONGEST_INLINE_NANOSECONDS:
                return _predict(served, rows, options, media_type, 1)
            work = partial(_predict, served, rows, options, media_type, self._threads)
        else:
            work = partial(self._read_and_predict, served, body, query, media_type)
        return await to_thread.run_sync(work, limiter=self._lanes)

    def _read_and_predict(
        self, served: Served, body: bytes, query: PredictionQuery, media_type: str
    ) -> Answer:
        return _predict(served, *read_request(body, query), media_type, self._threads)


def _predict(served: Served, rows: Rows, options: dict[str, Any], media_type: str, threads: int) -> Answer:
    prediction = served.predictor.predict(rows, threads=threads, **options)
    if media_type == JSON:
        fields = {"model": served.reference, **prediction.to_dict()}
        content = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    else:
        content = write_frame(prediction.to_frame(), media_type)
    return Answer(content, served.reference, prediction.warnings)
