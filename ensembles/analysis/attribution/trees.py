"""Exact Shapley values of a sum of trees. An unknown column follows the training data down both branches."""

from functools import cache

import numpy as np

from ensembles.analysis.attribution.kernels import Nodes, Path, add_shapley_values, survey
from ensembles.arrays import Floats, Integers, for_kernel, sum_by
from ensembles.context import row_blocks
from ensembles.trees.grove import Grove
from ensembles.trees.types import Indices

# Exact for 256 different columns on one path, and exact to rounding for many more.
_MAX_POINTS = 128
_BLOCK_ROWS = 64
_SCRATCH_VALUES = 1 << 22


class TreeShares:
    def __init__(self, grove: Grove, weights: Floats, column_of_feature: Integers) -> None:
        self._grove, self._weights = grove, for_kernel(weights)
        self._n_columns = int(column_of_feature[-1]) + 1
        self._nodes = nodes = _unpack(grove, column_of_feature)
        depth, reach = np.zeros(len(nodes.left), np.uint32), np.ones(len(nodes.left))
        survey(nodes, depth, reach)
        self._levels = int(depth.max()) + 1
        degree = min(self._levels - 1, self._n_columns)
        self._rule = _gauss_legendre(min(max((degree + 1) // 2, 1), _MAX_POINTS))
        self.base = self._expected_value(reach)
        width = self._rule.shape[1] * (1 + grove.values.shape[1])
        self.cost = len(nodes.left) * (1 + 0.3 * width)
        self.block_rows = min(_SCRATCH_VALUES // (self._levels * width), _BLOCK_ROWS)
        """Zero if even one row would need too much memory."""

    def of(self, matrix: Floats) -> Floats:
        shares = np.empty((len(matrix), self._n_columns, self._grove.n_outputs))
        for block in row_blocks(len(matrix), self.block_rows):
            shares[block] = self._of_block(matrix[block]).transpose(2, 0, 1)
        return shares

    def _of_block(self, matrix: Floats) -> Floats:
        grove, levels, width = self._grove, self._levels, (self._rule.shape[1], len(matrix))
        path = Path(
            node=np.zeros(levels, np.int64),
            previous=np.zeros(levels, np.int64),
            z=np.ones(levels),
            inverse=np.ones((levels, width[0])),
            o=np.ones((levels, len(matrix))),
            products=np.ones((levels, *width)),
            sums=np.zeros((levels, grove.values.shape[1], *width)),
        )
        latest = np.zeros(self._n_columns, np.int64)
        totals = np.zeros((self._n_columns, grove.n_outputs, len(matrix)))
        add_shapley_values(
            grove.bins(matrix), self._nodes, grove.values, self._weights, self._rule, path, latest, totals
        )
        return totals

    def _expected_value(self, reach: Floats) -> Floats:
        """`reach` is overwritten."""
        grove, sizes = self._grove, np.diff(self._grove.roots)
        reach *= np.repeat(self._weights, sizes)
        leaves = self._nodes.left == np.arange(len(reach), dtype=np.uint32)
        amounts, rows = reach[leaves], grove.value_rows[leaves].astype(np.int64)
        if grove.values.shape[1] == grove.n_outputs:
            return sum_by(rows, amounts, len(grove.values)) @ grove.values
        outputs = np.repeat(np.arange(grove.n_trees) % grove.n_outputs, sizes)[leaves]
        return sum_by(outputs, amounts * grove.values[rows, 0], grove.n_outputs)


@cache
def _gauss_legendre(n_points: int) -> Floats:
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(1 + points) / 2, weights / 2, 2 / (1 - points)])


def _unpack(grove: Grove, column_of_feature: Integers) -> Nodes:
    left = (grove.nodes >> 32).astype(np.uint32) + np.repeat(grove.roots[:-1], np.diff(grove.roots))
    splits = grove.nodes.astype(np.uint32)
    return Nodes(
        roots=grove.roots[:-1].astype(np.int64),
        left=left,
        binned_column=splits >> np.uint32(9),
        shift=(splits >> 8 & 1).astype(np.uint8),
        threshold=splits.astype(np.uint8),
        share=_shares_of_parents(grove, left[left != np.arange(len(left), dtype=np.uint32)]),
        value_row=grove.value_rows,
        column_of_binned=column_of_feature[grove.binning.sources],
    )


def _shares_of_parents(grove: Grove, left_children: Indices) -> Floats:
    """Siblings' shares add up to 1 whatever a file says of their cover. Two empty ones get a half each."""
    right_children = left_children + 1
    left, right = (np.nan_to_num(grove.cover[side]).clip(0) for side in (left_children, right_children))
    both = np.add(left, right, dtype=np.float64)
    of_left = np.divide(left, both, out=np.full(len(left), 0.5), where=both > 0)
    shares = np.ones(len(grove.cover))
    shares[left_children], shares[right_children] = of_left, 1 - of_left
    return shares
