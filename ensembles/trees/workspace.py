"""All the memory that a team needs for boosting, set aside before it starts."""

from itertools import pairwise

import numpy as np

from ensembles.trees.candidates import Candidates
from ensembles.trees.grower import BEST_FIRST, LEVEL_BY_LEVEL, Growth
from ensembles.trees.histogram_search import PROPOSAL, TREE_SETTINGS, HistogramSearch, Shared
from ensembles.trees.histograms import RowBins
from ensembles.trees.nodes import BLOCK
from ensembles.trees.round_state import Desk, Harvest, Problem, Recipe
from ensembles.trees.rounds import run_rounds
from ensembles.trees.settings import Settings
from ensembles.trees.team import Seat
from ensembles.trees.types import Bytes


class Workspace:
    def __init__(
        self,
        size: int,
        settings: Settings,
        problem: Problem,
        columns: Bytes,
        bins: RowBins,
        candidates: Candidates,
        max_features: int,
    ) -> None:
        self.size = size
        n_columns, n_rows = columns.shape
        n_nodes, n_bins = 2 * settings.max_leaves - 1, int(bins.starts[-1])
        width = len(problem.scores) if settings.shared_trees else 1
        self._problem = problem._replace(leaf_sums=np.empty((size, width, n_nodes), np.int64))
        shared = Shared(
            pairs=np.empty(n_rows, np.int64),
            row_counts=np.empty((size, n_nodes), np.int64),
            root_sums=np.zeros(size, np.int64),
            partial=np.empty((size, 2, n_bins), np.int64),
            histograms=np.empty((settings.max_leaves, n_bins), np.int64),
            proposals=np.empty((size, 2), PROPOSAL),
            left_sums=np.empty(n_nodes, np.int64),
        )

        def search(first_column: int, end_column: int) -> HistogramSearch:
            tree_settings = np.zeros(1, TREE_SETTINGS)[0]
            tree_settings["min_samples_leaf"] = settings.min_samples_leaf
            tree_settings["max_features"] = max_features
            n_candidates = int(candidates.starts[end_column] - candidates.starts[first_column])
            return HistogramSearch(
                Seat(0, size, np.empty(0, np.int64)),
                bins,
                candidates,
                shared,
                tree_settings,
                first_column,
                end_column,
                sums=np.empty(n_nodes, np.int64),
                slots=np.empty(n_nodes, np.uint32),
                column_order=np.arange(n_columns, dtype=np.uint32),
                left_gradients=np.empty(n_candidates, np.int32),
                left_hessians=np.empty(n_candidates, np.int32),
                gains=np.zeros(n_candidates, np.float32),
            )

        bounds = np.searchsorted(candidates.starts, np.linspace(0, candidates.starts[-1], size + 1)).tolist()
        order = LEVEL_BY_LEVEL if settings.symmetric else BEST_FIRST
        own_rows = -(-n_rows // (size * BLOCK)) * BLOCK + 1
        self._places = [
            (
                search(first, end),
                Growth.empty(columns, order, settings.max_depth, own_rows, settings.max_leaves),
                _desk(n_nodes, width, len(problem.gradients)),
            )
            for first, end in pairwise(bounds)
        ]

    def run(self, recipe: Recipe, first_tree: int, out: Harvest, seat: Seat) -> None:
        search, growth, desk = self._places[seat.rank]
        run_rounds(recipe, self._problem, search._replace(seat=seat), growth, desk, first_tree, out)


def _desk(n_nodes: int, width: int, n_derivatives: int) -> Desk:
    return Desk(
        tree=np.empty(n_nodes, np.uint64),
        values=np.zeros((width, n_nodes), np.float32),
        bounds=np.empty((n_nodes, 2)),
        scales=np.empty((n_derivatives, 3)),
        mixture=np.empty(width, np.float32),
        spare=np.empty((2, BLOCK), np.float32),
        positions=np.empty(BLOCK, np.uint32),
    )
