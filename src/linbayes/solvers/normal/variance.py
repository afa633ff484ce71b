"""The exact marginal posterior of sigma2."""

import math

import numpy as np
from scipy.special import sici

from linbayes.core.arrays import FloatArray
from linbayes.posterior.marginals import Marginals
from linbayes.solvers.normal.quadrature import LogDensity, Quadrature

# More than the log density can rise between points half a step apart.
_ENVELOPE_MARGIN = 0.05


class VarianceMarginal(Marginals):
    """One distribution, whose z counts pairs of lattice steps from the mode of log(sigma2)."""

    def __init__(self, log_density: LogDensity, quadrature: Quadrature) -> None:
        self._unnormalised, self._quadrature = log_density, quadrature
        self.log_mode = float(quadrature.nodes[quadrature.weights.argmax()])
        self._unit = 2 * quadrature.step
        self._nodes = (quadrature.nodes - self.log_mode) / self._unit
        self._cumulative = np.cumsum(quadrature.weights) - quadrature.weights / 2
        ratio, mean, variance = np.exp(quadrature.nodes - self.log_mode), math.nan, math.nan
        if quadrature.tail_index > 1:
            mean = float(quadrature.tilted_weights(1) @ ratio)
        if quadrature.tail_index > 2:
            variance = float(quadrature.tilted_weights(2) @ (ratio - mean) ** 2)
        self.mean, self.sd = np.exp(self.log_mode) * np.array([[mean], [math.sqrt(variance)]])

    def cdf(self, values: FloatArray) -> FloatArray:
        z = (np.log(np.maximum(values, 1e-300)) - self.log_mode) / self._unit
        inside = np.clip(self._cdf(z), 0.0, 1.0)
        return np.where(z < self._nodes[0], 0.0, np.where(z > self._nodes[-1], 1.0, inside))

    def density(self, values: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            u = np.log(np.maximum(values, 1e-300))
            return np.where(values > 0, np.exp(self._log_density_of_u(u) - u), 0.0)

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Independent draws, by rejection under a ceiling that is level over each node's cell."""
        nodes, step = self._quadrature.nodes, self._quadrature.step
        heights = self._log_density_of_u(nodes[:, None] + [-step / 2, 0, step / 2])
        ceiling = heights.max(axis=1) + _ENVELOPE_MARGIN
        mass = np.exp(ceiling) * step
        kept, missing = [], count
        while missing > 0:
            tries = int(missing * mass.sum()) + 16
            cells = rng.choice(len(nodes), tries, p=mass / mass.sum())
            u = nodes[cells] + step * (rng.random(tries) - 0.5)
            kept.append(u[ceiling[cells] - self._log_density_of_u(u) < rng.standard_exponential(tries)])
            missing -= len(kept[-1])
        return np.exp(np.concatenate(kept)[:count])

    def _log_density_of_u(self, u: FloatArray) -> FloatArray:
        return self._unnormalised(u) - self._quadrature.log_integral

    def _cdf(self, z: FloatArray) -> FloatArray:
        """The integral of the sinc interpolant through the nodes (Stenger, 1993)."""
        return 0.5 + sici(2 * np.pi * (z[..., None] - self._nodes))[0] @ self._quadrature.weights / np.pi

    def _evaluate(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._cdf(z), np.exp(self._log_density_of_u(self.log_mode + self._unit * z)) * self._unit

    def _log_density(self, z: FloatArray) -> FloatArray:
        return self._log_density_of_u(self.log_mode + self._unit * z) - self._unit * z

    def _bracket(self, probabilities: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        guess = np.interp(probabilities, self._cumulative, self._nodes)
        above = np.searchsorted(self._cumulative, probabilities)
        return self._nodes.take(above - 2, mode="clip"), guess, self._nodes.take(above + 1, mode="clip")

    def _values(self, z: FloatArray) -> FloatArray:
        return np.exp(self.log_mode + self._unit * z)
