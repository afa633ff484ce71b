"""The exact posterior of a model whose rows are normal given sigma2 and one more hyperparameter, h.

Given both, whitening the rows leaves a plain regression, whose coefficients are normal and integrate out. What is
left is a density over h and u = log(sigma2), or over h alone if sigma is fixed, which a lattice integrates.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.threads import single_threaded_blas
from linbayes.linalg.factor import triangle
from linbayes.model.blocks import NormalBlock, join_blocks
from linbayes.model.model import Model, variance_tail
from linbayes.model.noise import log_noise_prior
from linbayes.model.rowwise import runs
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.mixtures import NormalMixtures
from linbayes.solvers.groups.lattice import Function, Lattice, TooManyNodes, exponential_marginal, integrate

_MOST_NODES, _MOST_VALUES = 300_000, 200_000_000
# A moment is followed into the tail only if it exists by this margin.
_MOMENT_MARGIN = 0.2
_LARGEST_LOG = 1e10
LEAST_WEIGHT = 1e-11
"""Work on rows passes over lighter nodes, which matter only to the moments of the variances."""


class Covariance(Protocol):
    """The rows have covariance sigma2 V(h, u), apart from their weights. h ranges over all the real numbers."""

    def whitening(self, h: FloatArray, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each point, a matrix W such that `W @ model.r` is a factor of the whitened [X y]; and log det V."""

    def log_prior(self, h: FloatArray) -> FloatArray:
        """The density of h, with its constant."""

    def log_size(self, h: FloatArray) -> FloatArray:
        """The log of the variance that h stands for, or 0 if nothing grows with h."""

    def values(self, h: FloatArray) -> FloatArray:
        """The parameters that h stands for, with the points along the last axis."""

    def paths(self) -> list[FloatArray]:
        """Curves of shape (2, point) through (h, u), that between them pass near every mode."""

    @property
    def tail(self) -> float:
        """The posterior probability that the variance is above t falls as t to minus this power."""


@dataclass(frozen=True)
class Collapsed:
    """Points have shape (dimension, point): h, and then u unless sigma is fixed."""

    model: Model
    covariance: Covariance

    @cached_property
    def lattice(self) -> Lattice:
        starts = []
        for path in self.covariance.paths():
            path = path[: 1 if self.model.noise.known else 2]
            with np.errstate(all="ignore"):
                heights = np.concatenate([[-np.inf], np.fmax(self.log_density(path), -np.inf), [-np.inf]])
            starts.append(path[:, (heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])])
        h_power, u_power = (
            max(power for power in (0, 0.5, 1, most) if power <= max(tail - _MOMENT_MARGIN, 0))
            for tail, most in zip(self.tails, (1, 2), strict=True)
        )
        tilts = [lambda x: h_power * self.covariance.log_size(x[0]), lambda x: u_power * self.u(x)]
        return self._integrate(self.log_density, np.hstack(starts), tilts)

    @property
    def tails(self) -> tuple[float, float]:
        """Of the covariance's variance and of sigma2: the orders below which their moments exist."""
        return self.covariance.tail, variance_tail(self.model)

    @property
    def log_marginal_likelihood(self) -> float | None:
        """`None` under an improper prior on the coefficients or the noise."""
        model, data = self.model, self.model.data
        if model.noise.log_constant is None or model.prior.flat.size:
            return None
        constant = (data.log_weights - data.observations * math.log(2 * math.pi)) / 2
        constant += model.noise.log_constant + self.prior.log_determinant
        return self.lattice.log_integral + constant

    def h(self, points: FloatArray) -> FloatArray:
        return points[0]

    def u(self, points: FloatArray) -> FloatArray:
        known = self.model.noise.known
        return np.full(points.shape[1], math.log(known)) if known else points[1]

    @cached_property
    def prior(self) -> NormalBlock:
        """The normal priors on the coefficients, before `prior_widths` multiplies their SDs."""
        blocks = self.model.prior.conjugate, self.model.prior.independent
        return join_blocks(blocks, np.arange(len(self.model.names)))

    def prior_widths(self, h: FloatArray, u: FloatArray) -> FloatArray:
        """Of shape (point, row of the prior)."""
        widths = np.ones((len(u), len(self.prior.columns)))
        widths[:, : len(self.model.prior.conjugate.columns)] = np.exp(u / 2)[:, None]
        return widths

    def parameters(self, coefficients: FloatArray, points: FloatArray) -> FloatArray:
        """The coefficients, sigma2 unless it is fixed, and the hyperparameters, of shape (parameter, point)."""
        noise = [] if self.model.noise.known else [np.exp(self.u(points))]
        return np.vstack([coefficients, *noise, self.covariance.values(self.h(points))])

    def log_density(self, points: FloatArray) -> FloatArray:
        """Of the posterior, less a constant."""
        return np.concatenate([self.at(points[:, run])[0] for run in self._runs(points.shape[1])])

    def log_mean(self, log_function: Function) -> float:
        """The log of a positive function's posterior mean, on a lattice of its own. It may be infinite.

        Points are passed over where the function is NaN, or so large that rounding would decide the product.
        """

        def log_product(points: FloatArray) -> FloatArray:
            values = log_function(points)
            return np.where(values < _LARGEST_LOG, self.log_density(points) + values, -np.inf)

        try:
            lattice = self._integrate(log_product, self.lattice.nodes[:, [self.lattice.weights.argmax()]], [])
        except TooManyNodes:  # The product rises until it is cut off.
            return math.inf
        return lattice.log_integral - self.lattice.log_integral

    def conditional(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The working coefficients' mean (point, coefficient), and a root of their covariance, at each point."""
        count = len(self.model.names)
        means, roots = np.empty((points.shape[1], count)), np.empty((points.shape[1], count, count))
        with single_threaded_blas(count):
            for run in self._runs(len(means)):
                triangles = self.at(points[:, run])[1]
                roots[run] = np.linalg.inv(triangles[:, :-1, :-1])
                means[run] = self._centred[0] + (roots[run] @ triangles[:, :-1, -1:])[..., 0]
        return means, roots

    @cached_property
    def at_nodes(self) -> tuple[FloatArray, FloatArray]:
        return self.conditional(self.lattice.nodes)

    @property
    def components(self) -> tuple[FloatArray, ...]:
        """The nodes that matter to work on rows, their weights, and the coefficients' `conditional` there."""
        used = self.lattice.weights > LEAST_WEIGHT
        return (
            self.lattice.nodes[:, used],
            self.lattice.weights[used],
            *(each[used] for each in self.at_nodes),
        )

    def combinations(self, weights: FloatArray, constant: float = 0.0) -> NormalMixtures:
        """The marginals of `weights @ coefficients + constant`, on the original scale."""
        loads, (means, roots) = weights @ self._to_original, self.at_nodes
        with single_threaded_blas(len(loads)):
            variances = np.vstack(
                [np.square(loads @ roots[run]).sum(axis=2) for run in self._runs(len(roots))]
            )
        orders = np.full(len(loads), np.inf)
        for dimension, tail in enumerate(self.tails[: len(self.lattice.axes)]):
            if tail <= 1:  # Only what widens without bound as a variance grows can lose a moment by it.
                far = np.repeat(self.lattice.nodes[:, [self.lattice.weights.argmax()]], 2, axis=1)
                far[dimension] = self.lattice.span(dimension)[1] + np.arange(2)
                near, further = np.square(loads @ self.conditional(far)[1]).sum(axis=2)
                orders = np.minimum(orders, np.where(further > 2 * near, 2 * tail, np.inf))
        return normal_mixtures(loads @ means.T + constant, variances.T, self.lattice.weights, orders)

    @cached_property
    def variance(self) -> Marginals:
        """The marginal of sigma2."""
        lattice = self.lattice
        return exponential_marginal(
            lattice.log_marginal(1), lattice.span(1), lattice.steps[1] / 2, self.tails[1]
        )

    def draw(self, count: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Independent draws of the coefficients, of shape (coefficient, draw), and the points that they go with."""
        points: list[FloatArray] = []
        coefficients, size = [], next(self._runs(count)).stop
        while (missing := count - sum(each.shape[1] for each in points)) > 0:
            tried, floors = self.lattice.proposals(min(2 * missing + 16, size), rng)
            heights, triangles = self.at(tried)
            kept = np.flatnonzero(heights > floors)[:missing]
            coefficients.append(self.draw_given(triangles[kept], rng))
            points.append(tried[:, kept])
        return np.hstack(coefficients), np.hstack(points)

    def draw_given(self, triangles: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One draw of the coefficients for each factor that `at` gave, with shape (coefficient, draw)."""
        sides = triangles[:, :-1, -1:] + rng.standard_normal((len(triangles), len(self.model.names), 1))
        return (
            self._to_original @ (self._centred[0] + np.linalg.solve(triangles[:, :-1, :-1], sides)[..., 0]).T
        )

    @cached_property
    def _to_original(self) -> FloatArray:
        return self.model.coordinates.to_original(np.eye(len(self.model.names)))

    @cached_property
    def _centred(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Rough coefficients, and the rows of the data and of the prior with those taken from y, to keep its digits."""
        model, block = self.model, self.prior
        count = len(model.names)
        prior = np.zeros((max(len(block.columns), count + 1 - len(model.r)), count + 1))
        prior[: len(block.columns), block.columns] = block.root
        prior[: len(block.columns), -1] = block.root @ block.mean
        both = triangle(np.vstack([model.r / (model.data.response_sd or 1.0), prior]))
        change = np.eye(count + 1)
        change[:-1, -1] = -np.linalg.solve(both[:-1, :-1], both[:-1, -1])
        change[model.prior.penalised, -1] = 0.0  # Where an SD is near 0, it is 0 that keeps the digits.
        return -change[:-1, -1], model.r @ change, prior @ change

    def at(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The log density, and the triangular factor of the whitened rows together with the prior's."""
        (_, r, prior), h, u = self._centred, self.h(points), self.u(points)
        with np.errstate(all="ignore"):  # A proposal's tails may overflow.
            (whitening, log_determinant), widths = self.covariance.whitening(h, u), self.prior_widths(h, u)
            rows = np.empty((len(h), len(r) + len(prior), r.shape[1]))
            rows[:, : len(r)], rows[:, len(r) :] = whitening @ r * np.exp(-u / 2)[:, None, None], prior
            rows[:, len(r) : len(r) + widths.shape[1]] /= widths[:, :, None]
            triangles = np.asarray(np.linalg.qr(rows, mode="r"))
            pivots = np.abs(np.diagonal(triangles, axis1=1, axis2=2))
            deviance = self.model.data.observations * u + log_determinant + pivots[:, -1] ** 2
            log_prior = self.covariance.log_prior(h) + log_noise_prior(u, self.model.noise.terms)
            heights = (
                log_prior - deviance / 2 - np.log(pivots[:, :-1]).sum(axis=1) - np.log(widths).sum(axis=1)
            )
        return np.where(np.isfinite(heights), heights, -np.inf), triangles

    def _runs(self, points: int) -> Iterator[slice]:
        return runs(points, self.model.r.shape[1] ** 2)

    def _integrate(self, log_density: Function, starts: FloatArray, tilts: Sequence[Function]) -> Lattice:
        most = min(_MOST_NODES, _MOST_VALUES // self.model.r.shape[1] ** 2)
        return integrate(log_density, starts, tilts, most)


def normal_mixtures(
    means: FloatArray, variances: FloatArray, weights: FloatArray, orders: FloatArray | float = math.inf
) -> NormalMixtures:
    """From components of shape (distribution, component). Only moments below the `orders` exist."""
    mean = means @ weights
    centres = means - mean[:, None]
    sd = np.sqrt((variances + centres**2) @ weights)
    # The far tails matter to the moments alone, and a heavy one makes the SD a poor unit.
    used, scale = weights > 1e-9, np.sqrt(variances[:, weights.argmax()])
    unit = np.where(scale > 0, scale, 1.0)[:, None]
    widths = np.where(scale[:, None] > 0, np.sqrt(variances[:, used]) / unit, 1.0)
    moments = np.where(orders > 1, mean, np.nan), np.where(orders > 2, sd, np.nan)
    shares = weights[used] / weights[used].sum()
    return NormalMixtures(*moments, mean, scale, centres[:, used] / unit, widths, shares, symmetric=False)
