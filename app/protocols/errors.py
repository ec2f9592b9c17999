"""Each protocol has its own shape of error, and its clients can decode no other."""

import re
from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError

from ..web import problems
from ..web.routing import PREFIX

_OPEN_INFERENCE = re.compile(r"/v2(/.*)?", re.DOTALL)
_MLFLOW = re.compile(rf"{PREFIX}/models/[^/]+/(invocations|ping|health|version)")
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    429: "REQUEST_LIMIT_EXCEEDED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}


def reshaped(path: str, problem: Response) -> Response:
    """A problem, as the protocol of this path would put it."""
    is_mlflow = _MLFLOW.fullmatch(path)
    if not (is_mlflow or _OPEN_INFERENCE.fullmatch(path)):
        return problem
    detail = orjson.loads(problem.body)["detail"]
    status = 400 if problem.status_code == 422 else problem.status_code
    code = _MLFLOW_CODES.get(status, "BAD_REQUEST")
    headers = {name: value for name, value in problem.headers.items() if not name.startswith("content-")}
    return JSONResponse(
        {"error_code": code, "message": detail} if is_mlflow else {"error": detail}, status, headers
    )


async def refuse_path_or_method(request: Request, error: Exception) -> Response:
    """For FastAPI's own refusals, which come before any route."""
    return reshaped(request.scope["path"], problems.problem_for(error))


class _ProtocolRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(request)
            except ValidationError as error:
                problem = problems.problem_for(problems.invalid_request(error.errors()))
            except Exception as error:
                problem = problems.problem_for(error)
            return reshaped(self.path, problem)

        return handle


def protocol_router(prefix: str, tag: str, *error_fields: str) -> APIRouter:
    """`error_fields` describe the protocol's errors in OpenAPI."""
    properties = {name: {"type": "string"} for name in error_fields}
    schema = {"type": "object", "properties": properties, "required": list(error_fields)}
    error = {"description": "What went wrong.", "content": {"application/json": {"schema": schema}}}
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_ProtocolRoute,
        responses={"4XX": error, "5XX": error},
    )
