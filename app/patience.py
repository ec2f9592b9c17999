"""Waiting out an outage of the database or the blob store, so that it costs no work."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import exc as sql

from .errors import Unavailable

_RETRY_SECONDS = 0.5

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)


def patiently(action: Callable[[], _Result], give_up: Callable[[], bool]) -> _Result:
    """The action may have taken effect though it failed, so it must be safe to repeat."""
    has_warned = False
    while True:
        try:
            return action()
        except Exception as error:
            if not _is_outage(error) or give_up():
                raise
            if not has_warned:
                logger.warning("Waiting for storage: %s", getattr(error, "orig", error))
                has_warned = True
            time.sleep(_RETRY_SECONDS)


def _is_outage(error: Exception) -> bool:
    lost_connection = isinstance(error, sql.DBAPIError) and error.connection_invalidated
    return lost_connection or isinstance(error, Unavailable | sql.OperationalError | sql.TimeoutError)
