"""Exact predictions. Given sigma2 they are normal, so they are mixtures over the nodes of its quadrature."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaln, ndtr

from linbayes.core.arrays import FloatArray
from linbayes.design.matrix import DesignRows
from linbayes.model.rotation import Rotation
from linbayes.model.rowwise import column_squares
from linbayes.posterior.mixtures import NormalMixtures
from linbayes.posterior.predictive import Forecast, Predictor, log_mixture
from linbayes.solvers.normal.exact import ExactSolution
from linbayes.solvers.normal.quadrature import Quadrature

_GAUSS_SIZES = (2, 3, 4, 6, 8, 12)
_GAUSS_ERROR = 1e-8
# Halley's method leaves an error of about the cube of its last step.
_LAST_STEP = 2e-3


def exact_predictor(solution: ExactSolution, level: float, median: bool = False) -> Predictor:
    """Intervals that hold `level`, with no Monte Carlo error."""
    quadrature, rotation = solution.quadrature, solution.rotation
    loadings = solution.loadings(np.zeros(len(rotation.singular)), solution.basis)
    tails, mean_v = np.array([1 - level, 1 + level]) / 2, float(solution.variance.mean[0])
    v = np.exp(quadrature.nodes)[:, None]
    reach = float(_mixture_quantiles(0 * v, v, quadrature.weights, tails[1:])[0, 0])
    if rotation.free == len(solution.offset):
        return ScaledPredictor(loadings, reach, mean_v, quadrature, solution.model.noise.is_conjugate)
    whole = _Nodes.at(rotation, quadrature.nodes, quadrature.weights)
    nodes = _Nodes.fewest(whole, rotation, quadrature, tails)
    loadings = solution.loadings(np.append(np.zeros(rotation.free), nodes.average), solution.basis)
    guesses = reach / math.exp(quadrature.weights @ quadrature.nodes / 2) * np.array([-1.0, 1.0, 0.0])
    probabilities = np.append(tails, [0.5] * median)
    return _Mixed(loadings, rotation.free, nodes, whole, probabilities, guesses, mean_v)


@dataclass(frozen=True)
class ScaledPredictor:
    """Under flat and conjugate priors every row's distribution has one shape: that of the errors."""

    loadings: FloatArray
    """On the columns of [1 X]: first the mean, and then each theta."""
    reach: float
    """Half the interval of an error of weight 1."""
    mean_v: float
    quadrature: Quadrature | None = None
    """`None` for a perfect fit, which has no density."""
    conjugate: bool = False
    draws = None

    @property
    def values_per_row(self) -> int:
        return len(self.loadings) + 10

    def __call__(self, rows: DesignRows, /) -> Forecast:
        loads = self.loadings @ rows.matrix.T
        mean, leverage = loads[0], column_squares(loads[1:])
        total = np.sqrt(leverage + 1 / rows.precisions)
        narrow, wide = self.reach * np.sqrt(leverage), self.reach * total
        sd = total * math.sqrt(self.mean_v)
        return Forecast(mean, mean - narrow, mean + narrow, mean - wide, mean + wide, sd, mean)

    def log_density(self, rows: DesignRows, response: FloatArray) -> FloatArray:
        if self.quadrature is None:
            return np.full(len(response), np.nan)
        loads = self.loadings @ rows.matrix.T
        total, v = column_squares(loads[1:]) + 1 / rows.precisions, np.exp(self.quadrature.nodes)
        z = (response - loads[0]) / np.sqrt(total)
        if not self.conjugate:
            return log_mixture(z[:, None], v, self.quadrature.weights) - np.log(total) / 2
        # sigma2 is inverse-gamma, so z is Student's, however far beyond the nodes a wild row would take sigma2.
        shape = self.quadrature.tail_index
        squares = 2 * shape / (self.quadrature.weights @ (1 / v))
        return -(shape + 0.5) * np.log1p(z**2 / squares) - betaln(shape, 0.5) - np.log(squares * total) / 2


@dataclass(frozen=True)
class _Nodes:
    """Values of sigma2, and at each the moments of the thetas that have a prior, with shape (node, theta)."""

    v: FloatArray
    weights: FloatArray
    average: FloatArray
    shifts: FloatArray
    """The means less their `average`."""
    variances: FloatArray

    @classmethod
    def at(cls, rotation: Rotation, u: FloatArray, weights: FloatArray) -> "_Nodes":
        means, variances = (part[:, rotation.free :] for part in rotation.conditional(np.exp(u)))
        return cls(np.exp(u), weights, weights @ means, means - weights @ means, variances)

    @classmethod
    def fewest(
        cls, whole: "_Nodes", rotation: Rotation, quadrature: Quadrature, tails: FloatArray
    ) -> "_Nodes":
        """The smallest Gauss rule that gives the quantiles of the whole quadrature, where they are hardest.

        That is along the direction in which the mean moves most with sigma2, and for the errors alone.
        """
        u, weights = quadrature.nodes, quadrature.weights
        drift = (weights * (u - weights @ u)) @ whole.shifts
        hardest = np.where(drift.any(), drift / (weights @ whole.variances), 1.0)
        probes, noise = np.column_stack([hardest / np.abs(hardest).max(), 0 * drift]), np.array([0.0, 1.0])

        def quantiles(nodes: _Nodes) -> FloatArray:
            nodes = replace(nodes, shifts=nodes.shifts + (nodes.average - whole.average))
            return _mixture_quantiles(*nodes.components(probes, noise), nodes.weights, tails)

        goal = quantiles(whole)
        for size in _GAUSS_SIZES:
            nodes = cls.at(rotation, *quadrature.gauss(size))
            if (np.abs(quantiles(nodes) - goal) <= _GAUSS_ERROR * (goal[1] - goal[0])).all():
                return nodes
        return whole

    def components(self, loads: FloatArray, per_v: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The centres and variances, of shape (node, row), of `loads` on theta plus noise of `per_v` sigma2."""
        return self.shifts @ loads, self.variances @ loads**2 + self.v[:, None] * per_v


@dataclass(frozen=True)
class _Mixed:
    """Under an independent prior each row has a mixture of its own."""

    loadings: FloatArray
    free: int
    nodes: _Nodes
    whole: _Nodes
    """All the nodes, which a density needs in its tails."""
    probabilities: FloatArray
    """The two tails, and then 0.5 if the median is wanted."""
    guesses: FloatArray
    mean_v: float
    draws = None

    @property
    def values_per_row(self) -> int:
        return len(self.loadings) + 10 * len(self.nodes.v)

    def __call__(self, rows: DesignRows, /) -> Forecast:
        nodes, loads, weights = self.nodes, self.loadings @ rows.matrix.T, rows.precisions
        mean, leverage = loads[0], column_squares(loads[1 : 1 + self.free])
        centres, variances = nodes.components(loads[1 + self.free :], leverage)
        inner = mean + self._quantiles(centres, variances, self.probabilities)
        noise = nodes.v[:, None] / weights
        outer = mean + self._quantiles(centres, variances + noise, self.probabilities[:2])
        bounded = nodes.weights @ (variances - nodes.v[:, None] * leverage + centres**2)
        sd = np.sqrt(bounded + self.mean_v * (leverage + 1 / weights))
        median = inner[2] if len(inner) > 2 else mean
        return Forecast(mean, inner[0], inner[1], outer[0], outer[1], sd, median)

    def log_density(self, rows: DesignRows, response: FloatArray) -> FloatArray:
        loads, whole = self.loadings @ rows.matrix.T, self.whole
        thetas, per_v = loads[1 + self.free :], column_squares(loads[1 : 1 + self.free]) + 1 / rows.precisions
        centres, variances = whole.components(thetas, per_v)
        mean = loads[0] + (whole.average - self.nodes.average) @ thetas
        return log_mixture((response - mean - centres).T, variances.T, whole.weights)

    def _quantiles(self, centres: FloatArray, variances: FloatArray, probabilities: FloatArray) -> FloatArray:
        """One or two of Halley's steps from the errors' own quantiles, and a safe search where those fail."""
        weights = self.nodes.weights
        with np.errstate(all="ignore"):
            sharpness = 1 / np.sqrt(variances)
            scale = 1 / (weights @ sharpness)
            found = np.outer(self.guesses[: len(probabilities)], scale)
            unsettled = np.zeros(len(scale), dtype=bool)
            for values, probability in zip(found, probabilities, strict=True):
                for _ in range(4):
                    z = (values - centres) * sharpness
                    heights = np.exp(-0.5 * z * z) * sharpness
                    density = weights @ heights
                    step = (weights @ ndtr(z) - probability) * math.sqrt(2 * math.pi) / density
                    values -= step / (1 + step * (weights @ (heights * z * sharpness)) / (2 * density))
                    far = ~(np.abs(step) <= _LAST_STEP * scale)
                    if 20 * np.count_nonzero(far) <= len(far):
                        break
                unsettled |= far
        if unsettled.any():
            hard = centres[:, unsettled], variances[:, unsettled]
            found[:, unsettled] = _mixture_quantiles(*hard, weights, probabilities)
        return found


def _mixture_quantiles(
    centres: FloatArray, variances: FloatArray, weights: FloatArray, probabilities: FloatArray
) -> FloatArray:
    """From components of shape (node, row), the quantiles with shape (probability, row)."""
    scale = np.sqrt(variances[weights.argmax()])
    unit, zero = np.where(scale > 0, scale, 1.0), np.zeros(len(scale))
    widths = np.where(variances > 0, np.sqrt(variances) / unit, 1.0)
    mixtures = NormalMixtures(zero, zero, zero, scale, (centres / unit).T, widths.T, weights, symmetric=False)
    return mixtures.quantiles(probabilities).T
