"""The Open Inference Protocol over REST, as KServe, Triton and MLServer speak it."""

import re
from collections.abc import Callable
from importlib import metadata
from itertools import count
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import Header, Request, Response

from ..models.schemas import ModelFilter
from ..web.bodies import BINARY, TEXT, receive_raw
from ..web.policy import Access, open_to
from ..web.routing import Use
from .errors import protocol_router
from .inference import Inference, decompressed, describe

router = protocol_router("/v2", "open inference protocol", "error")

_Handler = TypeVar("_Handler", bound=Callable[..., object])

_PAGE = 1000
_CONTENT = {"application/json": {"schema": {"type": "object"}}, "application/octet-stream": BINARY}


def _model_route(method: str, suffix: str = "", **description: Any) -> Callable[[_Handler], _Handler]:
    """Each route of a model comes with a version and without."""

    def add(handler: _Handler) -> _Handler:
        for path in ("/models/{model}", "/models/{model}/versions/{version}"):
            parameters = [
                {"name": name, "in": "path", "required": True, **TEXT}
                for name in re.findall(r"{(\w+)}", path)
            ]
            extra = {"parameters": parameters, **description}
            router.add_api_route(path + suffix, handler, methods=[method], openapi_extra=extra)
        return open_to(Access.PREDICTION)(handler)

    return add


@router.get("")
@open_to(Access.PREDICTION)
async def server_metadata() -> dict[str, Any]:
    return {"name": "comitia", "version": metadata.version("comitia"), "extensions": ["binary_tensor_data"]}


@router.get("/health/live")
@open_to(Access.PUBLIC)
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
@open_to(Access.PUBLIC)
async def server_ready(use: Use) -> dict[str, bool]:
    await use.monitoring.require_ready()
    return {"live": True, "ready": True}


@router.post("/repository/index")
def repository_index(use: Use) -> list[dict[str, str]]:
    """Every version of every model. Each loads when it is first asked."""
    index: list[dict[str, str]] = []
    for offset in count(0, _PAGE):
        models = use.models.page(ModelFilter(limit=_PAGE, offset=offset, name=None)).items
        index += ({"name": one.name, "version": str(one.version), "state": "READY"} for one in models)
        if len(models) < _PAGE:
            break
    return index


@_model_route("GET")
def model_metadata(request: Request, use: Use) -> dict[str, Any]:
    return describe(use.models.get(_reference(request)))


@_model_route("GET", "/ready")
async def model_ready(request: Request, use: Use) -> dict[str, Any]:
    await use.monitoring.require_ready()
    served = await use.cache.get(_reference(request))
    return {"name": served.reference.partition(":")[0], "ready": True}


@_model_route("POST", "/infer", requestBody={"content": _CONTENT}, responses={"200": {"content": _CONTENT}})
async def infer(
    request: Request,
    use: Use,
    header_length: Annotated[int | None, Header(alias="Inference-Header-Content-Length", ge=0)] = None,
) -> Response:
    """One tensor for each column, or one of shape `[n, columns]`, as JSON or in binary."""
    limits = use.predictions.limits
    body = await receive_raw(request.receive, request.headers.get("content-length"), limits.bytes)
    if request.headers.get("content-encoding", "identity") != "identity":
        body = await to_thread.run_sync(decompressed, body, limits)
    served = await use.cache.get(_reference(request))
    inference = Inference(body, header_length, served.predictor.inputs.names, limits)
    content, headers = await use.predictions.run(
        served.reference, len(body), inference.read, inference.write, inline=True
    )
    return Response(content, headers=headers)


def _reference(request: Request) -> str:
    """A version is a number or an alias."""
    model, version = request.path_params["model"], request.path_params.get("version")
    return f"{model}{':' if version.isdigit() else '@'}{version}" if version else str(model)
