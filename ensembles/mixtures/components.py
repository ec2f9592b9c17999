"""The components' densities. A missing coordinate is integrated out exactly."""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ensembles.arrays import Floats, Integers, Matrix, Tensor, Vector
from ensembles.context import row_blocks
from ensembles.mixtures.kernels import add_distances
from ensembles.stored import Stored

_CELLS_PER_BLOCK = 1 << 18


class Block(NamedTuple):
    """Points that lack the same number of coordinates, so that numpy can treat them all at once."""

    rows: Integers
    values: Floats
    """[dimensions, rows]: numpy is fastest along a long last axis."""
    gaps: Integers
    """[rows, missing dimensions]."""

    @property
    def n_observed(self) -> int:
        return len(self.values) - int(self.gaps.shape[1])


def blocks_of(points: Floats, n_components: int) -> list[Block]:
    missing, blocks = np.isnan(points), []
    counts = missing.sum(axis=1) if missing.any() else np.zeros(len(points), np.int64)
    for count in np.flatnonzero(np.bincount(counts)).tolist():
        group = np.flatnonzero(counts == count)
        size = max(
            _CELLS_PER_BLOCK // (n_components * (points.shape[1] + count**2)), 256 // (1 + count**2), 1
        )
        for block in row_blocks(len(group), size):
            rows = group[block]
            gaps = np.nonzero(missing[rows])[1] if count else rows[:0]
            blocks.append(Block(rows, np.ascontiguousarray(points[rows].T), gaps.reshape(len(rows), count)))
    return blocks


class Position(NamedTuple):
    """Of a block's points, as each component sees them."""

    offsets: Floats | None
    """[components, dimensions, rows], from the mean; a gap holds its expected value. None if diagonal."""
    distances: Floats
    """[components, rows]: the squared Mahalanobis distance over the observed dimensions."""
    log_volumes: Floats
    """Half the log determinant of the scatter over those dimensions."""
    gap_scatters: Floats | None
    """[components, rows, gaps, gaps], given the observed coordinates; one column if diagonal."""


class Components(Stored):
    weights: Vector
    means: Matrix
    whiteners: Tensor
    """W, where WᵀW is the inverse of the scatter matrix. A diagonal one is stored as one column."""
    degrees_of_freedom: float | None = Field(gt=0, le=1e6)
    """None for Gaussians."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        k, d = self.means.shape
        fits = k == len(self.weights) > 0 and d > 0 and self.whiteners.shape in ((k, d, d), (k, d, 1))
        if not (
            fits
            and np.all(self.weights > 0)
            and np.isfinite([self.means.sum(), self.weights.sum(), self._log_volumes.sum()]).all()
        ):
            raise ValueError("the components are not finite, or do not fit together")
        return self

    @property
    def diagonal(self) -> bool:
        return bool(self.whiteners.shape[2] == 1)

    def locate(self, block: Block) -> Position:
        return self._locate_diagonal(block) if self.diagonal else self._locate_full(block)

    def _locate_diagonal(self, block: Block) -> Position:
        distances = np.zeros((len(self.means), len(block.rows)))
        add_distances(block.values, self.means, self.whiteners, distances)
        if not block.gaps.size:
            return Position(None, distances, self._log_volumes[:, None], None)
        gap_scatters = self.whiteners[:, block.gaps] ** -2
        log_volumes = self._log_volumes[:, None] - np.log(gap_scatters).sum(axis=(2, 3)) / 2
        return Position(None, distances, log_volumes, gap_scatters)

    def _locate_full(self, block: Block) -> Position:
        offsets = block.values - self.means[:, :, None]
        log_volumes, gap_scatters = self._log_volumes[:, None], None
        if block.gaps.size:
            # Completed by its conditional mean, a point is exactly as far as its observed part.
            gaps = (slice(None), block.gaps, np.arange(len(block.rows))[:, None])
            offsets[gaps] = 0
            precisions = self._precisions[:, block.gaps[:, :, None], block.gaps[:, None, :]]
            gap_scatters = np.asarray(np.linalg.inv(precisions), np.float64)
            offsets[gaps] = -np.einsum("krij,krj->kri", gap_scatters, (self._precisions @ offsets)[gaps])
            log_volumes = log_volumes + np.linalg.slogdet(precisions).logabsdet / 2
        white = self.whiteners @ offsets
        return Position(offsets, np.einsum("kdr,kdr->kr", white, white), log_volumes, gap_scatters)

    def log_joint(self, block: Block, position: Position) -> Floats:
        """[components, rows]: log πₖ p(x | k)."""
        radial = log_radial(position.distances, block.n_observed, self.degrees_of_freedom)
        radial += np.log(self.weights)[:, None] - position.log_volumes
        return radial

    def largest_first(self) -> "Components":
        order = np.argsort(-self.weights, kind="stable")
        return Components(
            weights=self.weights[order],
            means=self.means[order],
            whiteners=self.whiteners[order],
            degrees_of_freedom=self.degrees_of_freedom,
        )

    def roots(self) -> Floats:
        """[components, d, d]: R, where RRᵀ is the scatter matrix."""
        if self.diagonal:
            return np.eye(self.means.shape[1]) / self.whiteners
        return np.linalg.inv(self.whiteners).astype(np.float64)

    def sample(self, n_rows: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self.weights), n_rows, p=self.weights / self.weights.sum())
        points = rng.standard_normal((n_rows, self.means.shape[1]))
        if freedom := self.degrees_of_freedom:
            points /= np.sqrt(rng.chisquare(freedom, (n_rows, 1)) / freedom)
        for k, root in enumerate(self.roots()):
            points[chosen == k] = self.means[k] + points[chosen == k] @ root.T
        return points

    @cached_property
    def _log_volumes(self) -> Floats:
        logs = (
            np.log(self.whiteners).sum(axis=(1, 2)) if self.diagonal else np.linalg.slogdet(self.whiteners)[1]
        )
        return np.asarray(-logs, np.float64)

    @cached_property
    def _precisions(self) -> Floats:
        return self.whiteners.mT @ self.whiteners


def log_radial(distances: Floats, d: int, freedom: float | None) -> Floats:
    """The log density of a standard normal or Student-t in d dimensions, at these squared distances."""
    if freedom is None:
        return -0.5 * distances - d / 2 * math.log(2 * math.pi)
    constant = math.lgamma((freedom + d) / 2) - math.lgamma(freedom / 2) - d / 2 * math.log(freedom * math.pi)
    return constant - (freedom + d) / 2 * np.log(1 + distances / freedom)
