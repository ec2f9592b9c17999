"""Giving a category's levels an order, so that trees can split it like a number."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ensembles.arrays import Floats, Integers, sum_by
from ensembles.dataset import Dataset
from ensembles.trees.binning import Rule
from ensembles.trees.edges import MAX_BINS, Resolution, find_edges
from ensembles.trees.types import Bytes

# Up to here each level gets a bin. Beyond, levels are described by their mean target and their frequency.
FEW_LEVELS = 16
_FOLDS = 8
_OTHER_FOLDS = 1 - np.eye(_FOLDS + 1)
_EARLIER_FOLDS = np.tri(_FOLDS + 1, k=-1)
_MAX_AXES = 4
_COARSE_BINS = 16


class Encoded(NamedTuple):
    rule: Rule
    bins: Bytes


class CategoryEncoder:
    """Learns from the active rows alone, and gives none of them a statistic that includes its own target.

    That is not enough for out-of-bag scores: the order of the levels, and the other folds' statistics, still
    hint at a row's target. Without `order_by_target`, levels keep the order of their names and each fold sees
    only the folds before it.
    """

    def __init__(self, data: Dataset, rng: np.random.Generator, order_by_target: bool) -> None:
        self._data = data
        self._order_by_target = order_by_target
        self._seed = int(rng.integers(1 << 32))
        self._weights = data.weights * (len(data.active) / data.weights.sum())

    def encode(self, source: int) -> list[Encoded]:
        entries = _entries(self._data, source)
        n_entries = len(self._data.features[source].levels) + 1
        if n_entries - 1 <= FEW_LEVELS:
            return [self._bin_per_level(source, entries, n_entries)]
        return self._statistics(source, entries, n_entries)

    def _bin_per_level(self, source: int, entries: Integers, n_entries: int) -> Encoded:
        counts = sum_by(entries, self._weights, n_entries)
        counts[0] = 0
        order = seen = np.flatnonzero(counts)
        if self._order_by_target and len(seen) > 2:
            sums = self._target_sums(entries, n_entries)[seen]
            order = seen[
                np.argsort(sums @ _main_axes(sums, counts[seen])[:, 0] / counts[seen], kind="stable")
            ]
        table = np.ones(n_entries)
        table[order] = np.arange(1, len(order) + 1)
        table[counts == 0] = table[counts.argmax()]
        return _encoded(source, table, table[None], entries)

    def _statistics(self, source: int, entries: Integers, n_entries: int) -> list[Encoded]:
        # One cell per fold and level. Held-out rows weigh nothing, and form a last fold that sees all others.
        cells = self._folds * n_entries + entries
        counts = sum_by(cells, self._weights, (_FOLDS + 1) * n_entries).reshape(-1, n_entries)
        counts[:, 0] = 0
        level_counts = counts.sum(axis=0)
        visible = _OTHER_FOLDS if self._order_by_target else _EARLIER_FOLDS
        if self._order_by_target or n_entries > MAX_BINS:
            encoded = [self._binned(source, np.tile(level_counts, (_FOLDS + 1, 1)), cells, _COARSE_BINS)]
        else:
            encoded = [self._bin_per_level(source, entries, n_entries)]
        for target in self._projected_targets(entries, level_counts) if level_counts.any() else []:
            weighted = target * self._weights
            sums = sum_by(cells, weighted, counts.size).reshape(counts.shape)
            sums[:, 0] = 0
            level_sums = sums.sum(axis=0)
            prior_rows = _prior_strength(
                level_sums, level_counts, float(weighted @ np.where(entries, target, 0))
            )
            # Taking a fold's own sum off the total would leave a trace of its targets in the rounding.
            means = visible @ sums / (visible @ counts + prior_rows)
            # Fine bins let trees tell the folds apart, and a fold's statistic is low where its own targets
            # are high. So only means that are precise, from little noise or many rows, get them.
            precision = max(_COARSE_BINS / prior_rows**0.5, level_counts.sum() / n_entries / 8)
            encoded.append(
                self._binned(source, means, cells, int(np.clip(precision, _COARSE_BINS, MAX_BINS)))
            )
        return encoded

    def _binned(self, source: int, statistic: Floats, cells: Integers, n_bins: int) -> Encoded:
        (edges,) = find_edges(
            statistic.ravel()[cells[self._sample], None], np.zeros(1, np.int64), Resolution(n_bins, n_bins)
        )
        tables = np.searchsorted(edges, statistic).astype(np.float64) + 1
        return _encoded(source, tables[-1], tables, cells)

    def _projected_targets(self, entries: Integers, counts: Floats) -> list[Floats]:
        """The centred target; for many classes, the contrasts between them that tell most about the level."""
        if self._data.n_outputs <= 2:
            return [self._centred_target]
        axes = _main_axes(self._target_sums(entries, len(counts))[counts > 0], counts[counts > 0])
        return [(axis - self._class_shares @ axis)[self._data.classes] for axis in axes.T]

    def _target_sums(self, entries: Integers, n_entries: int) -> Floats:
        """[levels, outputs]: weighted sums of the target's deviations from its mean."""
        n_outputs = self._data.n_outputs
        if n_outputs <= 2:
            return sum_by(entries, self._centred_target * self._weights, n_entries)[:, None]
        cells = entries * n_outputs + self._data.classes
        sums = sum_by(cells, self._weights, n_entries * n_outputs).reshape(n_entries, n_outputs)
        sums -= np.outer(sums.sum(axis=1), self._class_shares)
        return sums

    @cached_property
    def _centred_target(self) -> Floats:
        target = np.where(self._weights > 0, self._data.target, 0)
        target /= np.abs(target).max() or 1.0
        target -= np.average(target, weights=self._weights)
        return target

    @cached_property
    def _class_shares(self) -> Floats:
        return sum_by(self._data.classes, self._weights, self._data.n_classes) / len(self._data.active)

    @cached_property
    def _folds(self) -> Integers:
        groups = self._data.groups
        draws = np.random.default_rng(self._seed).integers(
            _FOLDS, size=(2, self._data.n_rows), dtype=np.uint8
        )
        # Folds that see few others are kept small.
        draws = draws[0] if self._order_by_target else draws.max(axis=0)
        return np.where(self._weights > 0, draws if groups is None else draws[groups], _FOLDS).astype(
            np.int64
        )

    @cached_property
    def _sample(self) -> Integers:
        active = self._data.active
        return active if len(active) <= 20_000 else np.random.default_rng(self._seed).choice(active, 20_000)


def _entries(data: Dataset, source: int) -> Integers:
    """Each row's position in a lookup table: its level plus one, or 0 if it has none."""
    return data.inputs.derived(
        f"category entries {source}", lambda: np.fmax(data.matrix[:, source] + 1, 0).astype(np.int64)
    )


def _encoded(source: int, table: Floats, tables: Floats, cells: Integers) -> Encoded:
    bins = tables.astype(np.uint8)
    bins[:, 0] = 0
    return Encoded(Rule(source, table, is_lookup=True), bins.ravel().take(cells))


def _main_axes(sums: Floats, counts: Floats) -> Floats:
    """[outputs, axes]: the directions in which the levels' mean targets differ most."""
    if sums.shape[1] == 1:
        return np.ones((1, 1))
    _, axes = np.linalg.eigh((sums / counts[:, None]).T @ sums)
    return axes[:, ::-1][:, : min(sums.shape[1] - 1, _MAX_AXES)]


def _prior_strength(sums: Floats, counts: Floats, squares: float) -> float:
    """How many rows the overall mean is worth: the variance within levels over that between them."""
    seen = counts > 0
    total, n_levels = counts.sum(), seen.sum()
    explained = (sums[seen] ** 2 / counts[seen]).sum()
    within = max(squares - explained, 0) / max(total - n_levels, 1)
    between = (explained - (n_levels - 1) * within) / max(total - counts @ counts / total, 1)
    return float(np.clip(within / between, 1e-9, 100)) if between > 0 else 100.0
