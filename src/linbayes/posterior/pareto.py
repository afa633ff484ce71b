"""Leave-one-out densities from draws, by Pareto-smoothed importance sampling, for many rows at once.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), with Zhang and Stephens's (2009) estimate
of the generalized Pareto distribution.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.design.matrix import DesignRows
from linbayes.model.rowwise import column_squares
from linbayes.model.sample import Sample
from linbayes.posterior.scoring import ROUNDING, Densities, Scorer

_SHORTEST_TAIL = 5
# The estimate of k is pulled towards 0.5 as if by this many more values.
_PRIOR_VALUES = 10
_FACTORS_PER_LOG = 8


@dataclass(frozen=True)
class DrawnLeftOut(Scorer):
    sample: Sample
    flat_loadings: FloatArray
    """They give a row's leverage among the columns that have a flat prior."""

    @property
    def values_per_row(self) -> int:
        return 2 * len(self.sample)

    @property
    def draws(self) -> int:
        return len(self.sample)

    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        values = self.sample.log_likelihood(rows)
        mean, top = values.mean(axis=1), values.max(axis=1)
        work = values - mean[:, None]
        variance = column_squares(work.T) / max(values.shape[1] - 1, 1)
        np.subtract(values, top[:, None], out=work)
        lpd = top + np.log(np.exp(work, out=work).mean(axis=1))
        elpd, k = smoothed_elpd(values)
        leverage = column_squares(self.flat_loadings @ rows.matrix[:, :-1].T) * rows.precisions
        alone = leverage > 1 - ROUNDING
        elpd[alone] = k[alone] = np.nan
        at_mean = self._at_mean.log_likelihood(rows)[:, 0]
        return Densities(elpd, lpd, mean, variance), {"pareto_k": k, "mean": mean, "at_mean": at_mean}

    @cached_property
    def _at_mean(self) -> Sample:
        return self.sample.at_mean()


def smoothed_elpd(log_likelihood: FloatArray) -> tuple[FloatArray, FloatArray]:
    """log p(y_i | y_-i) and k, from values of shape (row, draw), which are overwritten."""
    draws = log_likelihood.shape[1]
    size = min(math.ceil(min(draws / 5, 3 * math.sqrt(draws))), draws - 1)
    # A draw's weight is the inverse of its likelihood, so the tail is the lowest likelihoods.
    log_likelihood.partition(size, axis=1)
    lowest = log_likelihood[:, : size + 1].min(axis=1)
    log_ratios = np.subtract(lowest[:, None], log_likelihood, out=log_likelihood)
    log_tail = np.sort(log_ratios[:, :size], axis=1)
    body, tail = np.exp(log_ratios[:, size:], out=log_ratios[:, size:]), np.exp(log_tail)
    k, gains = np.full(len(tail), np.inf), np.ones_like(tail)
    if size >= _SHORTEST_TAIL:
        with np.errstate(all="ignore"):
            cutoff = body[:, :1]
            k, scale = _fit_pareto(tail - cutoff)
            growth = np.expm1(np.outer(-k, np.log1p(-(np.arange(size) + 0.5) / size)))
            smoothed = np.minimum(cutoff + (scale / k)[:, None] * growth, 1.0)
            fitted = np.isfinite((smoothed / tail).sum(axis=1))
            k = np.where(fitted, k, np.where(cutoff[:, 0] == 1, 0.0, np.inf))
            gains[fitted] = (smoothed / tail)[fitted]
    # Outside the tail, weight times likelihood is the same for every draw.
    weighted, total = draws - size + gains.sum(axis=1), body.sum(axis=1) + (gains * tail).sum(axis=1)
    return lowest + np.log(weighted / total), k


def _fit_pareto(excess: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The shape and scale of each row of sorted values."""
    size = excess.shape[1]
    points = 30 + int(math.sqrt(size))
    grid = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    theta = 1 / excess[:, -1:] + grid / excess[:, int(size / 4 + 0.5) - 1, None]
    shapes = _log_sums(theta.T.copy(), excess).T / size
    estimate = (theta * softmax(size * (np.log(-theta / shapes) - shapes), axis=1)).sum(axis=1)
    k = np.log1p(-estimate[:, None] * excess).mean(axis=1)
    return (size * k + _PRIOR_VALUES / 2) / (size + _PRIOR_VALUES), -k / estimate


def _log_sums(theta: FloatArray, excess: FloatArray) -> FloatArray:
    """The sum of log(1 - theta x) over each row's x, with shape (theta, row). Logs of products are far fewer."""
    padded = np.zeros((excess.shape[1] + -excess.shape[1] % _FACTORS_PER_LOG, 1, len(excess)))
    padded[: excess.shape[1], 0] = excess.T
    products = np.ones((len(padded) // _FACTORS_PER_LOG, *theta.shape))
    for values in np.split(padded, _FACTORS_PER_LOG):
        factors = values * theta
        products *= np.subtract(1, factors, out=factors)
    return np.log(products, out=products).sum(axis=0)
