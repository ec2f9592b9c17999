"""The Open Inference Protocol's messages: a JSON header, and then any binary tensors one after another."""

import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, Field, SkipValidation

from ensembles import Label
from ensembles.tables import parse_json

from ..errors import Invalid

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Tensor = NDArray[Any]

_DATATYPES: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}
_LENGTH = struct.Struct("<I")


class InputParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0)


class Input(BaseModel):
    name: str
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: SkipValidation[list[Any] | None] = Field(None, description="Flat or nested. `null` is missing.")


class OutputParameters(BaseModel):
    binary_data: bool | None = None
    classification: Literal[0] = Field(0, description="Triton's classification extension is not offered.")


class RequestedOutput(BaseModel):
    name: str
    parameters: OutputParameters | None = None


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: dict[str, Any] | None = Field(None, description="May hold the options of a prediction.")
    inputs: list[Input] = Field(
        min_length=1, description="One for each column, or one of shape [n, columns]."
    )
    outputs: list[RequestedOutput] | None = Field(None, description="Left out, all of them.")


def read_message(body: bytes, header_length: int | None) -> tuple[InferenceRequest, dict[str, Tensor]]:
    position = len(body) if header_length is None else header_length
    request = InferenceRequest.model_validate(parse_json(body[:position]))
    tensors: dict[str, Tensor] = {}
    for one in request.inputs:
        if one.name in tensors:
            raise _invalid(one, "is given twice")
        size = one.parameters.binary_data_size if one.parameters else None
        if size is None:
            values = _from_json(one)
        else:
            values = _from_binary(one, body[position : position + size])
            position += size
        if values.size != math.prod(one.shape) or (values.ndim > 1 and list(values.shape) != one.shape):
            raise _invalid(one, f"has the shape {one.shape}, but its data has {list(values.shape)}")
        tensors[one.name] = values.reshape(one.shape)
    if position != len(body):
        raise Invalid(
            "invalid_tensor",
            f"The body has {len(body):,} bytes, but `Inference-Header-Content-Length` and each "
            f"`binary_data_size` add up to {position:,}.",
        )
    return request, tensors


def write_message(header: dict[str, Any], parts: Sequence[bytes]) -> tuple[bytes, dict[str, str]]:
    """The body and its HTTP headers."""
    content = orjson.dumps(header, option=orjson.OPT_SERIALIZE_NUMPY)
    if not parts:
        return content, {"Content-Type": "application/json"}
    return b"".join([content, *parts]), {
        "Content-Type": "application/octet-stream",
        "Inference-Header-Content-Length": str(len(content)),
    }


def label_tensor(labels: Sequence[Label]) -> Tensor:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def datatype_of(tensor: Tensor) -> Datatype:
    return _DATATYPES[tensor.dtype.kind]


def to_json(tensor: Tensor) -> Any:
    return tensor.ravel().tolist() if tensor.dtype == object else tensor.ravel()


def to_binary(tensor: Tensor) -> bytes:
    if tensor.dtype != object:
        return tensor.astype(_dtype(datatype_of(tensor)), copy=False).tobytes()
    texts = tensor.ravel().tolist()
    framed = {text: _LENGTH.pack(len(text.encode())) + text.encode() for text in set(texts)}
    return b"".join(map(framed.__getitem__, texts))


def _dtype(datatype: Datatype) -> np.dtype[Any]:
    """Little-endian, as the protocol has it."""
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")


def _from_json(one: Input) -> Tensor:
    if not isinstance(one.data, list):
        raise _invalid(one, "needs a list as its `data`, or a `binary_data_size`")
    if one.datatype.startswith("FP"):
        # Failing that, the model's schema names the value that is no number.
        with suppress(ValueError, TypeError, OverflowError):
            return np.array(one.data, np.float64)
    try:
        return np.array(one.data, dtype=object)
    except ValueError:
        raise _invalid(one, "is nested unevenly") from None


def _from_binary(one: Input, content: bytes) -> Tensor:
    if one.datatype == "BYTES":
        return np.array(_split_texts(one, content), dtype=object)
    dtype = _dtype(one.datatype)
    if len(content) != (size := math.prod(one.shape) * dtype.itemsize):
        raise _invalid(one, f"needs {size:,} bytes for its shape and datatype, and has {len(content):,}")
    values = np.frombuffer(content, dtype)
    return values.view(np.uint8) != 0 if one.datatype == "BOOL" else values


def _split_texts(one: Input, content: bytes) -> list[str]:
    """Each text follows its length."""
    texts, end = [], 0
    try:
        while end + _LENGTH.size <= len(content):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(content, end)[0]
            texts.append(content[start:end].decode())
    except UnicodeError:
        raise _invalid(one, f"has text that is not UTF-8 in element {len(texts) + 1}") from None
    if end != len(content):
        raise _invalid(one, "is cut short. Each element of BYTES follows its length, in four bytes")
    return texts


def _invalid(one: Input, fault: str) -> Invalid:
    return Invalid("invalid_tensor", f"The input {one.name[:100]!r} {fault}.")
