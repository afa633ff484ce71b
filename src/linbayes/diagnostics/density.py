"""A kernel estimate of a density, for plots."""

import math

import numpy as np

from linbayes.core.arrays import FloatArray

_POINTS = 512
# A heavy tail is cut this many interquartile ranges beyond the quartiles, where it would flatten the rest.
FURTHEST_SHOWN = 8


def kernel_density(
    values: FloatArray, lower: float | None = None, effective: float = math.inf
) -> tuple[FloatArray, FloatArray]:
    """Points and heights, by a normal kernel of Silverman's width. Mass below `lower` is reflected.

    Values that are worth only an `effective` number of independent ones are smoothed as that many would be.
    """
    least, first, median, third, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    unit = third - first or most - least or abs(median) * 1e-6 or 1.0
    scaled = (values - median) / unit
    width = 0.9 * min(scaled.std() or 1.0, 1 / 1.34) * min(values.size, effective) ** -0.2
    low = max(least - 3 * width * unit, first - FURTHEST_SHOWN * unit)
    high = min(most + 3 * width * unit, third + FURTHEST_SHOWN * unit)
    bounded = lower is not None and low < lower <= least
    ends = (np.array([lower if bounded else low, high]) - median) / unit
    counts, edges = np.histogram(scaled, _POINTS, (ends[0], ends[1]))
    step = edges[1] - edges[0]
    reach = min(_POINTS, int(4 * width / step) + 1)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * step / width) ** 2)
    padded = np.concatenate([counts[:reach][::-1] * bounded, counts, np.zeros(reach)])
    heights = np.convolve(padded, kernel / kernel.sum(), "valid") / (values.size * step * unit)
    return median + unit * (edges[:-1] + step / 2), heights
