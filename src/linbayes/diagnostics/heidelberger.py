"""Heidelberger and Welch's (1983) test of stationarity, and the half-width of the mean of the part that passes."""

import math

import numpy as np
from scipy.special import gamma, kv

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.spectral import spectrum_at_zero

SIGNIFICANCE = 0.05
_TERMS = np.arange(8)
# The chance of a larger statistic is below 1e-13, and the terms above are enough up to it.
_LARGEST_STATISTIC = 6.0


def heidelberger_welch(series: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """For each row: the p-value, and the draws discarded, the mean and its 95% half-width, or NaN if none passed.

    A tenth of the draws is discarded at a time, until the rest passes or half would be gone.
    """
    length = series.shape[1]
    spectrum = spectrum_at_zero(series[:, math.ceil(length / 2) - 1 :])
    p_value, discarded, mean, half_width = np.full((4, len(series)), np.nan)
    waiting = np.flatnonzero(spectrum > 0)
    for tenths in range(5):
        start = -(-tenths * length // 10)
        if not len(waiting) or 10 + tenths * length > 5 * length:
            break
        kept = series[waiting, start:]
        means = kept.mean(axis=1)
        bridge = np.cumsum(kept - means[:, None], axis=1)
        statistic = np.vecdot(bridge, bridge) / kept.shape[1] ** 2 / spectrum[waiting]
        p_value[waiting] = _cramer_von_mises(statistic)
        passed = p_value[waiting] > SIGNIFICANCE
        done, waiting = waiting[passed], waiting[~passed]
        if len(done):
            discarded[done], mean[done] = start, means[passed]
            half_width[done] = 1.96 * np.sqrt(spectrum_at_zero(kept[passed]) / kept.shape[1])
    return p_value, discarded, mean, half_width


def _cramer_von_mises(statistic: FloatArray) -> FloatArray:
    """The upper tail of the limiting distribution, by the series of Anderson and Darling (1952)."""
    statistic = np.minimum(statistic, _LARGEST_STATISTIC)[:, None]
    u = (4 * _TERMS + 1) ** 2 / (16 * statistic)
    weights = gamma(_TERMS + 0.5) * np.sqrt(4 * _TERMS + 1) / (gamma(_TERMS + 1) * np.pi**1.5)
    return np.clip(1 - (weights * np.exp(-u) * kv(0.25, u) / np.sqrt(statistic)).sum(axis=1), 0, 1)
