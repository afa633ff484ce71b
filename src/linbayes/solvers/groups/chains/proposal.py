"""A mixture of t distributions that is close to a smooth density in a few dimensions.

It starts with one component at each mode. If that fits poorly, it is refitted to its own weighted draws, which is the
population Monte Carlo of Cappé, Douc, Guillin, Marin and Robert (2008).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray

LogDensity = Callable[[FloatArray], FloatArray]
"""From shape (coordinate, point) to shape (point,). It is never NaN."""

_DF = 10
# A draw beyond this is far past where any density underflows.
_FARTHEST = 8.0
_MOST_NEWTON_STEPS = 60
_LONGEST_STEP, _STEP_LENGTHS = 2.0, np.array([3.0, 1.0, 0.3, 0.05])
_DIFFERENCE, _WIDEST_SD = 0.05, 3.0
# A mode whose log mass is this far below the greatest can never be drawn.
_NEGLIGIBLE = 20.0
_GOOD_EFFICIENCY, _MOST_ROUNDS, _COMPONENTS, _EM_STEPS = 0.75, 4, 5, 4
# Each mode keeps a wide component with a share of this, in case the pilot has missed a tail.
_DEFENSIVE_SHARE, _DEFENSIVE_WIDTH = 0.1, 2.0


@dataclass(frozen=True)
class Mixture:
    """Each array has a row for each component, and `roots` are square roots of the scale matrices."""

    shares: FloatArray
    centres: FloatArray
    roots: FloatArray

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        chosen = np.cumsum(self.shares[:-1]).searchsorted(rng.random(count))
        steps = rng.standard_normal((count, self.centres.shape[1])) * np.sqrt(
            _DF / rng.chisquare(_DF, (count, 1))
        )
        return np.ascontiguousarray(
            (self.centres[chosen] + np.einsum("nij,nj->ni", self.roots[chosen], steps)).T
        )

    def parts(self, points: FloatArray) -> FloatArray:
        """What each component adds to the density, up to a constant factor, with shape (component, point)."""
        inverses, heights = self._inverses_and_heights
        squares = ((inverses @ (points - self.centres[:, :, None])) ** 2).sum(axis=1)
        return heights[:, None] * (1 + squares / _DF) ** (-(_DF + len(points)) / 2)

    @cached_property
    def _inverses_and_heights(self) -> tuple[np.ndarray, FloatArray]:
        return np.linalg.inv(self.roots), self.shares / abs(np.linalg.det(self.roots))

    def defended(self, modes: "Mixture") -> "Mixture":
        count = len(modes.shares)
        return Mixture(
            np.append((1 - _DEFENSIVE_SHARE) * self.shares, np.full(count, _DEFENSIVE_SHARE / count)),
            np.vstack([self.centres, modes.centres]),
            np.vstack([self.roots, _DEFENSIVE_WIDTH * modes.roots]),
        )

    def refitted(self, points: FloatArray, weights: FloatArray) -> "Mixture":
        """A step of EM. The old components count for a few points, so that none can collapse."""
        parts, inertia = self.parts(points), len(points) + 2
        parts *= weights / parts.sum(axis=0)
        totals = parts.sum(axis=1) + inertia
        centres = (parts @ points.T + inertia * self.centres) / totals[:, None]
        gaps = points - centres[:, :, None]
        squares = (gaps * parts[:, None]) @ gaps.swapaxes(1, 2) + inertia * self.roots @ self.roots.swapaxes(
            1, 2
        )
        return Mixture(totals / totals.sum(), centres, np.linalg.cholesky(squares / totals[:, None, None]))


@dataclass(frozen=True)
class Proposal:
    """A mixture that is stretched by sinh about `origin`, since the log of an SD near 0 has a long tail."""

    origin: FloatArray
    mixture: Mixture

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        return self.origin + np.sinh(self.mixture.draw(count, rng).clip(-_FARTHEST, _FARTHEST))

    def unstretched(self, points: FloatArray) -> FloatArray:
        return np.arcsinh(points - self.origin)

    def log_density(self, points: FloatArray) -> FloatArray:
        plain = self.unstretched(points)
        return np.log(self.mixture.parts(plain).sum(axis=0)) - np.log(np.cosh(plain)).sum(axis=0)


def fit_proposal(
    log_density: LogDensity, starts: FloatArray, pilot: int, rng: np.random.Generator
) -> tuple[Proposal, float]:
    """The best proposal found, and its efficiency: the effective share of `pilot` draws from it, once weighted."""
    modes = _modes(log_density, starts)
    origin = modes.centres[modes.shares.argmax(), :, None]
    centres = Proposal(origin, modes).unstretched(modes.centres.T).T
    modes = fitted = Mixture(modes.shares, centres, modes.roots / np.cosh(centres)[:, :, None])
    tried = []
    for _ in range(_MOST_ROUNDS):
        proposal = Proposal(origin, fitted.defended(modes))
        points = proposal.draw(pilot, rng)
        logs = log_density(points) - proposal.log_density(points)
        points, weights = proposal.unstretched(points), np.exp(logs - logs.max())
        tried.append((proposal, float(weights.mean() ** 2 / np.mean(weights**2))))
        if tried[-1][1] > _GOOD_EFFICIENCY:
            break
        weights = weights.clip(max=np.sqrt(pilot) * weights.mean())
        weights *= weights.sum() / (weights @ weights)
        if fitted is modes:
            seeds = points[:, rng.choice(pilot, _COMPONENTS, p=weights / weights.sum())]
            roots = modes.roots[modes.parts(seeds).argmax(axis=0)]
            count = len(modes.shares) + _COMPONENTS
            fitted = Mixture(
                np.full(count, 1 / count),
                np.vstack([modes.centres, seeds.T]),
                np.vstack([modes.roots, roots]),
            )
        for _ in range(_EM_STEPS):
            fitted = fitted.refitted(points, weights)
    return max(tried, key=lambda each: each[1])


def _modes(log_density: LogDensity, starts: FloatArray) -> Mixture:
    """The Laplace approximations at the modes that Newton's method finds from starts of shape (start, coordinate).

    Derivatives are differences along the axes of the last approximation, so that a narrow ridge costs no digits.
    """
    size = starts.shape[1]
    first, second = np.triu_indices(size, 1)
    unit = np.eye(size)
    stencil = np.hstack([unit, unit[:, first] + unit[:, second]])
    stencil = _DIFFERENCE * np.hstack([stencil, -stencil, np.zeros((size, 1))])

    def around(centres: FloatArray, offsets: FloatArray) -> FloatArray:
        return log_density(np.hstack(list(centres[:, :, None] + offsets))).reshape(len(centres), -1)

    centres, roots = starts.copy(), np.tile(0.1 * unit, (len(starts), 1, 1))
    heights, moving = np.full(len(starts), -np.inf), np.arange(len(starts))
    for _ in range(_MOST_NEWTON_STEPS):
        values = around(centres[moving], roots[moving] @ stencil)
        sound = np.isfinite(values).all(axis=1)
        if not len(moving := moving[sound]):
            break
        heights[moving] = values[sound, -1]
        ahead, behind = np.split(values[sound, :-1] - values[sound, -1:], 2, axis=1)
        bends = -(ahead + behind) / _DIFFERENCE**2
        curvature = bends[:, :size, None] * unit
        curvature[:, second, first] = (bends[:, size:] - bends[:, first] - bends[:, second]) / 2
        gradient = np.linalg.solve(
            roots[moving].swapaxes(1, 2), (ahead - behind)[:, :size, None] / (2 * _DIFFERENCE)
        )
        sizes, axes = np.linalg.eigh(curvature)
        axes, sds, _ = np.linalg.svd(roots[moving] @ axes / np.sqrt(abs(sizes) + 1e-12)[:, None])
        roots[moving] = axes * sds.clip(max=_WIDEST_SD)[:, None]
        slope = roots[moving].swapaxes(1, 2) @ gradient
        step = roots[moving] @ slope
        steps = step / np.maximum(abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1) * _STEP_LENGTHS
        values = around(centres[moving], steps)
        better = values.max(axis=1) > heights[moving]
        centres[moving] += better[:, None] * steps[range(len(moving)), :, values.argmax(axis=1)]
        moving = moving[better & ((slope**2).sum(axis=(1, 2)) > 0.02)]
        # A search that comes within one SD of a higher one is the same search.
        gaps = np.linalg.solve(roots, centres.T - centres[:, :, None])
        ranks = heights.argsort().argsort()
        heights[(((gaps**2).sum(axis=1) < 1) & (ranks[:, None] > ranks)).any(axis=0)] = -np.inf
        if not len(moving := moving[np.isfinite(heights[moving])]):
            break
    masses = heights + np.linalg.slogdet(roots)[1]
    kept = masses >= masses.max() - _NEGLIGIBLE
    shares = np.exp(masses[kept] - masses.max())
    return Mixture(shares / shares.sum(), centres[kept], roots[kept])
