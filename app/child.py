"""A warm process for heavy work, whose crash or hunger for memory costs its parent nothing."""

import ctypes
import multiprocessing
import os
import pkgutil
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from .errors import ServiceError, as_storage_full
from .logs import configure_logging

SPAWN = multiprocessing.get_context("spawn")

_TICK_SECONDS = 0.1
_NICENESS = 10


class Crashed(Exception):
    """The process ended in the middle of a call."""


class Gauge(ctypes.Structure):
    """Memory that both sides see, cheap enough to touch between any two kernel calls."""

    _fields_ = (("progress", ctypes.c_double), ("cancelled", ctypes.c_bool))
    progress: float
    cancelled: bool


class Child:
    """Runs one call at a time on an object that `factory(gauge, *arguments)` makes in another process.

    The factory is given as `module:name`, so that the parent need not import it.
    """

    def __init__(self, factory: str, *arguments: object) -> None:
        self.gauge: Gauge = SPAWN.RawValue(Gauge)
        self._arguments = (factory, self.gauge, *arguments)
        self._start()

    def _start(self) -> None:
        self._pipe, far_end = SPAWN.Pipe()
        self._process = SPAWN.Process(target=_serve, args=(far_end, *self._arguments), daemon=True)
        self._process.start()
        far_end.close()

    def call(self, method: str, *arguments: object, on_tick: Callable[[], None] = lambda: None) -> Any:
        """Raises the method's `ServiceError`, a `RuntimeError` for any other fault, or `Crashed`."""
        self.revive()
        self.gauge.progress, self.gauge.cancelled = 0.0, False
        try:
            self._pipe.send((method, arguments))
            while not self._pipe.poll(_TICK_SECONDS):
                on_tick()
            result = self._pipe.recv()
        except (EOFError, ConnectionError):
            self.kill()
            raise Crashed(f"exit code {self._process.exitcode}") from None
        except BaseException:
            # Its answer must not reach the next call.
            self.kill()
            raise
        if isinstance(result, Exception):
            raise result
        return result

    def revive(self) -> None:
        if not self._process.is_alive():
            self._start()

    def memory(self) -> int:
        """Resident bytes."""
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:
            return 0

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


def when_parent_dies(action: Callable[[], object]) -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            action()

    threading.Thread(target=watch, name="parent", daemon=True).start()


def _serve(pipe: Connection, factory: str, *arguments: object) -> None:
    when_parent_dies(lambda: os._exit(1))
    # Ctrl-C reaches the whole process group, and the parent decides what follows from it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # When Linux runs out of memory, this process should go before its parent.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    if os.name == "posix":
        os.nice(_NICENESS)
    configure_logging()
    target = pkgutil.resolve_name(factory)(*arguments)
    while True:
        try:
            method, arguments = pipe.recv()
        except (EOFError, ConnectionError):
            return
        try:
            pipe.send(getattr(target, method)(*arguments))
        except ServiceError as error:
            pipe.send(error)
        except Exception as error:
            pipe.send(as_storage_full(error) or RuntimeError(traceback.format_exc()))
