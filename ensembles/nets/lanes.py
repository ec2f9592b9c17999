"""Sixteen floats as one value, which LLVM keeps in the vector registers of whatever CPU it compiles for.

numba vectorises only innermost loops, and a fast matrix product must hold its sums in registers across one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _load(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _lanes(array, types.intp), emit


def _store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, _lanes), emit


def _multiply_add(_: Any, array: Any, position: Any, lanes: Any, total: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = builder.load(_address(context, builder, signature, arguments))
        first = builder.insert_element(_VECTOR(ir.Undefined), factor, _INDEX(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)([0] * LANES))
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, [repeated, arguments[2], arguments[3]])

    return _lanes(array, types.intp, _lanes, _lanes), emit


load = intrinsic(_load)
"""array[position : position + LANES]"""
store = intrinsic(_store)
"""array[position : position + LANES] = lanes"""
multiply_add = intrinsic(_multiply_add)
"""array[position] * lanes + total"""
