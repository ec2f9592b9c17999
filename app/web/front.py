"""Every request passes here first, to be given an id, judged, counted and logged.

It is raw ASGI, because a small prediction takes less time than one of Starlette's middlewares.
"""

import logging
import re
from collections.abc import Awaitable
from random import getrandbits
from time import perf_counter

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..counters import Counters
from ..errors import ServiceError, Unauthorized
from ..logs import REQUEST_ID
from ..protocols.errors import reshaped
from .guard import Guard, Headers
from .policy import Access, Route, RouteTable
from .problems import problem_for
from .sign_in import sign_in_page

_CLIENT_LEFT = 499
_OWN_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_BROWSER_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]

logger = logging.getLogger(__name__)


class Front:
    def __init__(self, app: ASGIApp, routes: RouteTable, guard: Guard, counters: Counters) -> None:
        self._app = app
        self._find_route = routes.find
        self._guard = guard
        self._counters = counters
        self._logs_all = logger.isEnabledFor(logging.DEBUG)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()
        method, headers = scope["method"], dict(scope["headers"])
        route = self._find_route(method, scope["path"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _OWN_ID.fullmatch(request_id):
            request_id = b"%016x" % getrandbits(64)
        REQUEST_ID.set(request_id)
        status = _CLIENT_LEFT

        def send_labelled(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
                if method == "GET":
                    message["headers"] += _BROWSER_HEADERS
            return send(message)

        app = self._app
        try:
            self._guard.check(method, headers, route.access)
        except ServiceError as error:
            app = _refusal(error, scope, headers)
        try:
            await app(scope, receive, send_labelled)
        finally:
            seconds = perf_counter() - started
            self._counters.count(route.position, status, seconds)
            # A line costs as much as a small prediction, and probes and scrapes would drown the rest.
            is_routine = status < 400 or (status == 503 and route.access is Access.PUBLIC)
            if route.access is Access.FULL or not is_routine or self._logs_all:
                _log(scope, route, status, seconds)


def _refusal(error: ServiceError, scope: Scope, headers: Headers) -> Response:
    wants_page = scope["method"] == "GET" and headers.get(b"accept", b"").startswith(b"text/html")
    if wants_page and isinstance(error, Unauthorized):
        return sign_in_page(scope["raw_path"].decode())
    return reshaped(scope["path"], problem_for(error))


def _log(scope: Scope, route: Route, status: int, seconds: float) -> None:
    """Never the query or a header, where a caller may have put a key."""
    path, client = scope["raw_path"][:200].decode(), scope["client"] and scope["client"][0]
    fields = {"route": route.template, "status": status, "ms": round(seconds * 1e3, 1), "client": client}
    logger.info("%s %s", scope["method"], path, extra=fields)
