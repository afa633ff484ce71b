"""The probabilities at which every posterior is summarised."""

import numpy as np

from linbayes.core.arrays import FloatArray

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)


def probabilities_for(level: float) -> FloatArray:
    """Those of the standard quantiles, and then of the ends of the equal-tail interval."""
    return np.array([*QUANTILES, (1 - level) / 2, (1 + level) / 2])
