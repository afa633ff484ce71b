"""Quantiles and shortest intervals of exact marginal distributions, many at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtri

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.diagnostics.density import FURTHEST_SHOWN

Curve = tuple[FloatArray, FloatArray]
"""Points, and the heights of a density there."""

CURVE_POINTS = 300
_MOST_STEPS = 100
# Ways to share the excluded probability between the two tails, as log odds. The outer two only bound the search.
_SPLITS = np.array([-16.0, -4.0, -1.5, 0.0, 1.5, 4.0, 16.0])


class Marginals(ABC):
    """Some distributions, one to a row. Each is a rising function of a standard variable z.

    Arrays of points have shape (distribution, point). Distributions that differ only in location and scale
    share one row of z.
    """

    mean: FloatArray
    """NaN where it does not exist, as with `sd`."""
    sd: FloatArray
    symmetric: bool = False
    degrees: FloatArray | None = None
    """The degrees of freedom, where each has its own."""

    @abstractmethod
    def cdf(self, values: FloatArray) -> FloatArray:
        """The probability of lying at or below each value."""

    @abstractmethod
    def density(self, values: FloatArray) -> FloatArray:
        """The density at each value."""

    @abstractmethod
    def _evaluate(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The distribution function and the density of z."""

    @abstractmethod
    def _log_density(self, z: FloatArray) -> FloatArray:
        """The log density of the value (not of z) at z, up to a constant."""

    @abstractmethod
    def _bracket(self, probabilities: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """A lower bound, a first guess and an upper bound for each quantile of z."""

    @abstractmethod
    def _values(self, z: FloatArray) -> FloatArray:
        """The values that z stands for."""

    def probability_positive(self) -> FloatArray:
        """The probability of each value's being above 0."""
        return 1 - self.cdf(np.zeros((1, 1)))[:, 0]

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """The quantiles at probabilities of shape (point,)."""
        return self._values(self._solve(probabilities[None])[0])

    def intervals(self, probabilities: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
        """The quantiles, and the shortest interval that holds `level`, of shape (distribution, 2)."""
        splits = np.zeros(1) if self.symmetric else _SPLITS[1:-1]
        below = (1 - level) * expit(splits)
        z = self._solve(np.concatenate([probabilities, below, below + level])[None])[0]
        values = self._values(z)
        quantiles, ends = values[:, : len(probabilities)], values[:, len(probabilities) :]
        if self.symmetric:
            return quantiles, ends
        best = (ends[:, len(splits) :] - ends[:, : len(splits)]).argmin(axis=1)[:, None]
        start = np.take_along_axis(z[:, len(probabilities) :], np.hstack([best, best + len(splits)]), axis=1)
        return quantiles, self._values(self._shorten(start, best, level))

    def _solve(
        self, probabilities: FloatArray, guess: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The quantiles of z and the density there, by Newton's method on probit(cdf) against asinh(z).

        That is nearly a straight line for light and heavy tails alike.
        """
        low, start, high = map(np.arcsinh, self._bracket(probabilities))
        goal = ndtri(probabilities)
        density = goal

        def gap(y: FloatArray) -> tuple[FloatArray, FloatArray]:
            nonlocal density
            cdf, density = self._evaluate(np.sinh(y))
            probit = ndtri(np.minimum(np.maximum(cdf, 0.0), 1.0))
            return probit - goal, density * np.cosh(y) * np.exp(probit**2 / 2) * np.sqrt(2 * np.pi)

        start = start if guess is None else np.minimum(np.maximum(np.arcsinh(guess), low), high)
        return np.sinh(_rising_root(gap, low, start, high, 1e-5)), density

    def _shorten(self, z: FloatArray, best: IntArray, level: float) -> FloatArray:
        """Move probability between the tails until the density is the same at both ends."""
        offsets = np.array([0.0, level])
        below, density = (1 - level) * expit(_SPLITS[best + 1]), np.full_like(z, np.inf)

        def move(split: FloatArray) -> None:
            nonlocal z, below, density
            previous, below = below, (1 - level) * expit(split)
            z, density = self._solve(below + offsets, z + (below - previous) / density)

        def imbalance(split: FloatArray) -> tuple[FloatArray, FloatArray]:
            move(split)
            nudge = 1e-6 * (1 + np.abs(z))
            here, beside = np.hsplit(self._log_density(np.hstack([z, z + nudge])), 2)
            rise = (beside - here) / nudge / density
            return here[:, :1] - here[:, 1:], (rise[:, :1] - rise[:, 1:]) * below * expit(-split)

        with np.errstate(all="ignore"):
            move(_rising_root(imbalance, _SPLITS[best], _SPLITS[best + 1], _SPLITS[best + 2], 1e-4))
        return z


def exact_density(marginal: Marginals) -> Curve:
    """Of one distribution, with points at quantiles as well as even ones, so that a narrow mode is not missed."""
    quantiles = marginal.quantiles(np.array([0.0005, 0.9995, 0.25, 0.75, *np.linspace(0.01, 0.99, 60)]))[0]
    low, high, first, third = quantiles[:4]
    reach = FURTHEST_SHOWN * (third - first)
    low, high = max(low, first - reach), min(high, third + reach)
    points = np.unique(np.concatenate([np.linspace(low, high, CURVE_POINTS), quantiles.clip(low, high)]))
    return points, marginal.density(points[None])[0]


def _rising_root(
    function: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
    low: FloatArray,
    x: FloatArray,
    high: FloatArray,
    last_step: float,
) -> FloatArray:
    """Newton's method, bisecting wherever a step would leave the bracket or is not half the one before last.

    `function` gives the value and the slope. It stops when the step and the value are both below `last_step`,
    which leaves an error of about its square.
    """
    before_last = last = np.abs(high - low) * 2 + last_step
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            value, slope = function(x)
            step = value / slope
            size, newton = np.abs(step), x - step
            close = np.maximum(size, np.abs(value)) < last_step
            if close.all():
                return newton
            low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
            sound = close | ((newton > low) & (newton < high) & (size < before_last / 2))
            moved = np.where(sound, newton, (low + high) / 2)
            before_last, last, x = last, np.abs(moved - x), moved
            if (close | (high - low < last_step**3 * (1 + np.abs(x)))).all():
                break
    return x
