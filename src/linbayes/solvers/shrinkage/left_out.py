"""Leave-one-out under a shrinkage prior, where the columns are many for the rows.

There each row has a large say in the coefficients, so their draws cannot be reweighted to leave it out. But given the
prior variances d and sigma2 they integrate out. With M = I + X D X', and a row's loads `a` on the rows of X, the others
predict it with the error e / s and the variance sigma2 / s, where

    e = (its least-squares residual) + a' M^-1 y,   s = (1 - its least-squares leverage) + a' M^-1 a.

Only d and sigma2 are left to be reweighted. Without the row, the sum of squares Q = y' M^-1 y + RSS falls by e^2 / s.
Each draw of sigma2 is first lowered in proportion, since few would otherwise be as low as it lies without an outlier.
"""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.priors import Lasso, Ridge
from linbayes.core.threads import single_threaded_blas
from linbayes.design.matrix import DesignRows
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.model.model import Model
from linbayes.model.noise import NoiseTerms
from linbayes.model.rowwise import column_squares, on_matrix
from linbayes.posterior.pareto import DrawnLeftOut, smoothed_elpd
from linbayes.posterior.scoring import ROUNDING, Densities
from linbayes.solvers.shrinkage.regression import hyperparameter, log_noise_density, shrunk_regression

_ROWS_FOR_EACH_COLUMN = 10
_FEWEST_DRAWS, _MOST_DRAWS, _OPERATIONS = 1000, 4000, 4e10
# Beyond this prior variance, forming M would lose too much of its identity to rounding.
_LARGEST_FOR_CHOLESKY = 1e8


def draws_to_integrate(model: Model) -> int:
    """How many draws to use, or 0 if the model has no need of this method."""
    slopes, rank = len(model.prior.shrunk), len(model.r)
    if model.data.observations >= _ROWS_FOR_EACH_COLUMN * slopes:
        return 0
    affordable = _OPERATIONS / (rank**2 * (slopes + model.data.rows))
    return int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS))


@dataclass(frozen=True)
class IntegratedLeftOut(DrawnLeftOut):
    """X and y are rotated to the singular vectors of X, in which the ridge prior's M is diagonal."""

    loadings: FloatArray
    """On the columns of [1 X]: the least-squares fit, and then each of the loads."""
    x: FloatArray
    y: FloatArray
    d: FloatArray
    """The prior variances, with shape (draw, slope), or with one column if all slopes share one."""
    noise: NoiseTerms
    residual_sum: float
    observations: float

    @classmethod
    def given(cls, model: Model, drawn: DrawnLeftOut, rng: np.random.Generator) -> "IntegratedLeftOut":
        sample, strength = drawn.sample, drawn.sample.others[hyperparameter(model)]
        regression = shrunk_regression(model)
        left, singular, right = regression.svd
        y, basis = left.T @ regression.y, right.T / singular
        shifts = np.zeros((len(model.prior.flat), 1 + len(y)))
        shifts[:, 0] = model.r[: len(shifts), -1]
        loadings = regression.with_flat(np.column_stack([basis @ y, basis]), shifts)
        working = model.coordinates.from_original(sample.coefficients[:, model.matrix_columns].T)
        standard = working[model.prior.shrunk].T * regression.lengths / np.sqrt(sample.variance)[:, None]
        d = _prior_variances(model, standard, strength[:, None], rng)
        x, rest = singular[:, None] * right, (model.noise.terms, model.residual_sum, regression.observations)
        return cls(sample, drawn.flat_loadings, on_matrix(model, loadings), x, y, d, *rest)

    @property
    def values_per_row(self) -> int:
        """Set low so that calls get many rows, since each call factors M again for every draw."""
        return 256

    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        (densities, more), u = super().densities(rows), np.log(self.sample.variance)
        errors, slacks, squares = self._left_out(rows)
        alone = np.isnan(densities.elpd)
        errors[alone], slacks[alone] = 0.0, 1.0
        rest, extra = np.maximum(squares - errors**2, 1e-12 * squares), 2 * self.noise.scale
        lowered = u + np.log((rest + extra) / (squares + extra))
        with_row = log_noise_density(u, squares, self.observations, self.noise)
        without = log_noise_density(lowered, rest, self.observations - 1, self.noise)
        elpd, k = smoothed_elpd(with_row - without + np.log(slacks / (2 * np.pi)) / 2)
        elpd[alone] = k[alone] = np.nan
        return densities._replace(elpd=elpd + np.log(rows.precisions) / 2), more | {"pareto_k": k}

    def studentized(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        """For rows of [1 X y], the others' error over its SD, and 1 - leverage, with shape (row, draw).

        The first is NaN for a row on which a flat coefficient rests alone.
        """
        errors, slacks, _ = self._left_out(rows)
        return errors / np.sqrt(self.sample.variance), slacks

    def _left_out(self, rows: DesignRows) -> tuple[FloatArray, FloatArray, FloatArray]:
        """e / sqrt(s) and s, with shape (row, draw), and Q for each draw."""
        scaled = rows.matrix.T * np.sqrt(rows.precisions)
        loads, flat = self.loadings @ scaled[:-1], column_squares(self.flat_loadings @ scaled[:-1])
        slack = 1 - flat - column_squares(loads[1:])
        residual, slack = np.where(slack < ROUNDING, 0.0, [scaled[-1] - loads[0], slack])
        errors, slacks, squares = self._through_m(loads[1:])
        slacks += slack[:, None]
        spreads = np.where(flat[:, None] > 1 - ROUNDING, np.nan, slacks)
        return (errors + residual[:, None]) / np.sqrt(spreads), slacks, squares + self.residual_sum

    def _through_m(self, loads: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """a' M^-1 y and a' M^-1 a, with shape (row, draw), and y' M^-1 y."""
        if self.d.shape[1] == 1:
            inverse = 1 / (1 + np.outer(column_squares(self.x.T), self.d))
            return (loads.T * self.y) @ inverse, loads.T**2 @ inverse, self.y**2 @ inverse
        errors, slacks = np.empty((2, loads.shape[1] + 1, len(self.d)))
        sides, identity = np.column_stack([loads, self.y]), np.eye(len(self.y))
        with single_threaded_blas():
            for draw, d in enumerate(self.d):
                root = self.x * np.sqrt(d)
                if d.max() < _LARGEST_FOR_CHOLESKY:
                    r = np.linalg.cholesky(root @ root.T + identity).T
                else:
                    r = triangle(np.vstack([root.T, identity]))
                solved = inverse_triangle(r).T @ sides
                errors[:, draw], slacks[:, draw] = solved[:, -1] @ solved, column_squares(solved)
        return errors[:-1], slacks[:-1], slacks[-1]


def _prior_variances(
    model: Model, standard: FloatArray, strength: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Draw d given the hyperparameter and the slopes over sigma."""
    if isinstance(model.prior.shrinkage, Ridge):
        return strength**2
    if isinstance(model.prior.shrinkage, Lasso):
        return 1 / rng.wald(strength / np.maximum(np.abs(standard), 1e-6 / strength), strength**2)
    return strength**2 / _local_precisions(np.maximum((standard / strength) ** 2 / 2, 1e-200), rng)


def _local_precisions(rates: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Draws from the densities exp(-rate x) / (1 + x).

    That of log(1 + x) is log-concave and falls from 0, so a level line and a tangent bound it for rejection.
    """
    found, waiting = np.empty(rates.size), np.arange(rates.size)
    while waiting.size:
        rate = rates.ravel()[waiting]
        knee = np.log1p(1 / rate)
        t = rng.random(rate.size) * (knee + 1 / (np.e * (1 + rate)))
        fall = np.where(t > knee, 1 + rng.standard_exponential(rate.size), 0.0)
        found[waiting] = x = np.expm1(np.where(t > knee, knee + (fall - 1) / (1 + rate), t))
        waiting = waiting[rate * x - fall > rng.standard_exponential(rate.size)]
    return found.reshape(rates.shape)
