"""Scoring a CART node's line of candidates, and recording the best one."""

from typing import Any

from ensembles.arrays import Integers
from ensembles.compiled import inline, step
from ensembles.trees.cart_state import CartSearch
from ensembles.trees.gains import UNIT, best_candidate, score_splits
from ensembles.trees.pairs import gradient_of, hessian_of
from ensembles.trees.tally import COLUMN_SHIFT, MISSING_RIGHT, Tally
from ensembles.trees.types import Records, Singles, f32, u8, u64

LEAST_GAIN = 1e-30
"""An impure node is split even at no gain: XOR has none at its root."""


@inline
def take_best(search: CartSearch, length: int, n_slots: int, n_rows: int, best: float, node: Records) -> Any:
    tally, totals, least_rows = search.tally, search.tally.totals, search.rules.min_samples_leaf
    # Whole vectors are quicker than a remainder, and a side of no weight is never allowed.
    for spare in range(u64(8)):
        tally.left_weights[length + spare] = 0
    gains, weight = search.gains[: (length + u64(7)) & ~u64(7)], 0
    for slot in range(n_slots):
        weight += hessian_of(totals[slot])
    score_splits(
        tally.left_sums[0],
        tally.left_weights,
        gradient_of(totals[0]),
        weight,
        UNIT,
        0.0,
        None,
        LEAST_GAIN,
        gains,
    )
    for slot in range(u64(1), n_slots):
        score_splits(
            tally.left_sums[slot],
            tally.left_weights,
            gradient_of(totals[slot]),
            weight,
            UNIT,
            0.0,
            None,
            None,
            gains,
        )
    if search.rules.minimise_error:
        _score_by_error(tally, totals[:n_slots], gains)
    if least_rows > 1:
        for i in range(len(gains)):
            gains[i] *= f32(least_rows <= tally.left_sums[n_slots, i] <= n_rows - least_rows)
    chosen = best_candidate(gains)
    if chosen < 0 or gains[chosen] <= best:
        return best
    split = tally.splits[chosen]
    node.column, node.last_left_bin = split >> COLUMN_SHIFT, u8(split)
    # Where no row is missing, a missing value takes the heavier side.
    node.missing_right = 2 * tally.left_weights[chosen] < weight
    if search.has_missing[node.column] and _saw_missing(tally, length, split):
        node.missing_right = (split & MISSING_RIGHT) != 0
    return gains[chosen]


@inline
def _saw_missing(tally: Tally, length: int, split: int) -> bool:
    saw, missing = False, split >> COLUMN_SHIFT << COLUMN_SHIFT
    for i in range(length):
        saw |= tally.splits[i] == missing
    return saw


@step
def _score_by_error(tally: Tally, totals: Integers, gains: Singles) -> None:
    """Replace each allowed split's gain by the fall in the weight of misclassified rows."""
    for i in range(len(gains)):
        before = on_left = on_right = 0
        for slot in range(len(totals)):
            total, left = gradient_of(totals[slot]), tally.left_sums[slot, i]
            before, on_left, on_right = max(before, total), max(on_left, left), max(on_right, total - left)
        gains[i] = (on_left + on_right - before) * UNIT + LEAST_GAIN if gains[i] > 0 else 0
