"""Where a long fit keeps what it has finished, so that it can resume and other processes can join in.

A part of a fit gives the same result wherever it runs. So whoever runs the same fit may compute any part
that nobody else has, and a part that is lost or damaged is simply computed again.
"""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ensembles.archive import pack, unpack
from ensembles.errors import InputError
from ensembles.stored import Stored

_State = TypeVar("_State", bound=Stored)

_WORK_PER_SAVING = 20
"""Between two checkpoints, at least this many times as long as the last one took to save."""


class Journal(ABC):
    """Of one fit: one table, spec and seed. A stage is a list of independent parts. Any thread may call."""

    least_work: float = 1e9
    """Counted work below which a stage or a run is not worth saving."""
    interval: float = 5.0
    """Seconds between the checkpoints of a run that cannot be split."""
    helps_with: str | None = None
    """Set in a helper, whose fit raises `Cancelled` once this stage has no part left to claim."""
    lateness: float = 0.0
    """Seconds by which a helper started after the fit that it helps, and so has less of the time limit."""

    @abstractmethod
    def save(self, key: str, content: bytes) -> None:
        """Replace what the key holds, if that can be done."""

    @abstractmethod
    def load(self, key: str) -> bytes | None: ...

    @abstractmethod
    def open(self, stage: str, n_parts: int) -> None:
        """Offer a stage's parts, unless an earlier run has."""

    @abstractmethod
    def claim(self, stage: str) -> int | None:
        """Take the first free part. It becomes free again if this process dies before it is finished."""

    @abstractmethod
    def finish(self, stage: str, part: int) -> None: ...

    @abstractmethod
    def unfinished(self, stage: str) -> dict[int, bool] | None:
        """Whether each unfinished part is free. None if the stage was never opened."""

    def write(self, key: str, state: Stored) -> None:
        self.save(key, pack(state))

    def read(self, key: str, kind: type[_State]) -> _State | None:
        if content := self.load(key):
            with suppress(InputError):
                return unpack(content, kind)
        return None


def name_of(path: tuple[int, ...], inputs: Iterable[NDArray[Any]]) -> str:
    """Work is shared only where its place in the fit, its inputs and the engine's code all agree."""
    digest = hashlib.sha256(_release() + repr(path).encode())
    for array in inputs:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:24]


@cache
def _release() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class Checkpoint(Generic[_State]):
    """The latest state of a run whose steps depend on each other. Without a journal, it does nothing."""

    def __init__(self, journal: Journal | None, name: Callable[[], str], kind: type[_State]) -> None:
        self._journal, self._kind = journal, kind
        self._key = name() if journal else ""
        self._due = time.monotonic() + (journal.interval if journal else 0)

    def latest(self) -> _State | None:
        return self._journal.read(self._key, self._kind) if self._journal else None

    def offer(self, state: Callable[[], _State]) -> None:
        if self._journal and (started := time.monotonic()) >= self._due:
            self._journal.write(self._key, state())
            now = time.monotonic()
            self._due = now + max(self._journal.interval, _WORK_PER_SAVING * (now - started))
