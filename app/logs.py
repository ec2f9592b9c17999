"""One log format for every process."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOADING_SECONDS = 5.0

logger = logging.getLogger(__package__)


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logger.setLevel(logging.INFO)


@contextmanager
def announcing_compilation(purpose: str) -> Iterator[None]:
    """Explain the wait, if kernels take longer to warm than it takes to load them from disk."""
    message = (
        f"Compiling the {purpose} kernels for this machine. That happens once, and takes up to a minute."
    )
    timer = threading.Timer(_LOADING_SECONDS, logger.info, [message])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
