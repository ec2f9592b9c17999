"""What ruins a model unnoticed. A sample finds the suspects, so that a large table costs no more."""

import re

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.dataset import Dataset, Feature, Task
from ensembles.tables.messages import listed

_SAMPLE_ROWS = 600
_ROWS_PER_BLOCK = 512
_ENOUGH_ROWS = 20
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|key|index|no|nr|number)$|^id[\W_])|[a-z]I[dD]$")
# Next to chance, how rough the target may be along a column that gives it away.
_LEAK_ROUGHNESS = 0.02


def find_hazards(data: Dataset) -> list[str]:
    rows = _sample(data)
    sample = np.ascontiguousarray(data.matrix[rows].T)
    ordered = np.sort(sample, axis=1)
    repeats = (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1)
    own = [(at, feature) for at, feature in enumerate(data.features) if feature.kind != "calendar"]

    flat = np.flatnonzero((repeats == len(rows) - 1) | np.isnan(ordered[:, 0]))
    constant = set(_constant(data.matrix, flat).tolist())
    whole = (ordered == np.floor(ordered)).all(axis=1)
    ids = [
        feature
        for at, feature in own
        if (feature.levels or not repeats[at]) and _is_id(data.matrix[:, at], feature, whole[at])
    ]
    leaks = _gives_away(data, rows, sample) if len(own) > 1 else np.zeros(len(sample), bool)
    findings = {
        "Constant columns, from which nothing can be learnt: {}.": [one for at, one in own if at in constant],
        "Columns that look like an id, with a value of its own for nearly every row: {}. An id says nothing "
        "about new rows, so list it under `ignore`.": ids,
        "Columns that give the target away, each on its own: {}. If such a column is not known at the time "
        "of prediction, it is a leak: list it under `ignore`.": [one for at, one in own if leaks[at]],
    }
    return [
        text.format(listed([one.column for one in found], 12)) for text, found in findings.items() if found
    ]


def _sample(data: Dataset) -> Integers:
    """In random order, and with a fair share for rare classes."""
    rng = np.random.default_rng(0)
    if data.task is not Task.CLASSIFICATION:
        return rng.choice(data.n_rows, min(data.n_rows, _SAMPLE_ROWS), replace=False)
    rows = rng.choice(data.n_rows, min(data.n_rows, 20 * _SAMPLE_ROWS), replace=False)
    classes = data.target[rows].astype(np.uint16)
    order = np.argsort(classes, kind="stable")
    place_in_class = np.arange(len(rows)) - np.searchsorted(classes[order], classes[order])
    return rows[np.sort(order[place_in_class < max(_SAMPLE_ROWS // data.n_classes, 5)])]


def _constant(matrix: Floats, suspects: Integers) -> Integers:
    bits = matrix.view(np.int64)
    for start in range(0, len(matrix), _ROWS_PER_BLOCK):
        if not len(suspects):
            break
        # Compared by their bits, NaN equals NaN.
        block = bits[start : start + _ROWS_PER_BLOCK].take(suspects, axis=1)
        suspects = suspects[(block == bits[0].take(suspects)).all(axis=0)]
    return suspects


def _is_id(values: Floats, feature: Feature, distinct_whole_numbers: bool) -> bool:
    if len(values) < _ENOUGH_ROWS:
        return False
    if feature.kind == "category":
        return len(feature.levels) >= 0.9 * len(values)
    if feature.kind != "number" or not distinct_whole_numbers:
        return False
    return bool(_ID_NAME.search(feature.name)) or float(values.max()) - float(values.min()) < 1.05 * len(
        values
    )


def _gives_away(data: Dataset, rows: Integers, sample: Floats) -> np.ndarray:
    """For each feature: in its order, does the target hardly change from one row to the next?"""
    if data.task is Task.DENSITY or len(rows) < _ENOUGH_ROWS:
        return np.zeros(len(sample), bool)
    target = data.target[rows]
    order = np.argsort(sample, axis=1)
    if data.task is Task.CLASSIFICATION:
        along = target.astype(np.int16)[order]
        steps, chance = along[:, 1:] != along[:, :-1], np.mean(target[1:] != target[:-1])
        least = len(np.unique(target)) - 1
    else:
        ranks = np.searchsorted(np.sort(target), target).astype(np.int16)
        steps, chance = np.abs(np.diff(ranks[order], axis=1)), np.abs(np.diff(ranks)).mean()
        least = int(ranks.max())
    roughness = steps.sum(axis=1) - least
    pairs = np.full(len(sample), len(rows) - 1)
    # Categories have no order, so only rows of one level are neighbours.
    for at in (at for at, feature in enumerate(data.features) if feature.kind == "category"):
        codes = np.nan_to_num(sample[at, order[at]], nan=-1)
        alike = codes[1:] == codes[:-1]
        roughness[at], pairs[at] = steps[at, alike].sum(), alike.sum()
    telling = (2 * pairs >= len(rows)) & (pairs * np.mean(target[1:] != target[:-1]) >= _ENOUGH_ROWS / 2)
    return np.asarray(telling & (roughness <= _LEAK_ROUGHNESS * chance * pairs))
