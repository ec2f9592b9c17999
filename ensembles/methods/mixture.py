"""A density: p(x) = Σₖ πₖ p(x | k), over the number columns."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, FiniteFloat, model_validator

from ensembles.arrays import Floats
from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.dense.links import softmax_down
from ensembles.dense.scaling import as_counts, thinned
from ensembles.errors import InputError
from ensembles.learner import Learner
from ensembles.mixtures.components import Components, blocks_of
from ensembles.mixtures.em import CovarianceType, Em, Outcome
from ensembles.mixtures.space import Space, no_numbers
from ensembles.model import Density, Names

_MAX_COMPONENTS_BY_BIC = 10
_TRIAL_ROWS = 3000
_TRIAL_TOLERANCE = 1e-3
_MAX_CELLS = 50_000_000


class Mixture(Learner):
    """Each row comes from one of several bell-shaped components. Gives clusters and finds anomalies."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "mixture", "n_components": 2}]})
    tasks: ClassVar[frozenset[Task]] = frozenset({Task.DENSITY})

    method: Literal["mixture"] = "mixture"
    n_components: int | None = Field(None, ge=1, le=256)
    """By default, the number from 1 to 10 with the best BIC."""
    family: Literal["gaussian", "student_t", "cauchy"] = "gaussian"
    """`student_t` and `cauchy` have heavy tails, so outliers hardly move them."""
    degrees_of_freedom: float | None = Field(None, ge=0.5, le=1000)
    """For `student_t`. By default it is learnt."""
    covariance_type: CovarianceType = "full"
    """Each component has its own matrix (`full`), its own variances (`diag`) or one variance for all columns
    in their own units (`spherical`); or all share one matrix (`tied`)."""
    n_init: int = Field(4, ge=1, le=100)
    """Random starts. Each is fitted roughly on a sample, and the best goes on with all rows."""
    max_iter: int = Field(300, ge=1, le=10_000)
    """The most steps of EM."""
    tol: float | None = Field(None, ge=0, le=1)
    """Stop when a step raises the mean log likelihood by less. By default 1e-5 on the sample, and then
    1e-4 on all rows."""

    @model_validator(mode="after")
    def _check_family(self) -> Self:
        if self.degrees_of_freedom is not None and self.family != "student_t":
            raise ValueError("`degrees_of_freedom` belongs to the family `student_t`")
        return self

    def fit(self, data: Dataset, context: Context) -> "MixtureModel":
        self.check(data.shape)
        space, points, floors = Space.of(data, self.covariance_type == "spherical", context)
        counts = as_counts(data.weights[data.active])
        em = Em(self.covariance_type, floors, self._learns_freedom)
        log_unit = float(counts @ space.log_units(points))

        def fit_size(k: int, part: Context) -> MixtureModel:
            components, log_likelihood, converged = self._fit_size(em, points, counts, k, part)
            log_likelihood -= log_unit
            bic = self._n_parameters(k, points.shape[1]) * math.log(counts.sum()) - 2 * log_likelihood
            return MixtureModel(
                space=space,
                components=components,
                log_likelihood=log_likelihood,
                bic=bic,
                converged=converged,
            )

        if self.n_components:
            best = fit_size(self.n_components, context)
        else:
            best = fit_size(1, context.part(1, 1 / _MAX_COMPONENTS_BY_BIC))
            for k in range(2, min(_MAX_COMPONENTS_BY_BIC, len(points)) + 1):
                if k > len(best.components.weights) + 2 or context.out_of_time():
                    break
                model = fit_size(k, context.part(k, 1 / _MAX_COMPONENTS_BY_BIC))
                if model.bic < best.bic and self._is_supported(model.components, counts):
                    best = model
        if not self._is_supported(best.components, counts):
            context.warn(
                "A component of the mixture has too few rows to determine its shape. Use fewer "
                "`n_components`, or a simpler `covariance_type`."
            )
        return best

    def _fit_size(self, em: Em, points: Floats, counts: Floats, k: int, context: Context) -> Outcome:
        trial = thinned(np.arange(len(points)), max(_TRIAL_ROWS, 20 * k * points.shape[1]))
        sample = points[trial], counts[trial]
        freedom = {"gaussian": None, "student_t": self.degrees_of_freedom or 5.0, "cauchy": 1.0}[self.family]

        def try_start(_: int, part: Context) -> Outcome:
            start = em.start(*sample, k, freedom, part.rng())
            return em.run(*sample, start, self.max_iter, _TRIAL_TOLERANCE, part)

        starts = context.part(0, 0.5, 0.5).map(try_start, range(self.n_init if k > 1 else 1), optional=True)
        # A component that has collapsed onto a few rows has a high likelihood and no meaning.
        best = max(
            starts, key=lambda start: (self._is_supported(start.components, counts), start.log_likelihood)
        )
        rough, fine = (1e-4, 1e-5) if self.tol is None else (self.tol, self.tol)
        outcome = em.run(*sample, best.components, self.max_iter, fine, context.part(1, 0.1, 0.5))
        if len(trial) < len(points):
            outcome = em.run(points, counts, outcome.components, self.max_iter, rough, context.part(2, 0.4))
        return outcome._replace(components=outcome.components.largest_first())

    def _is_supported(self, components: Components, counts: Floats) -> bool:
        needed = {"full": components.means.shape[1] + 1, "tied": 1}.get(self.covariance_type, 2)
        return bool(components.weights.min() * counts.sum() > needed - 0.5)

    def _n_parameters(self, k: int, d: int) -> int:
        scatter = {"full": k * d * (d + 1) // 2, "tied": d * (d + 1) // 2, "diag": k * d, "spherical": k}
        return k - 1 + k * d + scatter[self.covariance_type] + self._learns_freedom

    @property
    def _learns_freedom(self) -> bool:
        return self.family == "student_t" and self.degrees_of_freedom is None

    def check(self, shape: Shape) -> None:
        super().check(shape)
        d = shape.n_features if shape.columns is None else list(shape.columns.values()).count("number")
        if not d:
            raise no_numbers()
        if (self.n_components or 1) > shape.n_rows:
            raise InputError(
                "invalid_parameter",
                f"{self.n_components} components are too many for {shape.n_rows} rows. Lower `n_components`.",
            )
        if (
            self.covariance_type in ("full", "tied")
            and (self.n_components or _MAX_COMPONENTS_BY_BIC) * d * d > _MAX_CELLS
        ):
            raise InputError(
                "invalid_parameter",
                f"Covariance matrices over {d} columns are too large. Use `covariance_type: diag`.",
            )

    def work(self, shape: Shape) -> float:
        k, d = self.n_components or 2 * _MAX_COMPONENTS_BY_BIC, shape.n_features
        per_row = k * (15 + 2 * d + (0.15 * d * d if self.covariance_type in ("full", "tied") else 0))
        steps = min(self.max_iter, 30) if self.tol is None else self.max_iter
        return steps * (
            (1 + self.n_init) * 2e5 + per_row * (shape.n_rows + self.n_init * min(shape.n_rows, _TRIAL_ROWS))
        )


class MixtureModel(Density):
    kind: ClassVar[str] = "mixture"

    space: Space
    components: Components
    log_likelihood: FiniteFloat
    bic: FiniteFloat
    converged: bool

    @model_validator(mode="after")
    def _check_dimensions(self) -> Self:
        if self.components.means.shape[1] != len(self.space.columns):
            raise ValueError("the components need one dimension for each column")
        return self

    def predict(self, matrix: Floats) -> Floats:
        return self._evaluate(matrix)[0]

    def log_density(self, matrix: Floats) -> Floats:
        return self._evaluate(matrix)[1]

    def sample(self, n_rows: int, rng: np.random.Generator) -> dict[int, Floats]:
        values = self.space.restore(self.components.sample(n_rows, rng))
        return dict(zip(self.space.columns.tolist(), values.T, strict=True))

    def cost(self) -> float:
        return (
            20 * len(self.components.weights)
            + 2 * self.components.means.size
            + 0.1 * self.components.whiteners.size
        )

    def details(self, names: Names) -> dict[str, Any]:
        components, units = self.components, self.space.units
        with np.errstate(over="ignore", invalid="ignore"):
            if components.diagonal:
                key, scatters = "variances", (units / components.whiteners[:, :, 0]) ** 2
            else:
                roots = units[:, None] * components.roots()
                key, scatters = "covariance", roots @ roots.mT
        parts = zip(
            components.weights, self.space.restore(components.means), np.nan_to_num(scatters), strict=True
        )
        return {
            "columns": [names.features[j].name for j in self.space.columns],
            "components": [
                {"weight": float(weight), "mean": mean.tolist(), key: scatter.tolist()}
                for weight, mean, scatter in parts
            ],
            "degrees_of_freedom": components.degrees_of_freedom,
            "log_likelihood": self.log_likelihood,
            "bic": self.bic,
            "converged": self.converged,
        }

    def _evaluate(self, matrix: Floats) -> tuple[Floats, Floats]:
        points, components = self.space.standardise(matrix), self.components
        responsibilities, log_densities = (
            np.empty((len(points), len(components.weights))),
            np.empty(len(points)),
        )
        for block in blocks_of(points, len(components.weights)):
            shares, log_densities[block.rows] = softmax_down(
                components.log_joint(block, components.locate(block))
            )
            responsibilities[block.rows] = shares.T
        return responsibilities, log_densities - self.space.log_units(points)
