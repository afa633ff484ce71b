"""The exact marginals of coefficients and their linear combinations: normals mixed over sigma2."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from linbayes.core.arrays import FloatArray
from linbayes.posterior.marginals import Marginals


@dataclass(frozen=True)
class NormalMixtures(Marginals):
    """Each value is `location + scale * z`, and z is N(centres[k], widths[k]^2) with probability weights[k].

    `centres` and `widths` have shape (distribution, component), or one row that all share. A scale of 0 is a
    value that is known exactly.
    """

    mean: FloatArray
    sd: FloatArray
    location: FloatArray
    scale: FloatArray
    centres: FloatArray
    widths: FloatArray
    weights: FloatArray
    symmetric: bool

    def cdf(self, values: FloatArray) -> FloatArray:
        return ndtr(self._scores(self._standard(values))) @ self.weights

    def probability_positive(self) -> FloatArray:
        """With all its digits when it is tiny."""
        above = ndtr(-self._scores(self._standard(np.zeros((1, 1))))) @ self.weights
        return np.minimum(above[:, 0], 1.0)

    def density(self, values: FloatArray) -> FloatArray:
        return self._density(self._scores(self._standard(values))) / self.scale[:, None]

    def _standard(self, values: FloatArray) -> FloatArray:
        gap, scale = values - self.location[:, None], self.scale[:, None]
        with np.errstate(over="ignore"):
            return np.divide(gap, scale, out=np.where(gap < 0, -np.inf, np.inf), where=scale > 0)

    def _scores(self, z: FloatArray) -> FloatArray:
        return (z[:, :, None] - self.centres[:, None]) / self.widths[:, None]

    def _density(self, scores: FloatArray) -> FloatArray:
        heights = self.weights / self.widths / math.sqrt(2 * math.pi)
        return (np.exp(-0.5 * scores**2) @ heights[:, :, None])[:, :, 0]

    def _evaluate(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        scores = self._scores(z)
        return ndtr(scores) @ self.weights, self._density(scores)

    def _log_density(self, z: FloatArray) -> FloatArray:
        return np.log(self._density(self._scores(z)))

    def _bracket(self, probabilities: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        each = self.centres[:, None] + self.widths[:, None] * ndtri(probabilities)[:, :, None]
        return each.min(axis=2), each @ self.weights, each.max(axis=2)

    def _values(self, z: FloatArray) -> FloatArray:
        return self.location[:, None] + self.scale[:, None] * z


def known_values(values: FloatArray) -> NormalMixtures:
    """Distributions with no spread."""
    zero, one = np.zeros_like(values), np.ones((1, 1))
    return NormalMixtures(values, zero, values, zero, 0 * one, one, one[0], symmetric=True)
