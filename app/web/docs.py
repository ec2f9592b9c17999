"""Swagger UI with no outside assets, and examples that run as they stand, from upload to prediction."""

import copy
from importlib.resources import files
from typing import Any, Literal

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, JSONResponse

from ensembles import LEARNERS, Task

from . import problems
from .policy import Access, open_to

DESCRIPTION = """\
Upload a table, train an ensemble, serve its predictions. To try it, open these three and press **Execute**:

1. `POST /api/v1/datasets` stores a small example table.
2. `POST /api/v1/jobs` trains a model on it, with an example for each method.
3. `POST /api/v1/models/{model}/predict` asks that model.
"""

_NAME = "apples"
_ROLES: dict[Task, dict[str, str]] = {
    Task.CLASSIFICATION: {"target": "variety", "name": _NAME},
    Task.REGRESSION: {"target": "weight_g", "name": "apple-weights"},
    Task.DENSITY: {"task": Task.DENSITY, "name": "apple-groups"},
}
_ROW = {"orchard": "hillside", "colour": "red", "weight_g": 182, "sugar_brix": 14.1, "russet": False}
_PARAMETERS: dict[tuple[str, str], object] = {
    ("upload_dataset", "name"): _NAME,
    ("submit_job", "wait"): 60,
    **dict.fromkeys([("get_dataset", "dataset"), ("preview_dataset", "dataset")], _NAME),
    **{(name, "model"): _NAME for name in ("predict", "get_model", "download_model", "evaluate_model")},
    **{(name, "model"): _NAME for name in ("explain", "compare_models", "report_on_model")},
    ("set_alias", "name"): _NAME,
    ("set_alias", "alias"): "production",
}


router = APIRouter(include_in_schema=False)


def swagger_page(document_url: str, title: str) -> Response:
    """Its links name no scheme or host, which a reverse proxy may change."""
    return get_swagger_ui_html(
        openapi_url=document_url,
        title=title,
        swagger_js_url="/swagger/swagger-ui-bundle.js",
        swagger_css_url="/swagger/swagger-ui.css",
        swagger_favicon_url="/swagger/favicon-32x32.png",
        swagger_ui_parameters={"tryItOutEnabled": True, "displayRequestDuration": True, "validatorUrl": None},
    )


@router.get("/docs")
@open_to(Access.PUBLIC)
async def swagger_ui() -> Response:
    return swagger_page("/openapi.json", "Comitia")


@router.get("/swagger/{name}")
@open_to(Access.PUBLIC)
async def swagger_asset(
    name: Literal["swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png"],
) -> Response:
    return FileResponse(str(files("fastapi_swagger.resources") / name))


@router.get("/openapi.json")
@open_to(Access.PUBLIC)
def openapi_document(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


def describe_keys(document: dict[str, Any]) -> None:
    """This gives Swagger UI its **Authorize** button."""
    document.setdefault("components", {})["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]


class DocumentedApp(FastAPI):
    _document: dict[str, Any] | None = None

    def openapi(self) -> dict[str, Any]:
        if self._document is None:
            document = copy.deepcopy(super().openapi())
            operations = {
                item["operationId"]: item for path in document["paths"].values() for item in path.values()
            }
            _describe_problems(document["components"]["schemas"], operations)
            _add_examples(operations, document["components"]["schemas"])
            if self.state.services.settings.has_keys:
                describe_keys(document)
                for route in self.state.routes.routes:
                    if route.access is Access.PUBLIC and route.template in document["paths"]:
                        document["paths"][route.template][route.method.lower()]["security"] = []
            self._document = document
        return self._document


def _describe_problems(schemas: dict[str, Any], operations: dict[str, Any]) -> None:
    """In place of FastAPI's own validation errors, which are never sent."""
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = problems.Problem.model_json_schema()
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for operation in operations.values():
        operation["responses"].pop("422", None)
        operation["responses"]["default"] = {"description": "What went wrong.", "content": content}


def _add_examples(operations: dict[str, Any], schemas: dict[str, Any]) -> None:
    def show(operation: str, media_type: str, **examples: object) -> None:
        content = operations[operation]["requestBody"]["content"]
        content[media_type] = content[media_type] | examples

    for name, operation in operations.items():
        for parameter in operation.get("parameters", ()):
            parameter["schema"] = _as_written_in_url(parameter["schema"])
            if (name, parameter["name"]) in _PARAMETERS:
                parameter["example"] = _PARAMETERS[name, parameter["name"]]
    table = files("comitia.examples").joinpath(f"{_NAME}.csv").read_text(encoding="utf-8")
    show("upload_dataset", "text/csv", example=table)
    show("submit_job", "application/json", examples=_job_examples(schemas))
    show("predict", "application/json", example={"rows": [_ROW]})
    show("predict", "text/csv", example="".join(table.splitlines(keepends=True)[:4]))
    show("explain", "application/json", example={"rows": [_ROW]})
    show("compare_models", "application/json", example={"dataset": _NAME, "other": f"{_NAME}:1"})
    show("evaluate_model", "application/json", example={"dataset": _NAME})


def _as_written_in_url(schema: dict[str, Any]) -> dict[str, Any]:
    """There a null is left out, and a mapping is text. Swagger UI would make up keys for an object."""
    schema = schema.get("anyOf", [schema])[0]
    return {"type": "string"} if schema.get("type") == "object" else schema


def _job_examples(schemas: dict[str, Any]) -> dict[str, Any]:
    first = {"dataset": _NAME, **_ROLES[Task.CLASSIFICATION]}
    examples = {"default": {"summary": "The default method", "value": first}}
    for learner in LEARNERS:
        method, schema = learner.model_fields["method"].default, schemas[learner.__name__]
        roles = next(roles for task, roles in _ROLES.items() if task in learner.tasks)
        job = {"dataset": _NAME, **roles, "learner": schema.get("examples", [{"method": method}])[0]}
        examples[method] = {"summary": method, "description": schema.get("description", ""), "value": job}
    return examples
