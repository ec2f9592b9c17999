"""MLflow's scoring server. Its paths name no model, so each model has its own set of them."""

from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Literal

import orjson
from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from ensembles import Aggregation, Prediction
from ensembles.tables import Limits, ReadOptions, parse_json, read_cells

from ..errors import Invalid
from ..models.cache import Served
from ..models.routes import Reference
from ..predictions.reading import Rows
from ..predictions.routes import model_headers
from ..web.bodies import BINARY, TEXT, receive_raw
from ..web.policy import Access, open_to
from ..web.routing import PREFIX, Use
from .errors import protocol_router
from .rows import check_width, rows_of_columns

router = protocol_router(f"{PREFIX}/models/{{model}}", "mlflow", "error_code", "message")

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_CONTENT = {
    "application/json": {"schema": {"type": "object"}},
    "text/csv": TEXT,
    "application/vnd.apache.parquet": BINARY,
}


class Parameters(BaseModel):
    """Others are ignored, as MLflow ignores them."""

    aggregation: Aggregation | None = None
    predict_method: Literal["predict", "predict_proba"] = "predict"


@router.post("/invocations", openapi_extra={"requestBody": {"required": True, "content": _CONTENT}})
@open_to(Access.PREDICTION)
async def invocations(model: Reference, request: Request, use: Use) -> Response:
    """`dataframe_split`, `dataframe_records`, `instances` or `inputs`; or a CSV or Parquet file."""
    limits = use.predictions.limits
    body = await receive_raw(request.receive, request.headers.get("content-length"), limits.bytes)
    served = await use.cache.get(model)
    call = _Invocation(body, served.predictor.inputs.names, limits)
    return await use.predictions.run(served.reference, len(body), call.read, call.write, call.is_json)


@router.get("/ping", response_class=PlainTextResponse)
@router.get("/health", response_class=PlainTextResponse)
@open_to(Access.PREDICTION)
async def ping(model: Reference, use: Use) -> str:
    """Answers 200 once this model is loaded."""
    await use.monitoring.require_ready()
    await use.cache.get(model)
    return "\n"


@router.get("/version", response_class=PlainTextResponse)
@open_to(Access.PREDICTION)
async def version(model: Reference, use: Use) -> str:
    """Comitia's own version."""
    await use.cache.get(model)
    return metadata.version("comitia")


@dataclass
class _Invocation:
    body: bytes
    columns: list[str]
    limits: Limits
    _parameters: Parameters = field(default_factory=Parameters)

    @property
    def is_json(self) -> bool:
        return self.body[:4096].lstrip().startswith(b"{")

    def read(self) -> tuple[Rows, dict[str, Any]]:
        if not self.is_json:
            return read_cells(self.body, ReadOptions(), self.limits), {}
        document = parse_json(self.body)
        forms = [form for form in _FORMS if form in document]
        if len(forms) != 1:
            raise Invalid("invalid_request", f"The body needs exactly one of {', '.join(_FORMS)}.")
        self._parameters = Parameters.model_validate(document.get("params") or {})
        data = document[forms[0]]
        rows = self._read_split(data) if forms == ["dataframe_split"] else self._read_any(data, forms[0])
        return rows, self._parameters.model_dump(include={"aggregation"}, exclude_none=True)

    def write(self, served: Served, prediction: Prediction) -> Response:
        wants_probabilities = self._parameters.predict_method == "predict_proba"
        values = prediction.probabilities if wants_probabilities else prediction.predictions
        if values is None:
            raise Invalid("invalid_request", "`predict_proba` needs classes, and this model is a regression.")
        content = orjson.dumps({"predictions": values}, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = model_headers(served.reference, prediction.warnings)
        return Response(content, headers=headers, media_type="application/json")

    def _read_split(self, split: Any) -> Rows:
        data, names = (
            (split.get("data"), split.get("columns", [])) if isinstance(split, dict) else (None, None)
        )
        if not (isinstance(data, list) and isinstance(names, list)):
            raise Invalid("invalid_request", "`dataframe_split` needs the lists `columns` and `data`.")
        written = list(map(str, names))
        # pandas numbers the columns of a frame that was made from an array.
        unnamed = names == list(range(len(names))) and not set(self.columns) <= set(written)
        return self._read_lists(data, self.columns if unnamed else written)

    def _read_any(self, data: Any, form: str) -> Rows:
        if isinstance(data, dict):
            are_lists = all(isinstance(values, list) for values in data.values())
            return rows_of_columns(data, self.limits) if are_lists else [data]
        if not isinstance(data, list):
            raise Invalid("invalid_request", f"`{form}` must be a list of rows, or a map of columns.")
        return data if not data or isinstance(data[0], dict) else self._read_lists(data, self.columns)

    def _read_lists(self, data: list[Any], names: list[str]) -> Rows:
        rows = [row if isinstance(row, list) else [row] for row in data]
        for position, row in enumerate(rows, 1):
            check_width(len(row), names, f"Row {position}")
        columns: dict[str, list[Any]] = {}
        for name, *values in zip(names, *rows, strict=True):
            if name in columns:
                raise Invalid("invalid_request", f"The column {name[:100]!r} is given twice.")
            columns[name] = values
        return rows_of_columns(columns, self.limits)
