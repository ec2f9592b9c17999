"""A multilayer perceptron for tables."""

import math
from copy import deepcopy
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ensembles.arrays import Floats, Vector
from ensembles.context import Context, row_blocks
from ensembles.dataset import Dataset, Shape, Task
from ensembles.dense.design import Design
from ensembles.dense.links import Link
from ensembles.dense.scaling import thinned
from ensembles.learner import Learner
from ensembles.model import Model, Names
from ensembles.nets.descent import Descent, Settings
from ensembles.nets.network import Network
from ensembles.splits import Split, holdout

_INPUT_LIMIT = 4.0
_MAX_STEP_TERMS = 256
_MAX_STEPS = 16
_MAX_LEVELS = 10_000
_MIN_ROWS_TO_STOP_EARLY = 100
_MAX_VALIDATION_ROWS = 10_000
_STEPS_PER_STRETCH = 16
_WARM_UP_STEPS = 16
_PATIENCE = 400
_ANNEALING_SHARE = 0.3


class NeuralNet(Learner):
    """A multilayer perceptron with ReLU units, trained by Adam on minibatches."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"method": "neural_net", "hidden_layer_sizes": [32, 32]}]}
    )

    method: Literal["neural_net"] = "neural_net"
    hidden_layer_sizes: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field(
        (128, 64), min_length=1, max_length=8
    )
    """The units in each hidden layer."""
    max_iter: int | None = Field(None, ge=1, le=100_000)
    """The most passes over the rows. By default 200, and fewer from 15,000 rows on."""
    learning_rate_init: float | None = Field(None, gt=0, le=1)
    """Adam's step size, which falls to zero at the end. By default 0.0004 √batch_size."""
    batch_size: int | None = Field(None, ge=1, le=8192)
    """Rows in a step. By default 32 to 256, growing with the table."""
    weight_decay: float | None = Field(None, ge=0, le=1)
    """Each step shrinks the weights by this share of the step size. By default 0.2, less from 10,000 rows."""
    dropout: float | None = Field(None, ge=0, le=0.9)
    """The share of hidden units left out of each step. By default 0.1 for classes and 0 for a number."""
    early_stopping: bool = True
    """Stop when held-out rows no longer improve, then finish on all rows. It needs 100 rows."""

    def fit(self, data: Dataset, context: Context) -> "NeuralNetModel":
        rng, n_rows = context.rng(), len(data.active)
        steps = min(_MAX_STEP_TERMS // max(len(data.features), 1), int(math.sqrt(n_rows) / 6), _MAX_STEPS)
        design, link = Design.of(data, limit=_INPUT_LIMIT, steps=steps, max_levels=_MAX_LEVELS), Link.of(data)
        sizes = [len(design.number_sources), *self.hidden_layer_sizes]
        targets, weights = link.targets(data, data.active), data.weights[data.active]
        network = Network.random(sizes, len(design.slot_groups), link.constant(targets, weights), rng)
        settings = self._settings(data.shape, np.average(targets, axis=0, weights=weights))
        descent = Descent(network, design, link, settings, rng)

        budget, curve = math.ceil(self._rows_to_see(n_rows) / settings.batch_size), list[float]()
        stops_early = self.early_stopping and n_rows >= _MIN_ROWS_TO_STOP_EARLY
        for split in holdout(data, min(0.15, _MAX_VALIDATION_ROWS / n_rows), rng) if stops_early else []:
            share = 1 / (1 + _ANNEALING_SHARE)
            best, curve = self._search(
                descent, split, data.weights, round(budget * share), context.part(0, share, share)
            )
            budget = math.ceil(best * _ANNEALING_SHARE)
        self._anneal(descent, data, budget, context)

        design.neutralise(descent.network.embeddings)
        epochs = descent.steps * settings.batch_size / n_rows
        return NeuralNetModel(
            design=design, link=link, network=descent.network, epochs=epochs, curve=np.array(curve)
        )

    def _search(
        self, descent: Descent, split: Split, weights: Floats, budget: int, context: Context
    ) -> tuple[int, list[float]]:
        """Train at full speed and go back to the best average. Gives its step, and the validation losses."""
        data, link = split.train, descent.link
        test = thinned(split.test, 2 * _MAX_VALIDATION_ROWS)
        terms, targets = descent.design.encode(data.matrix, test, np.float32), link.targets(data, test)
        best, best_step, next_check, curve = descent.average, 0, 0.0, list[float]()
        for rows, counts in descent.stretches(data, _STEPS_PER_STRETCH):
            warmth = np.minimum((descent.steps + 1 + np.arange(_STEPS_PER_STRETCH)) / _WARM_UP_STEPS, 1)
            descent.advance(data, rows, counts, warmth)
            context.report(min(descent.steps / max(budget, 1), 1))
            over = descent.steps >= budget or context.out_of_time()
            if over or descent.steps >= next_check:
                next_check = descent.steps * 1.1 + len(test) / descent.settings.batch_size
                losses = link.judge(descent.average.scores(terms, link.n_scores), targets)[1]
                loss = float(np.average(losses, weights=weights[test]))
                if loss < min(curve, default=math.inf):
                    best, best_step = deepcopy(descent.average), descent.steps
                curve.append(loss)
            if over or descent.steps > 1.5 * best_step + _PATIENCE:
                break
        descent.rewind(best)
        return best_step, curve

    def _anneal(self, descent: Descent, data: Dataset, steps: int, context: Context) -> None:
        stretches = descent.stretches(data, _STEPS_PER_STRETCH)
        for start, (rows, counts) in zip(range(0, steps, _STEPS_PER_STRETCH), stretches, strict=False):
            stop = min(start + _STEPS_PER_STRETCH, steps)
            descent.advance(data, rows, counts, 1 - np.arange(start, stop) / steps)
            context.report(stop / steps)
            if stop < steps and context.out_of_time():
                descent.rewind(descent.average)
                break

    def _settings(self, shape: Shape, usual_target: Floats) -> Settings:
        batch_size, has_classes = self._batch_size(shape.n_rows), shape.task is Task.CLASSIFICATION
        # Like any prior, the penalties fade as the rows grow.
        fade = min(10_000 / shape.n_rows, 1.0)
        return Settings(
            batch_size,
            self.learning_rate_init or 0.0004 * math.sqrt(batch_size),
            0.2 * math.sqrt(fade) if self.weight_decay is None else self.weight_decay,
            (0.1 if has_classes else 0.0) if self.dropout is None else self.dropout,
            # The wider a table, the more of its columns are usually noise.
            lasso=min(shape.n_features / 5000, 0.08) * fade,
            step_lasso=0.03 * fade,
            # One row's worth of doubt: on separable classes the net would gain confidence without end.
            smoothing=1 / (shape.n_rows + 1) if has_classes else 0.0,
            usual_target=usual_target,
        )

    def _batch_size(self, n_rows: int) -> int:
        return min(self.batch_size or int(np.clip(4 * round(math.sqrt(n_rows) / 3), 32, 256)), n_rows)

    def _rows_to_see(self, n_rows: int) -> int:
        return n_rows * self.max_iter if self.max_iter else max(min(200 * n_rows, 3_000_000), n_rows)

    def work(self, shape: Shape) -> float:
        inputs = shape.n_features + min(_MAX_STEP_TERMS, _MAX_STEPS * shape.n_features)
        sizes = [inputs, *self.hidden_layer_sizes, shape.n_outputs + 8]
        weights = sum(depth * width for depth, width in pairwise(sizes))
        per_row = 200 + weights * (0.07 + 1 / self._batch_size(max(shape.n_rows, 1)))
        return 1e6 + self._rows_to_see(shape.n_rows) * per_row * (0.5 if self.early_stopping else 1)


class NeuralNetModel(Model):
    kind: ClassVar[str] = "neural_net"

    design: Design
    link: Link
    network: Network
    epochs: float
    curve: Vector

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        network, design = self.network, self.design
        inputs_fit = (network.widths[0], len(network.embeddings)) == (
            len(design.number_sources),
            len(design.slot_groups),
        )
        if not inputs_fit or network.widths[-1] < self.link.n_scores:
            raise ValueError("the network does not fit its inputs or its outputs")
        return self

    def predict(self, matrix: Floats) -> Floats:
        scores = np.empty((len(matrix), self.link.n_scores))
        for block in row_blocks(len(matrix), 2048):
            terms = self.design.encode(matrix[block], dtype=np.float32)
            scores[block] = self.network.scores(terms, self.link.n_scores)
        return self.link.outputs(scores)

    def cost(self) -> float:
        lookups = len(self.design.category_sources) * int(self.network.widths[1])
        return 50 + len(self.design.number_sources) + 0.03 * len(self.network.weights) + 0.15 * lookups

    def details(self, names: Names) -> dict[str, Any]:
        return {"epochs": self.epochs, "validation_losses": self.curve.tolist()}
