"""Trees packed side by side, and the sum of their outputs. Forests and boosted models are both this."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ensembles.arrays import Floats, Integers, Layout, Matrix
from ensembles.stored import Stored
from ensembles.trees.binning import Binning
from ensembles.trees.evaluation import add_trees, find_leaves, survey
from ensembles.trees.types import Bytes, Indices, Singles, Words

_IndexVector = Annotated[Indices, Layout(np.uint32, 1)]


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
    def of(cls, binning: Binning, parts: Iterable[Trees], n_outputs: int, symmetric: bool = False) -> Self:
        """Each part is appended as it comes and can then be freed, so that no tree is held twice."""
        sizes, nodes, cover, value_rows, values = buffers = [bytearray() for _ in Trees._fields]
        n_values = 0
        for part in parts:
            for buffer, array in zip(
                buffers, part._replace(value_rows=part.value_rows + n_values), strict=True
            ):
                buffer += np.ascontiguousarray(array).data
            n_values += len(part.values)
        return cls(
            binning=binning,
            roots=np.append(0, np.frombuffer(sizes, np.int64).cumsum()),
            nodes=np.frombuffer(nodes, np.uint64),
            cover=np.frombuffer(cover, np.float32),
            value_rows=np.frombuffer(value_rows, np.uint32),
            values=np.frombuffer(values).reshape(n_values, -1),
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
