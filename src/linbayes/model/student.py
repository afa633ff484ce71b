"""One row under Student-t errors: y ~ N(x'beta, sigma2 / (w tau)), with tau ~ Gamma(nu / 2, nu / 2).

w is the row's known precision, and tau its latent weight.
"""

from typing import Any

import numpy as np
from scipy.special import betaln

from linbayes.core.arrays import FloatArray
from linbayes.model.model import Model


def log_t_density(residual: Any, scale_squared: Any, nu: Any) -> FloatArray:
    """The log density of a residual, whose squared scale is sigma2 / w. The arguments broadcast."""
    kernel = np.log1p(np.square(residual) / (nu * scale_squared))
    return log_t_constant(nu) - np.log(scale_squared) / 2 - (nu + 1) / 2 * kernel


def log_t_constant(nu: Any) -> FloatArray:
    """The log density of the standard t at 0. A difference of log-gammas would lose it for a very large nu."""
    return -betaln(nu / 2, 0.5) - np.log(nu) / 2


def expected_weight(squared: FloatArray, nu: Any) -> FloatArray:
    """The mean of tau, given the square of the residual in units of its scale."""
    return (nu + 1) / (nu + squared)


def variance_tail(model: Model) -> float:
    """The posterior probability that sigma2 is above t falls as t to minus this power.

    As sigma2 grows, every row comes to lie at the middle of its density, so this is as under normal errors.
    """
    return model.noise.tail_index + (model.data.observations - len(model.prior.flat)) / 2
