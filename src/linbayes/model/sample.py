"""Draws from a posterior, laid out for work on rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.design.matrix import DesignRows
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

    def means(self, rows: DesignRows) -> FloatArray:
        """x'beta for rows of [1 X] or [1 X y], with shape (row, draw)."""
        return rows.matrix[:, : self.coefficients.shape[1]] @ self.coefficients.T

    def recorded(self, means: FloatArray, rows: DesignRows) -> FloatArray:
        """The mean of the response as it is recorded, given x'beta, both with shape (row, draw)."""
        return means

    def standardized(self, rows: DesignRows) -> FloatArray:
        """The residuals of rows of [1 X y] over their scales, with shape (row, draw)."""
        values = self.means(rows)
        np.subtract(rows.matrix[:, -1:], values, out=values)
        values *= self.variance**-0.5
        if rows.weights is not None:
            values *= np.sqrt(rows.weights)[:, None]
        return values

    def log_likelihood(self, rows: DesignRows) -> FloatArray:
        """The log density of one copy of each row of [1 X y], with shape (row, draw)."""
        values = self.likelihood.log_density(self.standardized(rows), self.others)
        values -= np.log(self.variance) / 2
        if rows.weights is not None:
            values += np.log(rows.weights)[:, None] / 2
        return values

    def row_weights(self, rows: DesignRows, standardized: FloatArray) -> FloatArray:
        """How far each draw trusts each row, from their `standardized` residuals."""
        return self.likelihood.weight(np.square(standardized), self.others)

    def simulate(self, rows: DesignRows, rng: np.random.Generator) -> FloatArray:
        """New responses, without any offset, with shape (row, draw)."""
        errors = self.likelihood.draw((len(rows.matrix), len(self)), self.others, rng)
        errors *= np.sqrt(self.variance)
        errors /= np.sqrt(np.reshape(rows.precisions, (-1, 1)))
        return np.add(errors, self.means(rows), out=errors)

    def with_groups(self, keys: Collection[str]) -> "Sample":
        """For rows that have only these group terms. The intercepts of any others count among the errors."""
        return self

    def at_mean(self) -> "Sample":
        """The posterior mean as the only draw."""
        others = {name: values.mean(keepdims=True) for name, values in self.others.items()}
        coefficients = self.coefficients.mean(axis=0, keepdims=True)
        return replace(self, coefficients=coefficients, variance=self.variance.mean()[None], others=others)
