"""A gradient and its Hessian (or an amount and its weight) share one int64, in 32-bit fixed point.

So a histogram's update is one add, subtraction is exact, and sums do not depend on their order.
"""

from typing import Any

import numpy as np

from ensembles.compiled import inline
from ensembles.trees.types import i32, i64

FULL_SCALE = 2.0**30
"""What Σ|g| and Σh may be scaled up to, leaving as much again for rounding."""


@inline
def power_of_two_scale(total: float) -> Any:
    """Brings a sum up to at most full scale, and keeps whole numbers exact."""
    return np.exp2(np.floor(np.log2(FULL_SCALE / total)))


@inline
def make_pair(gradient: int, hessian: int) -> Any:
    return (i64(gradient) << 32) + i64(hessian)


@inline
def round_to_pair(gradient: float, hessian: float) -> Any:
    """The Hessian rounds up, so that every row counts."""
    return make_pair(i32(np.rint(gradient)), i32(np.ceil(hessian)))


@inline
def gradient_of(pair: int) -> Any:
    return i32(pair >> 32)


@inline
def hessian_of(pair: int) -> Any:
    return i32(pair)
