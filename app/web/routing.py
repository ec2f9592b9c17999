"""What every resource's routes have in common."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from ensembles.tables import parse_json

from ..services import Services
from .bodies import receive_raw

PREFIX = "/api/v1"

_MAX_JSON_BYTES = 1 << 20


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Use = Annotated[Services, Depends(_services)]


class _ParsedRequest(Request):
    def __init__(self, request: Request, body: bytes) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        super().__init__({**request.scope, "headers": [*headers, (b"content-type", b"application/json")]})
        self._body = body
        self._json = parse_json(body) if body else None


class _JsonRoute(APIRoute):
    """A typed body is JSON whatever its Content-Type says, and is read within limits of size and nesting."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def parse_and_handle(request: Request) -> Response:
            body = await receive_raw(request.receive, request.headers.get("content-length"), _MAX_JSON_BYTES)
            return await handler(_ParsedRequest(request, body))

        return parse_and_handle if self.body_field else handler


def resource_router(resource: str) -> APIRouter:
    return APIRouter(
        prefix=f"{PREFIX}/{resource}",
        tags=[resource],
        route_class=_JsonRoute,
        generate_unique_id_function=lambda route: route.name,
    )
