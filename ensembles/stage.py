"""Independent parts of a fit, computed by all the processes that share its journal."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import PlainSerializer, SerializationInfo

from ensembles.arrays import Layout
from ensembles.errors import Cancelled
from ensembles.journal import Journal
from ensembles.stored import Stored

_Result = TypeVar("_Result")

_POLL_SECONDS = 0.1
_WORK_PER_PART = 0.5e9
_FEWEST_PARTS, _MOST_PARTS = 32, 1000


class Sharing(NamedTuple):
    """What it takes to keep a stream's results in a journal."""

    result: Any
    """Their type, as a field of a `Stored` class would have it."""
    work: float
    """Counted, of all the items together."""
    inputs: tuple[NDArray[Any], ...]
    """What tells this stream from another at the same place in a fit."""

    def items_per_part(self, n_items: int) -> int:
        n_parts = min(max(int(self.work / _WORK_PER_PART), _FEWEST_PARTS), _MOST_PARTS)
        return -(-n_items // n_parts)


def narrowed_to(dtype: DTypeLike) -> PlainSerializer:
    """Saves an array field in a smaller type whenever that loses nothing. Loading widens it again."""

    def set_aside(array: NDArray[Any], info: SerializationInfo) -> int:
        narrowed = array.astype(dtype)
        return Layout._set_aside(narrowed if np.array_equal(narrowed, array) else array, info)

    return PlainSerializer(set_aside)


class Part(Stored, Generic[_Result]):
    results: list[_Result]
    warnings: list[str]
    ran_out_of_time: bool


@dataclass
class Stage(Generic[_Result]):
    journal: Journal
    name: str
    n_parts: int
    kind: type[Part[_Result]]
    compute: Callable[[int], Part[_Result]]
    lanes: int
    is_over: Callable[[], bool]
    """Whether it is too late to begin parts, so that `compute` would leave their items out."""
    _own: dict[int, Part[_Result]] = field(default_factory=dict)
    _news: threading.Event = field(default_factory=threading.Event)
    _stopping: bool = False

    def help(self) -> None:
        """Compute parts for another process, until none is free."""
        with ThreadPoolExecutor(self.lanes) as pool:
            for lane in [pool.submit(self._work, keep=False) for _ in range(self.lanes)]:
                lane.result()

    def parts(self, check_cancelled: Callable[[], None]) -> Iterator[tuple[Part[_Result], bool]]:
        """Every part in order, and whether it was computed here."""
        if self.journal.helps_with is None:
            self.journal.open(self.name, self.n_parts)
        unfinished = self.journal.unfinished(self.name)
        # A helper only catches up with finished stages, on the way to its own.
        if unfinished is None or (unfinished and self.journal.helps_with):
            raise Cancelled
        with ThreadPoolExecutor(self.lanes) as pool:
            lanes: list[Future[None]] = []
            try:
                for index in range(self.n_parts):
                    while index not in self._own and index in unfinished:
                        if unfinished[index] and self.is_over():
                            break
                        lanes = [lane for lane in lanes if not lane.done() or lane.result()]
                        wanted = min(self.lanes - len(lanes), sum(unfinished.values()))
                        lanes += [pool.submit(self._work, keep=True) for _ in range(wanted)]
                        self._news.wait(_POLL_SECONDS)
                        self._news.clear()
                        check_cancelled()
                        if index not in self._own:
                            unfinished = self.journal.unfinished(self.name) or {}
                    check_cancelled()
                    yield self._take(index, is_saved=index not in unfinished)
            finally:
                self._stopping = True

    def _take(self, index: int, is_saved: bool) -> tuple[Part[_Result], bool]:
        if index in self._own:
            return self._own.pop(index), True
        loaded = self.journal.read(self._key(index), self.kind) if is_saved else None
        return (loaded, False) if loaded else (self.compute(index), True)

    def _work(self, keep: bool) -> None:
        try:
            while not (self._stopping or self.is_over()):
                if (index := self.journal.claim(self.name)) is None:
                    return
                part = self.compute(index)
                self.journal.write(self._key(index), part)
                if keep:
                    self._own[index] = part
                    self._news.set()
                self.journal.finish(self.name, index)
        except BaseException:
            self._stopping = True
            raise

    def _key(self, index: int) -> str:
        return f"{self.name}-{index}"
