"""Centred and scaled covariates, and the linear map between their coefficients and the original ones."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Coordinates:
    """Column j becomes (x - centre[j]) / scale[j]. Only a model with an intercept, in place 0, is centred."""

    centre: FloatArray
    scale: FloatArray

    @classmethod
    def standard(
        cls, mean: FloatArray, sd: FloatArray, centred: bool = True, scaled: bool = True
    ) -> "Coordinates":
        """Mean 0 and SD 1, as far as asked. The intercept and other constant columns stay as they are."""
        varies = sd > 0
        return cls(np.where(varies & centred, mean, 0.0), np.where(varies & scaled, sd, 1.0))

    def subset(self, columns: IntArray) -> "Coordinates":
        """The coordinates of some of the columns."""
        return Coordinates(self.centre[columns], self.scale[columns])

    def to_original(self, coefficients: FloatArray) -> FloatArray:
        """Map an array of shape (coefficient,) or (coefficient, any) to the original scale."""
        original = (coefficients.T / self.scale).T
        if self.centre.any():
            original[0] -= self.centre @ original
        return original

    def from_original(self, original: FloatArray) -> FloatArray:
        """The inverse of `to_original`."""
        coefficients = (original.T * self.scale).T
        if self.centre.any():
            coefficients[0] += self.centre @ original
        return coefficients
