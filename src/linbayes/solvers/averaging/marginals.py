"""Quantiles of one parameter's posterior, mixed over the models that stand in for all."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.special import chdtrc, chdtri, ndtri, stdtr, stdtrit

from linbayes.core.arrays import FloatArray
from linbayes.posterior.mixtures import NormalMixtures

_TABLE_STEPS = 2048
_VARIANCE_GROUPS = 64
_VARIANCE_POINTS = 128


@dataclass(frozen=True)
class StudentMixture(NormalMixtures):
    """One mixture whose components are Student t, with their distribution function read from a table."""

    df: float = field(kw_only=True)

    @classmethod
    def of(cls, centres: FloatArray, scales: FloatArray, weights: FloatArray, df: float) -> "StudentMixture":
        """The weights need not add up to 1."""
        weights = weights / weights.sum()
        mean, unit = np.array([weights @ centres]), np.array([weights @ scales])
        sd = np.sqrt([weights @ ((centres - mean) ** 2 + scales**2 * df / (df - 2))])
        standard = (centres - mean)[None] / unit, scales[None] / unit
        return cls(mean, sd, mean, unit, *standard, weights, symmetric=False, df=df)

    def cdf(self, values: FloatArray) -> FloatArray:
        return self._evaluate(self._standard(values))[0]

    def probability_positive(self) -> FloatArray:
        return 1 - self.cdf(np.zeros((1, 1)))[:, 0]

    def _density(self, scores: FloatArray) -> FloatArray:
        return self._look_up(scores)[1]

    def _evaluate(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._look_up(self._scores(z))

    def _look_up(self, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        values, rises = _student_table(self.df)
        squeeze = 1 / (1 + np.abs(scores))
        position = (scores * squeeze + 1) * _TABLE_STEPS
        step = position.astype(np.intp)
        rise = rises[step]
        cdf = (values[step] + (position - step) * rise) @ self.weights
        return cdf, (rise * squeeze * squeeze) @ (_TABLE_STEPS * self.weights / self.widths[0])

    def _bracket(self, probabilities: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        each = self.centres[:, None] + self.widths[:, None] * stdtrit(self.df, probabilities)[:, :, None]
        return each.min(axis=2), each @ self.weights, each.max(axis=2)


@lru_cache(maxsize=4)
def _student_table(df: float) -> tuple[FloatArray, FloatArray]:
    """The distribution function at even steps of z / (1 + |z|), and its rise over each. Lines join them to 1e-6."""
    x = np.arange(1 - _TABLE_STEPS, 0) / _TABLE_STEPS
    lower = np.append(0.0, stdtr(df, x / (1 + x)))
    values = np.concatenate([lower, [0.5], 1 - lower[::-1]])
    return values, np.diff(values, append=1.0)


def spiked_quantiles(
    slab: StudentMixture | None, share: float, probabilities: FloatArray
) -> tuple[FloatArray, float]:
    """The quantiles and P(>0) of a value that comes from the slab with probability `share`, and is otherwise 0."""
    quantiles = np.zeros(len(probabilities))
    if slab is None or not share:
        return quantiles, 0.0
    positive = share * min(max(float(slab.probability_positive()[0]), 0.0), 1.0)
    below, above = probabilities < share - positive, probabilities > 1 - positive
    if (outside := below | above).any():
        within = np.where(below, probabilities, probabilities - 1 + share)[outside] / share
        distinct, places = np.unique(within.clip(1e-12, 1 - 1e-12).round(14), return_inverse=True)
        quantiles[outside] = slab.quantiles(distinct)[0, places]
    return quantiles, positive


def variance_marginal(
    means: FloatArray, weights: FloatArray, df: float, probabilities: FloatArray
) -> tuple[float, FloatArray]:
    """The SD and the quantiles of sigma2, given its mean in each model. Models with nearly one mean are merged."""
    between = weights @ (means - weights @ means) ** 2
    sd = math.sqrt(between + 2 * (weights @ means**2) / (df - 4)) if df > 4 else math.nan
    order = np.argsort(means)
    means, weights = means[order], weights[order]
    groups = ((np.cumsum(weights) - weights / 2) * _VARIANCE_GROUPS).astype(np.intp)
    if len(means) <= 4 * _VARIANCE_GROUPS:
        groups = np.arange(len(means))
    shares = np.bincount(groups, weights)
    squares = (df - 2) * np.bincount(groups, weights * means)[shares > 1e-12] / shares[shares > 1e-12]
    ends = squares[[0, -1]] / chdtri(df, [probabilities.min() / 2, (1 + probabilities.max()) / 2])
    for _ in range(2):
        # The probit of the distribution function is nearly a straight line in log(sigma2). The second grid is finer.
        grid = np.linspace(math.log(ends[0]), math.log(ends[1]), _VARIANCE_POINTS)
        cdf = chdtrc(df, squares * np.exp(-grid)[:, None]) @ shares[shares > 1e-12]
        found = np.interp(ndtri(probabilities), ndtri(cdf.clip(1e-300, 1 - 1e-16)), grid)
        ends = np.exp([found.min() - (grid[1] - grid[0]), found.max() + (grid[1] - grid[0])])
        if grid[-1] - grid[0] < 2 * (found.max() - found.min()):
            break
    return sd, np.exp(found)
