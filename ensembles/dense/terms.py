"""A design matrix that is never written out: a column of ones, dense numbers, and one-hot categories."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembles.arrays import Floats, Integers, for_kernel
from ensembles.dense.kernels import add_by_slot, add_lookups


class Terms(NamedTuple):
    """Coefficients for it are [terms, outputs]: the intercept, then the numbers, then the slots."""

    numbers: NDArray[Any]
    """[rows, numbers]: float64, or float32 for a neural net."""
    slots: Integers
    """[rows, categories]: which one-hot column is set."""
    slot_groups: Integers
    """The category, numbered from 0, that each one-hot column belongs to."""

    @property
    def first_slot(self) -> int:
        return 1 + int(self.numbers.shape[1])

    @property
    def width(self) -> int:
        return self.first_slot + len(self.slot_groups)

    def take(self, rows: Integers | slice) -> "Terms":
        return Terms(self.numbers[rows], self.slots[rows], self.slot_groups)

    def beside(self, numbers: Floats) -> "Terms":
        return self._replace(numbers=np.hstack([self.numbers, numbers]))

    def times(self, coefficients: Floats) -> Floats:
        return self._add_rest(self.numbers @ coefficients[1 : self.first_slot], coefficients)

    def times_by_row(self, coefficients: Floats) -> Floats:
        """Slower than `times`, but a row's last bits do not depend on the size of its batch."""
        by_output = np.ascontiguousarray(coefficients[1 : self.first_slot].T)
        return self._add_rest(np.vecdot(self.numbers[:, None, :], by_output), coefficients)

    def transposed_times(self, values: Floats) -> Floats:
        # `sum(axis=0)` is slow on narrow arrays.
        totals = np.einsum("ik->k", values)
        return np.vstack([totals, (values.T @ self.numbers).T, self.sum_by_slot(values)])

    def sum_by_slot(self, values: Floats) -> Floats:
        sums = np.zeros((len(self.slot_groups), values.shape[1]))
        if len(sums):
            add_by_slot(self.slots, for_kernel(values), sums)
        return sums

    def written_out(self) -> Floats:
        matrix = np.zeros((len(self.numbers), self.width))
        matrix[:, 0] = 1
        matrix[:, 1 : self.first_slot] = self.numbers
        np.put_along_axis(matrix, self.first_slot + self.slots, 1, axis=1)
        return matrix

    def _add_rest(self, scores: Floats, coefficients: Floats) -> Floats:
        scores = np.ascontiguousarray(scores)
        scores += coefficients[0]
        if len(self.slot_groups):
            add_lookups(self.slots, np.ascontiguousarray(coefficients[self.first_slot :]), scores)
        return scores
