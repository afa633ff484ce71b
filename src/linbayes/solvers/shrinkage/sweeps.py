"""The compiled steps that move one slope at a time, at O(K^2) for them all."""

import math

from numpy.random import Generator

from linbayes.linalg.loops import add_multiple, dot
from linbayes.model.noise import NoiseTerms, log_noise_prior
from linbayes.solvers.shrinkage.regression import LASSO_RATE
from linbayes.solvers.shrinkage.state import (
    HORSESHOE,
    Inputs,
    ScalePrior,
    State,
    log_global_prior,
    log_local_prior,
)

# The SDs of the steps in the log of the global scale that `stretch_scale` tries.
_STRETCHES = (0.8, 0.5, 0.2)
# The prior variance at which a slope is as likely as not to be stretched.
_SMALL = 4.0


def _lasso_variances(state: State, rng: Generator) -> None:
    """Park and Casella's steps. 1 / d is inverse Gaussian, drawn in a form that is sound at a slope of 0."""
    d, (scale, v), total = state.d, (state.scalars[0], state.scalars[1]), 0.0
    for j in range(len(d)):
        centre, half = abs(state.slopes[j]) * math.sqrt(scale / v), 0.5 * scale * rng.standard_normal() ** 2
        larger = centre + half + math.sqrt(half * (half + 2 * centre))
        d[j] = larger if rng.random() * (larger + centre) <= larger else centre * centre / larger
        total += d[j]
    state.scalars[0] = (LASSO_RATE + total / 2) / rng.standard_gamma(len(d) + 1.0)


def sweep(problem: Inputs, state: State, rng: Generator) -> None:
    """Draw each slope given the others, and then d and the global scale. The residuals follow."""
    d, slopes, sigma = state.d, state.slopes, math.sqrt(state.scalars[1])
    for j in range(len(d)):
        column, size = problem.xt[j, : problem.depths[j]], problem.sizes[j]
        score = (dot(column, state.residual) + size * slopes[j]) / sigma
        if problem.prior.family == HORSESHOE:
            d[j] = _horseshoe_leap(d[j], state.scalars[0], score, size, rng)
        spread = d[j] / (1 + size * d[j])
        slope = sigma * (spread * score + math.sqrt(spread) * rng.standard_normal())
        add_multiple(state.residual[: len(column)], slopes[j] - slope, column)
        slopes[j] = slope
    if problem.prior.family == HORSESHOE:
        _horseshoe_variances(problem.prior, state, rng)
    else:
        _lasso_variances(state, rng)


def _horseshoe_leap(old: float, scale: float, score: float, size: float, rng: Generator) -> float:
    """A Metropolis step for one d, with its slope integrated out.

    Gibbs steps alone take long to carry a slope between 0 and its estimate. So a new d is proposed from the prior,
    or from a half-Cauchy as wide as the estimate.
    """
    tau = math.sqrt(scale)
    far = max(tau, abs(score)) if score * score > 2 * size else tau
    width = far if far > tau and rng.random() < 0.5 else tau
    new = (width * rng.standard_normal() / rng.standard_normal()) ** 2 + 1e-200
    odds = math.exp(0.5 * score * score * (new - old) / ((1 + size * new) * (1 + size * old)))
    odds *= math.sqrt((1 + size * old) / (1 + size * new))
    odds *= tau + far * (scale + old) / (far * far + old)
    odds /= tau + far * (scale + new) / (far * far + new)
    return new if rng.random() < odds else old


def _horseshoe_variances(prior: ScalePrior, state: State, rng: Generator) -> None:
    """A half-Cauchy is a gamma mixture of inverse gammas (Makalic and Schmidt, 2016)."""
    d, scale, v = state.d, state.scalars[0], state.scalars[1]
    total = rng.standard_exponential() / (1 / prior.tau_scale2 + 1 / scale)
    for j in range(len(d)):
        mixing = rng.standard_exponential() / (1 / d[j] + 1 / scale)
        d[j] = (mixing + 0.5 * state.slopes[j] ** 2 / v) / rng.standard_exponential()
        total += mixing
    state.scalars[0] = total / rng.standard_gamma((len(d) + 1) / 2)


def stretch_scale(problem: Inputs, state: State, rng: Generator) -> None:
    """Metropolis steps that multiply the global scale, and with it the slopes that the data says little of.

    Those slopes and the scale hold each other still in a sweep. Each is chosen with chance 1 / (1 + d / 4), which
    so joins the density. This is the partial non-centring of Papaspiliopoulos, Roberts and Skold (2007).
    """
    d, small, fit, scale = state.d, state.saved, state.small_fit, state.scalars[0]
    fit[:] = 0.0
    for j in range(len(d)):
        small[j] = rng.random() * (1 + d[j] / _SMALL) < 1
        add_multiple(fit[: problem.depths[j] * int(small[j])], state.slopes[j], problem.xt[j])
    pull, size = dot(fit, state.residual) / state.scalars[1], dot(fit, fit) / state.scalars[1]
    taken, level = 0.0, -math.inf
    for width in (0.0, *_STRETCHES):
        step = taken + width * rng.standard_normal()
        s, multiple, change = math.log(scale) + step, math.exp(step), math.exp(step / 2) - 1
        height = log_global_prior(problem.prior, s) + change * (pull - size * change / 2)
        for j in range(len(d)):
            if small[j]:
                height -= math.log(1 + multiple * d[j] / _SMALL)
            else:
                height += log_local_prior(problem.prior, math.log(d[j]) - s)
        if height > level - rng.standard_exponential():
            taken, level = step, height
    root = math.exp(taken / 2)
    state.scalars[0] *= root * root
    add_multiple(state.residual, 1 - root, fit)
    for j in range(len(d)):
        if small[j]:
            state.slopes[j], d[j] = root * state.slopes[j], root * root * d[j]


def draw_variance(problem: Inputs, state: State, rng: Generator) -> None:
    """Propose sigma2 from the inverse-gamma part of its conditional, and accept it by the rest of its prior."""
    noise, squares = problem.noise, problem.residual_sum + dot(state.residual, state.residual)
    for j in range(len(state.d)):
        squares += state.slopes[j] ** 2 / state.d[j]
    shape = noise.shape + (problem.observations + len(state.d)) / 2
    old, new = state.scalars[1], (noise.scale + squares / 2) / rng.standard_gamma(shape)
    rest = NoiseTerms(0.0, 0.0, noise.rate, noise.curvature, noise.power, noise.width)
    if (
        log_noise_prior(math.log(old), rest) - log_noise_prior(math.log(new), rest)
        < rng.standard_exponential()
    ):
        state.scalars[1] = new
