"""Passes over the rows of a table.

Values are halved before they are subtracted, since the difference of two finite floats may not be finite.
"""

import numpy as np
from numpy.typing import NDArray

from ensembles.arrays import Floats, Integers
from ensembles.compiled import kernel


@kernel
def find_ranges(matrix: Floats, rows: Integers, columns: Integers, fences: Floats, found: Floats) -> None:
    """`found` holds each column's least and greatest value inside its fences, then how many values lie
    below them, above them, and are missing."""
    for row in rows:
        values = matrix[row]
        for j in range(len(columns)):
            value = values[np.uint64(columns[j])]
            if fences[0, j] <= value <= fences[1, j]:
                found[0, j] = min(found[0, j], value)
                found[1, j] = max(found[1, j], value)
            else:
                found[2 if value < fences[0, j] else 3 if value > fences[1, j] else 4, j] += 1


@kernel
def sum_powers(
    matrix: Floats, rows: Integers, columns: Integers, weights: Floats, frame: Floats, sums: Floats
) -> None:
    """Weighted sums of the powers 0, 1 and 2, in a `frame` of low, high, half origin and slope."""
    for row in rows:
        values, weight = matrix[row], weights[row]
        for j in range(len(columns)):
            value = values[np.uint64(columns[j])]
            if not np.isnan(value):
                scaled = (0.5 * min(max(value, frame[0, j]), frame[1, j]) - frame[2, j]) * frame[3, j]
                sums[0, j] += weight
                sums[1, j] += weight * scaled
                sums[2, j] += weight * scaled * scaled


@kernel
def encode_numbers(
    matrix: Floats, rows: Integers, sources: Integers, ramps: Floats, out: NDArray[np.floating]
) -> None:
    half_origin, slope, low, high, fill = ramps[0], ramps[1], ramps[2], ramps[3], ramps[4]
    gathered = np.empty(len(sources))
    for i in range(len(rows)):
        values, terms = matrix[rows[i]], out[i]
        for j in range(len(sources)):
            gathered[j] = values[np.uint64(sources[j])]
        for j in range(len(sources)):
            scaled = (0.5 * gathered[j] - half_origin[j]) * slope[j]
            terms[j] = fill[j] if np.isnan(scaled) else min(max(scaled, low[j]), high[j])


@kernel
def encode_categories(
    matrix: Floats, rows: Integers, sources: Integers, starts: Integers, lookup: Integers, out: Integers
) -> None:
    """Each category's stretch of `lookup` holds the slots of unseen, missing, and then its levels."""
    for i in range(len(rows)):
        for j in range(len(sources)):
            code, start = matrix[rows[i], sources[j]], starts[j]
            if 0 <= code < starts[j + 1] - start - 2:
                out[i, j] = lookup[start + 2 + int(code)]
            else:
                out[i, j] = lookup[start + 1 if np.isnan(code) else start]


@kernel
def add_lookups(slots: Integers, table: Floats, out: Floats) -> None:
    """out += one_hot(slots) @ table"""
    for i in range(len(slots)):
        for k in range(out.shape[1]):
            total = out[i, k]
            for j in range(slots.shape[1]):
                total += table[np.uint64(slots[i, j]), k]
            out[i, k] = total


@kernel
def add_by_slot(slots: Integers, values: Floats, table: Floats) -> None:
    """table += one_hot(slots).T @ values"""
    for i in range(len(slots)):
        for k in range(values.shape[1]):
            value = values[i, k]
            for j in range(slots.shape[1]):
                table[np.uint64(slots[i, j]), k] += value
