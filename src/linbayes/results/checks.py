"""Whether the model fits: trends in the residuals, their quantiles, replicated data and influential rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns, highest, taken
from linbayes.design.design import DesignRows
from linbayes.posterior.protocol import Posterior
from linbayes.results.residual_sample import ResidualSample

_GROUPS, _FEWEST_FOR_TREND = 100, 20
_QQ_POINTS = 1500
_REPLICATES = 50
_CURVE_POINTS = 400


def defined_points(row_sample: ResidualSample) -> Columns:
    """The points that have a residual, which a row of leverage 1 does not."""
    return taken(row_sample.points, np.isfinite(row_sample.points["residual"]))


@dataclass(frozen=True)
class Trend:
    """The mean and SD of the residuals among like fitted values."""

    fitted: FloatArray
    mean: FloatArray
    sd: FloatArray


def residual_trend(points: Columns, robust: bool) -> Trend:
    """Smoothed over the ranks of the fitted values. `robust` limits each residual's say, for heavy tails."""
    fitted, weights = points["fitted"], points["stands_for"]
    residual = points["residual"].clip(-3, 3) if robust else points["residual"]
    if len(fitted) < _FEWEST_FOR_TREND:
        return Trend(*np.zeros((3, 0)))
    groups = np.searchsorted(np.quantile(fitted, np.arange(1, _GROUPS) / _GROUPS), fitted)
    sizes = np.bincount(groups, weights)
    ranks = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    kernel = np.exp(-0.5 * ((ranks[sizes > 0, None] - ranks) / (0.35 * len(fitted) ** -0.2)) ** 2)

    def means(values: FloatArray) -> FloatArray:
        return kernel @ np.bincount(groups, weights * values) / (kernel @ sizes)

    mean = means(residual)
    return Trend(means(fitted), mean, np.sqrt(np.maximum(means(residual**2) - mean**2, 0.0)))


@dataclass(frozen=True)
class Quantiles:
    """Ordered residuals, where the errors' distribution would put each, and its pointwise band."""

    expected: FloatArray
    observed: FloatArray
    low: FloatArray
    high: FloatArray
    rows: np.ndarray
    errors: str
    """Their distribution, in words."""


def residual_quantiles(posterior: Posterior, row_sample: ResidualSample, level: float) -> Quantiles:
    """Of many rows, those at even steps of the normal quantile, which keeps the extreme ones."""
    points, shape = defined_points(row_sample), posterior.fitted().shape
    points = taken(points, np.argsort(points["residual"]))
    weights = points["stands_for"]
    total, ranks = weights.sum(), np.cumsum(weights) - (weights - 1) / 2
    shares = (ranks - 0.5) / total
    if len(ranks) > _QQ_POINTS:
        scores = ndtri(shares)
        chosen = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _QQ_POINTS)))
        points, ranks, shares = taken(points, chosen), ranks[chosen], shares[chosen]
    # The k-th of n uniform values is Beta(k, n + 1 - k).
    ends = betaincinv(ranks, total + 1 - ranks, np.array([[1 - level], [1 + level]]) / 2)
    expected, low, high = (posterior.likelihood.quantile(p, shape) for p in (shares, *ends))
    return Quantiles(
        expected, points["residual"], low, high, points["row"], posterior.likelihood.in_words(shape)
    )


@dataclass(frozen=True)
class Replicates:
    """The density of the observed response, and of responses simulated for the same rows."""

    points: FloatArray
    observed: FloatArray
    replicated: FloatArray
    """Of shape (replicate, point)."""
    rows: int


def replicates(posterior: Posterior, row_sample: ResidualSample) -> Replicates:
    """Every curve is smoothed alike, so that they differ only as the data sets do."""
    typical, rng = row_sample.typical, posterior.problem.generator()
    observed, sample = typical["observed"], posterior.as_sample(posterior.draw(_REPLICATES, rng))
    simulated = sample.simulate(DesignRows.from_columns(typical), rng) + np.reshape(
        typical.get("offset", 0.0), (-1, 1)
    )
    outer, inner = np.quantile(observed, [0.001, 0.999]), np.quantile(simulated, [0.005, 0.995, 0.25, 0.75])
    width = 0.9 * (inner[3] - inner[2]) / 1.34 * len(observed) ** -0.2
    low, high = min(outer[0], inner[0]) - 3 * width, max(outer[1], inner[1]) + 3 * width
    edges = np.linspace(low, high, _CURVE_POINTS + 1)
    points = (edges[1:] + edges[:-1]) / 2
    kernel = np.exp(-0.5 * ((points[:, None] - points) / max(width, edges[1] - low)) ** 2)
    kernel /= kernel[_CURVE_POINTS // 2].sum() * (edges[1] - low) * len(observed)
    curves = np.array([np.histogram(values, edges)[0] for values in (observed, *simulated.T)]) @ kernel
    return Replicates(points, curves[0], curves[1:], len(observed))


def most_influential(posterior: Posterior, row_sample: ResidualSample, count: int) -> Columns:
    """The suspects are scored in full, which at a million rows is far quicker than scoring all."""
    suspects = row_sample.suspects
    influence = posterior.scorer()(DesignRows.from_columns(suspects))["influence"]
    return taken(suspects | {"influence": influence}, highest(influence, count))
