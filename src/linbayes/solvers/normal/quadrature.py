"""Integration over u = log(sigma2) by the trapezoid rule.

For a smooth density that vanishes at both ends its error falls exponentially with the step (Trefethen and
Weideman, 2014), so a few dozen nodes give every digit. The nodes are found by zooming in on a lattice, which
keeps every mode, however narrow, and skips the gaps between them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.design.distribution import Distribution

LogDensity = Callable[[FloatArray], FloatArray]

# Nodes this far below the highest in log density carry under 1e-14 of the mass.
_NEGLIGIBLE = 32.0
_LARGEST_STEP = 0.25
# The step in SDs of a peak. Sums would allow 0.75; the distribution function between the nodes needs this.
_STEP_IN_SDS = 0.5
_LARGEST_ZOOM = 16
_LARGEST_U = 700.0


@dataclass(frozen=True)
class Quadrature:
    """Nodes on a lattice of spacing `step`, and weights that add up to 1."""

    nodes: FloatArray
    weights: FloatArray
    step: float
    log_integral: float
    tail_index: float
    """The density falls as exp(-tail_index u) beyond the last node."""

    def modes(self) -> FloatArray:
        """The peaks that are at least a thousandth as high as the highest."""
        return self.nodes[_peaks(self.weights) & (self.weights > 1e-3 * self.weights.max())]

    def gauss(self, size: int) -> tuple[FloatArray, FloatArray]:
        """The nodes and weights of the Gauss rule: the fewest that have the same first 2 size - 1 moments."""
        quadrature = Distribution.of(self.nodes, self.weights, size - 1)
        return quadrature.origin + quadrature.nodes, quadrature.weights / quadrature.weights.sum()

    def tilted_weights(self, power: float) -> FloatArray:
        """Weights for a function that grows as v ** power, which must be below `tail_index`.

        The last node stands for the geometric series beyond it, which matters where a moment barely exists.
        """
        weights = self.weights.copy()
        weights[-1] /= -math.expm1((power - self.tail_index) * self.step)
        return weights


def integrate(
    log_density: LogDensity, landmarks: FloatArray, tail_index: float, sharpness: float
) -> Quadrature:
    """A rule for a density whose bends all lie among the `landmarks`, and for its first two moments in v.

    `sharpness` bounds the curvature in u of whatever will be averaged with the rule.
    """
    low = max(landmarks.min() - 2 * _NEGLIGIBLE, -_LARGEST_U)
    high = min(landmarks.max() + _NEGLIGIBLE / min(tail_index, 0.7), _LARGEST_U)
    tilt = max((power for power in (1, 2) if power < tail_index), default=0)
    target = min(_LARGEST_STEP, _STEP_IN_SDS / math.sqrt(sharpness))
    step, lattice = 1.0, np.arange(math.floor(low), math.ceil(high) + 1)
    while True:
        nodes = lattice.astype(float) * step
        with np.errstate(over="ignore"):
            height = log_density(nodes)
        tilted = height + tilt * nodes
        matters = (height > height.max() - _NEGLIGIBLE) | (tilted > tilted.max() - _NEGLIGIBLE)
        peaks = _peaks(height)
        if step <= target * 1.001:
            inner = np.flatnonzero((peaks & matters)[1:-1])
            bend = (2 * height[inner + 1] - height[inner] - height[inner + 2]).max(initial=0.0)
            if bend < 1.2 * _STEP_IN_SDS**2 or step < 1e-9:
                break
            target = step * _STEP_IN_SDS / math.sqrt(min(bend, 1e4))
        zoom = min(_LARGEST_ZOOM, math.ceil(step / target))
        lattice = np.unique(lattice[matters | peaks, None] * zoom + np.arange(-zoom, zoom + 1))
        step /= zoom
    weights = np.exp(height[matters] - height.max())
    total = weights.sum()
    log_integral = height.max() + math.log(total * step)
    return Quadrature(nodes[matters], weights / total, step, log_integral, tail_index)


def _peaks(height: FloatArray) -> BoolArray:
    padded = np.concatenate([[-np.inf], height, [-np.inf]])
    return (height > padded[:-2]) & (height >= padded[2:])
