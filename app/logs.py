"""One log for every process: lines of JSON, or of text on a terminal, with no secret in them."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from .settings import Settings

REQUEST_ID: ContextVar[bytes] = ContextVar("request_id", default=b"")

_LOADING_SECONDS = 5.0
_BUILT_IN_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_PASSWORD_IN_URL = re.compile(r"://[^:/]*:([^@]+)@|[?&]password=([^&]+)")
_SECRET_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PGPASSWORD")

logger = logging.getLogger(__package__)


def configure_logging() -> None:
    settings = Settings()
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(settings))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logger.setLevel(settings.log_level.upper())
    # DBOS would add a handler of its own to a logger that has none.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
    sys.excepthook = lambda _, error, __: logger.critical("The process failed", exc_info=error)
    threading.excepthook = _log_thread_failure


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        logger.error("A thread failed", exc_info=failure.exc_value)


class Formatter(logging.Formatter):
    """What a call passes as `extra` becomes fields."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._is_text = settings.log_format == "text" if settings.log_format else sys.stderr.isatty()
        self._secrets = sorted(_secrets(settings), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        message = self._masked(record.getMessage())
        trace = self._masked(self.formatException(record.exc_info)) if record.exc_info else ""
        extra = {"request_id": REQUEST_ID.get().decode(), **vars(record)}
        fields = {
            name: value if isinstance(value, int | float) else self._masked(str(value))
            for name, value in extra.items()
            if name not in _BUILT_IN_FIELDS and value != ""
        }
        if self._is_text:
            head = f"{moment.astimezone():%Y-%m-%d %H:%M:%S} {record.levelname:<7} {message}"
            line = "  ".join([head, *(f"{name}={value}" for name, value in fields.items())])
            return f"{line}\n{trace}".rstrip()
        entry = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": message,
        }
        return json.dumps(entry | fields | ({"exception": trace} if trace else {}))

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _secrets(settings: Settings) -> set[str]:
    """Nothing logs these on purpose, but a library's error or a caller's path might hold one."""
    secrets = [key.get_secret_value() for key in settings.keys]
    secrets += [os.environ.get(name, "") for name in _SECRET_VARIABLES]
    secrets += ["".join(groups) for groups in _PASSWORD_IN_URL.findall(settings.database_url or "")]
    return {form for text in secrets if text for form in (text, unquote(text), quote(text, safe=""))}


@contextmanager
def announcing_compilation(purpose: str) -> Iterator[None]:
    """Explain the wait, if kernels take longer to warm than it takes to load them from disk."""
    message = f"Loading or compiling the {purpose} kernels. A machine's first start takes up to a minute."
    timer = threading.Timer(_LOADING_SECONDS, logger.info, [message])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
