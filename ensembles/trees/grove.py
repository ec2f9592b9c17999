"""Trees packed side by side, and the sum of their outputs. Forests and boosted models are both this."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ensembles.arrays import Floats, Integers, Layout, Matrix
from ensembles.context import map_threads, row_blocks
from ensembles.stored import Stored
from ensembles.trees.binning import Binning
from ensembles.trees.evaluation import add_trees, find_leaves, survey
from ensembles.trees.types import Bytes, Indices, Singles, Words

_IndexVector = Annotated[Indices, Layout(np.uint32, 1)]

_NODES_WORTH_THREADS = 200_000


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
    def of(
        cls,
        binning: Binning,
        parts: Sequence[Trees],
        n_outputs: int,
        symmetric: bool = False,
        threads: int = 1,
    ) -> Self:
        node_starts = np.cumsum([0, *(len(part.nodes) for part in parts)]).tolist()
        value_starts = np.cumsum([0, *(len(part.values) for part in parts)]).tolist()
        nodes, cover, value_rows = (
            np.empty(node_starts[-1], kind) for kind in (np.uint64, np.float32, np.uint32)
        )
        values = np.empty((value_starts[-1], parts[0].values.shape[1]))

        def copy(some: slice) -> None:
            for at in range(some.start, some.stop):
                part, own = parts[at], slice(node_starts[at], node_starts[at + 1])
                nodes[own], cover[own] = part.nodes, part.cover
                np.add(part.value_rows, value_starts[at], out=value_rows[own])
                values[value_starts[at] : value_starts[at + 1]] = part.values

        lanes = threads if len(nodes) > _NODES_WORTH_THREADS else 1
        map_threads(copy, row_blocks(len(parts), -(-len(parts) // lanes)), lanes)
        return cls(
            binning=binning,
            roots=np.concatenate([[0], *(part.sizes for part in parts)]).cumsum(),
            nodes=nodes,
            cover=cover,
            value_rows=value_rows,
            values=values,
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
        return np.flatnonzero(used) if survey(self.nodes, self.roots, self.symmetric, used) else None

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
