"""A network read as an ensemble: hidden units are added one at a time, each fitted to the remaining error."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ensembles.arrays import Floats, Integers, Matrix, Vector
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape
from ensembles.dense.design import Design
from ensembles.dense.glm import Glm, Solution
from ensembles.dense.links import Link
from ensembles.dense.scaling import as_counts, thinned
from ensembles.dense.terms import Terms
from ensembles.learner import Learner
from ensembles.model import Model, Names
from ensembles.splits import holdout

_CANDIDATES = 8
_CANDIDATE_ROWS = 2048
_CANDIDATE_STEPS = 40
_MAX_GROWING_ROWS = 20_000
_MAX_PROJECTED_TERMS = 128
_MIN_ROWS_TO_HOLD_OUT = 50


class GrowingNet(Learner):
    """A linear model that gains one ReLU unit after another, for as long as validation improves."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "growing_net", "max_units": 10}]})

    method: Literal["growing_net"] = "growing_net"
    max_units: int = Field(100, ge=1, le=1000)
    """The most hidden units."""
    n_iter_no_change: int = Field(8, ge=1, le=1000)
    """Stop after this many units in a row that do not improve the validation loss, and drop them."""

    def fit(self, data: Dataset, context: Context) -> "GrownNet":
        design, link, rng = Design.of(data, limit=4.0, max_levels=1000), Link.of(data), context.rng()

        def pose(rows: Integers, units: Floats) -> Glm:
            terms = _with_units(design.encode(data.matrix, rows), units)
            return Glm(terms, link, link.targets(data, rows), as_counts(data.weights[rows]))

        # With too few rows to spare any, only the output layer's penalty holds the units back.
        train, test, max_units = data.active, data.active, min(self.max_units, len(data.active) // 10)
        for split in holdout(data, 0.2, rng) if len(data.active) >= _MIN_ROWS_TO_HOLD_OUT else []:
            train, test = (
                thinned(split.train.active, _MAX_GROWING_ROWS),
                thinned(split.test, _MAX_GROWING_ROWS),
            )
            max_units = self.max_units
        inputs, test_inputs = design.encode(data.matrix, train), design.encode(data.matrix, test)

        units, solution, curve = np.empty((design.width, 0)), None, list[float]()
        while True:
            glm = pose(train, units)
            solution = glm.solve(context.part(0), start=solution, max_steps=3 if curve else 20)
            scores = _with_units(test_inputs, units).times(solution.coefficients)
            curve.append(
                float(as_counts(data.weights[test]) @ link.judge(scores, link.targets(data, test))[1])
                / len(test)
            )
            best, size = int(np.argmin(curve)), units.shape[1]
            context.report(0.9 * size / self.max_units)
            if size >= min(max_units, best + self.n_iter_no_change) or context.out_of_time():
                break
            residuals = glm.targets - link.judge(glm.terms.times(solution.coefficients), glm.targets)[0]
            units = np.column_stack([units, _fit_unit(inputs, glm, residuals, rng)])
            solution = Solution(
                np.insert(solution.coefficients, glm.terms.first_slot, 0, axis=0), solution.penalties
            )

        units = units[:, :best].copy()
        weights = pose(data.active, units).solve(context.part(1, 0.1)).coefficients
        design.neutralise(units)
        design.neutralise(weights)
        return GrownNet(design=design, link=link, units=units, weights=weights, curve=np.array(curve))

    def work(self, shape: Shape) -> float:
        width = shape.n_features + self.max_units / 2
        search = _CANDIDATE_STEPS * (1e5 + min(shape.n_rows, _CANDIDATE_ROWS) * (100 + 2 * width))
        refit = 20 * width * (1 + shape.n_outputs / 5)
        return (
            self.max_units / 2 * (search + refit * min(shape.n_rows, _MAX_GROWING_ROWS))
            + 3 * refit * shape.n_rows
        )


def _with_units(inputs: Terms, units: Floats) -> Terms:
    return inputs.beside(np.maximum(inputs.times(units), 0))


def _fit_unit(inputs: Terms, glm: Glm, residuals: Floats, rng: np.random.Generator) -> Floats:
    """Of several candidates, the unit that best explains the residuals by what it adds to the others."""
    rows = rng.permutation(len(residuals))[:_CANDIDATE_ROWS]
    sample, roots = inputs.take(rows), np.sqrt(glm.counts[rows, None] / glm.counts[rows].mean())
    known = roots * np.column_stack(
        [np.ones(len(rows)), glm.terms.numbers[rows, -min(_MAX_PROJECTED_TERMS, len(rows) // 2 + 1) :]]
    )
    basis, goals = np.linalg.qr(known)[0], roots * residuals[rows]

    weights = rng.normal(0, 1 / np.sqrt(sample.first_slot), (sample.width, _CANDIDATES))
    weights[0], weights[sample.first_slot :] = rng.uniform(-1, 1, _CANDIDATES), 0
    velocity = np.zeros_like(weights)
    for rate in np.linspace(0.15, 0, _CANDIDATE_STEPS):
        # The last rate is zero, so these describe the final weights.
        activations = np.maximum(sample.times(weights), 0)
        novel = roots * activations
        novel -= basis @ (basis.T @ novel)
        sizes = np.einsum("ic,ic->c", novel, novel) + 1e-3 * len(rows)
        slopes = goals.T @ novel / sizes
        gains = (slopes**2).sum(axis=0) * sizes
        pull = goals @ slopes - novel * (gains / sizes)
        gradient = sample.transposed_times(pull * roots * (activations > 0))
        velocity = 0.7 * velocity + gradient / (np.linalg.norm(gradient, axis=0) + 1e-300)
        weights += rate * velocity
    best = gains.argmax()
    # One penalty serves all output weights, so each unit is scaled like a standardised input.
    return weights[:, best] / max(float(activations[:, best].std()), 0.1)


class GrownNet(Model):
    kind: ClassVar[str] = "growing_net"

    design: Design
    link: Link
    units: Matrix
    """[terms, units]."""
    weights: Matrix
    """[terms and units, scores]."""
    curve: Vector

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        inputs, n_units = self.units.shape
        fits = inputs == self.design.width and self.weights.shape == (inputs + n_units, self.link.n_scores)
        if not (fits and np.isfinite(self.units).all() and np.isfinite(self.weights).all()):
            raise ValueError("the layers are not finite, or do not fit together")
        return self

    def predict(self, matrix: Floats) -> Floats:
        inputs = self.design.encode(matrix)
        hidden = np.maximum(inputs.times_by_row(self.units), 0)
        return self.link.outputs(inputs.beside(hidden).times_by_row(self.weights))

    def cost(self) -> float:
        return (20 + 0.3 * self.design.n_features) * (int(self.units.shape[1]) + self.link.n_scores)

    def details(self, names: Names) -> dict[str, Any]:
        return {"units": self.units.shape[1], "validation_losses": self.curve.tolist()}
