"""Trees packed side by side, and the sum of their outputs. Forests and boosted models are both this."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ensembles.arrays import Floats, Integers, Layout, Mask, Matrix, for_kernel
from ensembles.compiled import inline, kernel
from ensembles.stored import Stored
from ensembles.trees.binning import Binning
from ensembles.trees.nodes import BLOCK, NEVER, column_of, left_of, locate, locate_in_all
from ensembles.trees.types import Bytes, Indices, Singles, Words, u8, u32

_IndexVector = Annotated[Indices, Layout(np.uint32, 1)]

# Below this, there are more trees than rows to keep the processor busy.
_FEW_ROWS = 12


class Trees(NamedTuple):
    """One or more trees as they come from the grower. The fields mean what they do in a `Grove`."""

    sizes: Integers
    nodes: Words
    cover: Singles
    value_rows: Indices
    values: Floats

    def one_by_one(self) -> Iterator["Trees"]:
        for start, end in pairwise([0, *self.sizes.cumsum().tolist()]):
            own = slice(start, end)
            yield Trees(
                np.array([end - start]), self.nodes[own], self.cover[own], self.value_rows[own], self.values
            )


class Grove(Stored):
    binning: Binning
    roots: _IndexVector
    """Where each tree starts in the per-node arrays, and where the last one ends."""
    nodes: Annotated[Words, Layout(np.uint64, 1)]
    cover: Annotated[Singles, Layout(np.float32, 1)]
    """How much of the training data reached each node."""
    value_rows: _IndexVector
    """Each leaf's row of `values`. A tree's pure leaves of one class share a row."""
    values: Matrix
    n_outputs: int = Field(ge=1, le=65_536)
    """If `values` has one column for several outputs, the trees take turns at the outputs."""
    symmetric: bool = False

    @classmethod
    def of(cls, binning: Binning, parts: Sequence[Trees], n_outputs: int, symmetric: bool = False) -> Self:
        first_values = np.cumsum([0, *(len(part.values) for part in parts[:-1])], dtype=np.uint32)
        return cls(
            binning=binning,
            roots=np.concatenate([[0], *(part.sizes for part in parts)]).cumsum(),
            nodes=np.concatenate([part.nodes for part in parts]),
            cover=np.concatenate([part.cover for part in parts]),
            value_rows=np.concatenate(
                [p.value_rows + first for p, first in zip(parts, first_values, strict=True)]
            ),
            values=np.concatenate([part.values for part in parts]),
            n_outputs=n_outputs,
            symmetric=symmetric,
        )

    @model_validator(mode="after")
    def _check_structure(self) -> Self:
        if not (
            len(self.roots) > 1
            and self.roots[0] == 0
            and np.all(self.roots[1:] > self.roots[:-1])
            and self.roots[-1] == len(self.nodes) == len(self.cover) == len(self.value_rows)
            and self.value_rows.max() < len(self.values)
            and self.values.shape[1] in (1, self.n_outputs)
            and np.isfinite(self.values).all()
            and self._used_columns is not None
        ):
            raise ValueError("the trees do not fit together")
        return self

    @cached_property
    def _used_columns(self) -> Integers | None:
        """None if the nodes are not trees over the binned columns."""
        used = np.zeros(len(self.binning.sources), np.bool_)
        return np.flatnonzero(used) if _survey(self.nodes, self.roots, used) else None

    @property
    def n_trees(self) -> int:
        return len(self.roots) - 1

    def cost(self) -> float:
        depth = np.log2(len(self.nodes) / self.n_trees + 1)
        per_tree = 1.0 if self.symmetric else 2.0 if depth <= 7 else 3 * depth
        return float(4 * len(self.binning.sources) + self.n_trees * (per_tree + self.values.shape[1] / 2))

    def bins(self, matrix: Floats) -> Bytes:
        assert self._used_columns is not None
        return self.binning.apply(matrix, self._used_columns)

    def total(self, matrix: Floats, weights: Floats) -> Floats:
        """[rows, outputs]: the trees' weighted sum, added in the same order for a row alone or in a batch."""
        totals = np.zeros((len(matrix), self.n_outputs))
        add_trees(
            self.bins(matrix),
            self.nodes,
            self.roots,
            self.symmetric,
            self.value_rows,
            self.values,
            weights,
            totals,
        )
        return totals

    def leaves(self, matrix: Floats) -> Indices:
        """[trees, rows]: each row's leaf, as a position in the per-node arrays."""
        return find_leaves(self.bins(matrix), self.nodes, self.roots, self.symmetric)


def find_leaves(columns: Bytes, nodes: Words, roots: Indices, symmetric: bool = False) -> Indices:
    leaves = np.empty((len(roots) - 1, columns.shape[1]), np.uint32)
    _find_leaves(for_kernel(columns, np.uint8), nodes, roots, symmetric, np.empty(BLOCK, np.uint8), leaves)
    leaves += roots[:-1, None]
    return leaves


@kernel
def _find_leaves(
    columns: Bytes, nodes: Words, roots: Indices, symmetric: bool, narrow: Bytes, leaves: Indices
) -> None:
    for tree in range(len(leaves)):
        for start in range(0, columns.shape[1], BLOCK):
            block = leaves[tree, start : start + BLOCK]
            locate(columns, start, nodes[roots[tree] : roots[tree + 1]], symmetric, narrow, block)


@kernel
def add_trees(
    columns: Bytes,
    nodes: Words,
    roots: Indices,
    symmetric: bool,
    value_rows: Indices,
    values: Floats,
    weights: Floats,
    totals: Floats,
) -> None:
    n_rows, n_trees, turns = len(totals), len(roots) - 1, totals.shape[1] // values.shape[1]
    if n_rows < _FEW_ROWS:
        positions = np.empty(n_trees, np.uint32)
        for row in range(n_rows):
            locate_in_all(columns, row, nodes, roots, positions)
            for tree in range(n_trees):
                value_row = value_rows[roots[tree] + positions[tree]]
                _add_row(totals, row, u32(tree) % u32(turns), weights[tree], values, value_row)
        return
    positions, narrow = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint8)
    for tree in range(n_trees):
        rows_of_leaves, weight, output = value_rows[roots[tree] :], weights[tree], u32(tree % turns)
        for start in range(0, n_rows, BLOCK):
            block = totals[start : start + BLOCK]
            locate(
                columns,
                start,
                nodes[roots[tree] : roots[tree + 1]],
                symmetric,
                narrow,
                positions[: len(block)],
            )
            for i in range(len(block)):
                _add_row(block, i, output, weight, values, rows_of_leaves[positions[i]])


@inline
def _add_row(totals: Floats, row: int, output: int, weight: float, values: Floats, value_row: int) -> None:
    if values.shape[1] == 1:
        totals[row, output] += weight * values[value_row, 0]
    else:
        for k in range(values.shape[1]):
            totals[row, k] += weight * values[value_row, k]


@kernel
def _survey(nodes: Words, roots: Indices, used: Mask) -> bool:
    """Whether each node but a root has one parent, ahead of it in its tree. Marks the columns in use."""
    has_parent = np.zeros(len(nodes), np.bool_)
    for tree in range(len(roots) - 1):
        root, size = int(roots[tree]), int(roots[tree + 1]) - int(roots[tree])
        for index in range(size):
            node = nodes[root + index]
            left = int(left_of(node))
            if column_of(node) >= len(used) or has_parent[root + index] != (index > 0):
                return False
            if left == index and u8(node) == NEVER:
                continue
            if not index < left < size - 1 or has_parent[root + left] or has_parent[root + left + 1]:
                return False
            has_parent[root + left] = has_parent[root + left + 1] = used[column_of(node)] = True
    return True
