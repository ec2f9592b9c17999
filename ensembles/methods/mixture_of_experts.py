"""Experts that each answer for a region of the inputs, and a softmax gate that says which. Fitted by EM."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, model_validator

from ensembles.arrays import Floats, Integers
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.dense.design import Design
from ensembles.dense.glm import Glm, Solution
from ensembles.dense.links import Link, softmax
from ensembles.dense.scaling import Scale, as_counts, thinned
from ensembles.learner import Learner
from ensembles.methods.linear import Linear, LinearModel
from ensembles.model import Ensemble, Model, Names
from ensembles.stored import OneOf

if TYPE_CHECKING:
    from ensembles.methods.catalog import AnyLearner

_TRIAL_ROWS, _TRIAL_STEPS = 2000, 5
_MAIN_ROWS, _FINAL_STEPS = 20_000, 2
_TOLERANCE = 1e-3
# An expert that no row wants still has rows to fit, and the gate ignores it.
_SMALLEST_RESPONSIBILITY = 1e-12
_SMALLEST_VARIANCE = 1e-6


class _Designs(NamedTuple):
    """They stay the same throughout, so that coefficients carry over from one step to the next."""

    gate: Design
    experts: Design | None
    """If they are linear."""
    link: Link


class _State(NamedTuple):
    model: "Experts"
    gate: Solution
    experts: dict[int, Solution]
    log_likelihood: float


class MixtureOfExperts(Learner):
    """A gate over the inputs shares the rows out among several copies of one learner."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"method": "mixture_of_experts", "n_experts": 2, "n_init": 2}]}
    )

    method: Literal["mixture_of_experts"] = "mixture_of_experts"
    base: "AnyLearner" = Linear()
    """Each expert's learner. A flexible one explains every row alone, and leaves the gate nothing to do."""
    n_experts: int = Field(2, ge=2, le=64)
    """How many experts."""
    gating: Literal["blend", "select"] = "blend"
    """Weight the experts by the gate, or let the one that it favours answer alone."""
    n_init: int = Field(4, ge=1, le=100)
    """Random starts. Each gets a few steps on a sample, and the best goes on."""
    max_iter: int = Field(30, ge=1, le=1000)
    """The most steps of EM after that."""

    def fit(self, data: Dataset, context: Context) -> "Experts":
        design = Design.of(data)
        designs = _Designs(
            design, self.base.design(data) if isinstance(self.base, Linear) else None, Link.of(data)
        )
        trial, main = (data.restricted_to(thinned(data.active, size)) for size in (_TRIAL_ROWS, _MAIN_ROWS))

        def start(_: int, part: Context) -> _State:
            return self._improve(trial, designs, self._deal(trial, design, part.rng()), _TRIAL_STEPS, part)

        starts = context.part(0, 0.3, 0.3).map(start, range(self.n_init), optional=True)
        state = max(starts, key=lambda start: start.log_likelihood)
        state = self._improve(main, designs, state, self.max_iter, context.part(1, 0.5, 0.7))
        if len(main.active) < len(data.active):
            state = self._improve(data, designs, state, _FINAL_STEPS, context.part(2, 0.2))
        return state.model

    def _improve(
        self, data: Dataset, designs: _Designs, start: _State | Floats, steps: int, context: Context
    ) -> _State:
        """EM from an earlier state, or from responsibilities."""
        rows, link, design = data.active, Link(n_classes=self.n_experts), designs.gate
        terms, counts = design.encode(data.matrix, rows), as_counts(data.weights[rows])
        gate, solutions = (start.gate, start.experts.copy()) if isinstance(start, _State) else (None, {})
        responsibilities = _expect(data, start.model, None)[0] if isinstance(start, _State) else start
        if designs.experts:
            expert_terms = designs.experts.encode(data.matrix, rows)
            targets = designs.link.targets(data, rows)

        def fit_expert(index: int, shares: Floats, part: Context) -> Model:
            weights = np.zeros(data.n_rows)
            weights[rows] = counts * np.maximum(shares, _SMALLEST_RESPONSIBILITY)
            if not (isinstance(self.base, Linear) and designs.experts):
                return self.base.fit(data.reweighted(weights), part)
            # A step of EM moves a linear expert only a little, so it goes on from where it was.
            glm = Glm(expert_terms, designs.link, targets, as_counts(weights[rows]))
            solutions[index] = glm.solve(part, self.base.alpha, solutions.get(index))
            return LinearModel.of(designs.experts, designs.link, solutions[index].coefficients)

        reached = -math.inf
        for step in range(steps):
            part = context.part(step, 1 / steps)
            experts = [
                fit_expert(index, shares, part.part(index, 0.0, 1 / (self.n_experts - index)))
                for index, shares in enumerate(responsibilities.T)
            ]
            glm = Glm(terms, link, link.from_outputs(responsibilities), counts)
            gate = glm.solve(part.part(self.n_experts), start=gate, max_steps=3)
            model = Experts(
                members=tuple(experts),
                weights=counts @ responsibilities / counts.sum(),
                gate=LinearModel.of(design, link, gate.coefficients),
                gating=self.gating,
            )
            responsibilities, log_likelihood = _expect(data, model, responsibilities)
            part.report(1.0)
            gain, reached = log_likelihood - reached, log_likelihood
            if abs(gain) < _TOLERANCE or (step + 1 < steps and context.out_of_time()):
                break
        assert gate
        return _State(model, gate, solutions, reached)

    def _deal(self, data: Dataset, design: Design, rng: np.random.Generator) -> Floats:
        """Soft regions around random rows. A numeric target counts too, since regimes may overlap."""
        terms = design.encode(data.matrix, data.active)
        centres = terms.take(
            rng.permutation(max(len(data.active), self.n_experts))[: self.n_experts] % len(data.active)
        )
        scores = terms.times(centres.written_out().T) - (centres.numbers**2).sum(axis=1) / 2
        scores -= scores.mean(axis=1, keepdims=True)
        scores *= 2 / (scores.std() or 1.0)
        if data.task is Task.REGRESSION:
            scores += np.outer(
                Scale.of(data).standardise(data.target[data.active]), rng.normal(size=self.n_experts)
            )
        return softmax(scores)[0]

    def check(self, shape: Shape) -> None:
        super().check(shape)
        self.base.check(shape)

    def work(self, shape: Shape) -> float:
        # `base` is asked once only: the calls of nested mixtures would multiply.
        main = shape._replace(n_rows=min(shape.n_rows, _MAIN_ROWS))
        step = self.n_experts * self.base.work(main) + Linear().work(main)
        trial_rows = self.n_init * _TRIAL_STEPS * min(shape.n_rows, _TRIAL_ROWS)
        return step * (self.max_iter + (trial_rows + _FINAL_STEPS * shape.n_rows) / main.n_rows)


def _expect(data: Dataset, model: "Experts", fitted_to: Floats | None) -> tuple[Floats, float]:
    """Each expert's responsibility for each row, given its target, and the mean log likelihood."""
    rows = data.active
    matrix, counts = data.matrix[rows], as_counts(data.weights[rows])
    gate, outputs = model.gate.predict(matrix), model.member_outputs(matrix)
    if data.task is Task.CLASSIFICATION:
        log_likelihoods = np.log(outputs[np.arange(len(rows)), :, data.classes[rows]] + 1e-15)
    else:
        scale = Scale.of(data)
        squares = (scale.standardise(outputs[:, :, 0]) - scale.standardise(data.target[rows, None])) ** 2
        mass = counts[:, None] * (gate if fitted_to is None else fitted_to)
        # One row's worth of the pooled variance keeps an expert from collapsing onto a few rows.
        errors = (mass * squares).sum(axis=0)
        variances = (errors + errors.sum() / counts.sum()) / (mass.sum(axis=0) + 1) + _SMALLEST_VARIANCE
        log_likelihoods = -0.5 * (squares / variances + np.log(variances))
    responsibilities, totals = softmax(np.log(gate + 1e-300) + log_likelihoods)
    return responsibilities, float(np.average(totals, weights=counts))


class Experts(Ensemble):
    """`weights` are the experts' shares of the training rows. Each row has its own, from the gate."""

    kind: ClassVar[str] = "mixture_of_experts"

    members: tuple[OneOf[Model], ...]
    gate: LinearModel
    gating: Literal["blend", "select"]

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        if not 2 <= len(self.members) == len(self.weights) == self.gate.link.n_classes:
            raise ValueError("the gate needs one class for each expert")
        return self

    def member_outputs(self, matrix: Floats) -> Floats:
        return np.stack([member.predict(matrix) for member in self.members], axis=1)

    def average(self, matrix: Floats) -> Floats:
        return self._combine(matrix, self.member_outputs(matrix))

    def vote_shares(self, matrix: Floats, n_classes: int) -> Floats:
        return self._combine(matrix, _one_hot(self.member_outputs(matrix).argmax(axis=2), n_classes))

    def extras(self, matrix: Floats) -> dict[str, NDArray[Any]]:
        return {"expert": self.gate.predict(matrix).argmax(axis=1)}

    def cost(self) -> float:
        return self.gate.cost() + sum(member.cost() for member in self.members)

    def details(self, names: Names) -> dict[str, Any]:
        experts = Names(names.features, [f"expert {index}" for index in range(len(self.members))])
        return {
            "weights": self.shares.tolist(),
            "gate": self.gate.coefficients(experts),
            "experts": [member.details(names) for member in self.members],
        }

    def _combine(self, matrix: Floats, outputs: Floats) -> Floats:
        shares = self.gate.predict(matrix)
        if self.gating == "select":
            shares = _one_hot(shares.argmax(axis=1), len(self.members))
        combined: Floats = (shares[:, :, None] * outputs).sum(axis=1)
        return combined


def _one_hot(positions: Integers, count: int) -> Floats:
    return np.equal.outer(positions, np.arange(count)).astype(np.float64)
