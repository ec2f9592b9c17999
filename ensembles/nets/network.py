"""A network's weights, laid out as its kernels read them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from ensembles.arrays import Floats, IntegerVector, Layout
from ensembles.dense.terms import Terms
from ensembles.nets.kernels import Singles, score
from ensembles.nets.lanes import LANES
from ensembles.stored import Stored


class Network(Stored):
    """Layers are padded to whole vectors with units that have zero weights, and so never fire or learn."""

    widths: IntegerVector
    weights: Annotated[Singles, Layout(np.float32, 1)]
    embeddings: Annotated[Singles, Layout(np.float32, 2)]

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        widths = self.widths.tolist()
        sound = (
            len(widths) > 1
            and widths[0] >= 0
            and all(width > 0 and width % LANES == 0 for width in widths[1:])
            and len(self.weights) == sum((depth + 1) * width for depth, width in pairwise(widths))
            and self.embeddings.shape[1] == widths[1]
        )
        if not (sound and np.isfinite(self.weights).all() and np.isfinite(self.embeddings).all()):
            raise ValueError("the network's weights are not finite, or do not fit its layers")
        return self

    @classmethod
    def random(cls, sizes: Sequence[int], n_slots: int, bias: Floats, rng: np.random.Generator) -> Self:
        """`sizes` counts the numeric inputs and each hidden layer's units. At first it answers `bias`."""
        widths = [sizes[0], *(-(-size // LANES) * LANES for size in [*sizes[1:], len(bias)])]
        layers = [np.zeros((depth + 1, width)) for depth, width in pairwise(widths)]
        for layer, (depth, width) in zip(layers, pairwise(sizes), strict=False):
            layer[:depth, :width] = rng.normal(0, 1 / np.sqrt(depth + 1), (depth, width))
            layer[-1, :width] = rng.uniform(0, 0.1, width)
        layers[-1][-1, : len(bias)] = bias
        return cls(
            widths=np.array(widths),
            weights=np.concatenate([layer.ravel() for layer in layers], dtype=np.float32),
            embeddings=np.zeros((n_slots, widths[1]), np.float32),
        )

    def scores(self, terms: Terms, n_scores: int) -> Floats:
        out = np.empty((len(terms.slots), n_scores))
        score(terms.numbers.ravel(), terms.slots, self.widths, self.weights, self.embeddings, out)
        return out
