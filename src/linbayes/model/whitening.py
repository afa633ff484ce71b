"""Coordinates theta in which the columns are orthogonal, whatever their units and offsets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.model.blocks import NormalBlock
from linbayes.model.model import Model
from linbayes.model.rotation import Rotation


@dataclass(frozen=True)
class Whitening:
    """The working coefficients are `origin + rotation.basis @ theta`.

    The origin is a level line through the middle of the response. The rotation's own origin is least squares, which
    one wild response can take so far away that the other rows lose their digits.
    """

    model: Model
    rotation: Rotation

    @cached_property
    def origin(self) -> FloatArray:
        origin = np.zeros(len(self.model.names))
        origin[:1] = self.model.data.factor.shift[-1] * self.model.has_intercept
        return origin

    @cached_property
    def independent(self) -> FloatArray:
        """The independent prior as rows [z y] whose residuals are standard normal."""
        return self._prior_rows(self.model.prior.independent)

    @cached_property
    def conjugate(self) -> FloatArray:
        """The conjugate prior as rows [z y] whose residuals are normal with variance sigma2."""
        return self._prior_rows(self.model.prior.conjugate)

    @cached_property
    def transform(self) -> FloatArray:
        """From rows of [1 X y], less the factor's shift, to rows [z y]."""
        shift = self.model.data.factor.shift
        transform = np.zeros((len(shift), len(self.origin) + 1))
        transform[self.model.matrix_columns, :-1], transform[-1, -1] = self.basis, 1.0
        transform[0] += shift @ transform
        transform[0, -1] -= self.origin.sum()
        return transform

    def shifted(self, matrix: FloatArray, weights: FloatArray | None) -> FloatArray:
        """Rows of [1 X y], overwritten to be ready for `transform`."""
        matrix -= self.model.data.factor.shift
        if weights is not None:
            matrix *= np.sqrt(weights)[:, None]
        return matrix

    def rows(self, matrix: FloatArray, weights: FloatArray | None) -> FloatArray:
        """Rows of [1 X y], which are overwritten, as rows [z y]."""
        return self.shifted(matrix, weights) @ self.transform

    def log_volume(self, u: FloatArray) -> FloatArray:
        """The log of the volume of theta's posterior given log(sigma2), under normal errors."""
        free = self.rotation.free
        value = free * u / 2
        if self.rotation.contested:
            value -= np.log1p(self.rotation.conflict[0] ** 2 * np.exp(-u)[..., None]).sum(axis=-1) / 2
        return value

    @cached_property
    def basis(self) -> FloatArray:
        """What each theta adds to the coefficients on the original scale."""
        return self.model.coordinates.to_original(self.rotation.basis)

    def coefficients(self, theta: FloatArray) -> FloatArray:
        """On the original scale, from theta of shape (theta, any)."""
        return self.basis @ theta + self.origin[:, None]

    def theta(self, coefficients: FloatArray) -> FloatArray:
        """The inverse of `coefficients`, for one point."""
        return self.rotation.inverse_basis @ (
            self.model.coordinates.from_original(coefficients) - self.origin
        )

    def _prior_rows(self, block: NormalBlock) -> FloatArray:
        mean = block.mean - self.origin[block.columns]
        return block.root @ np.column_stack([self.rotation.basis[block.columns], mean])


def contrast(theta: FloatArray) -> FloatArray:
    """[-theta 1], whose product with a row is its residual."""
    return np.concatenate([-theta, np.ones((*theta.shape[:-1], 1))], axis=-1)
