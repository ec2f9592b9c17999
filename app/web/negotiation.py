"""The `Accept` header."""

from contextlib import suppress
from functools import lru_cache

from python_multipart.multipart import parse_options_header

from ..errors import NotAcceptable


@lru_cache(maxsize=128)
def negotiate(accept: bytes, offers: tuple[str, ...]) -> str:
    """The offer that the caller likes best. Of equals, one that it names wins, and then the first."""
    qualities: dict[str, float] = {}
    for entry in (accept.strip() or b"*/*").split(b","):
        pattern, parameters = parse_options_header(entry)
        with suppress(ValueError):
            qualities[pattern.decode().lower()] = float(parameters.get(b"q", 1))

    def rank(offer: str) -> tuple[float, int]:
        patterns = (offer, offer.partition("/")[0] + "/*", "*/*")
        matches = (
            (qualities[name], -vagueness) for vagueness, name in enumerate(patterns) if name in qualities
        )
        return next(matches, (0.0, 0))

    best = max(offers, key=rank)
    if not rank(best)[0] > 0:
        raise NotAcceptable("not_acceptable", f"`Accept` must allow one of {', '.join(offers)}.")
    return best
