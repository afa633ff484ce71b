"""What a censored row needs of normal or Student-t errors: the chance of lying below z, and draws from there.

Both are symmetric, so a row that is censored above changes its sign. `nu` is `None` for normal errors.
"""

from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp, poch, stdtr, stdtrit

from linbayes.core.arrays import FloatArray
from linbayes.likelihoods.protocol import Likelihood, Shape
from linbayes.likelihoods.student import StudentT


def degrees(errors: Likelihood, shape: Shape) -> Any:
    return errors.nu(shape) if isinstance(errors, StudentT) else None


def log_chance(z: FloatArray, nu: Any) -> FloatArray:
    """The log of the distribution function."""
    if nu is None:
        return log_ndtr(z)
    # No t has a lighter lower tail than the normal, which stands in where that of the t underflows.
    with np.errstate(divide="ignore"):
        values = np.log(stdtr(nu, z))
    lost = np.isneginf(values)
    values[lost] = log_ndtr(np.broadcast_to(z, values.shape)[lost])
    return values


def shortfall(z: FloatArray, nu: Any) -> FloatArray:
    """The mean of max(z - error, 0): what a lower limit at z adds to the mean. NaN if the errors have none."""
    if nu is None:
        return z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    density = poch(nu / 2, 0.5) / np.sqrt(nu * np.pi) * (1 + z * z / nu) ** (-(nu + 1) / 2)
    return z * stdtr(nu, z) + density * (nu + z * z) / np.where(nu > 1, nu - 1, np.nan)


def truncated(z: FloatArray, shares: FloatArray, nu: Any) -> FloatArray:
    """The quantiles at `shares` of the errors that lie below z."""
    logs = log_chance(z, nu) + np.log(shares)
    if nu is None:
        return ndtri_exp(logs)
    return np.where(logs > -600, np.minimum(stdtrit(nu, np.exp(np.maximum(logs, -600))), z), z)


def censored_weight(z: FloatArray, nu: Any) -> FloatArray:
    """The mean of a Student-t row's latent weight, given that its error is below z."""
    return np.exp(log_chance(z * np.sqrt(1 + 2 / nu), nu + 2) - log_chance(z, nu))
