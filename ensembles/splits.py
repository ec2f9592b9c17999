"""Dividing rows into those to learn from and those to judge by."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ensembles.arrays import Floats, Integers, Mask
from ensembles.dataset import Dataset, Task

# From this many rows on, one held-out fifth judges a model as well as is worth paying for.
_ROWS_FOR_HOLDOUT = 5_000
_CHOICE_FOLDS = 5


class Split(NamedTuple):
    train: Dataset
    test: Integers


def folds(data: Dataset, count: int, rng: np.random.Generator) -> list[Split]:
    """Stratified folds that keep groups whole; under a time order, later stretches tested on all before them.

    There are fewer than `count` where there are too few rows, groups or times, and possibly none.
    """
    rows = data.active
    if data.times is not None:
        stretch = _equal_stretches(data.times[rows], count + 1)
        if not stretch.any():
            return holdout(data, 1 / (count + 1), rng)
        sides = [(stretch < fold, stretch == fold) for fold in range(1, count + 1)]
    else:
        fold_of_row = _position(data, rng) % count
        sides = [(fold_of_row != fold, fold_of_row == fold) for fold in range(count)]
    return [
        Split(data.restricted_to(rows[train]), rows[test])
        for train, test in sides
        if train.any() and test.any()
    ]


def holdout(data: Dataset, share: float, rng: np.random.Generator) -> list[Split]:
    """One split that tests on about `share` of the rows: the latest ones, under a time order."""
    rows = data.active
    if data.times is not None:
        test = _latest(data.times[rows], share)
    else:
        position = _position(data, rng)
        test = np.floor((position + 1) * share + 0.5) > np.floor(position * share + 0.5)
        if data.groups is not None and not test.any():
            test = position == position.max()
    return [Split(data.restricted_to(rows[~test]), rows[test])] if 0 < test.sum() < len(rows) else []


def cheapest_sound(data: Dataset, rng: np.random.Generator) -> list[Split]:
    return holdout(data, 0.2, rng) if len(data.active) >= _ROWS_FOR_HOLDOUT else folds(data, 5, rng)


def choice_folds(n_rows: int, groups: Integers | None) -> Iterator[Mask]:
    """Parts of the held-out rows. A choice that is made on the others flatters no score on one of them."""
    fold = (np.arange(n_rows) if groups is None else groups) % _CHOICE_FOLDS
    return (test for test in np.equal.outer(np.arange(_CHOICE_FOLDS), fold) if 0 < test.sum() < n_rows)


def _latest(times: Floats, share: float) -> Mask:
    """Rows of one time go together, to the side that comes closer to `share` and leaves neither empty."""
    edge = np.quantile(times, 1 - share, method="lower")
    return min(
        times > edge, times >= edge, key=lambda test: (test.all() or not test.any(), abs(test.mean() - share))
    )


def _position(data: Dataset, rng: np.random.Generator) -> Integers:
    """Each active row's place in a shuffled line where classes stand together and a group shares a place."""
    rows = data.active
    if data.groups is not None:
        present, group_of_row = np.unique(data.groups[rows], return_inverse=True)
        # A group stands with its rarest class.
        rarest = np.full(len(present), data.n_classes)
        if data.task is Task.CLASSIFICATION:
            ranks = np.bincount(data.classes[rows]).argsort(kind="stable").argsort()
            np.minimum.at(rarest, group_of_row, ranks[data.classes[rows]])
        return np.lexsort([rng.permutation(len(present)), rarest]).argsort()[group_of_row]
    line = rng.permutation(len(rows))
    if data.task is Task.CLASSIFICATION:
        # Narrow keys let numpy sort by radix.
        line = line[np.argsort(data.target[rows].astype(np.uint16)[line], kind="stable")]
    position = np.empty(len(rows), np.int64)
    position[line] = np.arange(len(rows))
    return position


def _equal_stretches(times: Floats, count: int) -> Integers:
    """Rows of one time stay in one stretch."""
    ends = np.quantile(times, np.arange(1, count) / count, method="lower")
    return np.searchsorted(ends, times, side="left")
