"""Exact leave-one-out densities, from 1 / p(y_i | y_-i) = E[1 / p(y_i | y_-i, sigma2) | y].

Given sigma2 = v, a row with residual e and leverage h is predicted by the others with the error e / (1 - h) and
the variance v / (1 - h). The mean over v is a closed form, or a quadrature that covers the posterior without
the row. docs/checking-and-comparing.md has the equations.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, polygamma

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.design.matrix import DesignRows
from linbayes.model.noise import NoisePrior, log_noise_prior
from linbayes.model.rotation import Rotation
from linbayes.model.rowwise import column_squares, runs
from linbayes.posterior.scoring import ROUNDING, Densities, Scorer
from linbayes.solvers.normal.exact import ExactSolution
from linbayes.solvers.normal.quadrature import LogDensity, Quadrature, integrate

# What is left of a sum of squares is 0 if it is less than this share of the whole.
_NOTHING_LEFT = 1e-13
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
# A Gauss rule of this size follows a shift of the posterior by this many SDs to about 1e-8.
_GAUSS_SIZE, _GAUSS_REACH = 5, 0.4
# Within this span of log(sigma2) a posterior has one peak, as that rule needs.
_ONE_PEAK = 1.5
_LARGEST_SHARE = 0.5
_NEGLIGIBLE = 32.0


class _Rows(NamedTuple):
    """Rows scaled to weight 1: under least squares their residuals and 1 - leverage, and their loads on the
    contested thetas, with shape (theta, row)."""

    residual: FloatArray
    slack: FloatArray
    loads: FloatArray

    def at(self, rows: slice | np.ndarray) -> "_Rows":
        return _Rows(self.residual[rows], self.slack[rows], self.loads[:, rows])


class _Nodes(NamedTuple):
    u: FloatArray
    log_weights: FloatArray


@dataclass(frozen=True)
class ExactLeftOut(Scorer):
    rotation: Rotation
    noise: NoisePrior
    quadrature: Quadrature
    loadings: FloatArray
    """On the columns of [1 X y]: the least-squares residual, and then each theta that the data informs."""
    pulls: FloatArray
    """What the prior takes from the least-squares value of each contested theta, at the posterior mean."""
    mean_variance: float

    @classmethod
    def of(cls, solution: ExactSolution) -> "ExactLeftOut":
        rotation, quadrature = solution.rotation, solution.quadrature
        informed = slice(rotation.free + rotation.contested)
        basis = solution.basis[:, informed] / rotation.singular[informed]
        least_squares = np.zeros(len(rotation.singular))
        least_squares[informed] = rotation.observed[informed] / rotation.singular[informed]
        loadings = solution.loadings(least_squares, basis)
        loadings[0] *= -1
        response = np.append(1.0, np.zeros(basis.shape[1]))
        mean = quadrature.weights @ rotation.conditional(np.exp(quadrature.nodes))[0]
        pulls = (rotation.observed - rotation.singular * mean)[rotation.free : informed.stop]
        loadings = np.column_stack([loadings, response])
        return cls(rotation, solution.model.noise, quadrature, loadings, pulls, solution.variance.mean[0])

    @property
    def values_per_row(self) -> int:
        return len(self.loadings) + 10

    def densities(self, given: DesignRows) -> tuple[Densities, Columns]:
        loads, weights = self.loadings @ given.matrix.T, given.weights
        if weights is not None:
            loads *= np.sqrt(weights)
        rows = _Rows(loads[0], 1 - column_squares(loads[1:]), loads[1 + self.rotation.free :])
        if rows.slack.min(initial=1.0) < ROUNDING:
            alone = rows.slack < ROUNDING
            rows.slack[alone] = rows.residual[alone] = 0.0
        with np.errstate(all="ignore"):
            closed = self.noise.is_conjugate and not self.rotation.contested
            densities = self._in_closed_form(rows) if closed else self._by_quadrature(rows)
        squares = np.square(rows.residual + self.pulls @ rows.loads)
        at_mean = -(squares / self.mean_variance + math.log(2 * math.pi * self.mean_variance)) / 2
        if weights is not None:
            for values in (*densities[:3], at_mean):
                values += np.log(weights) / 2
        return densities, {"mean": densities.mean, "at_mean": at_mean}

    @property
    def _squares(self) -> float:
        """The residual sum of squares, with what an inverse-gamma prior adds to it."""
        return self.rotation.residual_sum + 2 * self.noise.terms.scale

    def _in_closed_form(self, rows: _Rows) -> Densities:
        """sigma2 is inverse-gamma with or without the row, so both predictive densities are Student's."""
        shape, squares = self.quadrature.tail_index, self._squares
        share, slack, leverage = rows.residual**2 / squares, rows.slack, 1 - rows.slack
        taken, constant = share / slack, -math.log(squares) / 2
        elpd = (shape - 0.5) * np.log1p(-taken) + np.log(slack) / 2 + (constant - betaln(shape - 0.5, 0.5))
        elpd[taken > 1 - _NOTHING_LEFT] = -np.inf
        wider = 1 + leverage
        lpd = -(shape + 0.5) * np.log1p(share / wider) - np.log(wider) / 2 + (constant - betaln(shape, 0.5))
        mean = (digamma(shape) - math.log(math.pi)) / 2 + constant - shape * share - leverage / 2
        variance = share * (shape * (share + 2 * leverage) - 1) + leverage**2 / 2 + polygamma(1, shape) / 4
        return Densities(elpd, lpd, mean, variance)

    def _by_quadrature(self, rows: _Rows) -> Densities:
        """By Cauchy and Schwarz, a row takes at most `share` of the sum of squares with it, whatever sigma2 is.

        That bounds how far the posterior moves, so most rows need few nodes, and a few need their own.
        """
        contested = column_squares(rows.loads)
        share = (rows.residual**2 / self._squares + contested) / rows.slack
        values, waiting = np.empty((4, len(share))), np.ones(len(share), dtype=bool)
        for limit, nodes in self._tiers:
            if (chosen := np.flatnonzero(waiting & (share <= limit))).size:
                waiting[chosen] = False
                for run in runs(len(chosen), 8 * len(nodes.u)):
                    values[:, chosen[run]] = self._on(nodes, rows.at(chosen[run]))
        posterior_nodes = _Nodes(self.quadrature.nodes, np.log(self.quadrature.weights))
        for row in np.flatnonzero(waiting):
            one = rows.at(slice(row, row + 1))
            values[:, row] = np.ravel(self._on(posterior_nodes, one))
            undefined = not rows.slack[row] and contested[row] < ROUNDING
            values[:2, row] = np.nan if undefined else self._without(one), self._twice(one)
        return Densities(*values)

    def _given(self, u: FloatArray, rows: _Rows) -> tuple[FloatArray, FloatArray]:
        """What the prior adds to each residual and to 1 - leverage, with shape (node, row)."""
        singular, gap = self.rotation.conflict
        pull = 1 / (1 + singular**2 * np.exp(-u)[:, None])
        return (pull * gap) @ rows.loads, pull @ rows.loads**2

    def _on(self, nodes: _Nodes, rows: _Rows) -> Densities:
        residual, slack = self._given(nodes.u, rows)
        residual += rows.residual
        slack += rows.slack
        u, log_weights, weights = nodes.u[:, None], nodes.log_weights[:, None], np.exp(nodes.log_weights)
        half_square, leverage = residual**2 * (np.exp(-u) / 2), 1 - slack
        elpd = -_log_sum(half_square / slack + (log_weights + u / 2), slack)
        lpd = _log_sum((log_weights - u / 2) - half_square / (1 + leverage), 1 + leverage)
        expected = -half_square - (u + leverage) / 2
        mean = weights @ expected
        variance = weights @ ((expected - mean) ** 2 + leverage * (leverage / 2 + 2 * half_square))
        return Densities(elpd - _LOG_ROOT_TWO_PI, lpd - _LOG_ROOT_TWO_PI, mean - _LOG_ROOT_TWO_PI, variance)

    def _without(self, row: _Rows) -> float:
        """The row's log density given the others.

        The row is taken out of the sum of squares first, which keeps the digits of what is left.
        """
        residual, slack, terms = float(row.residual[0]), float(row.slack[0]), self.noise.terms
        taken, whole = residual**2 / slack if slack else 0.0, self.rotation.residual_sum
        left = whole - taken if whole - taken > _NOTHING_LEFT * whole else 0.0
        # A prior's floor under sigma2 is no help if it is lower than what rounding hides.
        floorless = 2 * terms.scale <= _NOTHING_LEFT * whole
        if not left and floorless and terms.shape + (self.rotation.residual_df - bool(slack)) / 2 >= 0:
            return -math.inf
        rest = replace(self.rotation, residual_sum=left)

        def log_density(u: FloatArray) -> FloatArray:
            shift, more = (part[:, 0] for part in self._given(u, row))
            change = (shift * (2 * residual + shift) - taken * more) / (slack + more)
            own = change * np.exp(-u) + u - np.log(slack + more)
            return rest.log_likelihood(u) + log_noise_prior(u, terms) + own / 2

        return -self._log_mean(log_density, -0.5, left) - _LOG_ROOT_TWO_PI

    def _twice(self, row: _Rows) -> float:
        """The row's log density given all the rows, itself included."""

        def log_density(u: FloatArray) -> FloatArray:
            shift, more = (part[:, 0] for part in self._given(u, row))
            wider = 2 - row.slack - more
            own = (row.residual + shift) ** 2 * np.exp(-u) / wider + u + np.log(wider)
            return self._log_density(u) - own / 2

        return self._log_mean(log_density, 0.5) - _LOG_ROOT_TWO_PI

    def _log_density(self, u: FloatArray) -> FloatArray:
        return self.rotation.log_likelihood(u) + log_noise_prior(u, self.noise.terms)

    def _log_mean(self, log_density: LogDensity, more_tail: float, squares: float = 0.0) -> float:
        """The log of an integral over u, relative to that of the posterior."""
        quadrature = self._integrate(log_density, self.quadrature.tail_index + more_tail, squares)
        return quadrature.log_integral - self.quadrature.log_integral

    def _integrate(self, log_density: LogDensity, tail_index: float, squares: float = 0.0) -> Quadrature:
        """A quadrature with a longer step than usual, since no moments or values between the nodes are wanted."""
        sums = np.array([squares, self._squares])
        sizes = np.append(sums / self.rotation.observations, self.rotation.conflict[0] ** 2)
        landmarks = np.r_[self.quadrature.nodes[[0, -1]], np.log(sizes[sizes > 0]), self.noise.landmarks]
        return integrate(log_density, landmarks, min(tail_index, 1.0), 0.12 / self.quadrature.step**2)

    def _half_squares(self, u: FloatArray) -> FloatArray:
        """Half the sum of squares, with the conflict between prior and data, over sigma2."""
        (singular, gap), v = self.rotation.conflict, np.exp(u)
        return (self._squares / v + (gap**2 / (v[:, None] + singular**2)).sum(axis=1)) / 2

    def _covering(self, share: float) -> _Nodes:
        """Every node where the posterior without a row of at most this share could matter."""

        def ceiling(u: FloatArray) -> FloatArray:
            return self._log_density(u) + share * self._half_squares(u) + u / 2

        excess = self._log_mean(ceiling, -0.5) - float(self.quadrature.weights @ self.quadrature.nodes) / 2
        flattening = _NEGLIGIBLE / (_NEGLIGIBLE + max(excess, 0.0))
        tail_index = flattening * (self.quadrature.tail_index - 0.5)
        lattice = self._integrate(lambda u: flattening * ceiling(u), tail_index)
        log_weights = self._log_density(lattice.nodes) - self.quadrature.log_integral + math.log(lattice.step)
        return _Nodes(lattice.nodes, log_weights)

    @cached_property
    def _tiers(self) -> list[tuple[float, _Nodes]]:
        """Sets of nodes, the smallest first, each with the largest share that it serves."""
        if not self._squares:
            return []
        # The shares of all rows add up to about the number of columns.
        usual = min(_LARGEST_SHARE, 20 * len(self.loadings) / self.rotation.observations)
        tiers = [(share, self._covering(share)) for share in sorted({usual, _LARGEST_SHARE})]
        if np.ptp(tiers[0][1].u) >= _ONE_PEAK:
            return tiers
        u, weights = self.quadrature.gauss(_GAUSS_SIZE)
        centre = weights @ u
        shift_per_share = math.sqrt(weights @ (u - centre) ** 2) * self._half_squares(np.array([centre]))[0]
        return [(min(usual, _GAUSS_REACH / shift_per_share), _Nodes(u, np.log(weights))), *tiers]


def _log_sum(exponents: FloatArray, variances: FloatArray) -> FloatArray:
    """log sum(exp(exponents) / sqrt(variances)), down each column."""
    top = exponents.max(axis=0)
    return top + np.log((np.exp(exponents - top) / np.sqrt(variances)).sum(axis=0))
