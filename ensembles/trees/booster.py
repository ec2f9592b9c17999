"""One boosting run: its scores, and the trees so far."""

import math
from functools import partial

import numpy as np

from ensembles.arrays import Floats, Integers, power_of_two_below
from ensembles.dataset import Dataset
from ensembles.trees.binned import Binned
from ensembles.trees.candidates import list_candidates
from ensembles.trees.evaluation import find_leaves
from ensembles.trees.grove import Trees
from ensembles.trees.histograms import by_rows
from ensembles.trees.nodes import BLOCK
from ensembles.trees.round_state import Harvest, Problem, Recipe
from ensembles.trees.saved import SavedBooster
from ensembles.trees.settings import Settings, round_work
from ensembles.trees.team import Team
from ensembles.trees.types import Singles
from ensembles.trees.workspace import Workspace

# A thread with less to do per tree would mostly wait at barriers.
_WORK_PER_THREAD = 60_000
# On a log scale, where a nearly empty leaf's Newton step can be of any size.
_MAX_LOG_STEP = 10.0


class Booster:
    """Scores are float32, relative to an offset and in units of `scale`, whatever the target's size."""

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
        self._columns = binned.columns
        self._active = data.active
        self._max_features = max_features
        self._seed = seed
        self._bins = by_rows(binned, threads)
        self._candidates = list_candidates(self._bins, directions)
        self._harvests: list[Trees] = []
        self._team = Team()
        n_outputs, n_rows = len(start), data.n_rows
        self._width = n_outputs if settings.shared_trees else 1
        self._trees_per_round = n_outputs // self._width
        n_columns = self._bins.dense.shape[1] + len(self._bins.sparse_slots) // n_rows
        self.round_work = round_work(settings, n_rows, n_columns, len(self._candidates.columns), n_outputs)

        target, self._offset, self.scale = np.where(data.weights > 0, data.target, 0), 0.0, 1.0
        if settings.loss.link == "identity":
            # Halves cannot overflow. The median keeps most rows precise, however heavy the tails.
            self._offset = float(
                np.quantile(target[data.active[:: n_rows // 10_000 + 1]], 0.5, method="lower")
            )
            halves = np.where(data.weights > 0, target / 2 - self._offset / 2, 0)
            self.scale = power_of_two_below(max(np.abs(halves).max(), abs(start[0] / 2 - self._offset / 2)))
            target = halves / self.scale * 2
        scores = np.empty((n_outputs, n_rows), np.float32)
        scores[:] = (start[:, None] / 2 - self._offset / 2) / self.scale * 2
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
        self._workspace: Workspace | None = None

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
        settings = self.settings
        n_trees = n_rounds * self._trees_per_round
        n_nodes = 2 * self.settings.max_leaves - 1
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
        if self._workspace is None or self._workspace.size != size:
            self._workspace = Workspace(
                size, settings, self._problem, self._columns, self._bins, self._candidates, self._max_features
            )
        self._team.run(size, partial(self._workspace.run, recipe, self.n_rounds * self._trees_per_round, out))
        self.n_rounds += n_rounds
        return out

    def _compact(self, harvest: Harvest) -> Trees:
        in_use = np.arange(harvest.nodes.shape[1]) < harvest.sizes[:, None]
        is_leaf = in_use & (harvest.nodes >> 32 == np.arange(harvest.nodes.shape[1], dtype=np.uint64))
        values = harvest.values.transpose(0, 2, 1)[is_leaf].astype(np.float64) * self.scale
        value_rows = np.where(is_leaf[in_use], is_leaf[in_use].cumsum() - 1, 0).astype(np.uint32)
        return Trees(harvest.sizes, harvest.nodes[in_use], harvest.cover[in_use], value_rows, values)
