"""The worker processes of `comitia serve`: started with it, replaced if they die, stopped with it."""

import logging
import threading
import time
from ctypes import c_bool
from multiprocessing.process import BaseProcess
from typing import Self

from ..child import SPAWN
from ..names import new_id
from ..settings import Settings
from .process import run

_CHECK_SECONDS = 1.0
_STOP_SECONDS = 15.0

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, settings: Settings, count: int) -> None:
        self._settings = settings
        self._ready = {new_id(): SPAWN.RawValue(c_bool) for _ in range(count)}
        self._processes: dict[str, BaseProcess] = {}
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._replace_dead, name="supervisor", daemon=True)

    def __enter__(self) -> Self:
        for worker_id in self._ready:
            self._start(worker_id)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._watcher.join()
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            process.join(_STOP_SECONDS)
            process.kill()

    def wait_until_started(self) -> bool:
        """False if a worker ends before it was ever ready, which a restart would not mend."""
        while starting := [worker_id for worker_id, flag in self._ready.items() if not flag.value]:
            if any(self._processes[worker_id].exitcode is not None for worker_id in starting):
                return False
            time.sleep(0.01)
        return True

    def _start(self, worker_id: str) -> None:
        process = SPAWN.Process(target=_work, args=(self._settings, worker_id, self._ready[worker_id]))
        process.start()
        self._processes[worker_id] = process

    def _replace_dead(self) -> None:
        while not self._stopping.wait(_CHECK_SECONDS):
            for worker_id, process in self._processes.items():
                # A worker that ended cleanly was told to, as by a Ctrl-C that is about to end this process.
                if process.exitcode and self._ready[worker_id].value:
                    logger.warning("Worker %s ended with code %s; restarting it", worker_id, process.exitcode)
                    # Under the same id, it takes back its own job at once.
                    self._start(worker_id)


def _work(settings: Settings, worker_id: str, ready: c_bool) -> None:
    run(settings, worker_id, lambda: setattr(ready, "value", True))
