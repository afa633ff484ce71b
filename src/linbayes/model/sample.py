"""Draws from a posterior, laid out for work on rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.likelihoods.protocol import Likelihood


@dataclass(frozen=True)
class Sample:
    """Each array has one entry for each draw."""

    coefficients: FloatArray
    """Of shape (draw, column of [1 X])."""
    variance: FloatArray
    likelihood: Likelihood
    others: Mapping[str, FloatArray]
    """The draws of the remaining parameters, by name."""

    def __len__(self) -> int:
        return len(self.variance)

    def means(self, matrix: FloatArray) -> FloatArray:
        """x'beta for rows of [1 X] or [1 X y], with shape (row, draw)."""
        return matrix[:, : self.coefficients.shape[1]] @ self.coefficients.T

    def standardized(self, matrix: FloatArray, weights: FloatArray | None) -> FloatArray:
        """The residuals of rows of [1 X y] over their scales, with shape (row, draw)."""
        values = self.means(matrix)
        np.subtract(matrix[:, -1:], values, out=values)
        values *= self.variance**-0.5
        if weights is not None:
            values *= np.sqrt(weights)[:, None]
        return values

    def log_likelihood(self, matrix: FloatArray, weights: FloatArray | None) -> FloatArray:
        """The log density of one copy of each row of [1 X y], with shape (row, draw)."""
        values = self.likelihood.log_density(self.standardized(matrix, weights), self.others)
        values -= np.log(self.variance) / 2
        if weights is not None:
            values += np.log(weights)[:, None] / 2
        return values

    def errors(self, rows: int, rng: np.random.Generator) -> FloatArray:
        """Random errors for rows of weight 1, with shape (row, draw)."""
        return self.likelihood.draw((rows, len(self)), self.others, rng) * np.sqrt(self.variance)

    def at_mean(self) -> "Sample":
        """The posterior mean as the only draw."""
        others = {name: values.mean(keepdims=True) for name, values in self.others.items()}
        means = self.coefficients.mean(axis=0, keepdims=True), self.variance.mean(keepdims=True)
        return Sample(*means, self.likelihood, others)
