"""Threads that run one kernel together and meet at barriers, which is far quicker than a pool's hand-over."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import NamedTuple

import numpy as np

from ensembles.arrays import Integers
from ensembles.compiled import step
from ensembles.context import available_cores
from ensembles.trees.machine import load_acquire, store_release, yield_core

_SPACING = 16  # Counters 128 bytes apart never share a cache line.
_SPINS_BEFORE_YIELDING = 20_000


class Seat(NamedTuple):
    rank: int
    size: int
    arrivals: Integers


@step
def meet(seat: Seat) -> None:
    """Wait until the whole team is here; what each wrote before is then visible to all."""
    arrival = seat.arrivals[seat.rank * _SPACING] + 1
    store_release(seat.arrivals, seat.rank * _SPACING, arrival)
    spins = 0
    for other in range(seat.size):
        while load_acquire(seat.arrivals, other * _SPACING) < arrival:
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                yield_core()


class Team:
    """A member that loses its core stalls all the others, so the team sits out while the machine is busy.

    That cannot change a result: team kernels give the same bits at any size.
    """

    def __init__(self) -> None:
        self._solo_until = 0.0

    def size(self, wanted: int) -> int:
        return 1 if time.monotonic() < self._solo_until else max(min(wanted, available_cores()), 1)

    def run(self, size: int, work: Callable[[Seat], None]) -> None:
        """`work` must not fail on the way, or the others would wait for ever: allocate beforehand."""
        arrivals = np.zeros(size * _SPACING, np.int64)
        if size == 1:
            work(Seat(0, 1, arrivals))
            return
        all_started = Barrier(size)

        def take_seat(rank: int) -> float:
            all_started.wait()
            began, began_on_core = time.monotonic(), time.thread_time()
            work(Seat(rank, size, arrivals))
            return (time.monotonic() - began) - (time.thread_time() - began_on_core)

        start = time.monotonic()
        with ThreadPoolExecutor(size - 1) as pool:
            try:
                others = [pool.submit(take_seat, rank) for rank in range(1, size)]
                stalled = max(take_seat(0), *(other.result() for other in others))
            finally:
                all_started.abort()
        if stalled > max(0.3 * (time.monotonic() - start), 0.004):
            self._solo_until = time.monotonic() + 10 * stalled
