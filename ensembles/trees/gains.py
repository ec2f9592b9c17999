"""Scoring candidate splits. All columns' candidates stand in one flat line, so that the arithmetic vectorises
however few bins each has.

A node scores Σₖ Gₖ²/(H+λ): squared error, Gini or Newton's step, according to what G and H sum.
"""

import numpy as np

from ensembles.compiled import inline, step
from ensembles.trees.machine import bits_of_float, scramble
from ensembles.trees.types import Singles, Sums, f32, i32, u32

# Brings fixed-point sums to where their fourth powers fit a float32.
UNIT = 2.0**-15

_CHUNK = 128


@inline
def score_splits(
    left_gradients: Sums,
    left_hessians: Sums,
    gradient: int,
    hessian: int,
    min_hessian: float,
    penalty: float,
    directions: Singles | None,
    onto: float | None,
    gains: Singles,
) -> None:
    """Add each allowed split's gain onto a constant or, if that is None, onto what is there.

    The form needs one division and subtracts no large numbers.
    """
    unit, penalty, min_hessian = f32(UNIT), f32(penalty), f32(min_hessian)
    total_gradient, total_hessian = f32(gradient) * unit, f32(hessian) * unit + penalty
    second_penalty = total_gradient * total_gradient * penalty / (total_hessian * (total_hessian + penalty))
    for i in range(len(gains)):
        left, right = f32(left_hessians[i]) * unit, f32(i32(hessian - left_hessians[i])) * unit
        a, b = left + penalty, right + penalty
        rise = (f32(i32(gradient - left_gradients[i])) * a - f32(left_gradients[i]) * b) * unit
        gain = rise * rise / (a * b * (a + b)) - second_penalty
        allowed = (left >= min_hessian) & (right >= min_hessian)
        if directions is not None:
            allowed &= rise * directions[i] >= 0
        if onto is None:
            gains[i] += gain if allowed else f32(0)
        else:
            gains[i] = gain + f32(onto) if allowed else f32(0)


@step
def add_noise(gains: Singles, first: int, spread: float, seed: int) -> None:
    """Jitter the gains' square roots, so that near ties go different ways in different trees."""
    for i in range(len(gains)):
        bits = scramble(seed, first + i)
        triangular = f32(i32(i32(bits & u32(0xFFFF)) - i32(bits >> u32(16)))) * f32(6**0.5 / 0xFFFF)
        root = np.sqrt(max(gains[i], f32(0))) + f32(spread) * (triangular + f32(2.5))
        gains[i] = root * root if gains[i] > 0 else f32(0)


@inline
def best_candidate(gains: Singles) -> int:
    """The first of the largest gains, or -1 if none is positive. Positive floats order as their bits do."""
    top, best = i32(0), -1
    for start in range(0, len(gains), _CHUNK):
        chunk, chunk_top = gains[start : start + _CHUNK], i32(0)
        for i in range(len(chunk)):
            chunk_top = max(chunk_top, bits_of_float(chunk[i]))
        if chunk_top > top:
            top, best = chunk_top, start
    while best >= 0 and bits_of_float(gains[u32(best)]) != top:
        best += 1
    return best
