"""The spectral density at frequency zero, from an autoregression whose order is chosen by AIC.

This is the estimate behind coda's time-series standard error and effective size (Plummer et al., 2006).
"""

import math

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.autocorrelation import autocovariance


def spectrum_at_zero(series: FloatArray) -> FloatArray:
    """The length of each series (the last axis) times the variance of its mean. 0 if it is constant."""
    return spectrum_from(covariances_for_spectrum(series), series.shape[-1])


def covariances_for_spectrum(series: FloatArray) -> FloatArray:
    """The autocovariances up to the highest order that is tried."""
    length = series.shape[-1]
    return autocovariance(series, min(length - 1, int(10 * math.log10(length))))


def spectrum_from(covariance: FloatArray, length: int) -> FloatArray:
    """The spectrum at zero, given `covariances_for_spectrum` of series of this length."""
    partial = _partial_autocorrelations(covariance)
    orders = np.arange(partial.shape[-1])
    innovation = covariance[..., :1] * np.cumprod(1 - partial**2, axis=-1)
    aic = length * np.log(innovation) + 2 * orders
    best = np.nan_to_num(aic, nan=np.inf).argmin(axis=-1)[..., None]
    # One minus the sum of the coefficients is the product of one minus each partial autocorrelation.
    spectra = innovation * (length / (length - 1 - orders)) / np.cumprod(1 - partial, axis=-1) ** 2
    return np.take_along_axis(spectra, best, axis=-1)[..., 0]


def _partial_autocorrelations(covariance: FloatArray) -> FloatArray:
    """By Schur's recursion, with 0 for order 0."""
    forward = backward = np.ascontiguousarray(covariance.T)
    partial = np.zeros_like(forward)
    for order in range(1, len(partial)):
        forward, backward = forward[1:], backward[:-1]
        reflection = partial[order] = forward[0] / backward[0]
        forward, backward = forward - reflection * backward, backward - reflection * forward
    return partial.T
