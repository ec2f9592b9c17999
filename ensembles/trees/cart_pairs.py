"""Turning a CART node's rows into fixed-point pairs.

A target's are scaled anew for each node, so that deep nodes are as exact as the root.
"""

from ensembles.compiled import inline
from ensembles.trees.cart_state import CartSearch
from ensembles.trees.pairs import FULL_SCALE, gradient_of, hessian_of, make_pair, round_to_pair
from ensembles.trees.types import Indices, u32, u64


@inline
def pair_up_values(search: CartSearch, rows: Indices) -> tuple[float, int, float]:
    """The node's weight, its slots (none if it is pure), and what makes its gains comparable with others'."""
    target, weights, pairs = search.target, search.weights, search.tally.pairs
    first, weight, size = target[rows[0]], 0.0, 0.0
    for i in range(len(rows)):
        weight += weights[rows[i]]
        size += weights[rows[i]] * abs(target[rows[i]] - first)
    if size < 1e-290:
        return weight, 0, 0.0
    per_weight, per_size, total = FULL_SCALE / weight, FULL_SCALE / size, 0
    for i in range(len(rows)):
        row_weight = weights[rows[i]]
        pairs[i] = round_to_pair(row_weight * (target[rows[i]] - first) * per_size, row_weight * per_weight)
        total += pairs[i]
    search.tally.totals[0] = total
    return weight, 1, size * size * per_weight / FULL_SCALE


@inline
def pair_up_classes(search: CartSearch, rows: Indices) -> tuple[float, int, float]:
    """A slot for each class that is present. Of two, one suffices: their Gini terms are equal."""
    pairs = search.tally.pairs
    slots = search.tally.slots
    totals = search.tally.totals
    class_slots = search.class_slots
    first = other = gradient_of(search.row_pairs[rows[0]])
    total, n_changes = 0, 0
    for i in range(len(rows)):
        row_pair = search.row_pairs[rows[i]]
        label, weight = gradient_of(row_pair), hessian_of(row_pair)
        pairs[i] = make_pair(0 if label == first else weight, weight)
        total += pairs[i]
        n_changes += (label != first) & (label != other)
        other = other if label == first else label
    totals[0] = total
    if n_changes == 0 or (n_changes == 1 and not search.rules.minimise_error):
        return hessian_of(total), n_changes, 2.0
    for i in range(len(rows)):
        class_slots[u32(gradient_of(search.row_pairs[rows[i]]))] = 1
    n_slots = 0
    for label in range(len(class_slots)):
        is_present, class_slots[label], totals[u64(n_slots)] = class_slots[label], n_slots, 0
        n_slots += is_present
    for i in range(len(rows)):
        slots[i], weight = class_slots[u32(gradient_of(search.row_pairs[rows[i]]))], hessian_of(pairs[i])
        pairs[i] = make_pair(weight, weight)
        totals[slots[i]] += pairs[i]
    class_slots[:] = 0
    return hessian_of(total), n_slots, 1.0
