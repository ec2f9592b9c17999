"""Rounds of boosting, as each thread of a team runs them on its own blocks of rows."""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.compiled import inline, kernel, step
from ensembles.trees.gains import UNIT
from ensembles.trees.gradients import SOFTMAX, differentiate, differentiate_softmax, measure
from ensembles.trees.grower import LEVEL_BY_LEVEL, Growth, grower, pack_tree
from ensembles.trees.histogram_search import HistogramSearch, choose_splits, send_missing_the_heavier_way
from ensembles.trees.machine import random_below, scramble
from ensembles.trees.nodes import BLOCK, locate
from ensembles.trees.pairs import gradient_of, hessian_of, power_of_two_scale, round_to_pair
from ensembles.trees.team import meet
from ensembles.trees.types import Indices, Records, Singles, Words, f32, u32, u64

_MIN_HESSIAN = 1e-3

_grow = grower(choose_splits)


class Recipe(NamedTuple):
    loss: int
    loss_parameter: float
    learning_rate: float
    max_step: float
    penalty: float
    subsample: float
    noise: float
    shared_trees: bool
    """One tree a round for all classes, with a value for each in its leaves."""
    seed: int


class Problem(NamedTuple):
    """The per-row state. Scores and derivatives are [outputs, rows]; shared trees add a mixed derivative."""

    target: Singles
    weights: Singles
    directions: Singles
    scores: Singles
    gradients: Singles
    hessians: Singles
    block_sums: Floats
    """[outputs, blocks, 3]"""
    leaf_sums: Integers
    """[thread, outputs, node]"""


class Desk(NamedTuple):
    """A thread's own scratch space."""

    tree: Words
    values: Singles
    bounds: Floats
    scales: Floats
    mixture: Singles
    spare: Singles
    positions: Indices


class Harvest(NamedTuple):
    """The trees of one call, each padded to the largest size."""

    sizes: Integers
    nodes: Words
    cover: Singles
    values: Singles
    """[tree, outputs of a tree, node]"""


@kernel
def run_rounds(
    recipe: Recipe,
    problem: Problem,
    search: HistogramSearch,
    growth: Growth,
    desk: Desk,
    first_tree: int,
    out: Harvest,
) -> None:
    seat, n_outputs, symmetric = search.seat, len(problem.scores), growth.order == LEVEL_BY_LEVEL
    trees_per_round = 1 if recipe.shared_trees else n_outputs
    blocks = range(seat.rank * BLOCK, len(problem.target), seat.size * BLOCK)
    for index in range(len(out.sizes)):
        seed, output = scramble(recipe.seed, first_tree + index), index % trees_per_round
        if output == 0:
            if recipe.shared_trees:
                _draw_mixture(desk.mixture, seed)
            for start in blocks:
                _differentiate(recipe, problem, desk, start)
            meet(seat)
            _choose_scales(problem.block_sums, desk.scales)
        guide = n_outputs if recipe.shared_trees else output
        _adjust_settings(recipe, desk.scales[guide], seed, search.settings)
        n_rows = search.shared.root_sums[seat.rank] = 0
        for start in blocks:
            n_rows = _enlist(
                recipe, problem, search, desk, guide, scramble(seed, -2), start, growth.rows, n_rows
            )
        size = _grow(search, growth, n_rows)
        nodes, tree = growth.nodes[:size], desk.tree[:size]
        send_missing_the_heavier_way(nodes, search.bins.has_missing, symmetric)
        pack_tree(nodes, tree)
        if recipe.shared_trees:
            _value_all_classes(recipe, problem, search, growth, desk, tree)
        else:
            _value_leaves(recipe, problem, search.sums, nodes, desk, output)
        for start in blocks:
            _update_scores(problem, growth, desk, tree, start, output)
        if seat.rank == 0:
            _keep(nodes, desk, out, index)
        meet(seat)


@inline
def _draw_mixture(mixture: Singles, seed: int) -> None:
    """A shared tree's shape is fitted to a random contrast of the classes, at the cost of one output."""
    for k in range(len(mixture)):
        mixture[k] = f32(random_below(2001, seed, -3 - k)) / f32(1000) - f32(1)


@inline
def _differentiate(recipe: Recipe, problem: Problem, desk: Desk, start: int) -> None:
    block = slice(start, start + BLOCK)
    target, weights, gradients, hessians = (
        problem.target[block],
        problem.weights[block],
        problem.gradients,
        problem.hessians,
    )
    if recipe.loss == SOFTMAX:
        differentiate_softmax(start, target, weights, problem.scores, gradients, hessians, desk.spare)
    else:
        scores = problem.scores[0, block]
        differentiate(
            recipe.loss,
            recipe.loss_parameter,
            target,
            weights,
            scores,
            gradients[0, block],
            hessians[0, block],
        )
    if recipe.shared_trees:
        mixed_gradient, mixed_hessian = (
            gradients[len(desk.mixture), block],
            hessians[len(desk.mixture), block],
        )
        mixed_gradient[:], mixed_hessian[:] = 0, 0
        for k in range(len(desk.mixture)):
            gradient, hessian, share = gradients[k, block], hessians[k, block], desk.mixture[k]
            for i in range(len(gradient)):
                mixed_gradient[i] += share * gradient[i]
                mixed_hessian[i] += share * share * hessian[i]
    for k in range(len(gradients)):
        sums = problem.block_sums[k, start // BLOCK]
        sums[0], sums[1], sums[2] = measure(gradients[k, block], hessians[k, block])


@step
def _choose_scales(block_sums: Floats, scales: Floats) -> None:
    """Per output: powers of two that bring Σ|g| and Σh up to full scale, and the gain due to chance."""
    for k in range(len(block_sums)):
        size = weight = square = 1e-25
        for block in range(block_sums.shape[1]):
            size += block_sums[k, block, 0]
            weight += block_sums[k, block, 1]
            square += block_sums[k, block, 2]
        scales[k, 0], scales[k, 1] = (
            power_of_two_scale(size),
            power_of_two_scale(weight),
        )
        scales[k, 2] = square / weight


@inline
def _adjust_settings(recipe: Recipe, scales: Floats, seed: int, settings: Records) -> None:
    gradient_unit, hessian_unit = scales[0] * UNIT, scales[1] * UNIT
    settings.seed = seed
    settings.penalty = min(recipe.penalty * hessian_unit, 1e9)
    settings.min_hessian = max(_MIN_HESSIAN * hessian_unit, UNIT)
    settings.noise = recipe.noise * gradient_unit * np.sqrt(scales[2] / hessian_unit)


@inline
def _enlist(
    recipe: Recipe,
    problem: Problem,
    search: HistogramSearch,
    desk: Desk,
    output: int,
    seed: int,
    start: int,
    rows: Indices,
    n_rows: int,
) -> int:
    """Pack a block's derivatives, and append the rows that this tree learns from."""
    block = slice(start, start + BLOCK)
    gradients, hessians, pairs = (
        problem.gradients[output, block],
        problem.hessians[output, block],
        search.shared.pairs[block],
    )
    gradient_scale, hessian_scale = f32(desk.scales[output, 0]), f32(desk.scales[output, 1])
    for i in range(len(pairs)):
        pairs[i] = round_to_pair(gradients[i] * gradient_scale, hessians[i] * hessian_scale)
    if recipe.subsample < 1:
        cutoff = u32(recipe.subsample * 0xFFFFFFFF)
        for i in range(len(pairs)):
            pairs[i] = pairs[i] if scramble(seed, start + i) <= cutoff else 0
    total = n_kept = 0
    for i in range(len(pairs)):
        total += pairs[i]
        n_kept += pairs[i] != 0
    search.shared.root_sums[search.seat.rank] += total
    free, count = rows[n_rows:], u64(0)
    if n_kept == len(pairs):
        for i in range(len(pairs)):
            free[i] = start + i
    else:
        for i in range(len(pairs)):
            free[count] = start + i
            count += u64(pairs[i] != 0)
    return n_rows + n_kept


@inline
def _newton_step(recipe: Recipe, pair: int, scales: Floats) -> float:
    value = gradient_of(pair) / scales[0] / (hessian_of(pair) / scales[1] + recipe.penalty + 1e-30)
    return float(min(max(value, -recipe.max_step), recipe.max_step))


@inline
def _value_leaves(
    recipe: Recipe, problem: Problem, sums: Integers, nodes: Records, desk: Desk, output: int
) -> None:
    """Below a split on a monotone column, each side's values keep to their own side of the middle."""
    bounds, values = desk.bounds, desk.values[0]
    bounds[0, 0], bounds[0, 1] = -np.inf, np.inf
    for index in range(len(nodes)):
        low, high, left = bounds[index, 0], bounds[index, 1], nodes[index].left
        if not left:
            values[index] = recipe.learning_rate * min(
                max(_newton_step(recipe, sums[index], desk.scales[output]), low), high
            )
            continue
        middle, direction = 0.0, problem.directions[nodes[index].column]
        for child in range(left, left + 2):
            middle += min(max(_newton_step(recipe, sums[child], desk.scales[output]), low), high) / 2
            bounds[child, 0], bounds[child, 1] = low, high
        if direction:
            bounds[left + (direction < 0), 1] = bounds[left + (direction > 0), 0] = middle


@inline
def _value_all_classes(
    recipe: Recipe, problem: Problem, search: HistogramSearch, growth: Growth, desk: Desk, tree: Words
) -> None:
    seat, n_classes = search.seat, len(problem.scores)
    sums = problem.leaf_sums[seat.rank]
    sums[:] = 0
    for start in range(seat.rank * BLOCK, len(problem.target), seat.size * BLOCK):
        block = slice(start, start + BLOCK)
        pairs = search.shared.pairs[block]
        positions = desk.positions[: len(pairs)]
        locate(growth.columns, start, tree, growth.order == LEVEL_BY_LEVEL, growth.spare_rows, positions)
        for k in range(n_classes):
            gradients, hessians, class_sums = problem.gradients[k, block], problem.hessians[k, block], sums[k]
            gradient_scale, hessian_scale = f32(desk.scales[k, 0]), f32(desk.scales[k, 1])
            for i in range(len(pairs)):
                pairs[i] = round_to_pair(gradients[i] * gradient_scale, hessians[i] * hessian_scale)
            for i in range(len(pairs)):
                class_sums[positions[i]] += pairs[i]
    meet(seat)
    for k in range(n_classes):
        for index in range(len(tree)):
            pair = 0
            for rank in range(seat.size):
                pair += problem.leaf_sums[rank, k, index]
            desk.values[k, index] = (
                recipe.learning_rate * _newton_step(recipe, pair, desk.scales[k]) if pair else 0
            )


@inline
def _update_scores(
    problem: Problem, growth: Growth, desk: Desk, tree: Words, start: int, first_output: int
) -> None:
    """Held-out rows too: their scores are the validation predictions."""
    positions = desk.positions[: min(BLOCK, len(problem.target) - start)]
    locate(growth.columns, start, tree, growth.order == LEVEL_BY_LEVEL, growth.spare_rows, positions)
    for k in range(len(desk.values)):
        scores, values = problem.scores[first_output + k, start:], desk.values[k]
        for i in range(len(positions)):
            scores[i] += values[positions[i]]


@inline
def _keep(nodes: Records, desk: Desk, out: Harvest, tree: int) -> None:
    out.sizes[tree] = len(nodes)
    for index in range(len(nodes)):
        out.nodes[tree, index], out.cover[tree, index] = desk.tree[index], nodes[index].cover
        for k in range(len(desk.values)):
            out.values[tree, k, index] = desk.values[k, index]
