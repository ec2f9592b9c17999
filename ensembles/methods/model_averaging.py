"""Bayesian model averaging: one of the members made all the data, and the evidence says which."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, Field, FiniteFloat, model_validator

from ensembles.arrays import Floats, Vector
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.dense.evidence import logistic_bic_evidence, regression_evidence
from ensembles.dense.links import softmax
from ensembles.errors import InputError
from ensembles.learner import Learner
from ensembles.methods.linear import Linear, LinearModel
from ensembles.methods.mixture import Mixture, MixtureModel
from ensembles.model import Committee, Density, Model, Names
from ensembles.stored import Stored

if TYPE_CHECKING:
    from ensembles.methods.catalog import AnyLearner

_MAX_SUBSET_COLUMNS = 20
# Keeps the fit of separable classes finite, and hardly moves any other likelihood.
_VAGUE_PENALTY = 0.01


class _Candidate(NamedTuple):
    model: Model
    log_evidence: float
    inclusion: dict[str, float]


class ModelAveraging(Learner):
    """Weights linear models or mixtures by their posterior probability, which in time settles on one."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "method": "model_averaging",
                    "members": [{"method": "linear", "columns": []}, {"method": "linear"}],
                },
                {
                    "method": "model_averaging",
                    "members": [
                        {"method": "mixture", "n_components": 2},
                        {"method": "mixture", "n_components": 2, "family": "cauchy"},
                    ],
                },
            ]
        }
    )
    tasks: ClassVar[frozenset[Task]] = frozenset(Task)

    method: Literal["model_averaging"] = "model_averaging"
    members: tuple["AnyLearner", ...] = Field((Linear(),), min_length=1, max_length=256)
    """`linear` learners that differ in their `columns`, or `mixture` learners."""
    priors: tuple[Annotated[float, Field(gt=0, le=1e9)], ...] | None = Field(None, max_length=256)
    """Each member's relative probability before the data. By default, equal."""
    all_subsets: bool | None = None
    """For regression: let each member stand for all subsets of its columns (20 at most), equally probable.
    By default, if there is only one member."""
    g: float | None = Field(None, gt=0, le=1e12)
    """The width of Zellner's prior on a regression's coefficients. By default, the number of rows."""

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if self.priors is not None and len(self.priors) != len(self.members):
            raise ValueError(f"`priors` needs one number for each of the {len(self.members)} members")
        return self

    def fit(self, data: Dataset, context: Context) -> Model:
        self.check(data.shape)
        candidates = context.map(lambda member, part: self._weigh(member, data, part), self.members)
        log_evidence = np.array([candidate.log_evidence for candidate in candidates])
        posterior = softmax(log_evidence[None] + np.log(self.priors or 1.0))[0][0]
        inclusion: dict[str, float] = {}
        for candidate, probability in zip(candidates, posterior.tolist(), strict=True):
            for column, share in candidate.inclusion.items():
                inclusion[column] = min(inclusion.get(column, 0.0) + probability * share, 1.0)
        verdict = Verdict(
            evidence="g_prior" if data.task is Task.REGRESSION else "bic",
            log_evidence=tuple(log_evidence),
            inclusion=inclusion,
        )
        kind = AveragedDensities if data.task is Task.DENSITY else Averaged
        members = tuple(candidate.model for candidate in candidates)
        return kind.model_validate({"members": members, "weights": posterior, "verdict": verdict})

    def _weigh(self, member: Learner, data: Dataset, context: Context) -> _Candidate:
        if isinstance(member, Mixture):
            mixture = member.fit(data, context)
            return _Candidate(mixture, -mixture.bic / 2, {})
        assert isinstance(member, Linear)
        design, glm = member.pose(data)
        owners = [data.features[source].column for source in design.term_sources]
        # The widest first, since the early columns are swept out of the fewest subsets.
        columns = [column for column, _ in Counter(owners).most_common()]
        inclusion = dict.fromkeys(columns, 1.0)
        if data.task is Task.CLASSIFICATION:
            coefficients = glm.solve(context, _VAGUE_PENALTY).coefficients
            log_evidence = logistic_bic_evidence(glm, coefficients, context)
        else:
            if self._enumerates and len(columns) > _MAX_SUBSET_COLUMNS:
                raise _too_many_subsets(len(columns))
            groups = np.array([columns.index(owner) for owner in owners], np.int64)
            by_subset, coefficients = regression_evidence(
                glm, groups, self.g or glm.n, self._enumerates, context
            )
            (shares,), (log_total,) = softmax(by_subset[None])
            log_evidence = float(log_total - np.log(len(shares)))
            if self._enumerates:
                inclusion = {
                    name: float(shares.reshape(-1, 2, 1 << j)[:, 1].sum()) for j, name in enumerate(columns)
                }
        return _Candidate(LinearModel.of(design, glm.link, coefficients), log_evidence, inclusion)

    @property
    def _enumerates(self) -> bool:
        return len(self.members) == 1 if self.all_subsets is None else self.all_subsets

    def check(self, shape: Shape) -> None:
        for member in self.members:
            if not isinstance(member, Linear | Mixture):
                raise InputError(
                    "no_evidence",
                    f"`{member.method}` has no evidence p(data | model) to be weighted by; only `linear` and "
                    "`mixture` do. To combine learners of any kind, use `committee`.",
                )
            member.check(shape)
            if isinstance(member, Linear):
                self._check_linear(member, shape)
        if shape.task is not Task.REGRESSION and (self.all_subsets or self.g):
            raise InputError("invalid_parameter", "`all_subsets` and `g` are for regression. Leave them out.")

    def _check_linear(self, member: Linear, shape: Shape) -> None:
        if member.alpha is not None:
            raise InputError(
                "invalid_parameter", "Model averaging sets its members' priors itself. Leave `alpha` out."
            )
        known = len((shape.columns if member.columns is None else member.columns) or ())
        if shape.task is Task.REGRESSION and self._enumerates and known > _MAX_SUBSET_COLUMNS:
            raise _too_many_subsets(known)

    def work(self, shape: Shape) -> float:
        fits = sum(member.work(shape) for member in self.members)
        subsets = 2 ** min(shape.n_features, _MAX_SUBSET_COLUMNS) if self._enumerates else 0
        return fits + len(self.members) * (200 * subsets + 0.1 * shape.n_rows * shape.n_features**2)


def _too_many_subsets(count: int) -> InputError:
    return InputError(
        "too_many_subsets",
        f"All subsets can be tried for {_MAX_SUBSET_COLUMNS} columns at most, and there are {count}. Name "
        "fewer in the member's `columns`, or list the models to compare in `members`.",
    )


class Verdict(Stored):
    evidence: Literal["g_prior", "bic"]
    log_evidence: tuple[FiniteFloat, ...]
    """Each member's, up to a constant that they share."""
    inclusion: dict[str, FiniteFloat]

    def details(self, posterior: Floats, members: Sequence[Model], names: Names) -> dict[str, Any]:
        details: dict[str, Any] = {
            "posterior": posterior.tolist(),
            "evidence": self.evidence,
            "log_evidence": list(self.log_evidence),
        }
        if self.inclusion:
            details["inclusion_probabilities"] = self.inclusion
        return details | {"members": [member.details(names) for member in members]}


class Averaged(Committee):
    kind: ClassVar[str] = "model_averaging"

    verdict: Verdict

    def details(self, names: Names) -> dict[str, Any]:
        return self.verdict.details(self.shares, self.members, names)


class AveragedDensities(Density):
    """Itself a mixture: of all the members' components, numbered in the members' order."""

    kind: ClassVar[str] = "averaged_densities"

    members: tuple[MixtureModel, ...] = Field(min_length=1)
    weights: Vector
    verdict: Verdict

    @model_validator(mode="after")
    def _check_posterior(self) -> Self:
        alike = all(np.array_equal(m.space.columns, self.members[0].space.columns) for m in self.members)
        if not (
            alike
            and len(self.weights) == len(self.members)
            and self.weights.min() >= 0
            and abs(self.weights.sum() - 1) < 1e-9
        ):
            raise ValueError("the members need the same columns, and probabilities that add up to 1")
        return self

    def predict(self, matrix: Floats) -> Floats:
        shares = self._weigh(matrix)[0]
        return np.hstack([shares[:, [h]] * member.predict(matrix) for h, member in enumerate(self.members)])

    def log_density(self, matrix: Floats) -> Floats:
        return self._weigh(matrix)[1]

    def sample(self, n_rows: int, rng: np.random.Generator) -> dict[int, Floats]:
        counts, order = rng.multinomial(n_rows, self.weights), rng.permutation(n_rows)
        parts = [member.sample(count, rng) for member, count in zip(self.members, counts, strict=True)]
        return {column: np.concatenate([part[column] for part in parts])[order] for column in parts[0]}

    def cost(self) -> float:
        return 2 * sum(member.cost() for member in self.members)

    def details(self, names: Names) -> dict[str, Any]:
        return self.verdict.details(self.weights, self.members, names)

    def _weigh(self, matrix: Floats) -> tuple[Floats, Floats]:
        with np.errstate(divide="ignore"):
            log_posterior = np.log(self.weights)
        return softmax(
            np.column_stack([member.log_density(matrix) for member in self.members]) + log_posterior
        )
