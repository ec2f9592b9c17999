"""Whether a request may pass. Every request is judged here, by its headers alone."""

import re
from functools import lru_cache
from ipaddress import ip_address

from starlette.requests import cookie_parser

from ..errors import Forbidden, Unauthorized
from ..settings import Settings
from .keys import COOKIE, Keys
from .policy import Access

Headers = dict[bytes, bytes]

_PORT = re.compile(rb":\d*\Z")


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._keys = Keys(settings) if settings.has_keys else None
        self._allowed_hosts = settings.allowed_hosts

    def check(self, method: str, headers: Headers, needed: Access) -> None:
        if b"origin" in headers or b"sec-fetch-site" in headers:
            self._check_site(method, headers)
        if self._keys is None:
            self._check_host(headers)
        elif needed is not Access.PUBLIC:
            _check_key(self._keys, headers, needed)

    def _check_host(self, headers: Headers) -> None:
        """Another site can point its own name at this machine, but its pages then send that name."""
        host = headers.get(b"host", b"localhost")
        if not _is_loopback(host) and _name_of(host) not in self._allowed_hosts:
            raise Forbidden(
                "host_not_allowed",
                f"Without keys, this server answers only as localhost, not as {_name_of(host)[:100]!r}. "
                "If that is your reverse proxy, add it to COMITIA_ALLOWED_HOSTS.",
            )

    def _check_site(self, method: str, headers: Headers) -> None:
        """Only browsers send these headers, and no page can forge them."""
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        follows_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        if site == b"same-origin":
            return
        if origin is None:
            is_allowed = site == b"none" or follows_link
        else:
            # Over plain HTTP to another machine, a browser sends `Origin` alone.
            host = origin.partition(b"://")[2]
            is_allowed = not site and (host == headers.get(b"host") or _name_of(host) in self._allowed_hosts)
        if not is_allowed:
            raise Forbidden(
                "cross_site_request",
                "Pages of other sites may not call this server. If the page is this server's own, behind a "
                "reverse proxy, add the proxy's name to COMITIA_ALLOWED_HOSTS.",
            )


def _check_key(keys: Keys, headers: Headers, needed: Access) -> None:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        granted = keys.grant(key.strip())
        if granted is None:
            raise Unauthorized("invalid_key", "This server does not know that key.")
    else:
        cookies = cookie_parser(headers.get(b"cookie", b"").decode("latin-1"))
        granted = keys.grant_session(cookies.get(COOKIE, ""))
        if granted is None:
            raise Unauthorized("key_required", "Send an API key, as the header `Authorization: Bearer KEY`.")
    if needed not in granted:
        raise Forbidden(
            "key_not_permitted",
            f"That key is limited to {str(granted.name).lower()}. This needs one from COMITIA_API_KEYS.",
        )


def _name_of(host: bytes) -> str:
    return _PORT.sub(b"", host).decode("latin-1").lower()


@lru_cache(maxsize=32)
def _is_loopback(host: bytes) -> bool:
    name = _name_of(host)
    try:
        return ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name == "localhost"
