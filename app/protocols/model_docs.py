"""Each model's own JSON Schema, and a Swagger UI that shows its real columns with an example that runs."""

import json
import re
from typing import Any

from fastapi import Request, Response

from ..models.routes import Reference
from ..web.docs import swagger_page
from ..web.routing import PREFIX, Use, resource_router

router = resource_router("models")

_OPERATIONS = ("predict", "explain")
_SCHEMA_NAME = re.compile(r'"#/components/schemas/([^"]+)"')


@router.get("/{model}/schema")
def get_input_schema(model: Reference, use: Use) -> dict[str, Any]:
    """The JSON Schema of one input row. `/models/{model}/docs` shows it in a Swagger UI of its own."""
    schema = use.cache.fetch(model).predictor.inputs.json_schema()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


@router.get("/{model}/openapi.json")
def get_model_openapi(model: Reference, request: Request, use: Use) -> dict[str, Any]:
    """This model's routes with its own columns, for Swagger UI or a generator of clients."""
    served, whole = use.cache.fetch(model), request.app.openapi()
    inputs = served.predictor.inputs
    paths = {
        f"{PREFIX}/models/{model}/{name}": {
            "post": _for_model(whole["paths"][f"{PREFIX}/models/{{model}}/{name}"]["post"], inputs.example)
        }
        for name in _OPERATIONS
    }
    schemas = _referenced(paths, whole["components"]["schemas"] | {"Row": {}}) | {"Row": inputs.json_schema()}
    return {
        **whole,
        "info": {"title": model, "version": served.reference},
        "tags": [],
        "paths": paths,
        "components": {**whole["components"], "schemas": schemas},
    }


@router.get("/{model}/docs", include_in_schema=False)
async def show_model_docs(model: Reference, use: Use) -> Response:
    """The document's address is relative, so the page holds no caller's text."""
    await use.cache.get(model)
    return swagger_page("openapi.json", "Comitia")


def _for_model(operation: dict[str, Any], example: dict[str, Any]) -> dict[str, Any]:
    """Only the JSON body, in which the options go too."""
    schema = operation["requestBody"]["content"]["application/json"]["schema"]
    rows = {**schema["properties"]["rows"], "items": {"$ref": "#/components/schemas/Row"}}
    body = {
        "schema": {**schema, "properties": {**schema["properties"], "rows": rows}},
        "example": {"rows": [example]},
    }
    return {
        **operation,
        "parameters": [],
        "requestBody": {"required": True, "content": {"application/json": body}},
    }


def _referenced(part: object, schemas: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    while names := set(_SCHEMA_NAME.findall(json.dumps([part, found]))) - found.keys():
        found |= {name: schemas[name] for name in sorted(names)}
    return found
