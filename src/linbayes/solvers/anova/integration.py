"""The integral of a smooth density in a few dozen dimensions or fewer, by a fixed quasi-random rule.

Points come from a lattice, and are spread along each axis as the density is on a line through its mode. Shifted copies
of the lattice measure the error. Until that is small it grows, and more points go where the weights were heaviest.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray

LogDensity = Callable[[FloatArray], FloatArray]
"""Takes points of shape (point, dimension)."""

_SHIFTS, _FEWEST_POINTS, _MOST_POINTS = 12, 32, 2**19
# A point with this many times the mean weight lies where the proposals are thin.
_HEAVY = 12
# Of a Korobov lattice.
_MULTIPLIER = 1571
_STEP, _MOST_STEPS, _LONGEST_STEP = 0.02, 60, 4.0
_NODES, _EDGES = (np.sinh(np.linspace(-3.0, 4.0, size)) for size in (36, 701))
# A line through the mode is narrower than the density's margin.
_TEMPER = 0.9


class Mode(NamedTuple):
    """`root` is the Cholesky factor of the covariance of the normal approximation there."""

    point: FloatArray
    height: float
    root: FloatArray


def _find_mode(log_density: LogDensity, point: FloatArray) -> Mode:
    """By Newton's method, from that point."""
    size = len(point)
    first, second = np.triu_indices(size)
    axes = _STEP * np.eye(size)
    stencil = np.vstack([np.zeros(size), axes, -axes, axes[first] + axes[second]])
    lengths = 2.0 ** np.arange(1, -7, -1)[:, None]
    for _ in range(_MOST_STEPS):
        centre, up, down, pairs = np.split(log_density(point + stencil), [1, 1 + size, 1 + 2 * size])
        hessian = np.zeros((size, size))
        hessian[second, first] = (pairs - up[first] - up[second] + centre) / _STEP**2
        curvatures, directions = np.linalg.eigh(-hessian)
        covariance = directions / np.maximum(np.abs(curvatures), 0.05) @ directions.T
        step = covariance @ (up - down) / (2 * _STEP)
        trials = point + lengths * step / max(1.0, np.abs(step).max() / _LONGEST_STEP)
        gains = log_density(trials) - centre
        point = trials[gains.argmax()] if gains.max() > 0 else point
        if gains.max() < 0.02:
            break
    return Mode(point, centre[0], np.linalg.cholesky(covariance))


class _Proposal:
    """`anchor + root @ z`, where each z is independently spread as the density is on that axis through the anchor."""

    def __init__(self, log_density: LogDensity, anchor: FloatArray, root: FloatArray) -> None:
        self.anchor, self.root, size = anchor, root, len(anchor)
        lines = log_density((anchor + root.T[:, None] * _NODES[:, None]).reshape(-1, size)).reshape(size, -1)
        middles, widths = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
        heights = np.exp([_TEMPER * np.interp(middles, _NODES, line - line.max()) for line in lines])
        heights += 0.002 / (1 + middles**2 / 9) ** 2
        heights /= (heights @ widths)[:, None]
        self.shares = np.cumsum(np.pad(heights * widths, ((0, 0), (1, 0))), axis=1)
        self.heights = np.pad(heights / root.diagonal()[:, None], ((0, 0), (1, 1)))

    def points(self, uniform: FloatArray) -> FloatArray:
        z = [np.interp(u, share, _EDGES) for u, share in zip(uniform.T, self.shares, strict=True)]
        return self.anchor + (self.root @ z).T

    def density(self, points: FloatArray) -> FloatArray:
        cells = np.searchsorted(_EDGES, np.linalg.inv(self.root) @ (points - self.anchor).T)
        return np.take_along_axis(self.heights, cells, 1).prod(axis=0)


def distinct_modes(log_density: LogDensity, starts: Iterable[FloatArray]) -> list[Mode]:
    """The highest that is reached from the starts, and then any others that could matter."""
    modes: list[Mode] = []
    for mode in sorted((_find_mode(log_density, start) for start in starts), key=lambda mode: -mode.height):
        if all(mode.height > each.height - 15 and abs(mode.point - each.point).max() > 1 for each in modes):
            modes.append(mode)
    return modes


def log_integral(log_density: LogDensity, modes: Sequence[Mode], tolerance: float) -> tuple[float, float]:
    """The log of the integral, and its standard error, which is within the tolerance unless the points run out."""
    proposals, top = [_Proposal(log_density, mode.point, mode.root) for mode in modes], modes[0]
    # A thin ridge may join two modes, and a few points would miss it.
    size, count = len(top.point), _FEWEST_POINTS * (16 if modes[1:] else 1)
    generator = np.array([pow(_MULTIPLIER, power, _MOST_POINTS) for power in range(size)])
    shifts = np.random.default_rng(0).random((_SHIFTS, size))
    while True:
        lattice = (np.arange(count)[:, None, None] * generator / count + shifts) % 1
        points = np.vstack([each.points(abs(2 * lattice - 1).reshape(-1, size)) for each in proposals])
        weights = np.exp(log_density(points) - top.height) / sum(each.density(points) for each in proposals)
        estimates = weights.reshape(-1, _SHIFTS).sum(axis=0) / count
        error = estimates.std(ddof=1) / estimates.mean() / np.sqrt(_SHIFTS)
        if error <= tolerance or len(points) >= _MOST_POINTS:
            return top.height + np.log(estimates.mean()), error
        if weights.max() > max(_HEAVY * weights.mean(), 2 * tolerance * weights.sum()):
            proposals.append(_Proposal(log_density, points[weights.argmax()], top.root))
        count *= 2 ** min(math.ceil(math.log2(error / tolerance)), 3)
