"""Machine operations that numba has no function for."""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ensembles.compiled import inline
from ensembles.trees.types import f32, i32, u32, u64

yield_core = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _prefetch(_: Any, array: Any, flat_index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        flag = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # read, keep in all caches, data

    return types.void(array, types.uint64), generate


def _load_acquire(_: Any, array: Any, flat_index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load_atomic(address, "acquire", 8, typ=ir.IntType(64))

    return types.int64(array, types.int64), generate


def _store_release(_: Any, array: Any, flat_index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store_atomic(arguments[2], _address(context, builder, signature, arguments), "release", 8)

    return types.void(array, types.int64, types.int64), generate


def _trailing_zeros(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.uint64(types.uint64), generate


def _reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


prefetch = intrinsic(_prefetch)
load_acquire = intrinsic(_load_acquire)
store_release = intrinsic(_store_release)
trailing_zeros = intrinsic(_trailing_zeros)
float_from_bits = intrinsic(lambda _, bits: (types.float32(types.int32), _reinterpret))
bits_of_float = intrinsic(lambda _, value: (types.int32(types.float32), _reinterpret))


@inline
def exp(x: float) -> Any:
    """Single-precision exp, to 3e-6 and with its argument clipped to ±30. Unlike libm's, it vectorises."""
    power = min(max(f32(x), f32(-30)), f32(30)) * f32(1.442695041)
    whole = np.floor(power + f32(0.5))
    rest = (power - whole) * f32(0.693147181)
    series = f32(1 / 6) + rest * (f32(1 / 24) + rest * f32(1 / 120))
    series = f32(1) + rest * (f32(1) + rest * (f32(0.5) + rest * series))
    return series * float_from_bits(i32((i32(whole) + 127) << 23))


@inline
def scramble(seed: int, counter: int) -> Any:
    """32 random bits as a pure function, so that it does not matter which thread asks, or when."""
    bits = u32(u32(seed) + u32(counter) * u32(0x9E3779B9))
    bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
    bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
    return u32(bits ^ (bits >> u32(16)))


@inline
def random_below(limit: int, seed: int, counter: int) -> Any:
    return u32((u64(scramble(seed, counter)) * u64(limit)) >> u64(32))
