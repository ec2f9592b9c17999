"""A tree as rules that a person can read."""

from datetime import UTC, datetime

import numpy as np

from ensembles.dataset import Feature
from ensembles.model import Names
from ensembles.trees.binning import Rule
from ensembles.trees.grove import Grove
from ensembles.trees.nodes import Split, unpack_node

_MAX_LINES = 2_000
_MAX_DEPTH = 30
_MAX_LEVELS = 12


def tree_as_text(grove: Grove, names: Names) -> list[str]:
    """The first tree's lines. A large tree is cut at the depth that fits."""
    depth = _depth_that_fits(grove)

    def lines(index: int, level: int) -> list[str]:
        indent, split = "  " * level, unpack_node(int(grove.nodes[index]))
        if split.left == index:
            return [f"{indent}predict {_outcome(grove.values[grove.value_rows[index]], names)}"]
        if level == depth:
            return [f"{indent}…"]
        rule = grove.binning.rule(split.column)
        condition = _condition(split, rule, names.features[rule.source])
        return [
            f"{indent}if {condition}:",
            *lines(split.left, level + 1),
            f"{indent}else:",
            *lines(split.left + 1, level + 1),
        ]

    return lines(0, 0)


def _depth_that_fits(grove: Grove) -> int:
    level, n_lines = [0], 1
    for depth in range(_MAX_DEPTH):
        lefts = [(index, unpack_node(int(grove.nodes[index])).left) for index in level]
        level = [child for index, left in lefts if left != index for child in (left, left + 1)]
        n_lines += 3 * len(level) // 2
        if n_lines > _MAX_LINES:
            return depth
    return _MAX_DEPTH


def _condition(split: Split, rule: Rule, feature: Feature) -> str:
    if split.last_left_bin == 0:
        return f"{feature.name} is missing"
    if rule.is_lookup:
        levels = [feature.levels[code] for code in np.flatnonzero(rule.table[1:] <= split.last_left_bin)]
        more = f", and {len(levels) - _MAX_LEVELS} more" if len(levels) > _MAX_LEVELS else ""
        test = f"in {{{', '.join(levels[:_MAX_LEVELS])}{more}}}"
    elif feature.kind == "boolean":
        test = "is false"
    elif feature.kind == "timestamp":
        test = f"<= {datetime.fromtimestamp(rule.table[split.last_left_bin - 1], UTC):%Y-%m-%d %H:%M:%S}"
    else:
        test = f"<= {rule.table[split.last_left_bin - 1]:.12g}"
    return f"{feature.name} {test}{'' if split.missing_right else ' or missing'}"


def _outcome(value: np.ndarray, names: Names) -> str:
    if not names.labels:
        return f"{value[0]:.6g}"
    return f"{names.labels[int(value.argmax())]} ({value.max():.0%})"
