"""The Newton step in each leaf of a boosted tree."""

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.compiled import inline
from ensembles.trees.grower import LEVEL_BY_LEVEL, Growth
from ensembles.trees.histogram_search import HistogramSearch
from ensembles.trees.nodes import BLOCK, locate
from ensembles.trees.pairs import gradient_of, hessian_of, round_to_pair
from ensembles.trees.round_state import Desk, Problem, Recipe
from ensembles.trees.team import meet
from ensembles.trees.types import Records, Words, f32


@inline
def _newton_step(recipe: Recipe, pair: int, scales: Floats) -> float:
    value = gradient_of(pair) / scales[0] / (hessian_of(pair) / scales[1] + recipe.penalty + 1e-30)
    return float(min(max(value, -recipe.max_step), recipe.max_step))


@inline
def value_leaves(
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
def value_all_classes(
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
