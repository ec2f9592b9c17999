"""Boosting's search for splits, by a team of threads.

Each thread owns some rows and some columns. It builds a histogram of its rows; then it adds up everybody's
histograms for its columns and proposes their best split. All take the best, and so grow the same tree.
"""

from typing import Any, NamedTuple

import numpy as np

from ensembles.arrays import Integers
from ensembles.compiled import inline, step
from ensembles.trees.candidates import Candidates, sum_left_sides
from ensembles.trees.gains import UNIT, add_noise, best_candidate, score_splits
from ensembles.trees.grower import LEVEL_BY_LEVEL, Growth
from ensembles.trees.histograms import RowBins, build_histogram
from ensembles.trees.machine import random_below, scramble
from ensembles.trees.pairs import gradient_of, hessian_of, make_pair
from ensembles.trees.team import Seat, meet
from ensembles.trees.types import Bytes, Indices, Records, Singles, Sums, f32, i64

PROPOSAL = np.dtype([("gain", "f4"), ("candidate", "i4"), ("left_sum", "i8")])

TREE_SETTINGS = np.dtype(
    [
        ("min_samples_leaf", "f8"),
        ("max_features", "i8"),
        # These three are in the units of the current tree's fixed-point sums.
        ("min_hessian", "f8"),
        ("penalty", "f8"),
        ("noise", "f8"),
        ("seed", "i8"),
    ]
)


class Shared(NamedTuple):
    pairs: Integers
    """Per row."""
    row_counts: Integers
    """[thread, node]"""
    root_sums: Integers
    """Per thread."""
    partial: Integers
    """[thread, 2, bins]: two take turns, so that one is written while the other is still being read."""
    histograms: Integers
    """[slot, bins]"""
    proposals: Records
    """[thread, 2]"""
    left_sums: Integers
    """Per node, under its level's split."""


class HistogramSearch(NamedTuple):
    seat: Seat
    bins: RowBins
    candidates: Candidates
    shared: Shared
    settings: Records
    first_column: int
    end_column: int
    # This thread's own:
    sums: Integers
    slots: Indices
    column_order: Indices
    left_gradients: Sums
    left_hessians: Sums
    gains: Singles


@inline
def choose_splits(search: HistogramSearch, growth: Growth, first: int, end: int, may_split: bool) -> None:
    """The new nodes are the root, two siblings or a whole level."""
    nodes, seat, shared = growth.nodes, search.seat, search.shared
    _count_rows(search, nodes, first, end)
    symmetric = growth.order == LEVEL_BY_LEVEL
    largest = max(nodes[first].cover, nodes[end - 1].cover)
    if not may_split or (not symmetric and largest < 2 * search.settings.min_samples_leaf):
        return
    for index in range(first, end, 2):
        _make_histograms(search, growth, index)
        for sibling in range(index, min(index + 2, end)):
            _score(search, nodes[sibling], sibling, afresh=not symmetric or sibling == first)
            if not symmetric or sibling == end - 1:
                _propose(search, sibling, shared.proposals[seat.rank, sibling % 2])
    meet(seat)
    for index in range(first, end):
        proposal = _best_proposal(shared.proposals, (end - 1 if symmetric else index) % 2)
        if proposal.gain > 0:
            _accept(search, proposal, nodes[index])
            if not symmetric:
                shared.left_sums[index] = proposal.left_sum
            elif search.first_column <= nodes[index].column < search.end_column:
                column = i64(nodes[index].column)
                _sum_left_sides(search, column, column + 1, index)
                shared.left_sums[index] = _left_sum(
                    search, proposal.candidate - int(search.candidates.starts[column])
                )


@inline
def _count_rows(search: HistogramSearch, nodes: Records, first: int, end: int) -> None:
    shared = search.shared
    for index in range(first, end):
        shared.row_counts[search.seat.rank, index] = nodes[index].stop - nodes[index].start
    meet(search.seat)
    for index in range(first, end):
        count = root_sum = 0
        for rank in range(search.seat.size):
            count += shared.row_counts[rank, index]
            root_sum += shared.root_sums[rank]
        nodes[index].cover = count
        parent = nodes[index].parent
        left_sum = shared.left_sums[parent]
        search.sums[index] = (
            root_sum if index == 0 else left_sum if index % 2 else search.sums[parent] - left_sum
        )


@inline
def _make_histograms(search: HistogramSearch, growth: Growth, index: int) -> None:
    """Build the smaller sibling's; what that leaves of the parent's is the larger one's."""
    nodes, shared, slots = growth.nodes, search.shared, search.slots
    smaller = index + int(index > 0 and nodes[index + 1].cover < nodes[index].cover)
    slot = slots[smaller] = (index + 1) // 2
    rows = growth.rows[nodes[smaller].start : nodes[smaller].stop]
    low, high = search.bins.starts[search.first_column], search.bins.starts[search.end_column]
    mine, turn = shared.histograms[slot, low:high], slot % 2
    alone = search.seat.size == 1
    build_histogram(
        search.bins, rows, shared.pairs, mine if alone else shared.partial[search.seat.rank, turn]
    )
    if not alone:
        meet(search.seat)
        mine[:] = 0
        for rank in range(search.seat.size):
            _add(mine, shared.partial[rank, turn, low:high], 1)
    if index > 0:
        slot = slots[2 * index + 1 - smaller] = slots[nodes[index].parent]
        _add(shared.histograms[slot, low:high], mine, -1)


@inline
def _add(sums: Integers, more: Integers, sign: int) -> None:
    for i in range(len(sums)):
        sums[i] += sign * more[i]


@inline
def _score(search: HistogramSearch, node: Records, index: int, afresh: bool) -> None:
    settings, total, gains = search.settings, search.sums[index], search.gains
    # Histograms hold no row counts, so a side's share of the Hessian stands for its share of the rows.
    per_row = hessian_of(total) * UNIT / max(node.cover, 1) if settings.min_samples_leaf > 1 else 0
    least = max((settings.min_samples_leaf - 0.5) * per_row, settings.min_hessian)
    if afresh:
        gains[:] = 0
    if node.cover >= 2 * settings.min_samples_leaf and hessian_of(total) * UNIT >= 2 * least:
        _sum_left_sides(search, search.first_column, search.end_column, index)
        score_splits(
            search.left_gradients,
            search.left_hessians,
            gradient_of(total),
            hessian_of(total),
            least,
            settings.penalty,
            search.candidates.directions[search.candidates.starts[search.first_column] :],
            None,
            gains,
        )


@inline
def _sum_left_sides(search: HistogramSearch, first_column: int, end_column: int, index: int) -> None:
    histogram, total = search.shared.histograms[search.slots[index]], search.sums[index]
    sum_left_sides(
        search.bins, first_column, end_column, histogram, total, search.left_gradients, search.left_hessians
    )


@inline
def _left_sum(search: HistogramSearch, position: int) -> Any:
    return make_pair(search.left_gradients[position], search.left_hessians[position])


@inline
def _propose(search: HistogramSearch, index: int, proposal: Records) -> None:
    settings = search.settings
    starts = search.candidates.starts
    gains = search.gains
    order = search.column_order
    offset, seed = int(starts[search.first_column]), scramble(settings.seed, index)
    n_dropped = len(order) - settings.max_features
    for column in range(len(order) if n_dropped else 0):
        order[column] = column
    for drawn in range(n_dropped):
        pick = drawn + random_below(len(order) - drawn, seed, drawn)
        order[drawn], order[pick] = order[pick], order[drawn]
        if search.first_column <= order[drawn] < search.end_column:
            gains[starts[order[drawn]] - offset : starts[order[drawn] + 1] - offset] = 0
    if settings.noise > 0:
        add_noise(gains, offset, settings.noise, scramble(seed, -1))
    best = best_candidate(gains)
    proposal.gain = 0
    if best >= 0:
        # Empty bins tie: go to the middle of the gap, within the run of the same column and side for missing.
        column, last = search.candidates.columns[offset + best], best
        size = int(search.bins.starts[column + 1] - search.bins.starts[column])
        room = size - 1 - (offset + best - int(starts[column])) % size
        while (
            last - best < room
            and gains[last + 1] == gains[best]
            and _left_sum(search, last + 1) == _left_sum(search, best)
        ):
            last += 1
        proposal.gain = gains[best]
        proposal.candidate = offset + (best + last) // 2
        proposal.left_sum = _left_sum(search, best)


@inline
def _best_proposal(proposals: Records, side: int) -> Records:
    best = proposals[0, side]
    for rank in range(1, len(proposals)):
        if proposals[rank, side].gain > best.gain:
            best = proposals[rank, side]
    return best


@inline
def _accept(search: HistogramSearch, proposal: Records, node: Records) -> None:
    column = search.candidates.columns[proposal.candidate]
    size = int(search.bins.starts[column + 1] - search.bins.starts[column])
    position = proposal.candidate - int(search.candidates.starts[column])
    node.gain, node.column = proposal.gain, column
    node.last_left_bin, node.missing_right = position % size, position // size


@step
def send_missing_the_heavier_way(nodes: Records, has_missing: Bytes, symmetric: bool) -> None:
    """For columns that had no missing value to learn a side from. A symmetric tree's level decides as one."""
    first = 0
    while first < len(nodes):
        end = 2 * first + 1 if symmetric else first + 1
        if nodes[first].left and not has_missing[nodes[first].column]:
            lead = f32(0)
            for index in range(first, end):
                lead += nodes[nodes[index].left + 1].cover - nodes[nodes[index].left].cover
            for index in range(first, end):
                nodes[index].missing_right = lead > 0
        first = end
