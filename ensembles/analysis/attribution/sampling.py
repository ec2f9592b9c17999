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
        self._at_starts = function(background)
        self.base: Floats = self._at_starts.mean(axis=0)
        self.cost = passes * per_pass

    def of(self, matrix: Floats) -> Floats:
        shares = np.zeros((len(matrix), self._turns.shape[1], len(self.base)))
        for row, total in zip(matrix, shares, strict=True):
            self._walk_to(row, total)
        shares /= len(self._turns)
        return shares

    def _walk_to(self, row: Floats, total: Floats) -> None:
        """Only the steps that change a value are taken, which in a sparse table are few."""
        background, turns = self._background, self._turns
        is_same = (background == row) | (np.isnan(background) & np.isnan(row))
        first_features = np.unique(self._column_of_feature, return_index=True)[1]
        differs = ~np.logical_and.reduceat(is_same, first_features, axis=1)
        walks, columns = np.tile(differs, (len(turns) // len(background), 1)).nonzero()
        in_order = np.lexsort((turns[walks, columns], walks))
        walks, columns = walks[in_order], columns[in_order]
        starts, is_first_step = walks % len(background), np.diff(walks, prepend=-1) > 0
        turn_of_feature, last = turns[:, self._column_of_feature], self.base
        for steps in row_blocks(len(walks), max(_VALUES_PER_BLOCK // max(len(row), len(self.base)), 1)):
            is_taken = turn_of_feature[walks[steps]] <= turns[walks[steps], columns[steps], None]
            after = self._function(np.where(is_taken, row, background[starts[steps]]))
            before = np.where(
                is_first_step[steps, None], self._at_starts[starts[steps]], np.vstack([last, after[:-1]])
            )
            np.add.at(total, columns[steps], after - before)
            last = after[-1]
