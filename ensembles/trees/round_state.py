"""What a round of boosting works on, as tuples of arrays that compiled code can take."""

from typing import NamedTuple

from ensembles.arrays import Floats, Integers
from ensembles.trees.types import Indices, Singles, Words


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
