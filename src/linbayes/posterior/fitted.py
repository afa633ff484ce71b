"""Fitted values, residuals and leverages, at the cost of one matrix product whatever the posterior."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.design.matrix import DesignRows
from linbayes.likelihoods.protocol import Likelihood
from linbayes.linalg.factor import triangle
from linbayes.model.rowwise import column_squares, runs
from linbayes.model.sample import Sample
from linbayes.posterior.scoring import ROUNDING


@dataclass(frozen=True)
class Fitted:
    """Leverage is w Var(x'beta) / sigma2. Under the flat prior it and the residuals are those of least squares."""

    loadings: FloatArray
    """On the columns of [1 X]: the posterior mean, and then a root of the covariance over sigma2."""
    variance: float
    """1 / E[1 / sigma2], which under the default priors is the usual estimate."""
    likelihood: Likelihood
    shape: Mapping[str, float] = field(default_factory=dict)
    """The medians of the likelihood's parameters."""
    studentized: Callable[[DesignRows], tuple[FloatArray, FloatArray]] | None = None
    """Gives better residuals, and 1 - leverage, with shape (row, draw)."""

    @classmethod
    def of(cls, sample: Sample) -> "Fitted":
        likelihood, mean = sample.likelihood, sample.coefficients.mean(axis=0)
        shape = {each.name: float(np.median(sample.others[each.name])) for each in likelihood.parameters}
        information = likelihood.information(shape) / sample.variance / len(sample)
        root = triangle((sample.coefficients - mean) * np.sqrt(information)[:, None])
        return cls(np.vstack([mean, root]), float(1 / np.mean(1 / sample.variance)), likelihood, shape)

    @property
    def coefficients(self) -> int:
        """About what the leverages of all the rows add up to."""
        return len(self.loadings)

    def variances(self, rows: DesignRows) -> tuple[Any, Any]:
        """For new rows: the squared scale of each error, and the variance of any unknown group effects."""
        return self.variance / rows.precisions, 0.0

    def plain(self, rows: DesignRows, fitted: FloatArray) -> tuple[DesignRows, FloatArray]:
        """The rows and errors of the plain regression, with independent errors, that the model makes of these."""
        return rows, rows.response - fitted

    def __call__(self, rows: DesignRows) -> Columns:
        """The observed and fitted response, and the residual in units of its own scale."""
        fitted, leverage = np.empty((2, len(rows.matrix)))
        for run in runs(len(fitted), len(self.loadings)):
            loads = self.loadings @ rows.matrix[run, :-1].T
            fitted[run], leverage[run] = loads[0], column_squares(loads[1:])
        return self.columns(rows, fitted, leverage)

    def columns(self, rows: DesignRows, fitted: FloatArray, leverage: FloatArray) -> Columns:
        """The same from each row's mean, and its leverage at weight 1."""
        weights = rows.precisions
        leverage = np.minimum(leverage * weights, 1.0)
        # Only a fit that is linear in y is known to take that share of a residual's variance.
        left = 1 - leverage * (not self.likelihood.needs_rows)
        scale = np.sqrt(self.variance / weights * left)
        defined = (scale > 0) & (left > ROUNDING)
        residual = np.divide(
            rows.matrix[:, -1] - fitted, scale, out=np.full(len(fitted), np.nan), where=defined
        )
        if self.studentized:
            scores, slacks = self.studentized(rows)
            residual, leverage = scores.mean(axis=1), 1 - slacks.mean(axis=1)
        fitted += 0.0 if rows.offset is None else rows.offset
        return {"observed": rows.response, "fitted": fitted, "residual": residual, "leverage": leverage}
