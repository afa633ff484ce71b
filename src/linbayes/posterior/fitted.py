"""Fitted values, residuals and leverages, at the cost of one matrix product whatever the posterior."""

from dataclasses import dataclass

import numpy as np

from linbayes.analysis.sample import integrated, thinned
from linbayes.core.arrays import FloatArray
from linbayes.design.design import Rows
from linbayes.engine.result import Result
from linbayes.linalg.factor import triangle
from linbayes.model.rowwise import column_squares, exact_loadings, runs
from linbayes.solvers.normal.left_out import ROUNDING
from linbayes.solvers.shrinkage.left_out import IntegratedLeftOut

_MOST_DRAWS = 4000
_INTEGRATED_DRAWS = 400

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Fitted:
    """Leverage is w Var(x'beta) / sigma2. Under the flat prior it and the residuals are those of least squares."""

    loadings: FloatArray
    """On the columns of [1 X]: the posterior mean, and then a root of the covariance over sigma2."""
    variance: float
    """1 / E[1 / sigma2], which under the default priors is the usual estimate."""
    nu: float | None
    shrunk: IntegratedLeftOut | None = None
    """With many shrunk slopes, residuals and leverages are means over the prior variances and sigma2."""

    @classmethod
    def of(cls, result: Result) -> "Fitted":
        if exact := result.exact:
            if exact.rule is None:
                return cls(exact_loadings(exact, 0 * exact.offset, exact.basis), 0.0, None)
            v = np.exp(exact.rule.nodes)
            variance = 1 / (exact.rule.weights @ (1 / v))
            theta = exact.rule.weights @ exact.rotation.conditional(v)[0]
            root = exact.basis * np.sqrt(exact.rotation.conditional(np.array([variance]))[1] / variance)
            return cls(exact_loadings(exact, theta, root), float(variance), None)
        sample = thinned(result, _MOST_DRAWS)
        mean, nu = (
            sample.coefficients.mean(axis=0),
            None if sample.nu is None else float(np.median(sample.nu)),
        )
        # A row with Student-t errors carries less information than a normal one of the same scale.
        information = (1 if nu is None else (nu + 1) / (nu + 3)) / sample.variance / len(sample.variance)
        root = triangle((sample.coefficients - mean) * np.sqrt(information)[:, None])
        usual = float(1 / np.mean(1 / sample.variance))
        return cls(np.vstack([mean, root]), usual, nu, integrated(result, _INTEGRATED_DRAWS))

    def __call__(self, rows: Rows) -> Columns:
        """The observed and fitted response, and the residual in units of its own scale."""
        fitted, leverage = np.empty((2, len(rows.matrix)))
        for run in runs(len(fitted), len(self.loadings)):
            loads = self.loadings @ rows.matrix[run, :-1].T
            fitted[run], leverage[run] = loads[0], column_squares(loads[1:])
        weights, offset = (1.0 if rows.weights is None else rows.weights), rows.offset
        observed, leverage = rows.matrix[:, -1], np.minimum(leverage * weights, 1.0)
        scale = np.sqrt(self.variance / weights * (1 - leverage * (self.nu is None)))
        defined = (scale > 0) & ((leverage < 1 - ROUNDING) | (self.nu is not None))
        residual = np.divide(observed - fitted, scale, out=np.full(len(fitted), np.nan), where=defined)
        if self.shrunk:
            scores, slacks = self.shrunk.studentized(rows.matrix, rows.weights)
            residual, leverage = scores.mean(axis=1), 1 - slacks.mean(axis=1)
        return {
            "observed": observed.copy() if offset is None else observed + offset,
            "fitted": fitted if offset is None else fitted + offset,
            "residual": residual,
            "leverage": leverage,
        }


def some_rows(rows: Rows, chosen: np.ndarray) -> Rows:
    """The rows at these places in the matrix."""
    kept = chosen if rows.kept is None else rows.kept[chosen]
    weights, counts, offset = (
        None if a is None else a[chosen] for a in (rows.weights, rows.counts, rows.offset)
    )
    return Rows(rows.matrix[chosen], kept, weights, counts, offset, rows.tally)


def row_numbers(rows: Rows) -> np.ndarray:
    """Each row's number in its batch, from 1."""
    return np.arange(1, len(rows.matrix) + 1) if rows.kept is None else rows.kept + 1


def taken(columns: Columns, chosen: slice | np.ndarray) -> Columns:
    """The same rows of every column."""
    return {name: values[chosen] for name, values in columns.items()}


def joined(pieces: list[Columns]) -> Columns:
    """The rows of one or more pieces."""
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def highest(values: FloatArray, count: int) -> np.ndarray:
    """The places of the largest values, the largest first. NaN is the largest of all."""
    places = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return places[np.lexsort((-places, values[places]))[::-1]]
