"""Who may call which route. A route that says nothing needs a full key."""

from collections.abc import Callable
from enum import Flag, auto
from functools import lru_cache
from typing import NamedTuple, TypeVar

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

_Handler = TypeVar("_Handler", bound=Callable[..., object])


class Access(Flag):
    """What a route needs, and what a key grants."""

    PUBLIC = 0
    PREDICTION = auto()
    METRICS = auto()
    MANAGEMENT = auto()
    FULL = PREDICTION | METRICS | MANAGEMENT


def open_to(access: Access) -> Callable[[_Handler], _Handler]:
    def mark(handler: _Handler) -> _Handler:
        vars(handler)["access"] = access
        return handler

    return mark


def access_of(handler: object) -> Access:
    return getattr(handler, "access", Access.FULL)


class Route(NamedTuple):
    position: int
    method: str
    template: str
    access: Access


class RouteTable:
    """The application's routes in the order in which it tries them, and then one for all other requests."""

    def __init__(self, app: FastAPI) -> None:
        declared = [
            (method, context)
            for context in iter_route_contexts(app.routes)
            for method in sorted(context.methods or ())
            if method != "HEAD"
        ]
        self.routes = [
            Route(position, method, context.path or "", access_of(context.endpoint))
            for position, (method, context) in enumerate(declared)
        ]
        self.routes.append(Route(len(declared), "other", "other", Access.FULL))
        self._patterns = [context.path_regex for _, context in declared]
        self.find = lru_cache(maxsize=256)(self._find)

    def _find(self, method: str, path: str) -> Route:
        method = "GET" if method == "HEAD" else method
        for route, pattern in zip(self.routes, self._patterns, strict=False):
            if route.method == method and pattern.match(path):
                return route
        return self.routes[-1]
