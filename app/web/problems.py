"""Every error as an RFC 9457 problem, with a stable code and a detail that a person can act on."""

import logging
import reprlib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy import exc as sql
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ensembles import LEARNERS, InputError, TooLargeError

from ..errors import Invalid, ServiceError, as_storage_full

MEDIA_TYPE = "application/problem+json"

_MOST_FAULTS = 5
_OUTAGES = (sql.OperationalError, sql.InterfaceError, sql.TimeoutError, OSError)
_PARAMETERS = {learner.model_fields["method"].default: list(learner.model_fields) for learner in LEARNERS}

logger = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause, and what to do.")


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # A detail may quote the caller's text, and JSON lets that hold half a surrogate pair.
    detail = detail.encode(errors="backslashreplace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def problem_for(error: Exception) -> Response:
    match error:
        case ServiceError():
            return problem(error.status, error.code, error.detail, error.headers)
        case InputError():
            return problem(413 if isinstance(error, TooLargeError) else 422, error.code, error.message)
        case RequestValidationError():
            return problem_for(invalid_request(error.errors()))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return problem(error.status_code, code, f"{error.detail}. /docs lists the routes.", error.headers)
        case ClientDisconnect():
            return problem(400, "incomplete_body", "The connection closed before the whole body arrived.")
    logger.error("A request failed", exc_info=error)
    if full := as_storage_full(error):
        return problem_for(full)
    if isinstance(error, _OUTAGES):
        detail = "The database or the blob store is not available. Try again shortly."
        return problem(503, "storage_unavailable", detail, {"Retry-After": "1"})
    return problem(500, "internal_error", "The server has a fault. Its log has the details.")


def install(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Response:
        return problem_for(error)

    expected = (ServiceError, InputError, RequestValidationError, HTTPException, ClientDisconnect, *_OUTAGES)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, handle)


def invalid_request(faults: Sequence[Mapping[str, Any]]) -> Invalid:
    """Pydantic's faults, in sentences."""
    sentences = list(dict.fromkeys(map(_explain, faults)))
    if len(sentences) > _MOST_FAULTS:
        sentences[_MOST_FAULTS:] = [f"There are {len(sentences) - _MOST_FAULTS} more faults."]
    return Invalid("invalid_request", " ".join(sentences))


def _explain(fault: Mapping[str, Any]) -> str:
    location = [str(part)[:100] for part in fault["loc"]]
    if location[:1] in (["body"], ["query"], ["path"], ["header"]):
        location = location[1:]
    # Pydantic puts the chosen branch of a union, which the caller never wrote, into the location.
    path = [part for part in location[:-1] if part not in _PARAMETERS and "[" not in part] + location[-1:]
    subject = f"`{'.'.join(path)}`" if path else "The body"
    match fault["type"]:
        case "missing":
            return f"{subject} is required."
        case "extra_forbidden" if len(location) > 1 and location[-2] in _PARAMETERS:
            method, known = location[-2], _PARAMETERS[location[-2]]
            close = get_close_matches(location[-1], known, n=1)
            hint = f"Did you mean `{close[0]}`?" if close else f"It has {', '.join(known)}."
            return f"{subject} is not a parameter of `{method}`. {hint}"
        case "extra_forbidden":
            return f"{subject} is not a known option; /docs lists them."
        case "union_tag_not_found":
            return f"{subject} needs a `method`: one of {', '.join(_PARAMETERS)}."
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")[:500]
    given = "" if isinstance(fault["input"], dict) else f" (got {reprlib.repr(fault['input'])})"
    return f"{subject}: {message}{given}."
