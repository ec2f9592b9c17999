"""Requests, which are repeated only where that cannot do a thing twice."""

import json
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from .errors import ComitiaError, Unreachable

_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# The server has declined to act; or a proxy does not know whether it has.
_DECLINED, _UNCERTAIN = (429, 503), (502, 504)
_PAGE = 1000
_API = "/api/v1"


class Connection:
    def __init__(self, url: str, api_key: str | None, timeout: float, patience: float) -> None:
        url = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix(_API)
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {_checked(api_key)}"} if api_key else {},
                timeout=httpx.Timeout(timeout, connect=10),
                # A proxy that the environment names could not reach this machine's own server.
                mounts={f"all://{host}": None for host in ("127.0.0.1", "localhost", "[::1]")},
            )
        except httpx.InvalidURL as error:
            raise ComitiaError("invalid_url", f"The server's address is no URL: {error}.") from None
        self.url = str(httpx.URL(url).copy_with(userinfo=b""))
        self._patience = patience
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, *path: str, **request: Any) -> Any:
        """`send`, for an answer in JSON."""
        return self.send(method, *path, **request).json()

    def abandon(self, method: str, *path: str) -> None:
        """One try to clean up, whose failure must not hide the reason for it."""
        with suppress(httpx.TransportError):
            self._http.request(method, _joined(_API, path), timeout=5)

    def pages(self, resource: str, **query: object) -> Iterator[Any]:
        for offset in count(0, _PAGE):
            items = self.call("GET", resource, query={**query, "limit": _PAGE, "offset": offset})["items"]
            yield from items
            if len(items) < _PAGE:
                return

    def send(
        self,
        method: str,
        *path: str,
        body: bytes | Path | Mapping[str, object] | None = None,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = False,
        api: str = _API,
    ) -> httpx.Response:
        """`repeatable` says that a POST does no harm if it arrives twice."""
        repeatable = repeatable or method in ("GET", "PUT")
        url = _joined(api, path)
        parameters = {name: _as_text(value) for name, value in (query or {}).items() if value is not None}
        content = _as_json(body).encode() if isinstance(body, Mapping) else body
        deadline, pause = time.monotonic() + self._patience, 0.1
        while True:
            wait = pause * random.uniform(0.5, 1)
            try:
                with content.open("rb") if isinstance(content, Path) else nullcontext(content) as stream:
                    response = self._http.request(
                        method, url, content=stream, params=parameters, headers=headers
                    )
            except httpx.TransportError as error:
                failure: ComitiaError = Unreachable(
                    "unreachable", f"No answer came from {self.url} ({error})."
                )
                # A server that has never answered is more likely absent than restarting.
                may_retry = self._has_answered if isinstance(error, _NOT_SENT) else repeatable
            else:
                self._has_answered = True
                # A response and its spent stream hold each other, and so both bodies, until a collection.
                response.stream = httpx.ByteStream(b"")
                if response.is_success:
                    return response
                failure, status = _refusal(response, self.url), response.status_code
                may_retry = status in _DECLINED or (repeatable and status in _UNCERTAIN)
                with suppress(KeyError, ValueError):
                    wait += max(int(response.headers["retry-after"]), 0)
            if not may_retry or time.monotonic() + wait > deadline:
                raise failure
            time.sleep(wait)
            pause = min(2 * pause, 5)


def _joined(api: str, path: Sequence[str]) -> str:
    """The server would take an escaped slash for a real one, and so reach another route."""
    for part in path:
        if "/" in part or not part.strip("."):
            raise ComitiaError("invalid_reference", f"{part!r} is no name, id or reference.")
    return "/".join([api, *(quote(part, safe=":@") for part in path)])


def _checked(api_key: str) -> str:
    """The HTTP library's own complaint would quote the key."""
    key = api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ComitiaError("invalid_api_key", "The API key holds characters that no header can.")
    return key


def _refusal(response: httpx.Response, url: str) -> ComitiaError:
    try:
        problem = response.json()
        return ComitiaError(problem["code"], problem["detail"], response.status_code)
    except (ValueError, KeyError, TypeError):
        detail = f"{url} answered {response.status_code} {response.reason_phrase}, and not as Comitia does."
        return ComitiaError("unexpected_answer", detail, response.status_code)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: object) -> str:
    """The server takes the bare `NaN` and `Infinity` that this writes."""
    return json.dumps(value, default=_plain, separators=(",", ":"))


def _plain(value: Any) -> object:
    """For the values that rows and learners bring from numpy, pandas and the engine."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Decimal):
        return float(value)
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        return str(value)
    for method in ("isoformat", "tolist", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
