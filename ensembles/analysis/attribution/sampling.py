"""Shapley values of any function, estimated along walks from the background to the row.

A walk takes over the row's columns one by one, and credits each with the change that it makes. So every walk
adds up exactly. The walks are the same for all rows, and each is also taken in the opposite order, which
makes the estimate exact for columns that interact at most in pairs.
"""

from collections.abc import Callable

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.context import row_blocks

_NANOSECONDS_PER_ROW = 10e6
_MAX_PASSES = 8
_VALUES_PER_BLOCK = 1 << 19


class SampledShares:
    def __init__(
        self,
        function: Callable[[Floats], Floats],
        cost: float,
        background: Floats,
        column_of_feature: Integers,
    ) -> None:
        self._function, self._background, self._column_of_feature = function, background, column_of_feature
        n_columns = int(column_of_feature[-1]) + 1
        per_pass = 2 * len(background) * (n_columns + 1) * (cost + 3 * background.shape[1])
        passes = int(np.clip(_NANOSECONDS_PER_ROW // per_pass, 1, _MAX_PASSES))
        turns = np.random.default_rng(0).random((passes * len(background), n_columns)).argsort(axis=1)
        self._turns = np.vstack([turns, n_columns - 1 - turns])
        """[walks, columns]: the step at which each column is taken over."""
        self.base: Floats = function(background).mean(axis=0)
        self.cost = passes * per_pass

    def of(self, matrix: Floats) -> Floats:
        n_walks, n_columns = self._turns.shape
        shares = np.zeros((len(matrix), n_columns, len(self.base)))
        size = max(_VALUES_PER_BLOCK // ((n_columns + 1) * max(matrix.shape[1], len(self.base))), 1)
        for walks in row_blocks(n_walks, size):
            turns = self._turns[walks]
            starts = self._background[np.arange(n_walks)[walks] % len(self._background)]
            for row, total in zip(matrix, shares, strict=True):
                changes = np.diff(self._along(starts, row, turns), axis=1)
                total += changes[np.arange(len(turns))[:, None], turns].sum(axis=0)
        shares /= n_walks
        return shares

    def _along(self, starts: Floats, row: Floats, turns: Integers) -> Floats:
        """[walks, steps, outputs]"""
        steps, turn_of_feature = np.arange(turns.shape[1] + 1), turns[:, None, self._column_of_feature]
        outputs = []
        for block in row_blocks(len(steps), max(_VALUES_PER_BLOCK // len(row), 1)):
            points = np.where(turn_of_feature < steps[block, None], row, starts[:, None])
            outputs.append(self._function(points.reshape(-1, len(row))).reshape(*points.shape[:2], -1))
        return np.concatenate(outputs, axis=1)
