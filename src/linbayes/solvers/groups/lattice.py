"""Integration of a smooth density in one or two dimensions, by the trapezoid rule.

Its error falls exponentially with the step (Trefethen and Weideman, 2014). The modes are found by Newton's method. A
lattice about them then grows until its edges are negligible, and is refined until it resolves every peak.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.solvers.normal.quadrature import Quadrature
from linbayes.solvers.normal.variance import VarianceMarginal

Function = Callable[[FloatArray], FloatArray]
"""Of points with shape (dimension, point), or (point,) in one dimension."""

# Nodes this far below the highest in log density carry about 1e-8 of the mass.
_NEGLIGIBLE = 18.0
_LARGEST_STEP, _STEP_IN_SDS, _REACH_IN_SDS = 0.2, 0.8, 8.0
_NUDGE, _LONGEST_MOVE, _MOST_MOVES = 1e-3, 1.5, 40
# More than the log density can rise above its chord within a cell.
_ENVELOPE_MARGIN = 0.4
ORDER = 12
"""The number of nodes that an interpolation uses."""
_DENOMINATORS = np.array([math.prod(i - j for j in range(ORDER) if j != i) for i in range(ORDER)], float)


class TooManyNodes(LinbayesError):
    """The density is a ridge too thin, or has modes too far apart, for a lattice of the allowed size."""


@dataclass(frozen=True)
class Lattice:
    """`heights` is the log density at every combination of the evenly spaced `axes`."""

    axes: tuple[FloatArray, ...]
    heights: FloatArray
    matters: BoolArray

    @cached_property
    def steps(self) -> FloatArray:
        return np.array([(axis[-1] - axis[0]) / (len(axis) - 1) for axis in self.axes])

    @cached_property
    def log_integral(self) -> float:
        return float(np.logaddexp.reduce(self.heights[self.matters]) + np.log(self.steps).sum())

    @cached_property
    def nodes(self) -> FloatArray:
        """Those that matter, with shape (dimension, node)."""
        return np.array([axis[at] for axis, at in zip(self.axes, np.nonzero(self.matters), strict=True)])

    @cached_property
    def weights(self) -> FloatArray:
        return np.exp(self.heights[self.matters] - self.log_integral) * self.steps.prod()

    @cached_property
    def outermost(self) -> BoolArray:
        """Which of the `nodes` lie beside one that does not matter."""
        return ~np.all(_neighbours(self.matters), axis=0)[self.matters]

    def log_marginal(self, dimension: int) -> Function:
        """The log density of one coordinate. It is -inf beyond the lattice."""
        # Where two modes meet, the log of the sum bends more sharply than its terms, so they are refined first.
        axis = self.axes[dimension]
        halves = np.linspace(axis[0], axis[-1], 2 * len(axis) - 1)
        sums = np.logaddexp.reduce(self.along(dimension, halves[:, None]), axis=1, keepdims=True)
        return partial(_on_one_line, halves, sums)

    def along(self, dimension: int, points: FloatArray) -> FloatArray:
        """The log density times the other dimension's step. The last axis of `points` is that dimension's."""
        axis, steps = self.axes[dimension], self.steps
        lines = (self.heights.swapaxes(0, dimension).reshape(len(axis), -1) - self.log_integral).clip(-1e3)
        return _on_lines(axis, lines + math.log(steps.prod() / steps[dimension]), points)

    def span(self, dimension: int) -> FloatArray:
        """The lowest and highest value of one coordinate that matter."""
        return np.array([self.nodes[dimension].min(), self.nodes[dimension].max()])

    def proposals(self, count: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Points, and for each a height. Those whose log density is above it are draws from the density."""
        ceilings = ((self.heights + np.max(_neighbours(self.heights), axis=0)) / 2)[self.matters]
        mass = np.exp(ceilings - ceilings.max())
        cells = rng.choice(len(mass), count, p=mass / mass.sum())
        points = self.nodes[:, cells] + self.steps[:, None] * (rng.random((len(self.axes), count)) - 0.5)
        return points, ceilings[cells] + _ENVELOPE_MARGIN - rng.standard_exponential(count)


def integrate(log_density: Function, starts: FloatArray, tilts: Sequence[Function], most: int) -> Lattice:
    """A rule for the density, and for its product with the exponential of each of the `tilts`.

    `starts` has a point on the slopes of each mode.
    """

    def heights_at(points: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return np.fmax(log_density(points), -1e300)

    modes, sds, conditional_sds = _modes(heights_at, starts)
    steps = np.minimum(_STEP_IN_SDS * conditional_sds.min(axis=0), _LARGEST_STEP)
    reach = _REACH_IN_SDS * np.minimum(sds, 1.0)
    low, high = (modes - reach).min(axis=0), (modes + reach).max(axis=0)
    while True:
        sizes = np.maximum(np.ceil((high - low) / steps - 1e-6) + 1, ORDER)
        if sizes.prod() > most:
            raise TooManyNodes("The posterior of the variances is too irregular to integrate. Use a sampler.")
        axes = tuple(
            start + step * np.arange(size) for start, step, size in zip(low, steps, sizes, strict=True)
        )
        points = np.array(np.meshgrid(*axes, indexing="ij")).reshape(len(axes), -1)
        heights = heights_at(points)
        tilted = [heights, *(heights + tilt(points) for tilt in tilts)]
        matters = np.any([each >= each.max() - _NEGLIGIBLE for each in tilted], axis=0)
        heights, matters = heights.reshape(sizes.astype(int)), np.reshape(matters, sizes.astype(int))
        # Where a ridge leaves by one side, the others only seem to have room to spare.
        finished, growing = True, matters.sum() > matters[(slice(1, -1),) * len(axes)].sum()
        for dimension, (axis, used) in enumerate(zip(axes, np.nonzero(matters), strict=True)):
            open_ends, lines = (used.min() == 0, used.max() == len(axis) - 1), heights.swapaxes(0, dimension)
            margins = np.where(open_ends, max(len(axis) // 2, 6), 2) * steps[dimension]
            used = np.array([0, len(axis) - 1]) if growing else used
            low[dimension], high[dimension] = axis[used.min()] - margins[0], axis[used.max()] + margins[1]
            bend = -np.diff(lines, 2, axis=0)[lines[1:-1] >= heights.max() - 2].min(initial=0.0)
            if coarse := bend > 1.5 * _STEP_IN_SDS**2:
                steps[dimension] *= _STEP_IN_SDS / math.sqrt(min(bend, 25.0))
            finished &= not (coarse or any(open_ends))
        if finished:
            return Lattice(axes, heights, matters)


def exponential_marginal(
    log_density: Function, span: FloatArray, step: float, tail: float
) -> VarianceMarginal:
    """The distribution of exp(x). The density of x is resolved by `step`, and falls as exp(-tail x) beyond `span`."""
    nodes = np.arange(span[0], span[1], step)
    weights = np.exp(log_density(nodes))
    total = weights.sum()
    return VarianceMarginal(
        log_density, Quadrature(nodes, weights / total, step, math.log(total * step), tail)
    )


def interpolation(positions: FloatArray, size: int) -> tuple[IntArray, FloatArray]:
    """For positions from 0 to size - 1: the nearest whole ones, along a last axis, and Lagrange's weights on them."""
    places = (positions.astype(np.intp) - ORDER // 2 + 1).clip(0, size - ORDER)[..., None] + np.arange(ORDER)
    gaps = positions[..., None] - places
    gaps[gaps == 0] = 1e-30
    return places, gaps.prod(axis=-1, keepdims=True) / (gaps * _DENOMINATORS)


def _on_lines(axis: FloatArray, lines: FloatArray, points: FloatArray) -> FloatArray:
    """Interpolate logs of shape (node, line), at points of shape (..., line)."""
    inside = points.clip(axis[0], axis[-1])
    places, weights = interpolation((inside - axis[0]) / (axis[-1] - axis[0]) * (len(axis) - 1), len(axis))
    values = (lines[places, np.arange(lines.shape[1])[:, None]] * weights).sum(axis=-1)
    return np.where(np.abs(inside - points) < 1e-9, values, -np.inf)


def _on_one_line(axis: FloatArray, line: FloatArray, points: FloatArray) -> FloatArray:
    return _on_lines(axis, line, points[..., None])[..., 0]


def _modes(log_density: Function, starts: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Those that matter, with each coordinate's SD there, and its SD given the others. Each is (mode, dimension)."""
    points, size = starts.T.copy(), len(starts)
    stencil, (i, j) = np.array(list(product((-1.0, 0.0, 1.0), repeat=size))), np.indices((size, size))
    products = (stencil[:, i] * stencil[:, j]).reshape(len(stencil), -1) / 2
    quadratic = np.linalg.pinv(np.column_stack([np.ones(len(stencil)), stencil, products]))
    for move in range(_MOST_MOVES):
        heights = log_density((points[:, None] + _NUDGE * stencil).reshape(-1, size).T).reshape(
            len(points), -1
        )
        fitted = (heights - heights[:, :1]).clip(-1e100, 1e100) @ quadratic.T
        gradients = fitted[:, 1 : 1 + size, None] / _NUDGE
        curvatures, axes = np.linalg.eigh(fitted[:, 1 + size :].reshape(-1, size, size) / _NUDGE**2)
        covariances = axes / np.maximum(np.abs(curvatures), 0.1)[:, None] @ axes.mT
        moves = covariances @ gradients
        points += moves[..., 0] / np.maximum(np.abs(moves).max(axis=1) / _LONGEST_MOVE * 1.1**move, 1.0)
        if (gradients.mT @ moves).max() < 0.1:
            break
    matters = heights[:, 0] >= heights[:, 0].max() - _NEGLIGIBLE - 10
    precisions = (axes * np.maximum(np.abs(curvatures), 0.1)[:, None] * axes).sum(axis=2)
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    return points[matters], sds[matters], precisions[matters] ** -0.5


def _neighbours(values: np.ndarray) -> list[np.ndarray]:
    """The array itself and moved by one step in each direction, diagonals included."""
    padded = np.pad(values, 1, mode="edge" if values.dtype == float else "constant")
    return [
        padded[tuple(slice(start, start + size) for start, size in zip(starts, values.shape, strict=True))]
        for starts in product(range(3), repeat=values.ndim)
    ]
