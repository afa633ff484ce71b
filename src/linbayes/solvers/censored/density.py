"""The posterior with the censored responses integrated out, in Olsen's (1978) coordinates.

A state is (-theta h, h) with h = 1 / sigma, and then w, the cube root of nu - 1, where that is estimated. A whitened
row [z y] times the first part is its standardized residual, so under normal errors the log likelihood is concave.
Arrays of states have shape (state, coordinate).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.likelihoods.censored import degrees, log_chance
from linbayes.likelihoods.protocol import Likelihood
from linbayes.likelihoods.student import NU, StudentT, log_t_constant
from linbayes.model.noise import log_noise_prior
from linbayes.model.rowwise import runs
from linbayes.model.whitening import Whitening, contrast
from linbayes.samplers.differences import slope_and_curvature


@dataclass(frozen=True)
class Rows:
    """Whitened rows [z y], and how many observations each stands for."""

    values: FloatArray
    counts: FloatArray

    def __len__(self) -> int:
        return len(self.counts)

    def runs(self, values_per_row: int) -> Iterator[tuple[FloatArray, FloatArray]]:
        return ((self.values[run], self.counts[run]) for run in runs(len(self), 4 * values_per_row))


@dataclass(frozen=True)
class CensoredDensity:
    """Theta is measured from `origin`, a rough fit, which has been taken off the rows' responses."""

    whitening: Whitening
    errors: Likelihood
    origin: FloatArray
    observed: Rows
    """The uncensored rows. Under normal errors their triangular factor will do."""
    uncensored: float
    censored: Rows
    """With the limit for y, and the sign changed where that is an upper one."""

    @property
    def size(self) -> int:
        """The number of coefficients, which is the place of h in a state."""
        return len(self.origin)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.whitening.model.names, SIGMA2.name, *(each.name for each in self.errors.parameters))

    @cached_property
    def priors(self) -> list[FloatArray]:
        """The rows of the independent prior, and those of the conjugate one."""
        blocks = self.whitening.independent, self.whitening.conjugate
        return [np.column_stack([rows[:, :-1], rows @ contrast(self.origin)]) for rows in blocks]

    def recentred(self, theta: FloatArray) -> "CensoredDensity":
        """The same with its origin moved by theta. The rows are overwritten."""
        for rows in self.observed.values, self.censored.values:
            rows[:, -1] = rows @ contrast(theta)
        return replace(self, origin=self.origin + theta)

    def nu(self, states: FloatArray) -> Any:
        return degrees(self.errors, {NU.name: 1 + states[..., -1] ** 3} if self.errors.parameters else {})

    def parameters(self, states: FloatArray) -> FloatArray:
        """States on the original scale, with shape (parameter, state)."""
        size, h = self.size, states[:, self.size]
        theta = self.origin[:, None] - states[:, :size].T / h
        return np.vstack([self.whitening.coefficients(theta), h**-2.0, 1 + states[:, size + 1 :].T ** 3])

    def state(self, parameters: FloatArray) -> FloatArray:
        """The inverse of `parameters`, for one point."""
        coefficients, v, nu = np.split(parameters, [self.size, self.size + 1])
        theta = self.whitening.theta(coefficients) - self.origin
        return np.append(contrast(theta) / np.sqrt(v), np.cbrt(nu - 1))

    def log_density(self, states: FloatArray) -> FloatArray:
        """Up to a constant, and minus infinity outside the range of h and w."""
        contrasts, h = states[:, : self.size + 1].T, states[:, self.size]
        with np.errstate(all="ignore"):
            nu, value = self.nu(states), self.scale_term(np.log(h))
            for rows, counts in self.observed.runs(len(states)):
                squares = np.square(rows @ contrasts)
                value -= (
                    counts @ squares / 2 if nu is None else counts @ np.log1p(squares / nu) * (nu + 1) / 2
                )
            for rows, counts in self.censored.runs(len(states)):
                value += counts @ log_chance(rows @ contrasts, nu)
            for rows, unit in zip(self.priors, (h, np.ones(1)), strict=True):
                if len(rows):
                    value -= np.square(rows @ contrasts / unit).sum(axis=0) / 2
            if isinstance(self.errors, StudentT) and self.errors.df is None:
                shape, rate = self.errors.shape_and_rate
                value += self.uncensored * log_t_constant(nu) + (shape - 1) * np.log(nu) - rate * nu
                value += 2 * np.log(states[:, -1])
        return np.where(np.isfinite(value), value, -np.inf)

    def scale_term(self, log_h: FloatArray) -> FloatArray:
        """The part of the log density that depends on h alone, with the Jacobian of the coordinates."""
        power = self.uncensored + len(self.whitening.conjugate) - self.size - 1
        return power * log_h + log_noise_prior(-2 * log_h, self.whitening.model.noise.terms)

    def log_volume(self, log_h: FloatArray) -> FloatArray:
        """About the log of the volume of the posterior given h. It is constant under the flat prior."""
        return self.whitening.log_volume(-2 * log_h) + self.size * log_h

    def height(self, states: FloatArray) -> FloatArray:
        """The log density and `log_volume`, whose top lies amid the bulk of the posterior."""
        with np.errstate(all="ignore"):
            value = self.log_density(states) + self.log_volume(np.log(states[:, self.size]))
        return np.where(np.isfinite(value), value, -np.inf)

    def derivatives(self, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The gradient and Hessian of the height. Those in w are by central differences."""
        gradient, hessian = self._derivatives_given_nu(state)
        if not self.errors.parameters:
            return gradient, hessian
        step, states = state[-1] / 1000, np.tile(state, (3, 1))
        states[:, -1] += [-step, 0.0, step]
        below, middle, above = self.height(states)
        mixed = (self._derivatives_given_nu(states[2])[0] - gradient)[:, None] / step
        curvature = np.array([[above - 2 * middle + below]]) / step**2
        slope = (above - below) / (2 * step)
        return np.append(gradient, slope), np.block([[hessian, mixed], [mixed.T, curvature]])

    def _derivatives_given_nu(self, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        point, h, nu = state[: self.size + 1], state[self.size], self.nu(state)
        independent, conjugate = (rows.T @ rows for rows in self.priors)
        hessian = -conjugate - independent / h**2
        gradient, pull = hessian @ point, independent @ point
        for part in self.observed, self.censored:
            for rows, counts in part.runs(len(point)):
                z = rows @ point
                # The first two derivatives of the errors' log density, and from those of the log chance.
                weight = 1.0 if nu is None else (nu + 1) / (nu + z**2)
                first, second = -weight * z, -1.0 if nu is None else weight * (z**2 - nu) / (z**2 + nu)
                if part is self.censored:
                    hazard = np.exp(self.errors.log_density(z.copy(), {NU.name: nu}) - log_chance(z, nu))
                    first, second = hazard, hazard * (first - hazard)
                gradient += (counts * first) @ rows
                hessian += (rows.T * (counts * second)) @ rows
        slope, bend = slope_and_curvature(lambda x: self.scale_term(x) + self.log_volume(x), np.log(h))
        gradient[-1] += slope / h + pull @ point / h**3
        hessian[-1] += 2 * pull / h**3
        hessian[:, -1] += 2 * pull / h**3
        hessian[-1, -1] += (bend - slope) / h**2 - 3 * pull @ point / h**4
        return gradient, hessian
