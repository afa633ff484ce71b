"""Geweke's (1992) comparison of the start of a chain with its end."""

import math

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.spectral import spectrum_at_zero

FIRST, LAST = 0.1, 0.5


def geweke(series: FloatArray) -> FloatArray:
    """The z-score of the mean of the first tenth of each series against that of the last half."""
    steps = series.shape[-1] - 1
    windows = series[..., : math.ceil(1 + FIRST * steps)], series[..., math.floor(steps - LAST * steps) :]
    variance = sum(spectrum_at_zero(window) / window.shape[-1] for window in windows)
    gap = windows[0].mean(axis=-1) - windows[1].mean(axis=-1)
    return np.where(variance > 0, gap / np.sqrt(variance), np.nan)
