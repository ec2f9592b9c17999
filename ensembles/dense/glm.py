"""Ridge and logistic regression by Newton's method, each step solved by conjugate gradients.

Nothing of the size terms × terms is built for the categories, so they may have any number of levels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ensembles.arrays import Floats
from ensembles.context import Context
from ensembles.dense.links import Link
from ensembles.dense.scaling import thinned
from ensembles.dense.terms import Terms

_MAX_NEWTON_STEPS = 60
_MAX_TUNING_STEPS = 20
_MAX_CONJUGATE_STEPS = 50
_MAX_SPECTRUM = 2048
_SMALLEST_PENALTY = 1e-9
# Keeps the coefficients finite where classes are separable, or one has no rows.
_SMALLEST_CLASS_PENALTY = 1e-3


class Solution(NamedTuple):
    coefficients: Floats
    penalties: Floats
    """One for all the numbers, then one for each category."""


class Glm:
    """Minimises Σ count · loss + ½ Σ penalty · coefficient²."""

    def __init__(self, terms: Terms, link: Link, targets: Floats, counts: Floats) -> None:
        self.terms, self.link, self.targets, self.counts = terms, link, targets, counts
        self.n = float(counts.sum())
        self.groups = np.concatenate([np.zeros(terms.first_slot - 1, np.int64), 1 + terms.slot_groups])
        self.variances, self.axes = _spectrum(terms.numbers, counts)

    def solve(
        self,
        context: Context,
        alpha: float | None = None,
        start: Solution | None = None,
        max_steps: int = _MAX_NEWTON_STEPS,
    ) -> Solution:
        """Without `alpha`, the penalties are learnt along the way."""
        coefficients, penalties = start or self._start(alpha)
        scores = self.terms.times(coefficients)
        expected, losses = self.link.judge(scores, self.targets)
        loss, tolerance = float(self.counts @ losses), max(1e-5, 0.03 / self.n) if alpha is None else 1e-7
        for step in range(max_steps):
            curvature = self.counts[:, None] * (expected * (1 - expected) if self.link.n_classes else 1.0)
            diagonal = self._diagonal(curvature)
            if alpha is None and 0 < step <= _MAX_TUNING_STEPS:
                penalties = self._most_probable(penalties, coefficients, diagonal, loss)
            ridge = self.ridge(penalties)
            gradient = self.terms.transposed_times(self.counts[:, None] * (expected - self.targets))
            gradient += ridge * coefficients
            hessian = self._hessian(expected, curvature, ridge, context)
            direction = _conjugate_gradients(
                hessian, -gradient, self._preconditioner(diagonal + ridge, ridge)
            )

            objective = loss + 0.5 * np.vdot(ridge * coefficients, coefficients)
            promised, change = -np.vdot(gradient, direction), self.terms.times(direction)
            for length in 0.5 ** np.arange(30):
                trial, trial_scores = coefficients + length * direction, scores + length * change
                expected, losses = self.link.judge(trial_scores, self.targets)
                loss = float(self.counts @ losses)
                if loss + 0.5 * np.vdot(ridge * trial, trial) <= objective * (1 + 1e-12):
                    break
            coefficients, scores = trial, trial_scores
            context.report(1 - 0.8 ** (step + 1))
            if (step > 0 and promised <= tolerance * objective + 1e-24) or context.out_of_time():
                break
        return Solution(coefficients, penalties)

    def ridge(self, penalties: Floats) -> Floats:
        """[terms, 1]: the penalty on each."""
        intercept = _SMALLEST_CLASS_PENALTY if self.link.n_classes else _SMALLEST_PENALTY
        return np.concatenate([[intercept], penalties[self.groups]])[:, None]

    def _start(self, alpha: float | None) -> Solution:
        penalty = 10.0 if alpha is None else max(alpha, _SMALLEST_PENALTY)
        coefficients = np.zeros((self.terms.width, self.link.n_scores))
        coefficients[0] = self.link.constant(self.targets, self.counts)
        return Solution(coefficients, np.full(1 + self.terms.slots.shape[1], penalty))

    def _diagonal(self, curvature: Floats) -> Floats:
        """About the Hessian's, with the numbers turned to their principal axes, where it is nearly all."""
        total = np.einsum("ik->k", curvature)
        numbers = np.zeros((self.terms.first_slot - 1, len(total)))
        numbers[: len(self.variances)] = np.outer(self.variances, total)
        return np.vstack([total, numbers, self.terms.sum_by_slot(curvature)])

    def _most_probable(
        self, penalties: Floats, coefficients: Floats, diagonal: Floats, loss: float
    ) -> Floats:
        """MacKay's step towards the penalties of greatest evidence: a group's coefficients are drawn from
        one normal, whose variance is their sum of squares over the number that the data determine."""
        determined = (diagonal / (diagonal + self.ridge(penalties)) * (1 - self._overlap(diagonal)))[1:]
        degrees = np.bincount(self.groups, determined.sum(axis=1), len(penalties))
        squares = np.bincount(self.groups, (coefficients[1:] ** 2).sum(axis=1), len(penalties))
        if self.link.n_classes:
            noise = (self.link.n_classes - 1) / self.link.n_scores
        else:
            noise = 2 * loss / max(self.n - 1 - degrees.sum(), 0.02 * self.n)
        proposed: Floats = np.clip(noise * degrees / (squares + 1e-300), penalties / 1e3, penalties * 10)
        return np.clip(
            proposed, _SMALLEST_CLASS_PENALTY if self.link.n_classes else _SMALLEST_PENALTY, 100 * self.n
        )

    def _overlap(self, diagonal: Floats) -> Floats:
        """The part of each slot that the intercept already covers."""
        overlap: Floats = diagonal / (diagonal[0] + 1e-300)
        overlap[: self.terms.first_slot] = 0
        return overlap

    def _hessian(
        self, expected: Floats, curvature: Floats, ridge: Floats, context: Context
    ) -> Callable[[Floats], Floats]:
        if self.link.n_scores > 1:
            curvature = self.counts[:, None] * expected

        def times(vector: Floats) -> Floats:
            context.report(0.0)
            change = self.terms.times(vector)
            if self.link.n_scores > 1:
                change -= np.einsum("ik,ik->i", expected, change)[:, None]
            change *= curvature
            return self.terms.transposed_times(change) + ridge * vector

        return times

    def _preconditioner(self, diagonal: Floats, ridge: Floats) -> Callable[[Floats], Floats]:
        numbers, rank = slice(1, self.terms.first_slot), len(self.variances)

        def apply(vector: Floats) -> Floats:
            result, turned = vector / diagonal, self.axes.T @ vector[numbers]
            result[numbers] = self.axes @ (turned / diagonal[1 : 1 + rank])
            if rank < len(self.axes):
                result[numbers] += (vector[numbers] - self.axes @ turned) / ridge[numbers]
            return result

        return apply


def _spectrum(numbers: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The variances along the principal axes, and those axes, from enough rows to guide the solver."""
    width = numbers.shape[1]
    rows = thinned(np.arange(len(numbers)), 4096 + 8 * width if width <= _MAX_SPECTRUM else _MAX_SPECTRUM)
    sample = numbers[rows] * np.sqrt(counts[rows] / max(counts[rows].sum(), 1e-300))[:, None]
    if width <= len(rows):
        variances, axes = np.linalg.eigh(sample.T @ sample)
        # A rare column may be constant in the sample, though not in the table.
        return np.maximum(variances, 1e-12 if len(rows) == len(numbers) else 1 / len(rows)), axes
    variances, mixes = np.linalg.eigh(sample @ sample.T)
    real = variances > 1e-9 * variances[-1]
    return variances[real], sample.T @ (mixes[:, real] / np.sqrt(variances[real]))


def _conjugate_gradients(
    times: Callable[[Floats], Floats], goal: Floats, precondition: Callable[[Floats], Floats]
) -> Floats:
    """Roughly solves times(x) = goal: the next Newton step makes up for the rest."""
    solution, residual = np.zeros_like(goal), goal.copy()
    direction = precondition(residual)
    size = first_size = np.vdot(residual, direction)
    for _ in range(_MAX_CONJUGATE_STEPS):
        if size <= 1e-2 * first_size:
            break
        image = times(direction)
        length = size / np.vdot(direction, image)
        solution += length * direction
        residual -= length * image
        scaled = precondition(residual)
        size, last_size = np.vdot(residual, scaled), size
        direction = scaled + size / last_size * direction
    return solution
