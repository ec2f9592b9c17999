"""A worker's training processes: one from the start, and another whenever jobs of two lanes overlap."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from ..child import Child
from ..errors import ServiceError
from ..settings import Settings

_CANCEL_GRACE_SECONDS = 0.7
_DEFAULT_MEMORY_SHARE = 0.8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Stopped(Exception):
    """The call was no longer wanted."""


class OutOfMemory(Exception):
    """The process held more than a job may."""


class Trainers:
    def __init__(self, settings: Settings) -> None:
        self.n_jobs = 0
        self._settings = settings
        self._memory_limit = settings.job_memory_bytes or _DEFAULT_MEMORY_SHARE * _total_memory()
        self._all: list[Child] = []
        self._idle = [self._start()]
        self._counting = threading.Lock()
        self._helping = threading.Lock()

    @property
    def are_idle(self) -> bool:
        return not (self.n_jobs or self._helping.locked())

    def wait_until_warm(self, on_tick: Callable[[], None]) -> None:
        self._all[0].call("ping", on_tick=on_tick)

    @contextmanager
    def for_job(self) -> Iterator[Child]:
        with self._counting:
            self.n_jobs += 1
        try:
            # Help for another worker ends once there is a job, and leaves a warm process.
            with self._helping:
                pass
            with self._lend() as child:
                yield child
        finally:
            with self._counting:
                self.n_jobs -= 1

    @contextmanager
    def for_help(self) -> Iterator[Child | None]:
        """None while this worker has a job of its own."""
        with self._helping:
            if self.n_jobs:
                yield None
            else:
                with self._lend() as child:
                    yield child

    def call(self, child: Child, method: str, *arguments: object, is_wanted: Callable[[], bool]) -> Any:
        """`Child.call` within the memory limit. An unwanted call is asked to stop, and soon made to."""
        kill_at = math.inf

        def watch() -> None:
            nonlocal kill_at
            if child.memory() > self._memory_limit:
                raise OutOfMemory(f"{self._memory_limit / 2**20:,.0f} MiB")
            if time.monotonic() > kill_at:
                raise Stopped
            if not (child.gauge.cancelled or is_wanted()):
                child.gauge.cancelled, kill_at = True, time.monotonic() + _CANCEL_GRACE_SECONDS

        try:
            return child.call(method, *arguments, on_tick=watch)
        except (ServiceError, RuntimeError):
            # Such as an outage that it has stopped waiting out.
            if child.gauge.cancelled:
                raise Stopped from None
            raise

    def kill(self) -> None:
        for child in self._all:
            child.kill()

    @contextmanager
    def _lend(self) -> Iterator[Child]:
        with self._counting:
            child = self._idle.pop() if self._idle else self._start()
        try:
            yield child
        finally:
            # What a large job has left behind must not count against the next.
            if child.memory() > self._memory_limit / 2:
                child.kill()
            child.revive()
            self._idle.append(child)

    def _start(self) -> Child:
        self._all.append(Child(f"{__package__}.trainer:Trainer", self._settings))
        return self._all[-1]


def _total_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
