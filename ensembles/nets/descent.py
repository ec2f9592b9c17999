"""Minibatch training: AdamW with dropout, and a running average of the weights."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.dataset import Dataset
from ensembles.dense.design import Design
from ensembles.dense.links import Link
from ensembles.nets.kernels import Singles, descend
from ensembles.nets.network import Network

_EMBEDDING_SPEED = 2.0
_MASK_STARTS = 4096
# The average rests mostly on the last 1 / _RECENCY of the steps so far.
_RECENCY = 4


class Settings(NamedTuple):
    batch_size: int
    rate: float
    weight_decay: float
    dropout: float
    lasso: float
    step_lasso: float
    """On top of that for steps between quantiles: left free, they overfit a smooth function."""
    smoothing: float
    """The share of each row's target that is replaced by `usual_target`."""
    usual_target: Floats


class Descent:
    """Trains `network` in place. Rows are encoded as they are drawn, so memory does not grow with them."""

    def __init__(
        self, network: Network, design: Design, link: Link, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.network, self.design, self.link, self.settings, self.rng = network, design, link, settings, rng
        # The steps start at zero, and the other inputs make up for their variance.
        self._first_layer[design.is_step] = 0
        self._first_layer[:] *= np.sqrt((len(design.is_step) + 1) / (np.sum(~design.is_step) + 1))
        self._lasso = settings.lasso + settings.step_lasso * design.is_step
        self.average = deepcopy(network)
        self.steps = 0
        self._moments = np.zeros((2, len(network.weights)), np.float32)
        # Each batch reads its dropout masks from a random place in one long pattern.
        size = settings.batch_size * network.widths[1:].max() + 2 * _MASK_STARTS
        kept = rng.random(size, np.float32) >= settings.dropout
        self._masks = (kept / (1 - settings.dropout)).astype(np.float32)

    def stretches(self, data: Dataset, steps: int) -> Iterator[tuple[Integers, Floats]]:
        """Without end: rows for so many steps and their weights, from one shuffled epoch after another."""
        count, line = steps * self.settings.batch_size, np.empty(0, np.int64)
        weights = data.weights / data.weights.max()
        weights /= weights[data.active].mean()
        while True:
            while len(line) < count:
                line = np.concatenate([line, self.rng.permutation(data.active)])
            rows, line = line[:count], line[count:]
            yield rows, weights[rows]

    def advance(self, data: Dataset, rows: Integers, counts: Floats, paces: Floats) -> None:
        """One step for each pace, which is its share of the full rate."""
        rates = self.settings.rate * paces
        network, settings = self.network, self.settings
        terms = self.design.encode(data.matrix, rows, np.float32)
        targets = self.link.targets(data, rows)
        descend(
            terms.numbers.ravel(),
            terms.slots,
            targets + settings.smoothing * (settings.usual_target - targets),
            counts,
            self.link.n_classes > 0,
            network.widths,
            network.weights,
            network.embeddings,
            self._moments,
            self._masks,
            self.rng.integers(_MASK_STARTS, size=len(rates)),
            rates,
            settings.batch_size,
            self.steps,
            settings.weight_decay,
            _EMBEDDING_SPEED,
        )
        network.embeddings[:] *= np.float32(np.exp(-settings.weight_decay * rates.sum()))
        self._shrink_inputs(self._lasso * rates.sum())
        self.steps += len(rates)
        pull = np.float32(_RECENCY / (self.steps / len(rates) + _RECENCY - 1))
        self.average.weights[:] += pull * (network.weights - self.average.weights)
        self.average.embeddings[:] += pull * (network.embeddings - self.average.embeddings)

    @property
    def _first_layer(self) -> Singles:
        inputs, units = self.network.widths[:2]
        return self.network.weights[: inputs * units].reshape(inputs, units)

    def _shrink_inputs(self, amounts: Floats) -> None:
        """A group lasso: an input whose weights are pushed in no steady direction is switched off."""
        layer = self._first_layer
        sizes = np.sqrt(np.einsum("ij,ij->i", layer, layer) / layer.shape[1])
        layer *= np.maximum(1 - amounts / (sizes + 1e-12), 0).astype(np.float32)[:, None]

    def rewind(self, network: Network) -> None:
        self.network = deepcopy(network)
