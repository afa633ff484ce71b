"""The samplers for the ridge, lasso and horseshoe priors.

With m = min(rows, columns), a block step costs O(m^2 K) for the lasso and the horseshoe. The ridge prior is
diagonal in the singular vectors of X, so its chain costs O(m), and only kept draws are rotated back.
"""

import math
from copy import copy

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.compiled import await_compiling, compiled
from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import SIGMA2
from linbayes.core.priors import Horseshoe, Lasso, Ridge
from linbayes.core.progress import Progress, silent
from linbayes.core.threads import single_threaded_blas
from linbayes.linalg.routines import routines
from linbayes.model.model import Model
from linbayes.model.noise import NoiseTerms
from linbayes.request.sampling import Sampling
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.samplers.starts import given_starts
from linbayes.solvers.shrinkage import steps
from linbayes.solvers.shrinkage.regions import find_regions
from linbayes.solvers.shrinkage.regression import (
    ShrunkRegression,
    fits_too_well,
    hyperparameter,
    shrunk_regression,
    tau_scale,
)
from linbayes.solvers.shrinkage.state import HORSESHOE, LASSO, RIDGE, Inputs, ScalePrior, State

_FAMILIES: dict[type, int] = {Ridge: RIDGE, Lasso: LASSO, Horseshoe: HORSESHOE}
# Up to this many columns for each row, factoring X'X costs less than forming X D X'.
_WIDEST_FOR_GRAM = 1.2
# Where a block step on tall data takes longer than this, most iterations go without, and have so many sweeps.
_COSTLY_SECONDS, _SWEEPS_A_DRAW = 3e-4, 8
# Where the columns can give the response exactly, a sigma2 below this share of its squares is rounding error.
_ROUNDING = 1e-28
# With a singular value below this, the slopes have long tails and their SDs need more draws, as far as they are cheap.
_COLLINEAR, _DRAWS_FOR_TAILS, _SECONDS_FOR_TAILS = 0.05, 5000, 0.1


def shrinkage_sampler(model: Model, sampling: Sampling, progress: Progress = silent) -> "ShrinkageSampler":
    """The sampler for a model that has a shrinkage prior, or the reason why the options allow none."""
    prior = model.prior.shrinkage
    if sampling.sampler == "exact":
        raise LinbayesError(
            f"The {prior} prior has no exact posterior. Leave out the sampler, or use the g prior, which has one."
        )
    if sampling.sampler == "metropolis" or sampling.proposal:
        raise LinbayesError(
            f"The {prior} prior has its own Gibbs sampler, since a random walk cannot follow a scale that is "
            f"learned. Leave out {'the proposal' if sampling.proposal else 'the sampler'}."
        )
    with single_threaded_blas():
        sampler = (_RidgeSampler if isinstance(prior, Ridge) else ShrinkageSampler)(model, sampling)
    await_compiling(lambda: sampler.start(np.random.default_rng(0), 0).advance(0, slice(0)), progress)
    return sampler


class ShrinkageSampler(Sampler):
    """Each slope has a variance of its own."""

    name = "gibbs"
    burn_in = 500

    def __init__(self, model: Model, sampling: Sampling) -> None:
        self.regression = shrunk_regression(model)
        self.names = (*model.names, SIGMA2.name, hyperparameter(model))
        family = _FAMILIES[type(model.prior.shrinkage)]
        self.prior = ScalePrior(family, tau_scale(model) ** 2)
        self.power = -0.5 if family == LASSO else 0.5
        """The hyperparameter is the global scale to this power."""
        self.given = given_starts(sampling, self.names)
        self._starts, jumps, moves = find_regions(self.regression, self.prior)
        self.jumps = jumps if len(jumps.chances) else None
        self.distances = self.regression.with_flat(moves, np.zeros((len(model.prior.flat), 1)))
        """`Regions.moves` for all coefficients, on the original scale."""
        self.problem = self._pose()
        # The chains settle within tens of iterations. A longer start is a margin that only cheap ones can afford.
        if self.seconds_per_iteration > 2 * _COSTLY_SECONDS and np.isnan(self.given).all():
            self.burn_in = 150
        affordable = min(int(_SECONDS_FOR_TAILS / self.seconds_per_iteration), _DRAWS_FOR_TAILS)
        if affordable > self.first_draws and self.regression.svd[1].min(initial=1.0) < _COLLINEAR:
            self.first_draws = affordable
        self.iterate = compiled(steps.iterate, tight=True)

    def start(self, rng: np.random.Generator, index: int) -> "ShrinkageChain":
        """The chains take the regions in turn, the heaviest first, and then one starts from random small slopes."""
        regression, model = self.regression, self.regression.model
        place = index % (len(self._starts) + 1)
        if place < len(self._starts) and np.isnan(self.given).all():
            region = self._starts[place]
            state = self._state(region.slopes.copy(), math.exp(region.centre[0]), region.sigma2)
            state.d[:] *= np.exp(region.centre[1:])
            return ShrinkageChain(self, state, rng)
        count, shrunk = len(regression.lengths), model.prior.shrunk
        total = regression.y @ regression.y + model.residual_sum + 2 * model.noise.terms.scale
        slopes = math.sqrt(total / count) * rng.standard_normal(count)
        given = self.given[shrunk] * model.coordinates.scale[shrunk] * regression.lengths
        slopes = np.where(np.isnan(given), slopes, given)
        v, strength = self.given[len(model.names) :]
        if math.isnan(v):
            v = total / (regression.observations + 1) * math.exp(rng.normal())
        if math.isnan(strength):
            strength = ((np.mean(slopes**2) / v + 1e-4) * math.exp(rng.normal())) ** self.power
        return ShrinkageChain(self, self._state(slopes, strength ** (1 / self.power), v), rng)

    def reposed(self, regression: ShrunkRegression) -> "ShrinkageSampler":
        """The same for other cross-products of the same rank, as after the rows are reweighted."""
        other = copy(self)
        other.regression = regression
        other.problem = other._pose()
        return other

    def slopes(self, path: FloatArray, rng: np.random.Generator) -> FloatArray:
        """The slopes, with shape (slope, draw), from rows that `steps.iterate` filled."""
        return path[:, 2:].T

    def _pose(self) -> Inputs:
        x, y = self.regression.x, self.regression.y
        (rank, count), horseshoe = x.shape, self.prior.family == HORSESHOE
        tall = count <= _WIDEST_FOR_GRAM * rank or not rank
        size = count if tall else rank
        factoring = 1e-6 + 2.5e-7 * size + 6e-9 * size**2 + 6e-11 * size**3
        if not self.regression.model.noise.is_conjugate:
            factoring *= 1.8
        algebra, sweep = factoring + 3e-11 * rank**2 * count * (not tall), count * (8e-8 + 2e-10 * rank)
        # Effective draws a second peak where the sweeps take about a third of the time.
        algebra *= 1 + (self.jumps.chances.sum() / 2 if self.jumps else 0)
        sweeps, chance = min(40, math.ceil(0.55 * algebra / sweep)) if horseshoe else 1, 1.0
        if tall and algebra > _COSTLY_SECONDS:
            sweeps, sweep = _SWEEPS_A_DRAW, 1.4 * sweep
            chance = min(0.9, 0.5 * sweeps * sweep / algebra)
        self.seconds_per_iteration = chance * algebra + sweeps * sweep
        gram = x.T @ x if tall else np.zeros((0, 0))
        # Each shrinking of the slice costs a factoring, and many slopes leave lambda little freedom.
        width = 4 + 12 / math.sqrt(size) if horseshoe else min(3.0, 20 / math.sqrt(size + 1)) if tall else 3.0
        return self._problem(x.T, y, gram, x.T @ y, sweeps, chance, width)

    def _problem(
        self,
        xt: FloatArray,
        y: FloatArray,
        gram: FloatArray,
        xy: FloatArray,
        sweeps: int,
        chance: float,
        width: float,
    ) -> Inputs:
        model = self.regression.model
        return Inputs(
            self.prior,
            np.array(xt, order="C"),
            ((xt != 0) * np.arange(1, len(y) + 1)).max(axis=1, initial=0),
            np.vecdot(xt, xt),
            np.array(y),
            np.array(gram, order="C"),
            xy,
            float(model.residual_sum),
            float(self.regression.observations),
            NoiseTerms(*map(float, model.noise.terms)),
            model.noise.is_conjugate,
            sweeps,
            chance,
            width,
        )

    def _state(self, slopes: FloatArray, scale: float, v: float) -> State:
        rank, count = len(self.problem.y), len(slopes)
        size = len(self.problem.gram) or rank * bool(count)
        return State(
            slopes,
            np.full(count, scale),
            np.array([scale, v]),
            products=np.zeros((size, size)),
            factor=np.zeros((size, size)),
            solved=np.zeros(size),
            residual=np.zeros(rank),
            small_fit=np.zeros(rank),
            roots=np.zeros(count),
            scaled=np.zeros((0 if len(self.problem.gram) else count, rank)),
            saved=np.zeros(1 + count),
        )


class _RidgeSampler(ShrinkageSampler):
    """The chain holds only tau and sigma2."""

    def slopes(self, path: FloatArray, rng: np.random.Generator) -> FloatArray:
        scale, v = path.T
        singular, right = self.problem.xt[0][:, None], self.regression.svd[2]
        spread = scale / (1 + scale * singular**2)
        noise = np.sqrt(v * spread) * rng.standard_normal(spread.shape)
        seen = spread * singular * self.problem.y[:, None] + noise
        if len(right) == right.shape[1]:
            return right.T @ seen
        # In the directions that the data cannot see, the posterior is the prior.
        prior = np.sqrt(v * scale) * rng.standard_normal((right.shape[1], len(v)))
        return prior + right.T @ (seen - right @ prior)

    def _pose(self) -> Inputs:
        x = self.regression.x
        left, singular, _ = self.regression.svd
        self.seconds_per_iteration = 5e-7 + 5e-8 * len(x) + x.shape[1] * (2e-8 + 1e-10 * len(x))
        rotated = left.T @ self.regression.y
        return self._problem(singular[None], rotated, np.zeros((0, 0)), np.zeros(0), 0, 1.0, 20.0)

    def _state(self, slopes: FloatArray, scale: float, v: float) -> State:
        return super()._state(np.zeros(0), scale, v)


class ShrinkageChain(Chain):
    def __init__(self, sampler: ShrinkageSampler, state: State, rng: np.random.Generator) -> None:
        self.sampler, self._state, self._rng, self._routines = sampler, state, rng, routines()
        self._owed, self._kept = np.zeros(sampler.distances.shape[1]), 0

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sampler, rng = self.sampler, self._rng
        path = np.empty((iterations, 2 + len(self._state.slopes)))
        owed = np.zeros((iterations, len(self._owed)))
        sound = sampler.iterate(sampler.problem, sampler.jumps, self._state, self._routines, rng, path, owed)
        y = sampler.problem.y
        if not sound or (not sampler.problem.residual_sum and (path[:, 1] < _ROUNDING * (y @ y)).any()):
            if np.isnan(sampler.given).all():
                raise fits_too_well(sampler.regression.model, "to within rounding")
            raise LinbayesError(
                "The chain was lost to rounding error. Leave out the starts, or give less extreme ones."
            )
        path = path[keep]
        self._owed += owed[keep].sum(axis=0)
        self._kept += len(path)
        coefficients = sampler.regression.coefficients(sampler.slopes(path, rng), np.sqrt(path[:, 1]), rng)
        return np.vstack([coefficients, path[:, 1], path[:, 0] ** sampler.power])

    def report(self) -> ChainReport:
        missed = self.sampler.distances**2 @ self._owed / max(self._kept, 1)
        return ChainReport(missed_variance=tuple(missed.tolist()) if self.sampler.distances.any() else ())
