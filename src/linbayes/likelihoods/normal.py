"""Normal errors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from linbayes.core.arrays import FloatArray
from linbayes.likelihoods.protocol import Likelihood, Shape


@dataclass(frozen=True)
class NormalShape(Likelihood):
    """Errors that are normal, whether or not they are independent."""

    needs_rows = False

    def in_words(self, shape: Shape) -> str:
        return "normal"

    def log_density(self, z: FloatArray, shape: Shape) -> FloatArray:
        np.square(z, out=z)
        z += math.log(2 * math.pi)
        return np.multiply(z, -0.5, out=z)

    def quantile(self, probabilities: FloatArray, shape: Shape) -> FloatArray:
        return ndtri(probabilities)

    def variance(self, shape: Shape) -> float:
        return 1.0

    def draw(self, size: tuple[int, ...], shape: Shape, rng: np.random.Generator) -> FloatArray:
        return rng.standard_normal(size)


@dataclass(frozen=True)
class NormalErrors(NormalShape):
    name = "normal"
