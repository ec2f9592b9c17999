"""Prometheus metrics. Labels come from the route table and fixed lists, never from a request."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ..counters import BOUNDS, Counters
from ..monitoring import Workload
from .policy import Access, RouteTable, open_to
from .routing import Use

router = APIRouter(tags=["health"])


@router.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
@open_to(Access.METRICS)
async def metrics(request: Request, use: Use) -> Response:
    """In Prometheus's text format, summed over the processes of this node."""
    workload, has_blobs = await asyncio.gather(use.monitoring.workload(), use.monitoring.has_blobs())
    scrape = _Scrape(request.app.state.routes, request.app.state.counters, workload, has_blobs)
    return Response(generate_latest(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Scrape(Collector):
    table: RouteTable
    counters: Counters
    workload: Workload | None
    has_blobs: bool | None

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        processes = self.counters.processes
        models, size = sum(p.loaded_models for p in processes), sum(p.loaded_bytes for p in processes)
        yield GaugeMetricFamily("comitia_loaded_models", "Models in the processes' caches.", models)
        yield GaugeMetricFamily("comitia_loaded_model_bytes", "The memory that those models hold.", size)
        yield from self._storage()

    def _requests(self) -> Iterator[Metric]:
        labels = ["method", "route"]
        requests = CounterMetricFamily("comitia_requests", "Requests that ended.", labels=[*labels, "status"])
        durations = HistogramMetricFamily(
            "comitia_request_duration_seconds", "From the headers to the answer's end.", labels=labels
        )
        for route in self.table.routes:
            parts = [process.routes[route.position] for process in self.counters.processes]
            at_most = np.sum([part.by_bucket for part in parts], axis=0).cumsum()
            if not at_most[-1]:
                continue
            buckets = list(zip(map(floatToGoString, BOUNDS), at_most.tolist(), strict=True))
            durations.add_metric([route.method, route.template], buckets, sum(p.seconds[0] for p in parts))
            by_status = np.sum([part.by_status for part in parts], axis=0)
            for status in np.flatnonzero(by_status):
                requests.add_metric([route.method, route.template, str(status)], by_status[status])
        yield from (requests, durations)

    def _storage(self) -> Iterator[Metric]:
        work = self.workload
        yield GaugeMetricFamily("comitia_database_up", "Whether the database answers.", work is not None)
        yield GaugeMetricFamily("comitia_blobs_up", "Whether the blobs answer.", bool(self.has_blobs))
        if work is None:
            return
        jobs = GaugeMetricFamily("comitia_jobs", "Jobs of the whole installation.", labels=["status"])
        for status, count in work.jobs.items():
            jobs.add_metric([status], count)
        yield jobs
        yield GaugeMetricFamily("comitia_queue_wait_seconds", "Of the oldest queued job.", work.wait_seconds)
        yield GaugeMetricFamily("comitia_workers", "Workers of the whole installation.", work.workers)
