from typing import Annotated

from fastapi import APIRouter, Query, Response

from ..jobs.schemas import JobFilter
from ..jobs.tables import Status
from ..models.schemas import ModelFilter
from ..paging import Paging
from ..web.routing import PREFIX, Use
from .rendering import render

router = APIRouter(include_in_schema=False)

_PER_PAGE = 12


@router.get("/")
def overview(use: Use, page: Annotated[int, Query(ge=1, le=1_000_000)] = 1) -> Response:
    window = {"limit": _PER_PAGE, "offset": (page - 1) * _PER_PAGE}
    jobs = use.jobs.page(JobFilter.model_validate(window))
    models = use.models.page(ModelFilter.model_validate(window))
    datasets = use.datasets.page(Paging.model_validate(window))
    # A running job stays in view, however many have been queued behind it.
    running = use.jobs.page(JobFilter(status=Status.RUNNING, limit=_PER_PAGE, offset=0)).items
    jobs.items = list({job.id: job for job in running + jobs.items}.values())
    return render(
        "overview.html",
        api=PREFIX,
        is_signed_in=use.settings.has_keys,
        jobs=jobs,
        models=models,
        datasets=datasets,
        page=page,
        has_older=max(jobs.total, models.total, datasets.total) > page * _PER_PAGE,
        is_busy=not all(job.has_ended for job in jobs.items),
    )
