"""Forward and backward passes over a batch.

`widths` lists the number of inputs and then each layer's units, a multiple of LANES. `weights` holds each
layer's [inputs + 1, units] matrix in turn, its last row the bias. A category adds a row of `embeddings` to
the first layer. `units[layer]` is that layer's flat [rows, units] output, and `errors[layer]` its gradient.
"""

import numpy as np
from numpy.typing import NDArray

from ensembles.arrays import Floats, Integers
from ensembles.compiled import kernel, step, vector_step
from ensembles.nets.lanes import LANES, load, multiply_add, store

Singles = NDArray[np.float32]

_ZERO = np.float32(0)
_ADJACENT = 1
_MOMENTUM, _MEMORY = 0.9, 0.99
# Added to each gradient, it keeps the moments of a dead unit clear of slow subnormal numbers.
_TINY = np.float32(1e-15)


@step
def _add_product(
    left: Singles,
    row_stride: int,
    stride: int,
    right: Singles,
    out: Singles,
    rows: int,
    depth: int,
    width: int,
) -> None:
    """out[rows, width] += left[rows, depth] @ right[depth, width]. Swapping the strides transposes `left`."""
    for a in range(0, rows, 4):
        # Past the end, the last row is simply computed again.
        b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        for j in range(0, width, LANES):
            sum_a, sum_b = load(out, a * width + j), load(out, b * width + j)
            sum_c, sum_d = load(out, c * width + j), load(out, d * width + j)
            for k in range(depth):
                lanes = load(right, k * width + j)
                sum_a = multiply_add(left, a * row_stride + k * stride, lanes, sum_a)
                sum_b = multiply_add(left, b * row_stride + k * stride, lanes, sum_b)
                sum_c = multiply_add(left, c * row_stride + k * stride, lanes, sum_c)
                sum_d = multiply_add(left, d * row_stride + k * stride, lanes, sum_d)
            store(out, a * width + j, sum_a)
            store(out, b * width + j, sum_b)
            store(out, c * width + j, sum_c)
            store(out, d * width + j, sum_d)


@step
def _add_scaled(source: Singles, factor: np.float32, out: Singles, count: int) -> None:
    for j in range(count):
        out[j] += factor * source[j]


@step
def _clear(values: Singles, count: int) -> None:
    for j in range(count):
        values[j] = 0


@step
def _forward(
    numbers: Singles,
    slots: Integers,
    widths: Integers,
    weights: Singles,
    embeddings: Singles,
    masks: Singles,
    units: Singles,
) -> None:
    """Each hidden unit is max(0, x) times its mask, which is how dropout comes in."""
    rows, one = len(slots), np.float32(1)
    for layer in range(len(widths) - 1):
        depth, width, out = widths[layer], widths[layer + 1], units[layer]
        for i in range(rows):
            for j in range(0, width, LANES):
                store(out, i * width + j, load(weights, depth * width + j))
            for category in range(slots.shape[1] if layer == 0 else 0):
                _add_scaled(embeddings[slots[i, category]], one, out[i * width :], width)
        inputs = units[layer - 1] if layer else numbers
        _add_product(inputs, depth, _ADJACENT, weights, out, rows, depth, width)
        weights = weights[(depth + 1) * width :]
        if layer < len(widths) - 2:
            for j in range(rows * width):
                out[j] = max(out[j], _ZERO)
            for j in range(min(rows * width, len(masks))):
                out[j] *= masks[j]
            masks = masks[min(LANES + 1, len(masks)) :]


@kernel
def score(
    numbers: Singles, slots: Integers, widths: Integers, weights: Singles, embeddings: Singles, out: Floats
) -> None:
    block = 64
    units = np.empty((len(widths) - 1, min(block, len(out)) * widths[1:].max()), np.float32)
    for start in range(0, len(out), block):
        batch = slots[start : start + block]
        _forward(numbers[start * widths[0] :], batch, widths, weights, embeddings, weights[:0], units)
        for i in range(len(batch)):
            for k in range(out.shape[1]):
                out[start + i, k] = units[-1, i * widths[-1] + k]


@step
def _output_errors(
    scores: Singles, targets: Floats, counts: Floats, logistic: bool, width: int, out: Singles
) -> None:
    n_scores = targets.shape[1]
    _clear(out, len(targets) * width)
    for i in range(len(targets)):
        row, total = scores[i * width :], 1.0
        if n_scores > 1:
            top, total = row[0], 0.0
            for k in range(n_scores):
                top = max(top, row[k])
            for k in range(n_scores):
                row[k] = np.exp(max(row[k] - top, np.float32(-30)))
                total += row[k]
        elif logistic:
            row[0] = 1 / (1 + np.exp(min(-row[0], np.float32(30))))
        for k in range(n_scores):
            out[i * width + k] = counts[i] * (row[k] / total - targets[i, k])


@step
def _backward(
    numbers: Singles,
    rows: int,
    widths: Integers,
    weights: Singles,
    units: Singles,
    errors: Singles,
    gradient: Singles,
    scratch: Singles,
) -> None:
    end = len(weights)
    _clear(gradient, end)
    for layer in range(len(widths) - 2, -1, -1):
        depth, width, error = widths[layer], widths[layer + 1], errors[layer]
        start = end - (depth + 1) * width
        inputs = units[layer - 1] if layer else numbers
        _add_product(inputs, _ADJACENT, depth, error, gradient[start:], depth, rows, width)
        for i in range(rows):
            _add_scaled(error[i * width :], np.float32(1), gradient[end - width :], width)
        if layer:
            for k in range(depth):
                for j in range(width):
                    scratch[np.uint64(j * depth + k)] = weights[np.uint64(start + k * width + j)]
            below = errors[layer - 1]
            _clear(below, rows * depth)
            _add_product(error, width, _ADJACENT, scratch, below, rows, width, depth)
            for j in range(rows * depth):
                below[j] = below[j] if inputs[j] > 0 else _ZERO
        end = start


@vector_step
def _adam(
    weights: Singles, gradient: Singles, moments: Singles, steps: int, rate: float, decay: float
) -> None:
    size = np.float32(rate * np.sqrt(1 - _MEMORY ** float(steps)) / (1 - _MOMENTUM ** float(steps)))
    kept, mean, square = np.float32(1 - rate * decay), moments[0], moments[1]
    for j in range(len(weights)):
        slope = gradient[j] + _TINY
        mean[j] += np.float32(1 - _MOMENTUM) * (slope - mean[j])
        square[j] += np.float32(1 - _MEMORY) * (slope * slope - square[j])
        weights[j] = kept * weights[j] - size * mean[j] / (np.sqrt(square[j]) + np.float32(1e-6))


@vector_step
def _move_embeddings(slots: Integers, error: Singles, rate: float, embeddings: Singles) -> None:
    """One step size for all levels, so that a rare level moves little. Under Adam it would overfit."""
    width, squares = embeddings.shape[1], _TINY
    for j in range(len(slots) * width):
        squares += error[j] * error[j]
    size = np.float32(-rate * np.sqrt(width / squares))
    for i in range(len(slots)):
        for category in range(slots.shape[1]):
            _add_scaled(error[i * width :], size, embeddings[slots[i, category]], width)


@kernel
def descend(
    numbers: Singles,
    slots: Integers,
    targets: Floats,
    counts: Floats,
    logistic: bool,
    widths: Integers,
    weights: Singles,
    embeddings: Singles,
    moments: Singles,
    masks: Singles,
    mask_starts: Integers,
    rates: Floats,
    batch_size: int,
    steps_before: int,
    decay: float,
    embedding_speed: float,
) -> None:
    """One step for each batch of consecutive rows, at its own rate."""
    units = np.empty((len(widths) - 1, batch_size * widths[1:].max()), np.float32)
    errors = np.empty(units.shape, np.float32)
    gradient, scratch = np.empty(len(weights), np.float32), np.empty(len(weights), np.float32)
    for batch in range(len(rates)):
        rows = slice(batch * batch_size, (batch + 1) * batch_size)
        inputs, levels = numbers[rows.start * widths[0] :], slots[rows]
        _forward(inputs, levels, widths, weights, embeddings, masks[mask_starts[batch] :], units)
        _output_errors(units[-1], targets[rows], counts[rows], logistic, widths[-1], errors[-1])
        _backward(inputs, len(levels), widths, weights, units, errors, gradient, scratch)
        _adam(weights, gradient, moments, steps_before + batch + 1, rates[batch], decay)
        _move_embeddings(levels, errors[0], rates[batch] * embedding_speed, embeddings)
