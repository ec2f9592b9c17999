"""What a fit needs besides data: its seed, threads, time, and a line to whoever waits for it."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TypeVar, cast

import numpy as np

from ensembles.arrays import Floats
from ensembles.errors import Cancelled
from ensembles.journal import Journal, name_of
from ensembles.stage import Part, Sharing, Stage

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@cache
def available_cores() -> int:
    """The cores that this process may use, its affinity and its container's quota included."""
    from joblib import cpu_count

    return int(cpu_count())


@dataclass
class Monitor:
    """Shared by all parts of one job. The callbacks are called often and from any thread."""

    on_progress: Callable[[float], None] = lambda done: None
    is_cancelled: Callable[[], bool] = lambda: False
    journal: Journal | None = None
    warnings: list[str] = field(default_factory=list)
    ran_out_of_time: bool = False
    _done: float = 0.0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def advance(self, share: float) -> None:
        if self.is_cancelled():
            raise Cancelled
        with self._lock:
            self._done = min(self._done + share, 1.0)
            self.on_progress(self._done)


@dataclass
class Context:
    """One part of a job. Its randomness depends on its place in the job, never on threads or timing."""

    seed: int = 0
    threads: int = field(default_factory=available_cores)
    monitor: Monitor = field(default_factory=Monitor)
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    allowance: float = math.inf
    """The seconds that this part was meant to have. Unlike the deadline, it is safe to plan by."""
    path: tuple[int, ...] = ()
    share: float = 1.0
    """Of the whole job's progress."""
    is_outermost: bool = True
    """Whether no other part of the job runs beside this one."""
    _reported: float = 0.0

    def rng(self) -> np.random.Generator:
        """A new generator, at the start of this part's own stream."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=self.path))

    def report(self, done: float) -> None:
        """Say how much of this part is done, from 0 to 1. Raises `Cancelled`, so call it often."""
        step = max(done - self._reported, 0.0)
        self._reported += step
        self.monitor.advance(step * self.share)

    def warn(self, message: str) -> None:
        if message not in self.monitor.warnings:
            self.monitor.warnings.append(message)

    def out_of_time(self) -> bool:
        """Ask only when there is more to do: a yes is reported to the user."""
        late = time.monotonic() >= self.deadline
        if late:
            self.monitor.ran_out_of_time = True
        return late

    def part(self, key: int, share: float = 0.0, time_share: float = 1.0) -> "Context":
        """A sub-task that reports `share` of this part's progress, within a share of the time left."""
        self._reported += share
        now = time.monotonic()
        deadline = now + (self.deadline - now) * time_share
        return replace(
            self,
            deadline=deadline,
            allowance=self.allowance * time_share,
            path=(*self.path, key),
            share=self.share * share,
            _reported=0.0,
        )

    def journal_for(self, work: float) -> Journal | None:
        """The job's journal, if it has one and this much counted work is worth saving."""
        journal = self.monitor.journal
        return journal if journal and work >= journal.least_work else None

    def map(
        self,
        work: Callable[[_Item, "Context"], _Result],
        items: Sequence[_Item],
        costs: Sequence[float] | None = None,
        optional: bool = False,
        sharing: Sharing | None = None,
    ) -> list[_Result]:
        """Run independent sub-tasks side by side. They make up all of this part's progress."""
        return list(self.stream(work, items, costs, optional, sharing))

    def stream(
        self,
        work: Callable[[_Item, "Context"], _Result],
        items: Sequence[_Item],
        costs: Sequence[float] | None = None,
        optional: bool = False,
        sharing: Sharing | None = None,
    ) -> Iterator[_Result]:
        """`map`, giving the results in order as they come.

        Time is shared out by cost. If the items are `optional`, each may use all of it instead, and those
        not begun when it is over are left out, except for the first. With `sharing`, the outermost stream of
        a long job goes through its journal.
        """
        amounts = np.ones(len(items)) if costs is None else np.asarray(costs, np.float64)
        shares, amounts_left = amounts / amounts.sum(), np.cumsum(amounts[::-1])[::-1]
        lanes = max(min(self.threads, len(items)), 1)

        def run(index: int) -> list[_Result]:
            if optional and index > 0 and self.out_of_time():
                return []
            time_share = 1.0 if optional else min(lanes * amounts[index] / amounts_left[index], 1.0)
            part = self.part(index, float(shares[index]), float(time_share))
            part.allowance = self.allowance * float(shares[index])
            part.threads = max(int(self.threads * shares[index] + 0.5), 1)
            part.is_outermost = self.is_outermost and len(items) == 1
            result = work(items[index], part)
            part.report(1.0)
            return [result]

        if sharing and self.is_outermost and len(items) > 1 and (journal := self.journal_for(sharing.work)):
            yield from self._share(run, shares, lanes, optional, sharing, journal)
        else:
            for results in _stream_threads(_until_one_fails(run), range(len(items)), lanes):
                yield from results

    def _share(
        self,
        run: Callable[[int], list[_Result]],
        shares: Floats,
        lanes: int,
        optional: bool,
        sharing: Sharing,
        journal: Journal,
    ) -> Iterator[_Result]:
        monitor, blocks = self.monitor, row_blocks(len(shares), sharing.items_per_part(len(shares)))
        kind = cast(type[Part[_Result]], Part.__class_getitem__(sharing.result))

        def compute(index: int) -> Part[_Result]:
            results = [result for item in range(len(shares))[blocks[index]] for result in run(item)]
            return kind.model_construct(
                results=results, warnings=monitor.warnings.copy(), ran_out_of_time=monitor.ran_out_of_time
            )

        def is_over() -> bool:
            return optional and time.monotonic() >= self.deadline

        stage = Stage(journal, name_of(self.path, sharing.inputs), len(blocks), kind, compute, lanes, is_over)
        if stage.name == journal.helps_with:
            self.deadline -= journal.lateness
            stage.help()
            raise Cancelled
        for block, (part, is_own) in zip(blocks, stage.parts(lambda: self.report(0.0)), strict=True):
            if not is_own:
                monitor.ran_out_of_time |= part.ran_out_of_time
                for message in part.warnings:
                    self.warn(message)
                self.part(block.start, float(shares[block].sum())).report(1.0)
            yield from part.results


def _until_one_fails(run: Callable[[int], list[_Result]]) -> Callable[[int], list[_Result]]:
    failed = threading.Event()

    def guarded(index: int) -> list[_Result]:
        try:
            return [] if failed.is_set() else run(index)
        except BaseException:
            failed.set()
            raise

    return guarded


def map_threads(work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int) -> list[_Result]:
    """For work that releases the GIL. Results keep the order of the items."""
    return list(_stream_threads(work, items, threads))


def _stream_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> Iterator[_Result]:
    if threads == 1 or len(items) <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items)


def row_blocks(n_rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
