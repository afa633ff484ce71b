"""Densities of one parameter as curves to draw: each is a pair of points and heights."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.density import FURTHEST_SHOWN, kernel_density
from linbayes.engine.result import Result
from linbayes.model.noise import log_noise_prior
from linbayes.posterior.marginals import Marginals
from linbayes.solvers.normal.exact import ExactPosterior
from linbayes.solvers.shrinkage.regression import hyperprior_density, slope_prior_density

Curve = tuple[FloatArray, FloatArray]

_POINTS = 300
# A prior is shown whole if that leaves the posterior at least this share of the width.
_LEAST_SHARE = 0.08


def posterior_density(result: Result, name: str) -> Curve:
    """The density that goes with the summary: from the draws if a chain ran, and exact if not."""
    return (
        exact_density(result.exact, name)
        if result.exact and not result.chains
        else drawn_density(result, name)
    )


def drawn_density(result: Result, name: str) -> Curve:
    """A kernel estimate from the draws of all chains."""
    place = result.names.index(name)
    # A density needs less than a mean does: a step of the chain need only leave the kernel's width.
    effective = max(4 * result.chains.statistics[1].ess_spectral[place], 500) if result.chains else np.inf
    return kernel_density(
        result.draws[place].ravel(), None if place < len(result.model.names) else 0.0, effective
    )


def exact_density(posterior: ExactPosterior, name: str) -> Curve:
    """With points at quantiles as well as even ones, so that a narrow mode is not missed."""
    names = posterior.model.names
    marginal: Marginals | None = posterior.variance
    if name in names:
        marginal = posterior.combinations((np.array(names) == name)[None].astype(float))
    assert marginal is not None, "a perfect fit has no density"
    quantiles = marginal.quantiles(np.array([0.0005, 0.9995, 0.25, 0.75, *np.linspace(0.01, 0.99, 60)]))[0]
    low, high, first, third = quantiles[:4]
    low, high = (
        max(low, first - FURTHEST_SHOWN * (third - first)),
        min(high, third + FURTHEST_SHOWN * (third - first)),
    )
    points = np.unique(np.concatenate([np.linspace(low, high, _POINTS), quantiles.clip(low, high)]))
    return points, marginal.density(points[None])[0]


def prior_density(
    result: Result, name: str, low: float, high: float, peak: float
) -> tuple[str, FloatArray, FloatArray] | None:
    """A label and the curve of the prior from `low` to `high` at least.

    An improper one is scaled to a tenth of `peak`.
    """
    model, improper = result.model, "Improper prior (any height)"
    points = np.linspace(low, high, _POINTS)
    if name == "sigma2":
        u = np.log(points[points > 0])
        height = log_noise_prior(u, model.noise.terms) - u
        if model.noise.log_constant is None:
            return improper, np.exp(u), 0.1 * peak * np.exp(height - np.median(height))
        return "Prior", np.exp(u), np.exp(height + model.noise.log_constant)
    if name not in model.names:
        points = points[points > 0]
        return ("Prior", points, hyperprior_density(model, points)) if model.prior.shrinkage else None
    # The coefficient on the original scale, as a combination of the working ones.
    row = model.coordinates.to_original(np.eye(len(model.names)))[model.names.index(name)]
    if row[model.prior.flat].any():
        return improper, points, np.full(_POINTS, 0.1 * peak)
    if row[model.prior.shrunk].any():
        v, strength = result.quantiles[-2:, 2]
        heights = slope_prior_density(model, model.names.index(name), v, strength, points)
        return f"Prior, at the median sigma2 and {result.names[-1]}", points, heights
    conjugate, independent = model.prior.conjugate, model.prior.independent
    mean = sum(row[block.columns] @ block.mean for block in (conjugate, independent))
    by_sigma2, fixed = (
        np.sum((row[block.columns] @ block.spread) ** 2) for block in (conjugate, independent)
    )
    sd = np.sqrt(fixed + by_sigma2 * result.quantiles[len(model.names), 2])
    wide = min(low, mean - 3 * sd), max(high, mean + 3 * sd)
    if high - low > _LEAST_SHARE * (wide[1] - wide[0]):
        points = np.union1d(np.linspace(*wide, _POINTS), mean + sd * np.linspace(-3, 3, 61))
    label = "Prior, at the median sigma2" if by_sigma2 else "Prior"
    return label, points, np.exp(-0.5 * ((points - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
