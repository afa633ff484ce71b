"""The posterior under Student-t errors, with the latent weights integrated out.

A state is (theta, u) or (theta, u, w): the whitened coefficients, u = log(sigma2), and w, the cube root of
nu - 1. The posterior of nu is much like a gamma distribution, which a cube root makes nearly normal.
Arrays of states have shape (state, coordinate).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.core.threads import map_in_order
from linbayes.likelihoods.student import NU, StudentT, log_t_constant
from linbayes.model.noise import log_noise_prior
from linbayes.model.whitening import Whitening, contrast

# Above this, 1 + r^2 / (nu sigma2) keeps too few digits of its second term.
LARGEST_NU_FOR_PRODUCTS = 1e6
_ROWS_IN_A_PRODUCT = 64
_STATES_AT_ONCE = 256
_CACHED_VALUES = 65_536
_LARGE_WORK = 1e8
# A basis whose logs of scales span more than this would magnify the rounding of cross-products, so rows take it first.
_MILD_BASIS = 5.0


@dataclass(frozen=True)
class StudentDensity:
    """Each of `rows` is [z y], whitened and times the root of its precision: its residual is y - z @ theta."""

    whitening: Whitening
    errors: StudentT
    rows: FloatArray
    counts: FloatArray | None
    sparse: Any = None
    """Where the design is mostly zeros: a sparse matrix whose product with `whitening.transform` is `rows`."""

    @property
    def size(self) -> int:
        """The number of coefficients, which is the place of u in a state."""
        return self.rows.shape[1] - 1

    @property
    def is_large(self) -> bool:
        """Whether its cross-products are worth threads."""
        return len(self.rows) * self.size**2 > _LARGE_WORK

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.whitening.model.names, SIGMA2.name, *[NU.name] * (self.errors.df is None))

    @property
    def observations(self) -> float:
        return self.whitening.model.data.observations

    @cached_property
    def copies(self) -> FloatArray:
        """How many observations each row stands for."""
        return np.ones(len(self.rows)) if self.counts is None else self.counts

    def nu(self, states: FloatArray) -> FloatArray:
        df = self.errors.df
        return 1 + states[..., -1] ** 3 if df is None else np.full(states.shape[:-1], df)

    def parameters(self, states: FloatArray) -> FloatArray:
        """States on the original scale, with shape (parameter, state)."""
        values = np.empty(states.shape[::-1])
        values[: self.size] = self.whitening.coefficients(states[:, : self.size].T)
        values[self.size], values[self.size + 1 :] = np.exp(states[:, self.size]), self.nu(states)
        return values

    def state(self, parameters: FloatArray) -> FloatArray:
        """The inverse of `parameters`, for one point."""
        coefficients, v, nu = np.split(parameters, [self.size, self.size + 1])
        return np.concatenate([self.whitening.theta(coefficients), np.log(v), np.cbrt(nu - 1)])

    def log_density(self, states: FloatArray) -> FloatArray:
        """Up to a constant, and minus infinity beyond the range of a float."""
        with np.errstate(all="ignore"):
            theta, u, nu = states[:, : self.size], states[:, self.size], self.nu(states)
            contrasts, precision = contrast(theta), np.exp(-u)
            scaled = contrasts * np.sqrt(precision / nu)[:, None]
            kernels = [self._kernel(scaled[span], nu[span].max()) for span in spans(len(u), _STATES_AT_ONCE)]
            value = self.noise_term(u) - (nu + 1) / 2 * np.concatenate(kernels)
            for rows, weight in (self.whitening.independent, 1.0), (self.whitening.conjugate, precision):
                if len(rows):
                    value -= weight * np.square(rows @ contrasts.T).sum(axis=0) / 2
            if self.errors.df is None:
                value += self.nu_term(nu) + 2 * np.log(states[:, -1])
        return np.where(np.isfinite(value), value, -np.inf)

    def log_volume(self, states: FloatArray) -> FloatArray:
        """About the log of the volume of theta's posterior given u and w."""
        return self.whitening.log_volume(states[..., self.size] + log_inefficiency(self.nu(states)))

    def height(self, states: FloatArray) -> FloatArray:
        """The log density and `log_volume`, whose top lies amid the bulk of the posterior.

        At the top of the density itself sigma2 is too small, as a variance is that divides by N and not N - K.
        """
        with np.errstate(all="ignore"):
            value = self.log_density(states) + self.log_volume(states)
        return np.where(np.isfinite(value), value, -np.inf)

    def products(self, weights: FloatArray, basis: FloatArray | None = None) -> FloatArray:
        """The cross-products of z, or of `z @ basis`, under weights of either sign."""
        if basis is not None and self.size and np.ptp(np.log(np.abs(np.diagonal(basis)))) < _MILD_BASIS:
            return basis.T @ self.products(weights) @ basis
        if basis is None and self.sparse is not None:
            transform = self.whitening.transform[:, :-1]
            return transform.T @ (((self.sparse.T * weights) @ self.sparse) @ transform)

        def part(span: slice) -> FloatArray:
            z = self.rows[span, :-1] if basis is None else self.rows[span, :-1] @ basis
            scaled = z * np.sqrt(np.abs(weights[span, None]))
            negative = scaled[weights[span] < 0]
            return scaled.T @ scaled - 2 * (negative.T @ negative)

        step = max(256, self.size, _CACHED_VALUES // (self.size + 1))
        return np.asarray(sum((map_in_order if self.is_large else map)(part, spans(len(weights), step))))

    def noise_term(self, u: FloatArray) -> FloatArray:
        """The part of the log density that depends on u alone."""
        observations = self.observations + len(self.whitening.conjugate)
        return log_noise_prior(u, self.whitening.model.noise.terms) - observations * u / 2

    def nu_term(self, nu: FloatArray) -> FloatArray:
        """The part of the log density that depends on nu alone, without the Jacobian of w."""
        shape, rate = self.errors.shape_and_rate
        return self.observations * log_t_constant(nu) + (shape - 1) * np.log(nu) - rate * nu

    def _kernel(self, contrasts: FloatArray, largest_nu: float) -> FloatArray:
        """The sum over the observations of log(1 + (row @ contrast)^2), for each contrast.

        Logarithms cost more than all the rest, so terms are multiplied together first where they can be.
        """
        count, columns = len(contrasts), np.ascontiguousarray(contrasts.T)
        step = _CACHED_VALUES // count // _ROWS_IN_A_PRODUCT * _ROWS_IN_A_PRODUCT
        whole = len(self.rows) // _ROWS_IN_A_PRODUCT * _ROWS_IN_A_PRODUCT
        multiply = self.counts is None and largest_nu < LARGEST_NU_FOR_PRODUCTS
        total, room = np.zeros(count), np.empty((min(step, len(self.rows)), count))
        if self.sparse is not None:
            columns, step = self.whitening.transform @ columns, 2 * step
        for span in [*spans(whole, step), *spans(len(self.rows), step, whole)]:
            if self.sparse is None:
                terms = np.matmul(self.rows[span], columns, out=room[: span.stop - span.start])
            else:
                terms = self.sparse[span] @ columns
            np.square(terms, out=terms)
            if not multiply:
                total += self.copies[span] @ np.log1p(terms, out=terms)
                continue
            terms += 1
            products = terms.reshape(min(len(terms), _ROWS_IN_A_PRODUCT), -1, count).prod(axis=0)
            logs = np.log(products).sum(axis=0)
            if (overflowed := np.isinf(logs)).any():
                logs[overflowed] = np.log(terms[:, overflowed]).sum(axis=0)
            total += logs
        return total


def log_inefficiency(nu: Any) -> Any:
    """A row says as much of theta as would one with normal errors and a log variance that is this much larger."""
    return np.log((nu + 3) / (nu + 1))


def spans(stop: int, step: int, start: int = 0) -> Iterator[slice]:
    """Consecutive slices of at most `step` places."""
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))
