"""Draws from a posterior, laid out for work on rows."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.model.student import log_t_density


@dataclass(frozen=True)
class Sample:
    """Each array has one entry for each draw. `nu` is `None` for normal errors."""

    coefficients: FloatArray
    """Of shape (draw, column of [1 X])."""
    variance: FloatArray
    nu: FloatArray | None

    def means(self, matrix: FloatArray) -> FloatArray:
        """x'beta for rows of [1 X] or [1 X y], with shape (row, draw)."""
        return matrix[:, : self.coefficients.shape[1]] @ self.coefficients.T

    def log_likelihood(self, matrix: FloatArray, weights: FloatArray | None) -> FloatArray:
        """That of one copy of each row of [1 X y], with shape (row, draw)."""
        values = self.means(matrix)
        values -= matrix[:, -1:]
        if weights is not None:
            values *= np.sqrt(weights)[:, None]
        if self.nu is None:
            np.square(values, out=values)
            values *= -0.5 / self.variance
            values -= np.log(2 * np.pi * self.variance) / 2
        else:
            values = log_t_density(values, self.variance, self.nu)
        if weights is not None:
            values += np.log(weights)[:, None] / 2
        return values

    def errors(self, rows: int, rng: np.random.Generator) -> FloatArray:
        """Random errors for rows of weight 1, with shape (row, draw)."""
        shape = rows, len(self.variance)
        standard = rng.standard_normal(shape) if self.nu is None else rng.standard_t(self.nu, shape)
        return standard * np.sqrt(self.variance)

    def at_mean(self) -> "Sample":
        """The posterior mean as the only draw."""
        return Sample(
            self.coefficients.mean(axis=0, keepdims=True),
            self.variance.mean(keepdims=True),
            None if self.nu is None else self.nu.mean(keepdims=True),
        )
