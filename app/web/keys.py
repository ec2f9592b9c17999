"""API keys, and the cookies that stand for them in a browser."""

import hmac
import time

from ..settings import Settings
from .policy import Access

COOKIE = "comitia_session"
SESSION_SECONDS = 12 * 3600


class Keys:
    def __init__(self, settings: Settings) -> None:
        # A key that is listed twice keeps the later, narrower grant.
        self._grants = {
            key.get_secret_value().encode(): access
            for keys, access in (
                (settings.api_keys, Access.FULL),
                (settings.prediction_keys, Access.PREDICTION),
                (settings.metrics_keys, Access.METRICS),
            )
            for key in keys
        }

    def grant(self, offered: bytes) -> Access | None:
        """Takes the same time whichever key matches, and however nearly."""
        granted = None
        for key, access in self._grants.items():
            if hmac.compare_digest(offered, key):
                granted = access
        return granted

    def grant_session(self, cookie: str) -> Access | None:
        expiry = cookie.partition(".")[0]
        for key, access in self._grants.items():
            if hmac.compare_digest(cookie.encode(), _signed(key, expiry).encode()):
                return access if int(expiry) > time.time() else None
        return None


def session_cookie(key: bytes) -> str:
    """Signed with the key but not holding it, so every node honours it until the key is withdrawn."""
    return _signed(key, str(int(time.time()) + SESSION_SECONDS))


def _signed(key: bytes, expiry: str) -> str:
    return f"{expiry}.{hmac.digest(key, f'{COOKIE} {expiry}'.encode(), 'sha256').hex()}"
