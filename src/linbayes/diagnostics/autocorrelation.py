"""Autocovariances and autocorrelations along the last axis."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from linbayes.core.arrays import FloatArray
from linbayes.core.threads import single_threaded_blas
from linbayes.diagnostics.series import without_units

# Up to this lag, one dot product for each is quicker than a Fourier transform.
_MOST_DIRECT_LAGS = 70


def autocovariance(series: FloatArray, max_lag: int, pooled: bool = False) -> FloatArray:
    """At lags 0 to `max_lag`, each divided by the length. `pooled` gives the mean over the last axis but one."""
    length = series.shape[-1]
    direct = max_lag <= _MOST_DIRECT_LAGS
    padded = np.empty((*series.shape[:-1], length + max_lag if direct else _fast_length(length + max_lag)))
    centred = np.subtract(series, series.mean(axis=-1, keepdims=True), out=padded[..., :length])
    padded[..., length:] = 0
    if direct:
        sums = np.vecdot(sliding_window_view(padded, length, axis=-1), centred[..., None, :])
        return (sums.mean(axis=-2) if pooled else sums) / length
    spectrum = np.fft.rfft(padded)
    power = spectrum.real**2 + spectrum.imag**2
    sums = np.fft.irfft(power.mean(axis=-2) if pooled else power, padded.shape[-1])
    return sums[..., : max_lag + 1] / length


def autocorrelations(draws: FloatArray, lags: Sequence[int]) -> FloatArray:
    """The mean over the chains, of shape (parameter, lag). It is NaN past the length of the chains."""
    scaled, length = without_units(draws)[0], draws.shape[2]
    scaled -= scaled.mean(axis=2, keepdims=True)
    with np.errstate(invalid="ignore"), single_threaded_blas():
        sums = [np.vecdot(scaled[..., lag:], scaled[..., : max(0, length - lag)]) for lag in (0, *lags)]
        return np.where(np.array(lags) < length, (np.array(sums[1:]) / sums[0]).mean(axis=2).T, np.nan)


def _fast_length(least: int) -> int:
    """The first length that is 8, 9, 10, 12 or 15 times a power of two."""
    return min(base << max(0, (-(-least // base) - 1).bit_length()) for base in (8, 9, 10, 12, 15))
