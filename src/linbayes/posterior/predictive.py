"""The posterior of the mean x'beta of new rows, and the predictive distribution of their responses.

With an exact posterior both are normal given sigma2, so both are mixtures over the nodes of its quadrature.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from linbayes.core.arrays import FloatArray
from linbayes.model.rotation import Rotation
from linbayes.model.rowwise import column_squares, exact_loadings
from linbayes.model.sample import Sample
from linbayes.posterior.mixtures import NormalMixtures
from linbayes.solvers.normal.exact import ExactPosterior
from linbayes.solvers.normal.quadrature import Quadrature

SIMULATED = 8000
"""About how many new observations are simulated for a row, where there is no exact posterior."""
_GAUSS_SIZES = (2, 3, 4, 6, 8, 12)
_GAUSS_ERROR = 1e-8
# Halley's method leaves an error of about the cube of its last step.
_LAST_STEP = 2e-3
_GOLDEN = (math.sqrt(5) - 1) / 2


class Forecast(NamedTuple):
    """For each row: its mean with an interval, and the interval and SD of a new observation."""

    mean: FloatArray
    mean_low: FloatArray
    mean_high: FloatArray
    low: FloatArray
    high: FloatArray
    sd: FloatArray
    median: FloatArray
    """The posterior median of x'beta. Where it was not asked for, the mean will do."""


class Predictor(Protocol):
    """A function from rows of [1 X] and their weights to a forecast. A cluster needs it to pickle."""

    @property
    def values_per_row(self) -> int:
        """Roughly how many numbers it holds at once for each row."""

    def __call__(self, matrix: FloatArray, weights: FloatArray | float, /) -> Forecast: ...


def exact_predictor(posterior: ExactPosterior, level: float, median: bool = False) -> Predictor:
    """Intervals that hold `level`, with no Monte Carlo error."""
    rule, rotation = posterior.rule, posterior.rotation
    loadings = exact_loadings(posterior, np.zeros(len(rotation.singular)), posterior.basis)
    if rule is None or posterior.variance is None:
        return _Scaled(loadings, 0.0, 0.0)
    tails, mean_v = np.array([1 - level, 1 + level]) / 2, float(posterior.variance.mean[0])
    v = np.exp(rule.nodes)[:, None]
    reach = float(_mixture_quantiles(0 * v, v, rule.weights, tails[1:])[0, 0])
    if rotation.free == len(posterior.offset):
        return _Scaled(loadings, reach, mean_v)
    nodes = _Nodes.fewest(rotation, rule, tails)
    loadings = exact_loadings(posterior, np.append(np.zeros(rotation.free), nodes.average), posterior.basis)
    guesses = reach / math.exp(rule.weights @ rule.nodes / 2) * np.array([-1.0, 1.0, 0.0])
    return _Mixed(loadings, rotation.free, nodes, np.append(tails, [0.5] * median), guesses, mean_v)


@dataclass(frozen=True)
class _Scaled:
    """Under flat and conjugate priors every row's distribution has one shape: that of the errors."""

    loadings: FloatArray
    """On the columns of [1 X]: first the mean, and then each theta."""
    reach: float
    """Half the interval of an error of weight 1."""
    mean_v: float

    @property
    def values_per_row(self) -> int:
        return len(self.loadings) + 10

    def __call__(self, matrix: FloatArray, weights: FloatArray | float, /) -> Forecast:
        loads = self.loadings @ matrix.T
        mean, leverage = loads[0], column_squares(loads[1:])
        total = np.sqrt(leverage + 1 / weights)
        narrow, wide = self.reach * np.sqrt(leverage), self.reach * total
        sd = total * math.sqrt(self.mean_v)
        return Forecast(mean, mean - narrow, mean + narrow, mean - wide, mean + wide, sd, mean)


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
    def fewest(cls, rotation: Rotation, rule: Quadrature, tails: FloatArray) -> "_Nodes":
        """The smallest Gauss rule that gives the quantiles of the whole quadrature, where they are hardest.

        That is along the direction in which the mean moves most with sigma2, and for the errors alone.
        """
        whole = cls.at(rotation, rule.nodes, rule.weights)
        drift = (rule.weights * (rule.nodes - rule.weights @ rule.nodes)) @ whole.shifts
        hardest = np.where(drift.any(), drift / (rule.weights @ whole.variances), 1.0)
        probes, noise = np.column_stack([hardest / np.abs(hardest).max(), 0 * drift]), np.array([0.0, 1.0])

        def quantiles(nodes: _Nodes) -> FloatArray:
            nodes = replace(nodes, shifts=nodes.shifts + (nodes.average - whole.average))
            return _mixture_quantiles(*nodes.components(probes, noise), nodes.weights, tails)

        goal = quantiles(whole)
        for size in _GAUSS_SIZES:
            nodes = cls.at(rotation, *rule.gauss(size))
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
    probabilities: FloatArray
    """The two tails, and then 0.5 if the median is wanted."""
    guesses: FloatArray
    mean_v: float

    @property
    def values_per_row(self) -> int:
        return len(self.loadings) + 10 * len(self.nodes.v)

    def __call__(self, matrix: FloatArray, weights: FloatArray | float, /) -> Forecast:
        nodes, loads = self.nodes, self.loadings @ matrix.T
        mean, leverage = loads[0], column_squares(loads[1 : 1 + self.free])
        centres, variances = nodes.components(loads[1 + self.free :], leverage)
        inner = mean + self._quantiles(centres, variances, self.probabilities)
        outer = mean + self._quantiles(
            centres, variances + nodes.v[:, None] / weights, self.probabilities[:2]
        )
        bounded = nodes.weights @ (variances - nodes.v[:, None] * leverage + centres**2)
        sd = np.sqrt(bounded + self.mean_v * (leverage + 1 / weights))
        return Forecast(
            mean, inner[0], inner[1], outer[0], outer[1], sd, inner[2] if len(inner) > 2 else mean
        )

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


@dataclass(frozen=True)
class DrawnPredictor:
    """Quantiles over the draws. Each draw's errors are fixed in advance, so no row depends on the others."""

    centre: FloatArray
    deviations: FloatArray
    """Each draw's coefficients less their `centre`, in units of `unit`, with shape (column, draw)."""
    errors: FloatArray
    """Of shape (copy, draw), in units of `unit`."""
    unit: float
    error_variance: float
    level: float
    median: bool

    @classmethod
    def of(cls, sample: Sample, level: float, median: bool = True) -> "DrawnPredictor":
        """The errors are even quantiles, dealt out evenly over sigma2, which removes most of their noise."""
        draws = len(sample.variance)
        copies = max(1, SIMULATED // draws)
        strata = np.argsort(np.argsort(np.arange(copies * draws) * _GOLDEN % 1)).reshape(draws, copies).T
        shares = (strata[:, np.argsort(np.argsort(sample.variance))] + 0.5) / strata.size
        unit = math.sqrt(np.median(sample.variance))
        if sample.nu is None:
            standard, variances = ndtri(shares), sample.variance
        else:
            standard = stdtrit(sample.nu, shares)
            variances = sample.variance * sample.nu / np.where(sample.nu > 2, sample.nu - 2, np.nan)
        centre = sample.coefficients.mean(axis=0)
        deviations = np.ascontiguousarray((sample.coefficients - centre).T / unit)
        errors = (standard * np.sqrt(sample.variance) / unit).clip(-1e30, 1e30).astype(np.float32)
        return cls(centre, deviations, errors, unit, float(variances.mean()), level, median)

    @property
    def values_per_row(self) -> int:
        return self.errors.size

    def __call__(self, matrix: FloatArray, weights: FloatArray | float, /) -> Forecast:
        mean, shifts = matrix @ self.centre, matrix @ self.deviations
        variance = column_squares(shifts.T) / shifts.shape[1] * self.unit**2 + self.error_variance / weights
        # Single precision is ordered twice as fast, and is far finer than the Monte Carlo error.
        coarse = shifts.clip(-1e30, 1e30, out=shifts).astype(np.float32)
        errors = self.errors * np.reshape(weights**-0.5, (-1, 1, 1)).astype(np.float32)
        tails = (1 - self.level) / 2, (1 + self.level) / 2
        low, high = mean + self.unit * _drawn_quantiles(
            (coarse[:, None] + errors).reshape(len(mean), -1), tails
        )
        inner = mean + self.unit * _drawn_quantiles(
            coarse, (tails[0], 0.5, tails[1]) if self.median else tails
        )
        return Forecast(
            mean, inner[0], inner[-1], low, high, np.sqrt(variance), inner[1] if self.median else mean
        )


def _drawn_quantiles(values: np.ndarray, rising: tuple[float, ...]) -> FloatArray:
    """With shape (probability, row). The values are partitioned in place, which takes half as long as a sort."""
    found, last, start = np.empty((len(rising), len(values))), values.shape[1] - 1, 0
    for target, probability in zip(found, rising, strict=True):
        place = min(max(probability * (last + 1) - 0.5, 0), last)
        below, share = int(place), place % 1
        values[:, start:].partition(below - start, axis=1)
        target[:] = values[:, below] * (1 - share) + values[:, min(below + 1, last) :].min(axis=1) * share
        start = below
    return found
