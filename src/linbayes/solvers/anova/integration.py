"""The integral of a smooth density in a few dozen dimensions or fewer, by a fixed quasi-random rule.

Points come from a lattice, and are spread along each axis as the density is on a line through its mode. Eight shifted
copies of the lattice measure the error, and it is doubled until that is small.
"""

from collections.abc import Callable

import numpy as np

from linbayes.core.arrays import FloatArray

LogDensity = Callable[[FloatArray], FloatArray]
"""Takes points of shape (point, dimension)."""

_SHIFTS, _FEWEST_POINTS, _MOST_POINTS = 8, 32, 2**15
# Of a Korobov lattice that stays even when it is doubled.
_MULTIPLIER = 17797
_STEP, _MOST_STEPS, _LONGEST_STEP = 0.02, 60, 4.0
_NODES, _EDGES = (np.sinh(np.linspace(-3.0, 4.0, size)) for size in (36, 701))
# A line through the mode is narrower than the density's margin.
_TEMPER = 0.85


def find_mode(log_density: LogDensity, point: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mode by Newton's method, and the covariance of the normal approximation there."""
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
    return point, covariance


def log_integral(
    log_density: LogDensity, mode: FloatArray, covariance: FloatArray, tolerance: float
) -> tuple[float, float]:
    """The log of the integral, and its standard error, which is within the tolerance unless the points run out."""
    size, root = len(mode), np.linalg.cholesky(covariance)
    lines = log_density((mode + root.T[:, None] * _NODES[:, None]).reshape(-1, size)).reshape(size, -1)
    middles, widths = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
    heights = np.exp([_TEMPER * np.interp(middles, _NODES, line - line.max()) for line in lines])
    heights += 0.002 / (1 + middles**2 / 9) ** 2
    heights /= (heights @ widths)[:, None]
    shares = np.cumsum(np.pad(heights * widths, ((0, 0), (1, 0))), axis=1)

    def log_weights(uniform: FloatArray) -> FloatArray:
        z = np.array([np.interp(u, share, _EDGES) for u, share in zip(uniform.T, shares, strict=True)])
        cells = np.searchsorted(_EDGES[1:-1], z)
        return log_density(mode + (root @ z).T) - np.log(np.take_along_axis(heights, cells, 1)).sum(axis=0)

    generator = np.array([pow(_MULTIPLIER, power, _MOST_POINTS) for power in range(size)])
    shifts = np.random.default_rng(0).random((_SHIFTS, 1, size))
    count, new, totals = _FEWEST_POINTS, np.arange(_FEWEST_POINTS), np.zeros(_SHIFTS)
    while True:
        folded = np.abs(2 * ((new[:, None] * generator / count + shifts) % 1) - 1)
        totals += np.exp(log_weights(folded.reshape(-1, size)) - lines.max()).reshape(_SHIFTS, -1).sum(axis=1)
        error = totals.std(ddof=1) / totals.mean() / np.sqrt(_SHIFTS)
        if error <= tolerance or count == _MOST_POINTS:
            return lines.max() + np.log(totals.mean() / count) + np.log(root.diagonal()).sum(), error
        count, new = 2 * count, np.arange(1, 2 * count, 2)
