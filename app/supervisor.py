"""The other processes of `comitia serve`: started with it, replaced if they die, stopped with it."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from ctypes import c_bool
from multiprocessing.process import BaseProcess
from typing import Self

from .child import SPAWN

Task = Callable[[Callable[[], object]], None]
"""A process's whole life. It is given a function to call once it is ready."""

_CHECK_SECONDS = 1.0
_STOP_SECONDS = 15.0

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self._tasks = tasks
        self._ready = {name: SPAWN.RawValue(c_bool) for name in tasks}
        self._processes: dict[str, BaseProcess] = {}
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._replace_dead, name="supervisor", daemon=True)

    def __enter__(self) -> Self:
        for name in self._tasks:
            self._start(name)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.ask_to_stop()
        for process in self._processes.values():
            process.join(_STOP_SECONDS)
            process.kill()

    def wait_until_started(self) -> None:
        """A process that ends before it was ever ready has a fault that a restart would not mend."""
        while starting := [name for name, flag in self._ready.items() if not flag.value]:
            for name in starting:
                if self._processes[name].exitcode is not None:
                    raise RuntimeError(f"{name} ended as it started")
            time.sleep(0.01)

    def ask_to_stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self._watcher.join()
            for process in self._processes.values():
                process.terminate()

    def _start(self, name: str) -> None:
        process = SPAWN.Process(target=_run, args=(self._tasks[name], self._ready[name]))
        process.start()
        self._processes[name] = process

    def _replace_dead(self) -> None:
        while not self._stopping.wait(_CHECK_SECONDS):
            for name, process in self._processes.items():
                # A process that ended cleanly was told to, as by a Ctrl-C that is about to end this one.
                if process.exitcode and self._ready[name].value:
                    logger.warning("%s ended with code %s; restarting it", name, process.exitcode)
                    self._start(name)


def _run(task: Task, ready: c_bool) -> None:
    try:
        task(lambda: setattr(ready, "value", True))
    except Exception:
        # multiprocessing would print the error past the log, and so past its masking of secrets.
        logger.exception("The process failed")
        raise SystemExit(1) from None
