"""The posterior of the mean x'beta of new rows, and the predictive distribution of their responses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.special import ndtri

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.design.matrix import DesignRows
from linbayes.model.rowwise import column_squares
from linbayes.model.sample import Sample

SIMULATED = 8000
"""About how many new observations are simulated for a row, where there is no exact posterior."""
_GOLDEN = (math.sqrt(5) - 1) / 2
# Within these limits `_NearlyNormal` errs by under half the Monte Carlo error of a quantile of the draws.
_LAST_STEP, _LARGEST_ERROR, _RATIOS = 0.08, 0.015, np.linspace(0, 0.6, 7)
_MOST_WHITENED = 200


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
    """A function from rows of [1 X] to a forecast. A cluster needs it to pickle."""

    @property
    def values_per_row(self) -> int:
        """Roughly how many numbers it holds at once for each row."""

    @property
    def draws(self) -> int | None:
        """How many it takes to each row. `None` if it is exact."""

    def __call__(self, rows: DesignRows, /) -> Forecast: ...


class OwnColumn(NamedTuple):
    """A column that a predictor adds. Without a header it is not printed."""

    name: str
    header: str
    kind: Literal["mean", "quantile", "probability"]
    """Means and quantiles are on the response's scale, and only quantiles survive a curved transform."""


@runtime_checkable
class ExtendedPredictor(Predictor, Protocol):
    """A predictor with columns of its own."""

    @property
    def columns(self) -> Sequence[OwnColumn]: ...

    @property
    def note(self) -> str:
        """What they mean, for the foot of the table."""

    def extended(self, rows: DesignRows, /) -> tuple[Forecast, Sequence[FloatArray]]:
        """The forecast and its own columns, all without any offset."""


@runtime_checkable
class DensityPredictor(Predictor, Protocol):
    def log_density(self, rows: DesignRows, response: FloatArray, /) -> FloatArray:
        """The log predictive density of each row's response, which is given without any offset."""


@runtime_checkable
class LimitedPredictor(Predictor, Protocol):
    @property
    def limits(self) -> Callable[[DesignRows], tuple[FloatArray, FloatArray]]:
        """Gives the least and greatest response that each row could record, without any offset."""


def log_average(log_values: FloatArray, weights: FloatArray) -> FloatArray:
    """The log of each row's weighted mean."""
    with np.errstate(divide="ignore"):
        terms = log_values + np.log(weights)
    top = terms.max(axis=1)
    terms -= top[:, None]
    return top + np.log(np.exp(terms, out=terms).sum(axis=1))


def log_mixture(residuals: FloatArray, variances: FloatArray, weights: FloatArray) -> FloatArray:
    """The log density of a mixture of normals, from arrays of shape (row, component)."""
    return log_average(-(np.log(2 * math.pi * variances) + residuals**2 / variances) / 2, weights)


@dataclass(frozen=True)
class DrawnPredictor:
    """Quantiles over the draws. Each draw's errors are fixed in advance, so no row depends on the others."""

    centre: FloatArray
    deviations: FloatArray
    """Each draw's coefficients less their `centre`, in units of `unit`, with shape (column, draw)."""
    errors: np.ndarray
    """Of shape (copy, draw), in units of `unit`."""
    unit: float
    error_variance: float
    level: float
    median: bool
    sample: Sample

    @classmethod
    def of(cls, sample: Sample, level: float, median: bool = True) -> "DrawnPredictor":
        """The errors are even quantiles, dealt out evenly over sigma2, which removes most of their noise."""
        draws = len(sample.variance)
        copies = max(1, SIMULATED // draws)
        strata = np.argsort(np.argsort(np.arange(copies * draws) * _GOLDEN % 1)).reshape(draws, copies).T
        shares = (strata[:, np.argsort(np.argsort(sample.variance))] + 0.5) / strata.size
        unit = math.sqrt(np.median(sample.variance))
        standard = sample.likelihood.quantile(shares, sample.others)
        variances = sample.variance * sample.likelihood.variance(sample.others)
        centre = sample.coefficients.mean(axis=0)
        deviations = np.ascontiguousarray((sample.coefficients - centre).T / unit)
        errors = (standard * np.sqrt(sample.variance) / unit).clip(-1e30, 1e30).astype(np.float32)
        return cls(centre, deviations, errors, unit, float(variances.mean()), level, median, sample)

    @property
    def values_per_row(self) -> int:
        return self.errors.size

    @property
    def draws(self) -> int:
        return self.errors.shape[1]

    @property
    def shares(self) -> FloatArray:
        """The weight of each draw."""
        return np.full(self.draws, 1 / self.draws)

    def scales(self, rows: DesignRows) -> FloatArray:
        """The scale of each row's error in each draw."""
        return np.sqrt(self.sample.variance / np.reshape(rows.precisions, (-1, 1)))

    def log_density(
        self, rows: DesignRows, response: FloatArray, means: FloatArray | None = None
    ) -> FloatArray:
        """Any `means`, of shape (row, draw), take the place of x'beta."""
        sample, scales = self.sample, self.scales(rows)
        z = (response[:, None] - (sample.means(rows) if means is None else means)) / scales
        return log_average(sample.likelihood.log_density(z, sample.others) - np.log(scales), self.shares)

    def __call__(self, rows: DesignRows, /) -> Forecast:
        matrix, weights = rows.matrix, rows.precisions * np.ones(len(rows.matrix))
        mean, values = matrix @ self.centre, np.empty((len(Forecast._fields), len(matrix)))
        hard = np.ones(len(matrix), dtype=bool)
        if matrix.shape[1] <= _MOST_WHITENED:
            sd, inner, outer, hard = self._nearly_normal(matrix, weights)
            inner, outer = mean + self.unit * inner, mean + self.unit * outer
            new_sd = np.sqrt((self.unit * sd) ** 2 + self.error_variance / weights)
            values[:] = mean, inner[0], inner[-1], *outer, new_sd, inner[1] if self.median else mean
        if hard.any():
            values[:, hard] = self.forecast(mean[hard], self.shifts(matrix[hard]), weights[hard])
        return Forecast(*values)

    def shifts(self, matrix: FloatArray) -> np.ndarray:
        """Each draw's x'beta less the mean, in units of `unit`. Whitened draws need only single precision."""
        if matrix.shape[1] > _MOST_WHITENED:
            return matrix @ self.deviations
        return (matrix @ self._nearly_normal.root).astype(np.float32) @ self._nearly_normal.scores

    @property
    def _probabilities(self) -> tuple[float, ...]:
        return (1 - self.level) / 2, *[0.5] * self.median, (1 + self.level) / 2

    @cached_property
    def _nearly_normal(self) -> "_NearlyNormal":
        return _NearlyNormal.of(self.deviations, self.errors, self.sample.variance, self._probabilities)

    def forecast(
        self,
        mean: FloatArray,
        shifts: FloatArray,
        weights: FloatArray | float,
        scales: FloatArray | None = None,
    ) -> Forecast:
        """From each row's mean, and each draw's distance from it in units of `unit`, which is overwritten.

        Any `scales`, of shape (row, draw), multiply the errors in the interval.
        """
        variance = column_squares(shifts.T) / shifts.shape[1] * self.unit**2 + self.error_variance / weights
        # Single precision is ordered twice as fast, and is far finer than the Monte Carlo error.
        coarse = shifts.clip(-1e30, 1e30, out=shifts).astype(np.float32, copy=False)
        errors = self.errors * np.reshape(weights**-0.5, (-1, 1, 1)).astype(np.float32)
        if scales is not None:
            errors = errors * scales[:, None].clip(max=1e30).astype(np.float32)
        tails = self._probabilities[0], self._probabilities[-1]
        low, high = mean + self.unit * _drawn_quantiles(
            (coarse[:, None] + errors).reshape(len(mean), -1), tails
        )
        inner = mean + self.unit * _drawn_quantiles(coarse, self._probabilities)
        return Forecast(
            mean, inner[0], inner[-1], low, high, np.sqrt(variance), inner[1] if self.median else mean
        )


@dataclass(frozen=True)
class _NearlyNormal:
    """Quantiles without ordering the draws, for the rows whose x'beta they show to be nearly normal.

    The share of draws below a normal quantile corrects it, by one or two Newton steps on the probit scale. A new
    observation is then mostly its error, so its quantiles depend only on the ratio of the two scales, and are tabled.
    """

    root: FloatArray
    scores: np.ndarray
    """Uncorrelated, with variance 1 and shape (score, draw). The deviations are `root @ scores`."""
    with_sigma: FloatArray
    """The covariance of each score with log(sigma)."""
    normal: FloatArray
    table: FloatArray
    """Of shape (tail, ratio)."""

    @classmethod
    def of(
        cls,
        deviations: FloatArray,
        errors: np.ndarray,
        variances: FloatArray,
        probabilities: tuple[float, ...],
    ) -> "_NearlyNormal":
        draws, (q, r) = len(variances), np.linalg.qr(deviations.T)
        scores, log_sigma = q.T * math.sqrt(draws), np.log(variances) / 2
        ranks = np.argsort(np.argsort(errors, axis=None)).reshape(errors.shape)
        shifts = ndtri((ranks + 0.5) * math.sqrt(2) % 1) * np.sqrt(variances / variances.mean())
        new = errors + np.multiply.outer(_RATIOS, [shifts, -shifts])
        table = _drawn_quantiles(new.reshape(len(_RATIOS), -1), (probabilities[0], probabilities[-1]))
        with_sigma = scores @ (log_sigma - log_sigma.mean()) / draws
        coarse = np.ascontiguousarray(scores, np.float32)
        return cls(r.T / math.sqrt(draws), coarse, with_sigma, ndtri(probabilities), table)

    def __call__(
        self, matrix: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray, BoolArray]:
        """The SD and quantiles of x'beta, those of a new observation, and the rows for which they will not do."""
        loads, roots = matrix @ self.root, np.sqrt(weights)
        sd = np.sqrt(column_squares(loads.T))
        standard = (loads / np.where(sd > 0, sd, 1.0)[:, None]).astype(np.float32) @ self.scores
        normal = self.normal[:, None]
        found, ratio = np.repeat(normal, len(sd), axis=1), sd * roots
        unsettled = np.arange(len(sd))
        for _ in range(2):
            points = found[:, unsettled, None].astype(np.float32)
            below = np.array([list(map(np.count_nonzero, standard < z)) for z in points])
            steps = (normal - ndtri(below / standard.shape[1])).clip(-1, 1)
            found[:, unsettled] += steps
            far = np.abs(steps).max(axis=0) > _LAST_STEP
            unsettled, standard = unsettled[far], standard[far]
        # The table takes x'beta to be normal and unrelated to sigma. This is about what that costs.
        error = np.abs(found - normal).max(axis=0) * ratio**3 + 2 * np.abs(loads @ self.with_sigma) * roots
        hard = (ratio > _RATIOS[-1]) | (error > _LARGEST_ERROR)
        hard[unsettled] = True
        outer = np.array([np.interp(ratio**2, _RATIOS**2, ends) for ends in self.table]) / roots
        return sd, sd * found, outer, hard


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
