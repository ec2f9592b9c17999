"""Prediction has one handler and two doors: FastAPI's, and a shortcut for requests with nothing to parse."""

import json
import re
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from ensembles.tables import MEDIA_TYPES

from ..models.routes import Reference
from ..services import Services
from ..web.bodies import BINARY, TABLE_BODY, TEXT, receive_bytes, receive_raw
from ..web.negotiation import negotiate
from ..web.policy import Access, open_to
from ..web.problems import invalid_request, problem_for
from ..web.routing import PREFIX, Use, resource_router
from .schemas import (
    Explanation,
    ExplanationQuery,
    ExplanationRequest,
    Prediction,
    PredictionQuery,
    PredictionRequest,
)
from .service import JSON, Answer

router = resource_router("models")

_MEDIA_TYPES = (JSON, *MEDIA_TYPES)
_PATH = re.compile(rf"{PREFIX}/models/([^/]+)/predict")
_NO_QUERY = PredictionQuery()
_MOST_WARNINGS_IN_HEADER = 8

_Headers = list[tuple[bytes, bytes]]

_RESPONSE: dict[str, Any] = {
    "model": Prediction,
    "content": {name: TEXT if name.startswith("text/") else BINARY for name in MEDIA_TYPES},
    "headers": {
        "Comitia-Model": {"description": "With a table, the version that answered.", **TEXT},
        "Comitia-Warnings": {"description": "With a table, the first warnings as a JSON list.", **TEXT},
    },
}


def _rows_or_file(request: type[BaseModel]) -> dict[str, Any]:
    content = {JSON: {"schema": request.model_json_schema()}, **TABLE_BODY["content"]}
    return {"requestBody": {"required": True, "content": content}}


@router.post("/{model}/predict", responses={200: _RESPONSE}, openapi_extra=_rows_or_file(PredictionRequest))
@open_to(Access.PREDICTION)
async def predict(
    model: Reference, query: Annotated[PredictionQuery, Query()], request: Request, use: Use
) -> Response:
    """Answer for some rows. `GET /models/{model}` gives a model's columns and an example row.

    The body may also be a file in any upload format, with the options in the query. `Accept` picks JSON, CSV,
    Arrow or Parquet for the answer.
    """
    media_type = negotiate(request.headers.get("accept", "").encode("latin-1"), _MEDIA_TYPES)
    body = await receive_bytes(request, use.settings.max_prediction_bytes)
    headers, content = await _answer(use, model, body, query, media_type)
    return Response(content, headers={name.decode(): value.decode() for name, value in headers})


@router.post("/{model}/explain", response_model=Explanation, openapi_extra=_rows_or_file(ExplanationRequest))
@open_to(Access.PREDICTION)
async def explain(
    model: Reference, query: Annotated[ExplanationQuery, Query()], request: Request, use: Use
) -> Response:
    """Each column's contribution to each row's prediction, as Shapley values. The body may also be a file."""
    body = await receive_bytes(request, use.settings.max_prediction_bytes)
    try:
        return Response(await use.predictions.explain(model, body, query), media_type=JSON)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


class PredictionShortcut:
    """Takes predictions with no query and no form past FastAPI, which costs more than the model does."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._limit = services.settings.max_prediction_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = scope.get("method") == "POST" and not scope["query_string"] and _PATH.fullmatch(scope["path"])
        headers: dict[bytes, bytes] = dict(scope["headers"]) if match else {}
        if not match or b"multipart" in headers.get(b"content-type", b"").lower():
            return await self._app(scope, receive, send)
        try:
            media_type = negotiate(headers.get(b"accept", b""), _MEDIA_TYPES)
            body = await receive_raw(receive, headers.get(b"content-length"), self._limit)
            answer_headers, content = await _answer(self._services, match[1], body, _NO_QUERY, media_type)
        except ClientDisconnect:
            return None
        except Exception as error:
            return await problem_for(error)(scope, receive, send)
        await send({"type": "http.response.start", "status": 200, "headers": answer_headers})
        return await send({"type": "http.response.body", "body": content})


async def _answer(
    services: Services, model: str, body: bytes, query: PredictionQuery, media_type: str
) -> tuple[_Headers, bytes]:
    try:
        answer = await services.predictions.answer(model, body, query, media_type)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    length = (b"content-length", b"%d" % len(answer.content))
    if media_type == JSON:
        return [(b"content-type", b"application/json"), length], answer.content
    return [*_table_headers(answer, media_type), length], answer.content


def _table_headers(answer: Answer, media_type: str) -> _Headers:
    content_type = f"{media_type}; charset=utf-8" if media_type.startswith("text/") else media_type
    headers = {"content-type": content_type, **model_headers(answer.model, answer.warnings)}
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def model_headers(model: str, warnings: list[str]) -> dict[str, str]:
    """For an answer that has no place for the model and the warnings."""
    first = [text[:300] for text in warnings[:_MOST_WARNINGS_IN_HEADER]]
    return {"comitia-model": model, "comitia-warnings": json.dumps(first)}
