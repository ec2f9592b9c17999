"""A training set as trees see it."""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Integers
from ensembles.context import Context, map_threads, row_blocks
from ensembles.dataset import Dataset, Inputs
from ensembles.trees.binning import Binning, Rule
from ensembles.trees.categories import CategoryEncoder
from ensembles.trees.edges import Resolution, find_edges
from ensembles.trees.sparse import Sparse, find_sparse
from ensembles.trees.types import Bytes

_CELLS_PER_TASK = 200_000
_FINEST = Resolution()


class Binned(NamedTuple):
    binning: Binning
    columns: Bytes
    """[binned columns, rows]"""
    n_bins: Integers
    """Per column, the missing bin aside."""
    has_missing: Bytes
    sparse: Sparse


def bin_dataset(
    data: Dataset, context: Context, order_by_target: bool, resolution: Resolution = _FINEST
) -> Binned:
    """Numbers are binned once for all fits on these inputs; categories anew, since they use the target."""
    threads = context.threads if data.matrix.size > _CELLS_PER_TASK else 1
    rules, columns = data.inputs.derived(
        f"bins at {resolution}", lambda: _bin_numbers(data.inputs, resolution, threads)
    )
    categories = [index for index, feature in enumerate(data.features) if feature.kind == "category"]
    if categories:
        encoder = CategoryEncoder(data, context.rng(), order_by_target)
        encoded = [one for several in map_threads(encoder.encode, categories, threads) for one in several]
        rules = [*rules, *(one.rule for one in encoded)]
        columns = np.vstack([columns, *(one.bins for one in encoded)])
    n_bins, has_missing = columns.max(axis=1).astype(np.int64), (columns.min(axis=1) == 0).astype(np.uint8)
    return Binned(Binning.of(len(data.features), rules), columns, n_bins, has_missing, find_sparse(columns))


def _bin_numbers(inputs: Inputs, resolution: Resolution, threads: int) -> tuple[list[Rule], Bytes]:
    matrix = inputs.matrix
    sources = np.flatnonzero([feature.kind != "category" for feature in inputs.features])
    edges = find_edges(matrix, sources, resolution, threads)
    rules = [Rule(source, table) for source, table in zip(sources.tolist(), edges, strict=True)]
    columns = np.empty((len(rules), len(matrix)), np.uint8)
    if rules:
        binning, wanted = Binning.of(matrix.shape[1], rules), np.arange(len(rules))
        blocks = row_blocks(len(matrix), -(-len(matrix) // threads))
        map_threads(lambda rows: binning.fill(matrix, wanted, rows, columns), blocks, threads)
    return rules, columns
