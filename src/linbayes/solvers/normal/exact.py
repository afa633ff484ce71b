"""The exact posterior of a model with normal errors, by one quadrature over log(sigma2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import fdtrc

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import PriorError
from linbayes.core.priors import Jeffreys
from linbayes.core.threads import single_threaded_blas
from linbayes.linalg.factor import triangle
from linbayes.model.building import too_few_rows
from linbayes.model.model import Model
from linbayes.model.noise import LEAST_TAIL_INDEX, log_noise_prior
from linbayes.model.rotation import Rotation, rotate
from linbayes.model.rowwise import on_matrix
from linbayes.posterior.joint import ZeroTail
from linbayes.posterior.mixtures import NormalMixtures
from linbayes.solvers.normal.quadrature import Quadrature, integrate
from linbayes.solvers.normal.variance import VarianceMarginal

_DRAW_BLOCK_VALUES = 100_000


@dataclass(frozen=True)
class ExactSolution:
    """Given sigma2, the coefficients on the original scale are `offset + basis @ theta`."""

    model: Model
    rotation: Rotation
    quadrature: Quadrature

    @cached_property
    def offset(self) -> FloatArray:
        return self.model.coordinates.to_original(self.rotation.offset)

    @cached_property
    def basis(self) -> FloatArray:
        return self.model.coordinates.to_original(self.rotation.basis)

    @cached_property
    def variance(self) -> VarianceMarginal:
        """The marginal of sigma2."""
        return VarianceMarginal(partial(_log_density, self.model, self.rotation), self.quadrature)

    @cached_property
    def coefficients(self) -> NormalMixtures:
        """The marginals of the coefficients."""
        with single_threaded_blas(len(self.offset)):
            return self._mixtures(self.offset, self.basis)

    @property
    def log_marginal_likelihood(self) -> float | None:
        """`None` under an improper prior, whose constant is arbitrary."""
        constant = self.model.noise.log_constant
        if constant is None or self.model.prior.flat.size:
            return None
        return self.quadrature.log_integral + self.rotation.log_constant + constant

    def loadings(self, theta: FloatArray, basis: FloatArray) -> FloatArray:
        """On the columns of [1 X]: the coefficients at `theta`, and then each column of `basis`.

        The sum is taken in centred coordinates, where a Unix time and a large response cannot multiply their rounding.
        """
        centre = self.model.coordinates.to_original(self.rotation.offset + self.rotation.basis @ theta)
        return on_matrix(self.model, np.column_stack([centre, basis]))

    def combinations(self, weights: FloatArray, constants: FloatArray | float = 0.0) -> NormalMixtures:
        """The marginals of `weights @ coefficients + constants`, for weights of shape (any, coefficient)."""
        return self._mixtures(weights @ self.offset + constants, weights @ self.basis)

    def zero_tail(self, places: Sequence[int]) -> ZeroTail | None:
        """For those coefficients, if the priors are flat or conjugate, so that they are multivariate t."""
        rotation = self.rotation
        if rotation.free < len(self.offset) or not isinstance(self.model.noise.declared, Jeffreys):
            return None
        degrees = float(rotation.observations - rotation.free)
        distances = np.linalg.solve(triangle(self.basis[places].T).T, self.offset[places])
        f = float(distances @ distances / len(places) / (rotation.residual_sum / degrees))
        method = "exact" if self.model.has_priors else "exact, and equal to the F test"
        return ZeroTail(float(fdtrc(len(places), degrees, f)), method, f, degrees)

    def parameters(self, theta: FloatArray, v: FloatArray) -> FloatArray:
        """The coefficients and sigma2, of shape (parameter, draw), from theta of shape (draw, theta)."""
        values = np.empty((len(self.offset) + 1, len(v)))
        np.matmul(self.basis, theta.T, out=values[:-1])
        values[:-1] += self.offset[:, None]
        values[-1] = v
        return values

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Independent draws of the coefficients and sigma2, of shape (parameter, draw)."""
        size = len(self.offset)
        draws, block = np.empty((size + 1, count)), max(256, _DRAW_BLOCK_VALUES // (size + 1))
        for start in range(0, count, block):
            n = min(block, count - start)
            v = self.variance.draw(n, rng)
            theta = self.rotation.draw(v, rng.standard_normal((n, size)))
            draws[:, start : start + n] = self.parameters(theta, v)
        return draws

    def _mixtures(self, offset: FloatArray, loadings: FloatArray) -> NormalMixtures:
        quadrature, free = self.quadrature, self.rotation.free
        weights, v = quadrature.weights, np.exp(quadrature.nodes)
        # Only the free thetas widen without bound as sigma2 grows, so only they can cost a moment.
        free_loading = np.einsum("ij,ij->i", loadings[:, :free], loadings[:, :free])
        mean_v = quadrature.tilted_weights(1) @ v if quadrature.tail_index > 1 else np.nan
        variance = np.where(free_loading > 0, free_loading * mean_v, 0.0)
        typical_v = v[weights.argmax()]
        if free == loadings.shape[1]:
            location, scale = offset, np.sqrt(free_loading * typical_v)
            centres, widths = np.zeros((1, len(v))), np.sqrt(v / typical_v)[None]
        else:
            means, variances = (part[:, free:] for part in self.rotation.conditional(v))
            average = weights @ means
            location = offset + loadings[:, free:] @ average
            centres, widths = loadings[:, free:] @ (means - average).T, loadings[:, free:] ** 2 @ variances.T
            variance += (widths + centres**2) @ weights
            widths = np.sqrt(widths + np.outer(free_loading, v))
            scale = widths[:, weights.argmax()]
            unit = np.where(scale > 0, scale, 1.0)[:, None]
            centres, widths = centres / unit, np.where(widths > 0, widths / unit, 1.0)
        mean = np.where((free_loading > 0) & (quadrature.tail_index <= 0.5), np.nan, location)
        symmetric = not centres.any()
        return NormalMixtures(mean, np.sqrt(variance), location, scale, centres, widths, weights, symmetric)


def exact_solution(model: Model, rotation: Rotation | None = None) -> ExactSolution | None:
    """The posterior under flat and normal priors, or the reason why it is improper.

    `None` stands for a perfect fit under the default priors, whose posterior is a single point.
    """
    with single_threaded_blas(len(model.names)):
        rotation, noise = rotation or rotate(model), model.noise
    spare_observations = rotation.observations - rotation.free
    tail_index = noise.tail_index + spare_observations / 2
    if tail_index < LEAST_TAIL_INDEX:
        raise too_few_rows("flat", len(model.prior.flat), model.data.observations)
    unbounded = not noise.terms.scale and noise.terms.shape + rotation.residual_df / 2 >= 0
    if unbounded and not rotation.residual_sum:
        if isinstance(noise.declared, Jeffreys) and rotation.free == len(model.names):
            return None
        raise PriorError(
            f"The columns can fit the response exactly, so under the noise prior {noise.declared.name} the "
            "posterior is improper: it piles up at sigma2 = 0. Use the noise prior inverse_gamma, or a conjugate "
            "prior on the coefficients."
        )
    singular, gap = rotation.conflict
    sums = rotation.residual_sum + np.array([0.0, gap @ gap])
    sizes = np.concatenate([sums, sums / rotation.observations, singular**2])
    landmarks = np.append(np.log(sizes[sizes > 0]), noise.landmarks)
    sharpness = spare_observations / 2 + abs(noise.terms.shape) + 1
    quadrature = integrate(lambda u: _log_density(model, rotation, u), landmarks, tail_index, sharpness)
    return ExactSolution(model, rotation, quadrature)


def _log_density(model: Model, rotation: Rotation, u: FloatArray) -> FloatArray:
    return rotation.log_likelihood(u) + log_noise_prior(u, model.noise.terms)
