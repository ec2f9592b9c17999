"""Each loss's two derivatives. The gradient here points downhill: for squared error, it is the residual."""

import numpy as np

from ensembles.compiled import step, vector_step
from ensembles.trees.machine import exp
from ensembles.trees.types import Singles, f32, i32

SQUARED, QUANTILE, HUBER, POISSON, LOGISTIC, EXPONENTIAL, SOFTMAX = range(7)


@step
def differentiate(
    loss: int,
    parameter: float,
    target: Singles,
    weights: Singles,
    scores: Singles,
    gradients: Singles,
    hessians: Singles,
) -> None:
    """For a block of rows, under any loss with one output."""
    rows, one, parameter = range(len(target)), f32(1), f32(parameter)
    if loss == LOGISTIC:
        for i in rows:
            odds_against = exp(-scores[i])
            chance = one / (one + odds_against)
            against = odds_against * chance
            gradients[i] = weights[i] * (against if target[i] else -chance)
            hessians[i] = weights[i] * chance * against
    elif loss == EXPONENTIAL:
        for i in rows:
            sign = f32(2) * target[i] - one
            hessians[i] = weights[i] * exp(-sign * scores[i])
            gradients[i] = sign * hessians[i]
    elif loss == POISSON:
        for i in rows:
            hessians[i] = weights[i] * exp(scores[i])
            gradients[i] = weights[i] * target[i] - hessians[i]
    elif loss == QUANTILE:
        for i in rows:
            gradients[i] = weights[i] * (parameter if target[i] >= scores[i] else parameter - one)
            hessians[i] = weights[i]
    else:
        limit = parameter if loss == HUBER else f32(np.inf)
        for i in rows:
            gradients[i] = weights[i] * min(max(target[i] - scores[i], -limit), limit)
            hessians[i] = weights[i]


@step
def differentiate_softmax(
    start: int,
    target: Singles,
    weights: Singles,
    scores: Singles,
    gradients: Singles,
    hessians: Singles,
    spare: Singles,
) -> None:
    """For the block of rows from `start`. Scores and derivatives are [classes, all rows]."""
    rows, top, total = range(len(target)), spare[0], spare[1]
    top[:], total[:] = -np.inf, 0
    for k in range(len(scores)):
        score = scores[k, start:]
        for i in rows:
            top[i] = max(top[i], score[i])
    for k in range(len(scores)):
        score, power = scores[k, start:], gradients[k, start:]
        for i in rows:
            power[i] = exp(score[i] - top[i])
            total[i] += power[i]
    for k in range(len(scores)):
        gradient, hessian = gradients[k, start:], hessians[k, start:]
        for i in rows:
            chance = gradient[i] / total[i]
            gradient[i] = weights[i] * (f32(i32(target[i]) == k) - chance)
            hessian[i] = weights[i] * chance * max(f32(1) - chance, f32(1e-7))


@vector_step
def measure(gradients: Singles, hessians: Singles) -> tuple[float, float, float]:
    """Σ|g|, Σh and Σg², from which the fixed-point scales and the size of the split noise follow."""
    size = weight = square = f32(0)
    for i in range(len(gradients)):
        size += abs(gradients[i])
        weight += hessians[i]
        square += gradients[i] * gradients[i]
    return size, weight, square
