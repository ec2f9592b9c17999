"""Rounds of boosting, as each thread of a team runs them on its own blocks of rows."""

import numpy as np

from ensembles.arrays import Floats
from ensembles.compiled import inline, kernel, step
from ensembles.trees.gains import UNIT
from ensembles.trees.gradients import SOFTMAX, differentiate, differentiate_softmax, measure
from ensembles.trees.grower import LEVEL_BY_LEVEL, Growth, grower, pack_tree
from ensembles.trees.histogram_search import HistogramSearch, choose_splits, send_missing_the_heavier_way
from ensembles.trees.leaf_values import value_all_classes, value_leaves
from ensembles.trees.machine import random_below, scramble
from ensembles.trees.nodes import BLOCK, locate
from ensembles.trees.pairs import power_of_two_scale, round_to_pair
from ensembles.trees.round_state import Desk, Harvest, Problem, Recipe
from ensembles.trees.team import meet
from ensembles.trees.types import Indices, Records, Singles, Words, f32, u32, u64

_MIN_HESSIAN = 1e-3

_grow = grower(choose_splits)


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
            value_all_classes(recipe, problem, search, growth, desk, tree)
        else:
            value_leaves(recipe, problem, search.sums, nodes, desk, output)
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
    target = problem.target[block]
    weights = problem.weights[block]
    gradients = problem.gradients
    hessians = problem.hessians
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
        mixed_gradient = gradients[len(desk.mixture), block]
        mixed_hessian = hessians[len(desk.mixture), block]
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
        scales[k, 0] = power_of_two_scale(size)
        scales[k, 1] = power_of_two_scale(weight)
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
    gradients = problem.gradients[output, block]
    hessians = problem.hessians[output, block]
    pairs = search.shared.pairs[block]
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
