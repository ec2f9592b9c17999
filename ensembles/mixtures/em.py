"""Expectation maximisation, and where it starts."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal, NamedTuple

import numpy as np

from ensembles.arrays import Floats
from ensembles.context import Context, map_threads
from ensembles.dense.links import softmax_down
from ensembles.mixtures.components import Block, Components, blocks_of, log_radial
from ensembles.mixtures.kernels import sum_moments

CovarianceType = Literal["full", "tied", "diag", "spherical"]

_LLOYD_STEPS = 5
_FREEDOM_STEP, _FREEDOM_RANGE = 1.2, (0.5, 200.0)
_BLOCKS_PER_TASK = 2


class Outcome(NamedTuple):
    components: Components
    log_likelihood: float
    converged: bool


class _Sums(NamedTuple):
    """Over rows, for each component, about its present mean."""

    log_likelihood: Floats
    mass: Floats
    pull: Floats
    """The mass, less the discount that a Student-t gives to far points."""
    first: Floats
    second: Floats
    freedom_scores: Floats

    def plus(self, other: "_Sums") -> "_Sums":
        return _Sums(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Em:
    covariance_type: CovarianceType
    floors: Floats
    """The least standard deviation along each dimension. It keeps a collapsed component's density finite."""
    learns_freedom: bool

    def start(
        self, points: Floats, counts: Floats, k: int, freedom: float | None, rng: np.random.Generator
    ) -> Components:
        """k-means, on points with their tails cut off so that no centre is spent on an outlier."""
        points = np.nan_to_num(points)
        points = np.clip(points, *np.quantile(points, [0.01, 0.99], axis=0))
        centres = _spread_out(points, counts, k, rng)
        for _ in range(_LLOYD_STEPS):
            nearest = _distances(points, centres).argmin(axis=0)
            membership = np.equal.outer(np.arange(k), nearest) * counts
            mass = membership.sum(axis=1) + 1e-9
            centres += membership @ (points - centres[nearest]) / mass[:, None]
        variances = counts @ (points - centres[nearest]) ** 2 / counts.sum()
        scatter = variances[:, None] if self._diagonal else np.diag(variances)
        whiteners = self._whiteners(np.repeat(scatter[None], k, axis=0), mass)
        return Components(
            weights=mass / mass.sum(), means=centres, whiteners=whiteners, degrees_of_freedom=freedom
        )

    def run(
        self,
        points: Floats,
        counts: Floats,
        components: Components,
        steps: int,
        tolerance: float,
        context: Context,
    ) -> Outcome:
        blocks = blocks_of(points, len(components.weights))
        # Fixed tasks keep the order of the sums, and so their bits, the same on any number of threads.
        tasks = [
            blocks[start : start + _BLOCKS_PER_TASK] for start in range(0, len(blocks), _BLOCKS_PER_TASK)
        ]
        last, step = -np.inf, 0
        while True:
            sums = reduce(
                _Sums.plus, map_threads(partial(self._total, components, counts), tasks, context.threads)
            )
            log_likelihood = float(sums.log_likelihood)
            converged = log_likelihood - last < tolerance * counts.sum()
            context.report(1 - 0.9**step)
            if converged or step == steps or context.out_of_time():
                return Outcome(components, log_likelihood, bool(converged))
            components, last, step = self._maximise(components, sums), log_likelihood, step + 1

    def _total(self, components: Components, counts: Floats, blocks: list[Block]) -> _Sums:
        return reduce(_Sums.plus, (self._expect(components, block, counts[block.rows]) for block in blocks))

    def _expect(self, components: Components, block: Block, counts: Floats) -> _Sums:
        position, freedom = components.locate(block), components.degrees_of_freedom
        responsibilities, log_densities = softmax_down(components.log_joint(block, position))
        mass = pull = responsibilities * counts
        if freedom is not None:
            pull = mass * (freedom + block.n_observed) / (freedom + position.distances)
        if (offsets := position.offsets) is None:
            first, second = np.empty(components.means.shape), np.empty(components.whiteners.shape)
            sum_moments(block.values, components.means, pull, first, second)
        else:
            first, second = (offsets @ pull[:, :, None])[:, :, 0], (offsets * pull[:, None, :]) @ offsets.mT
        if position.gap_scatters is not None:
            across = 0 if self._diagonal else block.gaps[:, None, :]
            cells = (block.gaps[:, :, None] * components.whiteners.shape[2] + across).ravel()
            for total, doubt in zip(second, mass[:, :, None, None] * position.gap_scatters, strict=True):
                total += np.bincount(cells, doubt.ravel(), total.size).reshape(total.shape)
        scores = [
            np.vdot(mass, log_radial(position.distances, block.n_observed, f))
            for f in self._freedoms(freedom)
        ]
        return _Sums(
            counts @ log_densities, mass.sum(axis=1), pull.sum(axis=1), first, second, np.array(scores)
        )

    def _maximise(self, components: Components, sums: _Sums) -> Components:
        mass = sums.mass + 1e-12
        shift = sums.first / (sums.pull[:, None] + 1e-12)
        moved = sums.first[:, :, None] * (shift[:, :, None] if self._diagonal else shift[:, None, :])
        freedom = components.degrees_of_freedom
        if self.learns_freedom:
            freedom = self._freedoms(freedom)[sums.freedom_scores.argmax()]
        return Components(
            weights=mass / mass.sum(),
            means=components.means + shift,
            whiteners=self._whiteners((sums.second - moved) / mass[:, None, None], mass),
            degrees_of_freedom=freedom,
        )

    def _whiteners(self, scatters: Floats, mass: Floats) -> Floats:
        if self.covariance_type == "spherical":
            variances = np.maximum(scatters.mean(axis=1, keepdims=True), self.floors.min() ** 2)
            return np.broadcast_to(variances**-0.5, scatters.shape)
        if self.covariance_type == "diag":
            return np.maximum(scatters, self.floors[:, None] ** 2) ** -0.5
        if self.covariance_type == "tied":
            scatters = np.average(scatters, axis=0, weights=mass, keepdims=True)
        # Raising eigenvalues to the floor, unlike adding to the diagonal, leaves a healthy fit exact.
        variances, axes = np.linalg.eigh(scatters / np.outer(self.floors, self.floors))
        variances = np.maximum(variances, np.maximum(1e-13 * variances[:, -1:], 1))
        whiteners = axes.mT / np.sqrt(variances)[:, :, None] / self.floors
        return np.broadcast_to(whiteners, (len(mass), *whiteners.shape[1:]))

    def _freedoms(self, present: float | None) -> list[float]:
        """The degrees of freedom to choose among in the next step."""
        if present is None or not self.learns_freedom:
            return []
        return [float(np.clip(present * _FREEDOM_STEP**power, *_FREEDOM_RANGE)) for power in (0, -1, 1)]

    @property
    def _diagonal(self) -> bool:
        return self.covariance_type in ("diag", "spherical")


def _distances(points: Floats, centres: Floats) -> Floats:
    """[centres, points], squared."""
    lengths = np.einsum("id,id->i", points, points)
    return np.asarray(np.maximum((centres**2).sum(axis=1)[:, None] - 2 * centres @ points.T + lengths, 0))


def _spread_out(points: Floats, counts: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: each centre is the best of a few points drawn far from the others."""
    centres, nearest = list[Floats](), np.full(len(points), np.inf)
    for _ in range(k):
        odds = counts * (nearest + 1e-12) if centres else counts
        drawn = points[rng.choice(len(points), 3 if centres else 1, p=odds / odds.sum())]
        options = np.minimum(nearest, _distances(points, drawn))
        best = (options @ counts).argmin()
        centres.append(drawn[best])
        nearest = options[best]
    return np.array(centres)
