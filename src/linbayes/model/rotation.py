"""Coordinates theta in which, given sigma2 = v, the posterior of the coefficients is a product of normals.

Each theta[j] is observed once, as `observed[j] ~ N(singular[j] theta[j], v)`, and has the prior
N(prior_mean[j], 1), or a flat one. The rest of the data is a residual sum of squares. docs/methods.md has the
derivation.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.linalg.echelon import reduce_to_echelon
from linbayes.linalg.factor import inverse_triangle, solve_triangle
from linbayes.linalg.svd import graded_svd
from linbayes.model.model import Model


@dataclass(frozen=True)
class Rotation:
    """The working coefficients are `offset + basis @ theta`.

    The first `free` thetas have a flat prior. The next `contested` have both a prior and data. The data says
    nothing about any after them.
    """

    offset: FloatArray
    basis: FloatArray
    inverse_basis: FloatArray
    singular: FloatArray
    observed: FloatArray
    prior_mean: FloatArray
    free: int
    contested: int
    residual_sum: float
    observations: float
    """A conjugate prior enters as one more observation for each coefficient that it covers."""
    log_constant: float
    """What `log_likelihood` leaves out."""

    @cached_property
    def prior_precision(self) -> FloatArray:
        """0 or 1 for each theta."""
        return (np.arange(len(self.singular)) >= self.free).astype(float)

    @cached_property
    def conflict(self) -> tuple[FloatArray, FloatArray]:
        """For the contested thetas: the singular value, and the observation less its prior mean."""
        span = slice(self.free, self.free + self.contested)
        return self.singular[span], (self.observed - self.singular * self.prior_mean)[span]

    @property
    def residual_df(self) -> float:
        """The number of observations behind `residual_sum`."""
        return self.observations - self.free - self.contested

    def conditional(self, v: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The mean and variance of theta given each v, both of shape (v, theta)."""
        if self.free == len(self.singular):
            shape = len(v), self.free
            return np.zeros(shape), np.broadcast_to(v[:, None], shape)
        prior_weight = v[:, None] * self.prior_precision
        total = prior_weight + self.singular**2
        return (prior_weight * self.prior_mean + self.singular * self.observed) / total, v[:, None] / total

    def draw(self, v: FloatArray, normals: FloatArray) -> FloatArray:
        """Turn standard normals of shape (v, theta) into draws of theta given each v."""
        mean, variance = self.conditional(v)
        return mean + np.sqrt(variance) * normals

    def squares(self, theta: FloatArray) -> FloatArray:
        """The sum of squared residuals, with a conjugate prior's, at thetas of shape (..., theta)."""
        return self.residual_sum + np.sum((self.singular * theta - self.observed) ** 2, axis=-1)

    def log_likelihood(self, u: FloatArray) -> FloatArray:
        """log p(y | sigma2 = exp(u)), less `log_constant`, with the coefficients integrated out."""
        v = np.exp(u)
        value = self.residual_df * u + self.residual_sum / v
        if self.contested:
            singular, gap = self.conflict
            total = v[..., None] + singular**2
            value += (np.log(total) + gap**2 / total).sum(axis=-1)
        return -0.5 * value


def rotate(model: Model) -> Rotation:
    """Project out the coefficients with a flat or conjugate prior, and take the SVD of what is left."""
    conjugate, independent = model.prior.conjugate, model.prior.independent
    order = np.concatenate([model.prior.flat, conjugate.columns, independent.columns])
    count, free = len(order), len(order) - len(independent.columns)
    pseudo_rows = np.zeros((len(conjugate.columns), count + 1))
    pseudo_rows[:, conjugate.columns], pseudo_rows[:, -1] = conjugate.root, conjugate.root @ conjugate.mean
    with_response = np.append(order, count)
    rounding = model.rounding[with_response]
    rounding[:free] = 0.0
    echelon = reduce_to_echelon(np.vstack([model.r, pseudo_rows])[:, with_response], rounding)
    r, rank = echelon.r, int(np.sum(echelon.pivots < count))

    spread = independent.spread
    left, singular, right = graded_svd(r[free:rank, free:-1] @ spread)
    free_inverse = inverse_triangle(r[:free, :free])
    basis, inverse_basis = np.zeros((count, count)), np.zeros((count, count))
    basis[:free, :free], basis[free:, free:] = free_inverse, spread @ right
    basis[:free, free:] = -free_inverse @ (r[:free, free:-1] @ basis[free:, free:])
    inverse_basis[:free], inverse_basis[free:, free:] = r[:free, :-1], right.T @ independent.root

    def padded(values: FloatArray, start: int) -> FloatArray:
        return np.concatenate([np.zeros(start), values, np.zeros(count - start - len(values))])

    back = np.argsort(order)
    observations = model.data.observations + len(conjugate.columns)
    log_volume = conjugate.log_determinant - np.log(np.abs(np.diagonal(r)[:free])).sum()
    return Rotation(
        offset=padded(solve_triangle(r[:free, :free], r[:free, -1]), 0)[back],
        basis=basis[back],
        inverse_basis=inverse_basis[:, back],
        singular=padded(np.concatenate([np.ones(free), singular]), 0),
        observed=padded(left.T @ r[free:rank, -1], free),
        prior_mean=padded(inverse_basis[free:, free:] @ independent.mean, free),
        free=free,
        contested=rank - free,
        residual_sum=float(np.sum(r[rank:, -1] ** 2)),
        observations=observations,
        log_constant=log_volume
        + (model.data.log_weights - (observations - free) * math.log(2 * math.pi)) / 2,
    )
