"""Array types. As a field of a stored class, each is cast to its dtype and checked for its rank."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


def for_kernel(values: Any, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """numba compiles anew for each dtype, layout and writability, so callers settle all three first."""
    if type(values) is np.ndarray and values.dtype == dtype and values.flags.carray:
        return values
    return np.require(values, dtype, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED", "ENSUREARRAY"])


def power_of_two_below(size: float) -> float:
    """A scale that is exact to divide by."""
    return math.ldexp(0.5, math.frexp(size)[1])


def sum_by(groups: Integers, values: Floats, n_groups: int) -> Floats:
    return np.asarray(np.bincount(groups, values, n_groups), np.float64)


@dataclass(frozen=True)
class Layout:
    """An array field. In a model file's manifest it stands as a position in the file's list of arrays."""

    dtype: DTypeLike
    ndim: int

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            self._validate,
            serialization=core_schema.plain_serializer_function_ser_schema(self._set_aside, info_arg=True),
        )

    def _validate(self, value: Any, info: core_schema.ValidationInfo) -> NDArray[Any]:
        if info.context is not None:
            if type(value) is not int or not 0 <= value < len(info.context):
                raise ValueError("no such array")
            value = info.context[value]
        array = for_kernel(value, self.dtype)
        if array.ndim != self.ndim:
            raise ValueError(f"expected an array of {self.ndim} dimensions, not {array.ndim}")
        return array

    @staticmethod
    def _set_aside(array: NDArray[Any], info: core_schema.SerializationInfo) -> int:
        assert info.context is not None, "stored classes are written by ensembles.archive"
        info.context.append(array)
        return len(info.context) - 1


Vector = Annotated[Floats, Layout(np.float64, 1)]
Matrix = Annotated[Floats, Layout(np.float64, 2)]
Tensor = Annotated[Floats, Layout(np.float64, 3)]
IntegerVector = Annotated[Integers, Layout(np.int64, 1)]
