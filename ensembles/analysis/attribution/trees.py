"""Exact Shapley values of a sum of trees. An unknown column follows the training data down both branches."""

import numpy as np

from ensembles.analysis.attribution.kernels import Nodes, Path, add_shapley_values, survey
from ensembles.arrays import Floats, Integers, for_kernel, sum_by
from ensembles.context import row_blocks
from ensembles.trees.grove import Grove

# Exact for 256 different columns on one path, and exact to rounding for many more.
_MAX_POINTS = 128
_BLOCK_ROWS = 64
_SCRATCH_VALUES = 1 << 22


class TreeShares:
    def __init__(self, grove: Grove, weights: Floats, column_of_feature: Integers) -> None:
        self._grove, self._weights = grove, for_kernel(weights)
        self._n_columns = int(column_of_feature[-1]) + 1
        self._nodes = nodes = _unpack(grove, column_of_feature)
        depth, reach = np.zeros(len(nodes.left), np.int64), np.ones(len(nodes.left))
        survey(nodes, depth, reach)
        self._levels = int(depth.max()) + 1
        degree = min(self._levels - 1, self._n_columns)
        points, point_weights = np.polynomial.legendre.leggauss(min(max((degree + 1) // 2, 1), _MAX_POINTS))
        self._rule = np.array([(points + 1) / 2, point_weights / 2])
        self.base = self._expected_value(reach)
        width = len(points) * (1 + grove.values.shape[1])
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
        grove, nodes = self._grove, self._nodes
        leaves = np.flatnonzero(nodes.left == np.arange(len(reach)))
        trees = np.searchsorted(nodes.roots, leaves, side="right") - 1
        amounts, rows = reach[leaves] * self._weights[trees], nodes.value_row[leaves]
        if grove.values.shape[1] == grove.n_outputs:
            return sum_by(rows, amounts, len(grove.values)) @ grove.values
        return sum_by(trees % grove.n_outputs, amounts * grove.values[rows, 0], grove.n_outputs)


def _unpack(grove: Grove, column_of_feature: Integers) -> Nodes:
    roots = grove.roots.astype(np.int64)
    left = (grove.nodes >> 32).astype(np.int64) + np.repeat(roots[:-1], np.diff(roots))
    binned_column = (grove.nodes.astype(np.uint32) >> 9).astype(np.int64)
    return Nodes(
        roots=roots[:-1],
        left=left,
        binned_column=binned_column,
        column=column_of_feature[grove.binning.sources][binned_column],
        shift=(grove.nodes >> 8 & 1).astype(np.uint8),
        threshold=grove.nodes.astype(np.uint8),
        share=_shares_of_parents(grove, left[left != np.arange(len(left))]),
        value_row=grove.value_rows.astype(np.int64),
    )


def _shares_of_parents(grove: Grove, left_children: Integers) -> Floats:
    """Siblings' shares add up to 1 whatever a file says of their cover. Two empty ones get a half each."""
    cover = np.nan_to_num(grove.cover).clip(0).astype(np.float64)
    left, both = cover[left_children], cover[left_children] + cover[left_children + 1]
    shares = np.ones(len(cover))
    shares[left_children] = np.divide(left, both, out=np.full(len(left), 0.5), where=both > 0)
    shares[left_children + 1] -= shares[left_children]
    return shares
