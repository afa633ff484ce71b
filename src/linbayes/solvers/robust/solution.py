"""The posterior that treats the estimate as the data, with the sandwich as its covariance (Müller 2013).

The estimate is N(coefficients, v V), where v is inverse gamma with a contrast's own degrees of freedom. Under the
flat prior that is Student's t. Under a normal one it is the exact posterior's own integral, with v for sigma2.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from linbayes.core.arrays import FloatArray
from linbayes.core.priors import InverseGamma
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import DesignRows
from linbayes.linalg.factor import column_norms, inverse_triangle, triangle
from linbayes.model.coordinates import Coordinates
from linbayes.model.model import Model
from linbayes.model.noise import noise_prior
from linbayes.model.rotation import Rotation
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.predictive import Forecast
from linbayes.solvers.normal.exact import ExactSolution, exact_solution
from linbayes.solvers.robust.estimate import RobustEstimate

# Under a normal prior, rows whose degrees of freedom agree this well in their logs share one quadrature.
_SHARED_WITHIN = 0.005


@dataclass(frozen=True)
class RobustSolution:
    """`model` holds the prior, and `root` is a root of V. `variance` is that of the residuals."""

    estimate: RobustEstimate
    model: Model
    root: FloatArray
    variance: float

    @cached_property
    def _prior(self) -> tuple[FloatArray, FloatArray]:
        """A and b such that A coefficients - b is standard normal."""
        prior = self.model.prior.independent
        whiten = prior.root @ self.model.coordinates.from_original(np.eye(len(self.root)))[prior.columns]
        return whiten, prior.root @ prior.mean

    @cached_property
    def rotation(self) -> Rotation:
        """On the original scale. V may be singular, so the prior is whitened by V, and not V by the prior.

        The estimate may be any distance off in a blind direction, so what the prior says of that moves nothing else.
        """
        (whiten, target), count, estimate = self._prior, len(self.root), self.estimate.coefficients
        if (blind := whiten @ self.estimate.blind_directions()).any():
            seen = null_space(blind.T, rcond=1e-10).T
            whiten, target = seen @ whiten, seen @ target
        left, ratios, right = np.linalg.svd(whiten @ self.root)
        contested = int(np.sum(ratios > 1e-14 * ratios.max(initial=0.0)))
        gap = (left.T @ (whiten @ estimate - target))[:contested]
        free = count - contested
        singular, centre = np.append(np.ones(free), 1 / ratios[:contested]), np.append(np.zeros(free), gap)
        basis = self.root @ np.roll(right, free, axis=0).T * singular
        return Rotation(
            offset=estimate - basis @ centre,
            basis=basis,
            inverse_basis=np.empty((0, 0)),
            singular=singular,
            observed=singular * centre,
            prior_mean=0 * centre,
            free=free,
            contested=contested,
            residual_sum=0.0,
            observations=count,
            log_constant=0.0,
        )

    def shapes(self, weights: FloatArray) -> FloatArray:
        """For each combination, the degrees of freedom and its variance as a multiple of what V gives."""
        with single_threaded_blas():
            (error, degrees), lengths = self.estimate.spread(weights), column_norms((weights @ self.root).T)
        ratios = np.divide(error, lengths, out=1 + 0 * error, where=lengths > 0)
        return np.column_stack([degrees, ratios**2])

    def given(self, degrees: float, multiple: float) -> ExactSolution:
        """The posterior where v has these degrees of freedom, and is about `multiple`."""
        count = len(self.root)
        noise = noise_prior(InverseGamma(shape=degrees / 2, scale=multiple * degrees / 2))
        model = replace(self.model, noise=noise, coordinates=Coordinates(np.zeros(count), np.ones(count)))
        solution = exact_solution(model, self.rotation)
        assert solution is not None
        return solution

    @cached_property
    def _centre(self) -> FloatArray:
        """In the blind directions, the prior is weighed against the estimate as if the errors were independent."""
        rotation, (whiten, target) = self.rotation, self._prior
        centre = rotation.offset + rotation.basis @ rotation.conditional(np.ones(1))[0][0]
        blind = self.estimate.blind_directions() * self.variance**0.5
        if not (whiten @ blind).any():
            return centre
        moves = np.column_stack([blind, self.estimate.coefficients - centre])
        data_rows = np.linalg.solve(self.estimate.basis, moves) / self.variance**0.5
        rows = np.vstack([np.column_stack([whiten @ blind, target - whiten @ centre]), data_rows])
        return centre + blind @ np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]

    def centres(self, weights: FloatArray) -> FloatArray:
        """The posterior means if V were known, which is all that is said where the spread is not."""
        return weights @ self._centre

    def marginals(self, weights: FloatArray, constant: float = 0.0) -> "SeparateMarginals":
        shapes = self.shapes(weights)
        parts: list[Marginals | None] = [
            None if np.isnan(shape[0]) else self.given(*shape).combinations(row[None], constant)
            for row, shape in zip(weights, shapes, strict=True)
        ]
        return SeparateMarginals(parts, self.centres(weights) + constant, shapes[:, 0])

    def draw(self, weights: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        """Joint draws of some combinations, with NaN for one that has no interval.

        The one with the fewest degrees of freedom has its own marginal. Each next is its regression on those before
        it, plus a remainder that has its own marginal. So a heavy tail cancels in a sum as it does in the estimate.
        The regressions are those under independent errors, like the degrees of freedom. The parts share their normals
        and the quantile of v, which gives them the correlations of V.
        """
        rotation, degrees = self.rotation, self.shapes(weights)[:, 0]
        order = np.argsort(degrees, kind="stable")[: np.count_nonzero(~np.isnan(degrees))]
        basis = self.estimate.basis * self.variance**0.5
        root = basis @ inverse_triangle(triangle(np.vstack([np.eye(len(basis)), self._prior[0] @ basis])))
        slopes, remainders = _regressions(weights[order], root)
        ranks, normals = rng.permutation(count), rng.standard_normal((count, len(root)))
        parts = np.repeat(self.centres(remainders)[:, None], count, axis=1)
        for part, row, shape in zip(parts, remainders, self.shapes(remainders), strict=True):
            if not np.isnan(shape[0]):
                v = np.sort(self.given(*shape).variance.draw(count, rng))[ranks]
                part[:] = row @ rotation.offset + rotation.draw(v, normals) @ (row @ rotation.basis)
        draws = np.full((len(weights), count), np.nan)
        draws[order] = slopes @ parts
        return draws


def _regressions(weights: FloatArray, root: FloatArray) -> tuple[FloatArray, FloatArray]:
    """`weights` as a unit lower triangle times combinations that are uncorrelated under the covariance of `root`."""
    slopes, remainders, loads = np.eye(len(weights)), weights.astype(float), weights @ root
    for k, length in enumerate(column_norms(loads.T)):
        if np.linalg.norm(loads[k]) > 1e-7 * length:
            slopes[k + 1 :, k] = later = loads[k + 1 :] @ loads[k] / (loads[k] @ loads[k])
            loads[k + 1 :] -= np.outer(later, loads[k])
            remainders[k + 1 :] -= np.outer(later, remainders[k])
    return slopes, remainders


@dataclass(frozen=True)
class SeparateMarginals:
    """`Marginals` that each have their own quadrature. Of a part that is `None`, only the centre is known."""

    parts: list[Marginals | None]
    centres: FloatArray
    degrees: FloatArray

    @cached_property
    def mean(self) -> FloatArray:
        return np.array(
            [part.mean[0] if part else centre for part, centre in zip(self.parts, self.centres, strict=True)]
        )

    @cached_property
    def sd(self) -> FloatArray:
        return self._each(lambda part, _: part.sd, np.zeros(1))[:, 0]

    def probability_positive(self) -> FloatArray:
        return self._each(lambda part, _: part.probability_positive(), np.zeros(1))[:, 0]

    def cdf(self, values: FloatArray) -> FloatArray:
        return self._each(lambda part, row: part.cdf(row[None]), values)

    def density(self, values: FloatArray) -> FloatArray:
        return self._each(lambda part, row: part.density(row[None]), values)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return self._each(Marginals.quantiles, probabilities)

    def intervals(self, probabilities: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
        both = self._each(
            lambda part, _: np.hstack(part.intervals(probabilities, level)), np.zeros(len(probabilities) + 2)
        )
        return both[:, :-2], both[:, -2:]

    def _each(self, work: Callable[[Marginals, FloatArray], FloatArray], points: FloatArray) -> FloatArray:
        found = np.full((len(self.parts), points.shape[-1]), np.nan)
        for target, part, row in zip(found, self.parts, np.broadcast_to(points, found.shape), strict=True):
            if part:
                target[:] = work(part, row).ravel()
        return found


@dataclass(frozen=True)
class RobustPredictor:
    """Predicts the mean of new rows, with no interval for a new observation."""

    solution: RobustSolution
    level: float
    draws = None

    @property
    def values_per_row(self) -> int:
        return len(self.solution.root) + 10

    def __call__(self, rows: DesignRows, /) -> Forecast:
        solution, level = self.solution, self.level
        weights = rows.matrix[:, solution.model.matrix_columns]
        mean, unknown = solution.centres(weights), np.full(len(weights), np.nan)
        if not solution.rotation.contested:
            low, high = solution.estimate.intervals(weights, level)
            return Forecast(mean, low, high, unknown, unknown, unknown, mean)
        quantiles = np.array([unknown, mean, unknown])
        steps = np.round(np.log(solution.shapes(weights)) / _SHARED_WITHIN)
        for step in np.unique(steps[~np.isnan(steps[:, 0])], axis=0):
            chosen = (steps == step).all(axis=1)
            marginals = solution.given(*np.exp(step * _SHARED_WITHIN)).combinations(weights[chosen])
            mean[chosen] = marginals.location
            quantiles[:, chosen] = marginals.quantiles(np.array([1 - level, 1, 1 + level]) / 2).T
        return Forecast(mean, quantiles[0], quantiles[2], unknown, unknown, unknown, quantiles[1])
