"""What the search for CART's splits works on, as tuples of arrays that compiled code can take."""

from typing import NamedTuple

from ensembles.arrays import Floats, Integers
from ensembles.trees.tally import Tally
from ensembles.trees.types import Bytes, Indices, Singles


class Rules(NamedTuple):
    n_classes: int
    """0 for regression."""
    min_samples_leaf: int
    max_features: int
    random_thresholds: bool
    minimise_error: bool


class CartSearch(NamedTuple):
    rules: Rules
    seed: Integers
    """The current tree's, as the only element."""
    target: Floats
    weights: Floats
    row_pairs: Integers
    """For classes, each row's label and weight, which are scaled once for the whole tree."""
    n_bins: Integers
    has_missing: Bytes
    column_order: Indices
    open_columns: Indices
    """Those drawn for the current node that may still vary in it."""
    constant_among: Indices
    """Per column, the start and stop of a node in which it did not vary, and so cannot further down."""
    class_slots: Indices
    tally: Tally
    gains: Singles
