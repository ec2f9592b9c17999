from typing import Annotated, Literal

from anyio import to_thread
from fastapi import Path, Query, Request, Response

from ..names import Name, Text
from ..pages.report import report_page
from ..paging import Page
from ..web.bodies import BINARY, MODEL_BODY, TEXT, receive_bytes
from ..web.negotiation import negotiate
from ..web.routing import Use, resource_router
from .schemas import (
    Alias,
    AliasTarget,
    Comparison,
    ComparisonRequest,
    Evaluation,
    EvaluationRequest,
    Model,
    ModelFilter,
    Report,
)

router = resource_router("models")

Reference = Annotated[
    str, Path(description="`name` for the newest version, `name:3` for a fixed one, or `name@alias`.")
]
NewName = Annotated[
    Name | None,
    Query(description="The model becomes this name's newest version. The default is a fresh name."),
]
ReportDataset = Annotated[
    Text | None,
    Query(description="A labelled dataset that the model has not seen. The default is its training table."),
]
ReportFormat = Annotated[Literal["json", "html"] | None, Query(description="The default follows `Accept`.")]

_REPORT_TYPES = {"application/json": "json", "text/html": "html"}


@router.get("")
def list_models(wanted: Annotated[ModelFilter, Query()], use: Use) -> Page[Model]:
    """One item for each version."""
    return use.models.page(wanted)


@router.post("", status_code=201, openapi_extra={"requestBody": MODEL_BODY})
async def upload_model(request: Request, use: Use, name: NewName = None) -> Model:
    """Serve a model file that was downloaded, or saved by the library. Nothing in it is executed."""
    content = await receive_bytes(request, use.settings.max_upload_bytes)
    return await to_thread.run_sync(use.models.create, content, name)


@router.get("/{model}")
def get_model(model: Reference, use: Use) -> Model:
    return use.models.get(model)


@router.delete("/{model}", status_code=204)
def delete_model(model: Annotated[str, Path(description="One version, as `name:3`.")], use: Use) -> None:
    """Refused while an alias points at the version. Its number is never used again."""
    use.models.delete(model)


@router.get(
    "/{model}/file",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": BINARY}}},
)
def download_model(model: Reference, use: Use) -> Response:
    """The model as one file, for `POST /models` or the library's `Predictor.load`."""
    row, content = use.cache.read_file(model)
    headers = {"Content-Disposition": f'attachment; filename="{row.name}-{row.version}.comitia"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


@router.post("/{model}/evaluate")
async def evaluate_model(model: Reference, request: EvaluationRequest, use: Use) -> Evaluation:
    """Metrics on a labelled dataset, with bootstrap confidence intervals, beside those of a constant."""
    return await use.analyses.evaluate(model, request.dataset)


@router.post("/{model}/compare")
async def compare_models(model: Reference, request: ComparisonRequest, use: Use) -> Comparison:
    """Whether this model is better than another on the same labelled rows, by more than noise."""
    return await use.analyses.compare(model, request.other, request.dataset)


@router.get("/{model}/report", response_model=Report, responses={200: {"content": {"text/html": TEXT}}})
async def report_on_model(
    model: Reference, request: Request, use: Use, dataset: ReportDataset = None, format: ReportFormat = None
) -> Response:
    """How good the model is and what drives it, as JSON or, in a browser, as a page with plots.

    The first request fits the learner again on part of its table, which can take half a minute.
    """
    accept = request.headers.get("accept", "").encode("latin-1")
    wanted = format or _REPORT_TYPES[negotiate(accept, tuple(_REPORT_TYPES))]
    content = await use.analyses.report(model, dataset)
    if wanted == "html":
        response = await to_thread.run_sync(report_page, content)
    else:
        response = Response(content, media_type="application/json")
    response.headers["Vary"] = "Accept"
    return response


@router.put("/{name}/aliases/{alias}")
def set_alias(name: Name, alias: Name, target: AliasTarget, use: Use) -> Alias:
    """Point `name@alias` at a version. No request fails while an alias moves."""
    return use.models.set_alias(name, alias, target.version)


@router.delete("/{name}/aliases/{alias}", status_code=204)
def delete_alias(name: Name, alias: Name, use: Use) -> None:
    use.models.delete_alias(name, alias)
