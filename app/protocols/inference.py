"""From the Open Inference Protocol's tensors to a model's rows, and from its prediction to tensors."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ensembles import Prediction, Task
from ensembles.tables import Limits

from ..errors import Invalid
from ..models.cache import Served
from ..models.schemas import Model
from ..predictions.reading import Rows
from ..predictions.schemas import AnswerOptions
from . import tensors
from .rows import check_width, rows_of_columns
from .tensors import InferenceRequest, RequestedOutput, Tensor

_COLUMN_DATATYPES = {"number": "FP64", "boolean": "BOOL", "category": "BYTES", "datetime": "BYTES"}
_GZIP_OR_DEFLATE = zlib.MAX_WBITS | 32


def describe(model: Model) -> dict[str, Any]:
    """The protocol's model metadata."""
    predict = {"name": "predict", "datatype": "FP64", "shape": [-1, 1]}
    outputs: list[dict[str, Any]] = [predict]
    if model.classes:
        predict["datatype"] = tensors.datatype_of(tensors.label_tensor(model.classes))
        shape, parameters = [-1, len(model.classes)], {"classes": json.dumps(model.classes)}
        outputs.append(
            {"name": "predict_proba", "datatype": "FP64", "shape": shape, "parameters": parameters}
        )
    if model.task is Task.DENSITY:
        outputs.append({"name": "log_density", "datatype": "FP64", "shape": [-1, 1]})
    return {
        "name": model.name,
        "versions": list(map(str, model.versions)),
        "platform": "comitia",
        "inputs": [
            {"name": column.name, "datatype": _COLUMN_DATATYPES[column.type], "shape": [-1, 1]}
            for column in model.columns
        ],
        "outputs": outputs,
    }


def decompressed(body: bytes, limits: Limits) -> bytes:
    try:
        content = zlib.decompressobj(_GZIP_OR_DEFLATE).decompress(body, limits.bytes + 1)
    except zlib.error as error:
        raise Invalid("invalid_encoding", f"The body is neither gzip nor deflate ({error}).") from None
    limits.check_bytes(len(content))
    return content


@dataclass
class Inference:
    """One request, which `Predictions.run` reads and then answers."""

    body: bytes
    header_length: int | None
    columns: list[str]
    limits: Limits
    _request: InferenceRequest = field(init=False)

    def read(self) -> tuple[Rows, dict[str, Any]]:
        self._request, inputs = tensors.read_message(self.body, self.header_length)
        # Clients add parameters of their own, such as a priority or a content type.
        given = self._request.parameters or {}
        options = {name: given[name] for name in given.keys() & AnswerOptions.model_fields}
        return (
            rows_of_columns(self._as_columns(inputs), self.limits),
            AnswerOptions.model_validate(options).model_dump(exclude_unset=True) if options else {},
        )

    def write(self, served: Served, prediction: Prediction) -> tuple[bytes, dict[str, str]]:
        request, available = self._request, _outputs(prediction)
        all_binary = (request.parameters or {}).get("binary_data_output") is True
        wanted = {one.name: one for one in request.outputs or ()}
        outputs, parts = [], []
        for name in wanted or available:
            if name not in available:
                raise Invalid(
                    "unknown_output", f"There is no output {name[:100]!r}, only {', '.join(available)}."
                )
            tensor, parameters = available[name], {}
            output: dict[str, Any] = {
                "name": name,
                "datatype": tensors.datatype_of(tensor),
                "shape": tensor.shape,
            }
            if name in ("predict_proba", "sets"):
                parameters["classes"] = json.dumps(prediction.classes)
            if _is_binary(wanted.get(name), all_binary):
                parts.append(tensors.to_binary(tensor))
                output["parameters"] = parameters | {"binary_data_size": len(parts[-1])}
            else:
                output |= {"parameters": parameters, "data": tensors.to_json(tensor)}
            outputs.append(output)
        name, _, version = served.reference.partition(":")
        header: dict[str, Any] = {"model_name": name, "model_version": version, "outputs": outputs}
        if request.id is not None:
            header["id"] = request.id
        if prediction.warnings:
            header["parameters"] = {"warnings": " ".join(prediction.warnings)}
        return tensors.write_message(header, parts)

    def _as_columns(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        (name, first), *others = inputs.items()
        if not others and (name not in self.columns or first.shape[1:] > (1,)):
            matrix = (
                first.reshape(-1, 1) if first.ndim < 2 and len(self.columns) == 1 else np.atleast_2d(first)
            )
            check_width(matrix.shape[1], self.columns, f"Each row of the input {name[:100]!r}")
            return dict(zip(self.columns, matrix.T, strict=True))
        for name, tensor in inputs.items():
            if tensor.shape[1:] not in ((), (1,)):
                raise Invalid(
                    "invalid_tensor",
                    f"The input {name[:100]!r} is a column, and needs the shape [n] or [n, 1].",
                )
        return {name: tensor.reshape(-1) for name, tensor in inputs.items()}


def _outputs(prediction: Prediction) -> dict[str, Tensor]:
    found = {"predict": prediction.outputs, "members": prediction.member_outputs}
    if prediction.chosen is not None:
        labels, members = tensors.label_tensor(prediction.classes), prediction.member_outputs
        found = {
            "predict": labels[prediction.chosen, None],
            "predict_proba": prediction.outputs,
            "members": None if members is None else labels[members],
        }
    found |= {"intervals": prediction.intervals, "sets": prediction.in_set}
    found |= {name: values[:, None] for name, values in prediction.extras.items()}
    return {name: tensor for name, tensor in found.items() if tensor is not None}


def _is_binary(output: RequestedOutput | None, default: bool) -> bool:
    own = output.parameters.binary_data if output and output.parameters else None
    return default if own is None else own
