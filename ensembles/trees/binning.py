"""The map from the encoded matrix to the one-byte bins that trees split on. Bin 0 is a missing value."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from ensembles.arrays import Floats, Integers, IntegerVector, Layout, Mask, Vector, for_kernel
from ensembles.compiled import kernel, step
from ensembles.stored import Stored
from ensembles.trees.edges import MAX_BINS
from ensembles.trees.types import Bytes, Indices, u8, u32

_BLOCK = 128


class Rule(NamedTuple):
    """How one binned column is made. A category can give several, each with its own order of the levels."""

    source: int
    table: Floats
    """A number's upper bin edges; or the bin of an unseen category, followed by the bin of each level."""
    is_lookup: bool = False


class Binning(Stored):
    n_inputs: int
    sources: IntegerVector
    is_lookup: Annotated[Mask, Layout(np.bool_, 1)]
    table_starts: IntegerVector
    tables: Vector

    @classmethod
    def of(cls, n_inputs: int, rules: Sequence[Rule]) -> Self:
        return cls(
            n_inputs=n_inputs,
            sources=np.array([rule.source for rule in rules]),
            is_lookup=np.array([rule.is_lookup for rule in rules]),
            table_starts=np.cumsum([0, *(len(rule.table) for rule in rules)]),
            tables=np.concatenate([rule.table for rule in rules]),
        )

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        starts, lengths = self.table_starts, np.diff(self.table_starts)
        if not (
            0 < len(self.sources) == len(self.is_lookup) == len(lengths)
            and np.all((self.sources >= 0) & (self.sources < self.n_inputs))
            and np.all((starts >= 0) & (starts <= len(self.tables)))
            and np.all(np.where(self.is_lookup, lengths > 0, (lengths >= 0) & (lengths < MAX_BINS)))
        ):
            raise ValueError("the bins do not fit together")
        return self

    def rule(self, column: int) -> Rule:
        table = self.tables[self.table_starts[column] : self.table_starts[column + 1]]
        return Rule(int(self.sources[column]), table, bool(self.is_lookup[column]))

    def apply(self, matrix: Floats, wanted: Integers) -> Bytes:
        """[binned columns, rows], with only the wanted columns filled in."""
        columns = np.empty((len(self.sources), len(matrix)), np.uint8)
        self.fill(matrix, wanted, slice(0, len(matrix)), columns)
        return columns

    def fill(self, matrix: Floats, wanted: Integers, rows: slice, columns: Bytes) -> None:
        if matrix.shape[1] != self.n_inputs:
            raise ValueError(f"the trees expect {self.n_inputs} features, not {matrix.shape[1]}")
        rules = (self.sources, self.is_lookup, self.table_starts, self.tables)
        _fill_bins(for_kernel(matrix), rows.start, rows.stop, wanted, *rules, columns)


@kernel
def _fill_bins(
    matrix: Floats,
    first_row: int,
    end_row: int,
    wanted: Integers,
    sources: Integers,
    is_lookup: Mask,
    table_starts: Integers,
    tables: Floats,
    columns: Bytes,
) -> None:
    values, positions = np.empty(_BLOCK), np.empty(_BLOCK, np.uint32)
    for start in range(first_row, end_row, _BLOCK):
        block = matrix[start : min(start + _BLOCK, end_row)]
        for column in wanted:
            source = u32(sources[column])
            for i in range(len(block)):
                values[i] = block[i, source]
            table = tables[table_starts[column] : table_starts[column + 1]]
            bins = columns[column, start : start + len(block)]
            if is_lookup[column]:
                _look_up(values, table, bins)
            else:
                _search(values, table, positions, bins)


@step
def _look_up(codes: Floats, table: Floats, bins: Bytes) -> None:
    for i in range(len(bins)):
        entry = u32(codes[i] + 1) if 0 <= codes[i] < len(table) - 1 else u32(0)
        bins[i] = 0 if np.isnan(codes[i]) else u8(table[entry])


@step
def _search(values: Floats, edges: Floats, positions: Indices, bins: Bytes) -> None:
    """Bisect for all rows in step: no branch depends on a value, and no row waits for another."""
    positions[: len(bins)] = 0
    span = len(edges) + 1
    while span > 1:
        half = u32(span // 2)
        probes = edges[half - 1 :]
        for i in range(len(bins)):
            positions[i] += half * u32(probes[positions[i]] < values[i])
        span -= half
    for i in range(len(bins)):
        bins[i] = 0 if np.isnan(values[i]) else u8(positions[i] + 1)
