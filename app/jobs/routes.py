from collections.abc import AsyncIterable
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Header, Query
from fastapi.sse import EventSourceResponse

from ..names import Text
from ..paging import Page
from ..web.routing import Use, resource_router
from .schemas import Job, JobFilter, JobRequest

router = resource_router("jobs")

Wait = Annotated[
    float, Query(ge=0, le=600, description="Hold the answer until the job ends, or this many seconds pass.")
]
IdempotencyKey = Annotated[
    Text | None,
    Header(alias="Idempotency-Key", description="A retry with the same key gets the same job, not a second."),
]


@router.post("", status_code=202)
async def submit_job(request: JobRequest, use: Use, wait: Wait = 0, key: IdempotencyKey = None) -> Job:
    """Train a model in the background. What can be known to be wrong now is refused now.

    There is an example for each method. The *Schema* tab describes every method's parameters under `learner`.
    """
    job = await to_thread.run_sync(use.jobs.submit, request, key)
    return await use.jobs.wait(job.id, wait) if wait else job


@router.get("")
def list_jobs(wanted: Annotated[JobFilter, Query()], use: Use) -> Page[Job]:
    return use.jobs.page(wanted)


@router.get("/{job}")
async def get_job(job: Text, use: Use, wait: Wait = 0) -> Job:
    return await use.jobs.wait(job, wait)


@router.post("/{job}/cancel")
def cancel_job(job: Text, use: Use) -> Job:
    """A cancelled job publishes no model."""
    return use.jobs.cancel(job)


def _existing(job: Text, use: Use) -> Job:
    """A dependency, because a stream that has begun can no longer answer 404."""
    return use.jobs.get(job)


@router.get("/{job}/events", response_class=EventSourceResponse)
async def follow_job(found: Annotated[Job, Depends(_existing)], use: Use) -> AsyncIterable[Job]:
    """Server-sent events: the job as it is now, and again at each change until it ends."""
    async for job in use.jobs.follow(found.id):
        yield job
