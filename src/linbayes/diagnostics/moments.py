"""Whether draws can support a mean and an SD."""

import math

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.series import without_units

_LEAST_DRAWS = 30


def moments_are_reliable(values: FloatArray) -> bool:
    """False where a few draws (10 in 10,000) make most of the variance, as happens with a ratio."""
    scaled = without_units(values[None, None])[0].ravel()
    squares = (scaled - np.median(scaled)) ** 2
    few = math.ceil(math.sqrt(values.size) / 10)
    return values.size < _LEAST_DRAWS or bool(np.partition(squares, -few)[-few:].sum() <= squares.sum() / 2)
