"""What the API processes have done, in memory that all of them see. Each writes only its own part.

prometheus-client shares counts through locks and files, which would slow every small prediction.
"""

import ctypes
from bisect import bisect_left

from .child import SPAWN

BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, float("inf"))
"""The upper ends of the latency buckets, in seconds."""

_MOST_ROUTES = 128


class RouteCounts(ctypes.Structure):
    _fields_ = (
        ("by_status", ctypes.c_uint64 * 600),
        ("by_bucket", ctypes.c_uint64 * len(BOUNDS)),
        ("seconds", ctypes.c_double * 1),
    )


class ProcessCounts(ctypes.Structure):
    _fields_ = (
        ("routes", RouteCounts * _MOST_ROUTES),
        ("loaded_models", ctypes.c_uint64),
        ("loaded_bytes", ctypes.c_uint64),
    )


class Counters:
    """One process's view. A process that replaces a dead one counts on from where that one stopped."""

    def __init__(self, processes: list[ProcessCounts], own: int) -> None:
        self.processes = processes
        self.own = processes[own]
        self._routes = [(route.by_status, route.by_bucket, route.seconds) for route in self.own.routes]

    @staticmethod
    def allocate(n_processes: int) -> list[ProcessCounts]:
        return [SPAWN.RawValue(ProcessCounts) for _ in range(n_processes)]

    def count(self, route: int, status: int, seconds: float) -> None:
        by_status, by_bucket, total = self._routes[route]
        by_status[status] += 1
        by_bucket[bisect_left(BOUNDS, seconds)] += 1
        total[0] += seconds
