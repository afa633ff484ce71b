"""The regression that a shrinkage prior sees: flat coefficients integrated out, and columns of unit length.

Slope j of those columns is normal with mean 0 and variance sigma2 d[j], where

- ridge: d[j] = tau^2, and tau is half-Cauchy(0, 1);
- lasso: d[j] is exponential with rate lambda^2 / 2, and lambda^2 is Gamma(1, rate 1.78) (Park and Casella, 2008);
- horseshoe: sqrt(d[j]) is half-Cauchy(0, tau), and tau is half-Cauchy(0, 1 / K) for K slopes (Carvalho, Polson and
  Scott, 2010).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import hyperu

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import PriorError
from linbayes.core.parameters import SIGMA2
from linbayes.core.priors import Horseshoe, Lasso, Ridge, Shrinkage
from linbayes.linalg.factor import column_norms, solve_triangle
from linbayes.model.building import too_few_rows
from linbayes.model.model import Model, variance_tail
from linbayes.model.noise import LEAST_TAIL_INDEX, NoiseTerms, log_noise_prior

LASSO_RATE = 1.78
"""Of the exponential prior on lambda^2."""


@dataclass(frozen=True)
class ShrunkRegression:
    """The sum of squares about the slopes b is `|y - x @ b|^2 + model.residual_sum`."""

    model: Model
    x: FloatArray
    """Of shape (rank, slope)."""
    y: FloatArray
    lengths: FloatArray
    """What the shrunk working columns were divided by."""
    observations: float
    """The number of observations, less one for each flat coefficient."""

    @cached_property
    def svd(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """U (rank, rank), s (rank,) and V' (rank, slope) of `x`."""
        return np.linalg.svd(self.x, full_matrices=False)

    def coefficients(self, slopes: FloatArray, sigma: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Draw the flat coefficients given slopes of shape (slope, draw), and give all on the original scale."""
        count = len(self.model.prior.flat)
        noise = sigma * rng.standard_normal((count, len(sigma)))
        return self.with_flat(slopes, self.model.r[:count, -1:] + noise)

    def with_flat(self, slopes: FloatArray, targets: FloatArray) -> FloatArray:
        """All coefficients on the original scale, the flat ones taking the factor's first rows to `targets`."""
        model = self.model
        flat, shrunk = model.prior.flat, model.prior.shrunk
        top = model.r[: len(flat)]
        working = np.empty((len(model.names), slopes.shape[1]))
        working[shrunk] = slopes = slopes / self.lengths[:, None]
        working[flat] = solve_triangle(top[:, flat], targets - top[:, shrunk] @ slopes)
        return model.coordinates.to_original(working)


def log_noise_density(u: Any, squares: Any, observations: float, noise: NoiseTerms) -> Any:
    """The log posterior's part in u = log(sigma2), given the sum of squares. Compiled loops can call it."""
    return log_noise_prior(u, noise) - (observations * u + squares * np.exp(-u)) / 2


def hyperparameter(model: Model) -> str:
    """The name of the strength that is learned."""
    return "lambda" if isinstance(model.prior.shrinkage, Lasso) else "tau"


def shrinkage_in_words(prior: Shrinkage, centred: bool) -> str:
    """The prior on the slopes, given the hyperparameter."""
    law = "Laplace with rate lambda / sigma" if isinstance(prior, Lasso) else "normal with SD sigma tau"
    if isinstance(prior, Horseshoe):
        law += " times a half-Cauchy of its own"
    return f"{law}, for {'centred ' * centred}columns of unit length"


def hyperprior_in_words(model: Model) -> str:
    """The prior on the hyperparameter."""
    if isinstance(model.prior.shrinkage, Lasso):
        return f"lambda^2 is gamma(shape=1, rate={LASSO_RATE})"
    return f"half_cauchy(scale={tau_scale(model):.4g})"


def tau_scale(model: Model) -> float:
    """The scale of tau's prior. The horseshoe's expects about one large slope, and its tail allows for any number.

    At a scale of 1 it would expect half of them to be large, and on wide data would fit the noise and put sigma2
    near 0 (Piironen and Vehtari, 2017).
    """
    return 1 / len(model.prior.shrunk) if isinstance(model.prior.shrinkage, Horseshoe) else 1.0


def hyperprior_density(model: Model, points: FloatArray) -> FloatArray:
    """The prior density of the hyperparameter."""
    if isinstance(model.prior.shrinkage, Lasso):
        return 2 * LASSO_RATE * points * np.exp(-LASSO_RATE * points**2)
    return 2 / (math.pi * tau_scale(model) * (1 + (points / tau_scale(model)) ** 2))


def slope_prior_density(
    model: Model, place: int, v: float, strength: float, points: FloatArray
) -> FloatArray:
    """The prior density of one shrunk coefficient on the original scale, given sigma2 and the hyperparameter."""
    prior = model.prior.shrinkage
    length = column_norms(model.r[int(model.has_intercept) :, [place]])[0] * model.coordinates.scale[place]
    scale = math.sqrt(v) * (1 / strength if isinstance(prior, Lasso) else strength) / length
    z = np.abs(points) / scale
    if isinstance(prior, Lasso):
        return np.exp(-z) / (2 * scale)
    shape = np.exp(-(z**2) / 2) if isinstance(prior, Ridge) else hyperu(1, 1, z**2 / 2 + 1e-12) / math.pi
    return shape / (math.sqrt(2 * math.pi) * scale)


def shrunk_regression(model: Model) -> ShrunkRegression:
    """The regression, or the reason why its posterior is improper."""
    flat, shrunk = len(model.prior.flat), model.prior.shrunk
    if variance_tail(model) < LEAST_TAIL_INDEX:
        raise too_few_rows("flat", flat, model.data.observations)
    if _scale_tail(model) <= 0:
        raise fits_too_well(model, "exactly")
    # The factor's first rows belong to the flat columns, the intercept's first.
    lengths = column_norms(model.r[int(model.has_intercept) :, shrunk])
    rows = model.r[flat : flat + _rank(model)]
    return ShrunkRegression(model, rows[:, shrunk] / lengths, rows[:, -1], lengths, _observations(model))


def fits_too_well(model: Model, how: str) -> PriorError:
    """The refusal of a posterior that runs off to sigma2 = 0."""
    return PriorError(
        f"The columns can fit the response {how}, so under {model.prior.shrinkage} and the noise prior "
        f"{model.noise.declared} the posterior piles up at sigma2 = 0. Check that no covariate is made from the "
        "response and that no row is repeated, or keep sigma2 from 0 with the scale of an inverse_gamma noise prior."
    )


def finite_moments(model: Model) -> dict[str, float]:
    """For each parameter, the order below which moments exist."""
    variance = variance_tail(model)
    orders = dict.fromkeys(model.names, 2 * variance) | {SIGMA2.name: variance}
    rank, shrunk = _rank(model), model.prior.shrunk
    if rank < len(shrunk):  # Where the data cannot see, slopes grow with the scale.
        orders |= {model.names[place]: min(2 * variance, _prior_tail(model) + rank) for place in shrunk}
    strength = math.inf if isinstance(model.prior.shrinkage, Lasso) else _scale_tail(model)
    return orders | {hyperparameter(model): strength}


def _observations(model: Model) -> float:
    return model.data.observations - len(model.prior.flat)


def _rank(model: Model) -> int:
    """What the shrunk columns add to the rank of the flat ones."""
    return len(model.r) - len(model.prior.flat) - (model.residual_sum > 0)


def _prior_tail(model: Model) -> float:
    """The prior's tail index for the scale, which is tau or 1 / lambda."""
    return 2.0 if isinstance(model.prior.shrinkage, Lasso) else 1.0


def _scale_tail(model: Model) -> float:
    """The posterior's tail index for the scale. Where the fit is exact, sigma2 can fall to 0 as the scale grows."""
    of_prior, terms, rank = _prior_tail(model), model.noise.terms, _rank(model)
    if model.residual_sum or terms.scale:
        return of_prior + rank
    if not model.r[len(model.prior.flat) :, -1].any():
        return 0.0
    return of_prior - (_observations(model) - rank) - 2 * terms.shape
