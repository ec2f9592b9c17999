"""Scoring every split that a histogram allows. All columns' candidates stand in one flat line, so that the
arithmetic vectorises however few bins each has.
"""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Integers
from ensembles.compiled import inline, step
from ensembles.trees.histograms import RowBins, gradient_of, hessian_of
from ensembles.trees.machine import bits_of_float, scramble
from ensembles.trees.types import Indices, Singles, f32, i32, u32, u64

# Brings the fixed-point sums to where their fourth powers fit a float32.
UNIT = 2.0**-15


class Candidates(NamedTuple):
    """One per bin with missing values on the left and, in a column that has any, one with them right."""

    starts: Indices
    columns: Indices
    directions: Singles
    """+1 or -1 where the prediction may only rise or fall with the column."""


def list_candidates(bins: RowBins, directions: Singles) -> Candidates:
    counts = np.diff(bins.starts).astype(np.int64) * (1 + bins.has_missing)
    starts = np.concatenate([[0], counts]).cumsum().astype(np.uint32)
    return Candidates(
        starts, np.arange(len(counts), dtype=np.uint32).repeat(counts), directions.repeat(counts)
    )


@step
def sum_left_sides(bins: RowBins, column: int, histogram: Integers, total: int, left: Integers) -> None:
    sums = histogram[bins.starts[column] : bins.starts[column + 1]]
    running = 0
    for i in range(len(sums)):
        running += sums[i]
        left[i] = running
    if running != total:
        for i in range(u64(bins.usual_bins[column]), u64(len(sums))):
            left[i] += total - running
    if bins.has_missing[column]:
        without_missing, missing = left[len(sums) :], left[0]
        for i in range(len(sums)):
            without_missing[i] = left[i] - missing


@step
def add_gains(
    left: Integers, total: int, min_hessian: float, penalty: float, directions: Singles, gains: Singles
) -> None:
    """The rise in Σ G²/(H+λ), in a form with one division that subtracts no large numbers."""
    unit, penalty, min_hessian = f32(UNIT), f32(penalty), f32(min_hessian)
    gradient, hessian = gradient_of(total) * unit, hessian_of(total) * unit
    second_penalty = gradient * gradient * penalty / ((hessian + penalty) * (hessian + f32(2) * penalty))
    for i in range(len(left)):
        right = total - left[i]
        left_hessian, right_hessian = hessian_of(left[i]) * unit, hessian_of(right) * unit
        a, b = left_hessian + penalty, right_hessian + penalty
        rise = (gradient_of(right) * a - gradient_of(left[i]) * b) * unit
        gain = rise * rise / (a * b * (a + b)) - second_penalty
        allowed = (left_hessian >= min_hessian) & (right_hessian >= min_hessian) & (rise * directions[i] >= 0)
        gains[i] += gain if allowed else f32(0)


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
    top = i32(0)
    for i in range(len(gains)):
        top = max(top, bits_of_float(gains[i]))
    if top == 0:
        return -1
    best = i32(len(gains))
    for i in range(len(gains)):
        best = min(best, i32(i) if bits_of_float(gains[i]) == top else i32(0x7FFFFFFF))
    return int(best)
