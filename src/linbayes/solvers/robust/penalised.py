"""Robust intervals beside smooths: the penalised estimate, with its sandwich and its bias.

Weighing the penalty against the sandwich itself would chase the noise in that: with 8 clusters, 95% bands then cover
60 to 75% of the time. So it is weighed against independent errors, whose variance is the one that matches the
sandwich on average over the penalised columns.
"""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.model.model import Model
from linbayes.solvers.robust.estimate import RobustEstimate


@dataclass(frozen=True, kw_only=True)
class PenalisedEstimate(RobustEstimate):
    bias: FloatArray
    """A root of the covariance, under the smooths' prior, of what the penalty takes from the true coefficients."""
    working_root: FloatArray
    """A root of the posterior covariance under those independent errors."""

    @classmethod
    def of(cls, plain: RobustEstimate, model: Model, variance: float) -> "PenalisedEstimate":
        """From the least-squares estimate. `variance` is that of the residuals."""
        columns, size = model.prior.penalised, len(plain.basis)
        sds = np.concatenate([np.full(len(each.columns), each.sd) for each in model.smooths])
        unit = inverse_triangle(triangle(plain.basis[columns].T)).T
        sigma = np.linalg.norm(unit @ plain.covariance_root(variance)[columns]) / len(columns) ** 0.5
        penalty = sigma * plain.basis[columns] / sds[:, None]
        root = inverse_triangle(triangle(np.vstack([np.eye(size), penalty])))
        basis = plain.basis @ root @ root.T
        bias = sigma * basis @ penalty.T
        coefficients = plain.coefficients - bias @ (plain.coefficients[columns] / sds)
        return cls(
            coefficients,
            basis,
            plain.sandwiches,
            plain.stand_ins,
            bias=bias,
            working_root=sigma * plain.basis @ root,
        )

    def spread(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The degrees of freedom stay those of the sandwich, since the bias rests on the same residuals."""
        error, degrees = super().spread(weights)
        return np.hypot(error, np.linalg.norm(weights @ self.bias, axis=1)), degrees

    def covariance_root(self, variance: float) -> FloatArray:
        return triangle(np.hstack([super().covariance_root(variance), self.bias]).T).T
