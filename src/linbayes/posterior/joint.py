"""How far out zero lies in the joint posterior of several coefficients: Box and Tiao's (1973) contour probability."""

import math
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.linalg.factor import triangle


class ZeroTail(NamedTuple):
    """The posterior probability outside the ellipsoid that is centred on the mean and passes through zero."""

    probability: float
    method: str
    f_statistic: float = math.nan
    degrees: float = math.nan
    """Those of the F distribution's denominator."""
    resolution: float = 0.0
    """The least probability that can be told from 0."""


def drawn_zero_tail(draws: FloatArray) -> ZeroTail:
    """From draws of shape (coefficient, draw). Each half is measured by the ellipsoid of the other."""
    halves = np.array_split(draws, 2, axis=1)
    if halves[1].shape[1] < 50 * len(draws):
        raise LinbayesError(f"This test needs at least {100 * len(draws):,} draws. Fit with more iterations.")
    if not draws.all() or not (draws.std(axis=1) > 1e-13 * abs(draws).max(axis=1)).all():
        raise LinbayesError(
            "There is no joint test where a coefficient may be exactly 0 or has no spread. After select, read the "
            "terms' inclusion probabilities."
        )
    beyond = 0
    for shaping, measured in halves, halves[::-1]:
        mean = shaping.mean(axis=1, keepdims=True)
        root = triangle((shaping - mean).T).T
        distances = np.linalg.norm(np.linalg.solve(root, np.hstack([-mean, measured - mean])), axis=0)
        beyond += int(np.sum(distances[1:] >= distances[0]))
    count = draws.shape[1]
    return ZeroTail(beyond / count, f"from {count:,} draws", resolution=1 / count)
