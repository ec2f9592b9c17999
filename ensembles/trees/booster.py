"""One boosting run: its state, its threads' workspaces, and the trees so far."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ensembles.arrays import Floats, Integers, power_of_two_below
from ensembles.dataset import Dataset
from ensembles.trees.binned import Binned
from ensembles.trees.candidates import list_candidates
from ensembles.trees.evaluation import find_leaves
from ensembles.trees.grove import Trees
from ensembles.trees.grower import BEST_FIRST, LEVEL_BY_LEVEL, NODE, Growth
from ensembles.trees.histogram_search import PROPOSAL, TREE_SETTINGS, HistogramSearch, Shared
from ensembles.trees.histograms import by_rows
from ensembles.trees.losses import Loss
from ensembles.trees.nodes import BLOCK
from ensembles.trees.rounds import Desk, Harvest, Problem, Recipe, run_rounds
from ensembles.trees.saved import SavedBooster
from ensembles.trees.team import Seat, Team
from ensembles.trees.types import Singles

# A thread with less to do per tree would mostly wait at barriers.
_WORK_PER_THREAD = 60_000
# On a log scale, where a nearly empty leaf's Newton step can be of any size.
_MAX_LOG_STEP = 10.0


@dataclass(frozen=True)
class Settings:
    loss: Loss
    learning_rate: float
    symmetric: bool
    max_depth: int
    max_leaves: int
    min_samples_leaf: int
    penalty: float
    subsample: float
    split_noise: float
    shared_trees: bool


def round_work(settings: Settings, n_rows: int, n_columns: int, n_bins: int, n_outputs: int) -> float:
    """Counted nanoseconds."""
    depth = math.log2(settings.max_leaves)
    tree = n_rows * (depth + 0.12 * n_columns * (2 + depth)) + 2 * settings.max_leaves * (n_bins + 200)
    return tree * (1 if settings.shared_trees else n_outputs) + 3 * n_rows * n_outputs


class Booster:
    """Scores are kept in float32, relative to `start` and in units of `scale`, whatever the target's size."""

    def __init__(
        self,
        data: Dataset,
        binned: Binned,
        settings: Settings,
        start: Floats,
        max_features: int,
        directions: Singles,
        seed: int,
        threads: int,
    ) -> None:
        self.settings, self.start, self.binning = settings, start, binned.binning
        self.n_rounds = 0
        self._columns, self._active, self._max_features, self._seed = (
            binned.columns,
            data.active,
            max_features,
            seed,
        )
        self._bins = by_rows(binned, threads)
        self._candidates = list_candidates(self._bins, directions)
        self._harvests: list[Trees] = []
        self._team = Team()
        n_outputs, n_rows = len(start), data.n_rows
        self._width = n_outputs if settings.shared_trees else 1
        self._trees_per_round = n_outputs // self._width
        n_columns = self._bins.dense.shape[1] + len(self._bins.sparse_slots) // n_rows
        self.round_work = round_work(settings, n_rows, n_columns, len(self._candidates.columns), n_outputs)

        target, self.scale = np.where(data.weights > 0, data.target, 0), 1.0
        scores = np.zeros((n_outputs, n_rows), np.float32)
        self._offset = 0.0
        if settings.loss.link == "identity":
            self._offset = float(start[0])
            halves = np.where(data.weights > 0, target / 2 - self._offset / 2, 0)
            self.scale = power_of_two_below(np.abs(halves).max())
            target = halves / self.scale * 2
        else:
            scores[:] = start[:, None]
        derivatives = np.empty((2, n_outputs + settings.shared_trees, n_rows), np.float32)
        self._problem = Problem(
            target=target.astype(np.float32),
            weights=(data.weights * (len(data.active) / data.weights.sum())).astype(np.float32),
            directions=directions,
            scores=scores,
            gradients=derivatives[0],
            hessians=derivatives[1],
            block_sums=np.empty((derivatives.shape[1], -(-n_rows // BLOCK), 3)),
            leaf_sums=np.empty((0, 0, 0), np.int64),
        )
        self._workspaces: dict[int, _Workspace] = {}

    def scores(self, rows: Integers) -> Floats:
        """[rows, outputs]"""
        return self._problem.scores.take(rows, axis=1).T.astype(np.float64) * self.scale + self._offset

    def trees(self, n_rounds: int) -> list[Trees]:
        """Up to a round at which a call of `advance` ended."""
        ends = np.cumsum([len(harvest.sizes) for harvest in self._harvests])
        return self._harvests[: np.searchsorted(ends, n_rounds * self._trees_per_round) + 1]

    @property
    def inputs(self) -> tuple[Singles, Singles]:
        return self._problem.target, self._problem.weights

    def saved(self) -> SavedBooster:
        return SavedBooster(n_rounds=self.n_rounds, harvests=self._harvests, scores=self._problem.scores)

    def resume(self, saved: SavedBooster) -> None:
        self.n_rounds, self._harvests = saved.n_rounds, saved.harvests
        self._problem.scores[:] = saved.scores

    def advance(self, n_rounds: int, threads: int) -> None:
        if self.settings.loss.refits_leaves:
            for _ in range(n_rounds):
                self._harvests.append(self._refitted_round(threads))
        else:
            self._harvests.append(
                self._compact(self._run(n_rounds, self.settings.learning_rate, 0.0, threads))
            )

    def _refitted_round(self, threads: int) -> Trees:
        problem, loss, active = self._problem, self.settings.loss, self._active
        residuals = (problem.target[active] - problem.scores[0, active]).astype(np.float64)
        weights = problem.weights[active].astype(np.float64)
        parameter = loss.parameter(residuals, weights)
        harvest = self._run(1, 0.0, parameter, threads)
        (size,), values = harvest.sizes, harvest.values[0, 0]
        (leaves,) = find_leaves(self._columns, harvest.nodes[0, :size], np.array([0, size], np.uint32))
        order = np.argsort(leaves[active].astype(np.uint16), kind="stable")
        ends = np.bincount(leaves[active], minlength=size).cumsum()
        for leaf, rows in enumerate(np.split(order, ends[:-1])):
            if len(rows):
                values[leaf] = self.settings.learning_rate * loss.best_step(
                    residuals[rows], weights[rows], parameter
                )
        problem.scores[0] += values.take(leaves)
        return self._compact(harvest)

    def _run(self, n_rounds: int, learning_rate: float, loss_parameter: float, threads: int) -> Harvest:
        settings, n_trees, n_nodes = (
            self.settings,
            n_rounds * self._trees_per_round,
            2 * self.settings.max_leaves - 1,
        )
        recipe = Recipe(
            settings.loss.code,
            loss_parameter,
            learning_rate,
            max_step=math.inf if settings.loss.link == "identity" else _MAX_LOG_STEP,
            penalty=settings.penalty,
            subsample=settings.subsample,
            noise=settings.split_noise,
            shared_trees=settings.shared_trees,
            seed=self._seed,
        )
        out = Harvest(
            np.empty(n_trees, np.int64),
            np.zeros((n_trees, n_nodes), np.uint64),
            np.empty((n_trees, n_nodes), np.float32),
            np.empty((n_trees, self._width, n_nodes), np.float32),
        )
        size = self._team.size(min(threads, int(self.round_work / self._trees_per_round / _WORK_PER_THREAD)))
        if size not in self._workspaces:
            self._workspaces = {size: self._workspace(size)}
        problem, places = self._workspaces[size]
        first_tree = self.n_rounds * self._trees_per_round

        def work(seat: Seat) -> None:
            search, growth, desk = places[seat.rank]
            run_rounds(recipe, problem, search._replace(seat=seat), growth, desk, first_tree, out)

        self._team.run(size, work)
        self.n_rounds += n_rounds
        return out

    def _compact(self, harvest: Harvest) -> Trees:
        in_use = np.arange(harvest.nodes.shape[1]) < harvest.sizes[:, None]
        is_leaf = in_use & (harvest.nodes >> 32 == np.arange(harvest.nodes.shape[1], dtype=np.uint64))
        values = harvest.values.transpose(0, 2, 1)[is_leaf].astype(np.float64) * self.scale
        value_rows = np.where(is_leaf[in_use], is_leaf[in_use].cumsum() - 1, 0).astype(np.uint32)
        return Trees(harvest.sizes, harvest.nodes[in_use], harvest.cover[in_use], value_rows, values)

    def _workspace(self, size: int) -> "_Workspace":
        settings, bins, candidates = self.settings, self._bins, self._candidates
        (n_columns, n_rows), n_nodes, n_bins = (
            self._columns.shape,
            2 * settings.max_leaves - 1,
            int(bins.starts[-1]),
        )
        shared = Shared(
            pairs=np.empty(n_rows, np.int64),
            row_counts=np.empty((size, n_nodes), np.int64),
            root_sums=np.zeros(size, np.int64),
            partial=np.empty((size, 2, n_bins), np.int64),
            histograms=np.empty((settings.max_leaves, n_bins), np.int64),
            proposals=np.empty((size, 2), PROPOSAL),
            left_sums=np.empty(n_nodes, np.int64),
        )
        bounds = np.searchsorted(candidates.starts, np.linspace(0, candidates.starts[-1], size + 1)).tolist()
        own_rows = -(-n_rows // (size * BLOCK)) * BLOCK + 1
        places = []
        for first, end in pairwise(bounds):
            tree_settings = np.zeros(1, TREE_SETTINGS)[0]
            tree_settings["min_samples_leaf"], tree_settings["max_features"] = (
                settings.min_samples_leaf,
                self._max_features,
            )
            n_candidates = int(candidates.starts[end] - candidates.starts[first])
            search = HistogramSearch(
                Seat(0, size, np.empty(0, np.int64)),
                bins,
                candidates,
                shared,
                tree_settings,
                first,
                end,
                sums=np.empty(n_nodes, np.int64),
                slots=np.empty(n_nodes, np.uint32),
                column_order=np.arange(n_columns, dtype=np.uint32),
                left_gradients=np.empty(n_candidates, np.int32),
                left_hessians=np.empty(n_candidates, np.int32),
                gains=np.zeros(n_candidates, np.float32),
            )
            growth = Growth(
                self._columns,
                LEVEL_BY_LEVEL if settings.symmetric else BEST_FIRST,
                settings.max_depth,
                rows=np.empty(own_rows, np.uint32),
                spare_rows=np.empty(own_rows, np.uint32),
                nodes=np.empty(n_nodes, NODE),
                frontier=np.empty(settings.max_leaves, np.uint32),
                priorities=np.empty(settings.max_leaves),
            )
            desk = Desk(
                tree=np.empty(n_nodes, np.uint64),
                values=np.zeros((self._width, n_nodes), np.float32),
                bounds=np.empty((n_nodes, 2)),
                scales=np.empty((len(self._problem.gradients), 3)),
                mixture=np.empty(self._width, np.float32),
                spare=np.empty((2, BLOCK), np.float32),
                positions=np.empty(BLOCK, np.uint32),
            )
            places.append((search, growth, desk))
        return self._problem._replace(leaf_sums=np.empty((size, self._width, n_nodes), np.int64)), places


_Workspace = tuple[Problem, list[tuple[HistogramSearch, Growth, Desk]]]
