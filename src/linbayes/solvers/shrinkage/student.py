"""Shrinkage priors with Student-t errors.

Given each row's latent weight the errors are normal, so an iteration draws nu and the weights, factors the weighted
rows, and takes one step of the normal model's chain on that factor.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.core.threads import single_threaded_blas
from linbayes.design.matrix import DesignRows
from linbayes.likelihoods.student import StudentT
from linbayes.linalg.factor import column_norms, triangle
from linbayes.model.model import Model
from linbayes.model.whitening import contrast
from linbayes.posterior.chains import ChainSolver
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.rows.gathering import gathered, require_memory
from linbayes.samplers.lattice import along_line
from linbayes.samplers.protocol import Chain, Sampler
from linbayes.samplers.starts import SHARE_WORTH_A_START, given_starts
from linbayes.solvers.shrinkage.regression import ShrunkRegression
from linbayes.solvers.shrinkage.sampler import shrinkage_sampler
from linbayes.solvers.shrinkage.solver import ShrinkagePosterior, ShrinkageSolver
from linbayes.solvers.student.approximation import approximate
from linbayes.solvers.student.solver import StudentSolver, student_density
from linbayes.tables.batch import Batch


class StudentShrinkagePosterior(ShrinkagePosterior):
    def _integrated(self, most: int | None = None) -> None:
        """The coefficients integrate out only under normal errors."""
        return


class StudentShrinkageSolver(ChainSolver):
    name = "student shrinkage"
    likelihoods = (StudentT,)
    priors = ShrinkageSolver.priors
    posterior = StudentShrinkagePosterior

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        if not problem.model().prior.shrinkage:  # With no slope that varies there is nothing to shrink.
            return StudentSolver().solve(problem, access)
        return super().solve(problem, access)

    def sampler(self, model: Model, sampling: Sampling, access: RowAccess) -> Sampler:
        with single_threaded_blas():
            return _StudentShrinkageSampler(model, sampling, access)


class _StudentShrinkageSampler(Sampler):
    name = "gibbs"
    burn_in = 300

    def __init__(self, model: Model, sampling: Sampling, access: RowAccess) -> None:
        assert isinstance(model.likelihood, StudentT)
        self.model, self.errors = model, model.likelihood
        own = [each.name for each in self.errors.parameters]
        inner_starts = tuple(start for start in sampling.start if start.name not in own)
        self.normal = shrinkage_sampler(model, sampling.but(start=inner_starts), access.progress)
        self.names = (*self.normal.names[:-1], *own, self.normal.names[-1])
        self.given_nu = (
            given_starts(sampling, self.names)[self.names.index(SIGMA2.name) + 1] if own else np.nan
        )
        require_memory(model.data.rows, len(model.names), "Student-t errors", copies=4)
        self.starts = _robust_fits(model, access)
        parts = access.source.map(partial(_working_rows, model), access.scan)
        self.rows, self.counts = gathered(parts, model.data.rows)
        # The rows are `basis @ model.r`, so reweighting the basis keeps the factor's rank and echelon form.
        lengths = np.maximum(column_norms(model.r), 1e-300)
        self.basis = (self.rows / lengths) @ np.linalg.pinv(model.r / lengths)
        self.seconds_per_iteration = (
            self.normal.seconds_per_iteration + 3e-4 + len(self.rows) * (2e-7 + 2e-10 * len(model.r) ** 2)
        )

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _Chain(self, rng, index)

    def reweighted(self, weights: FloatArray) -> ShrunkRegression:
        """The regression whose rows have these total weights."""
        model, regression, first = self.model, self.normal.regression, len(self.model.prior.flat)
        r, stop = triangle(self.basis * np.sqrt(weights)[:, None]) @ model.r, first + len(regression.y)
        model = replace(model, r=r, residual_sum=float(np.sum(r[stop:, -1] ** 2)))
        x = r[first:stop, model.prior.shrunk] / regression.lengths
        return replace(regression, model=model, x=x, y=r[first:stop, -1])


class _Chain(Chain):
    def __init__(self, sampler: _StudentShrinkageSampler, rng: np.random.Generator, index: int) -> None:
        self._sampler, self._rng, self._normal = sampler, rng, sampler.normal.start(rng, index)
        self._nu = sampler.errors.df or np.nan_to_num(sampler.given_nu, nan=1 + 4 * np.exp(rng.normal()))
        starts = sampler.starts
        self._draw = starts[index % len(starts)] if len(starts) else self._normal.advance(1, slice(1))[:, 0]

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sampler, rng, size = self._sampler, self._rng, len(self._sampler.model.names)
        draws = np.empty((len(sampler.names), iterations))
        for draw in draws.T:
            working = sampler.model.coordinates.from_original(self._draw[:size])
            z = sampler.rows @ contrast(working) / np.sqrt(self._draw[size])
            if sampler.errors.df is None:
                step = np.array([min(0.7, 8 / np.sqrt(sampler.model.data.observations))])
                self._nu = 1 + np.exp(
                    along_line(partial(self._log_nu, z), np.log([self._nu - 1]), step, rng)[0]
                )
            weights = 2 * rng.standard_gamma(sampler.counts * (self._nu + 1) / 2) / (self._nu + z**2)
            self._normal.sampler = sampler.normal.reposed(sampler.reweighted(weights))
            self._draw = self._normal.advance(1, slice(1))[:, 0]
            draw[: size + 1], draw[size + 1 : -1], draw[-1] = self._draw[:-1], self._nu, self._draw[-1]
        return draws[:, keep]

    def _log_nu(self, z: FloatArray, logs: FloatArray) -> FloatArray:
        """The density of log(nu - 1), with the weights integrated out."""
        errors, nu = self._sampler.errors, 1 + np.exp(logs[:, 0])
        shape, rate = errors.shape_and_rate
        value = self._sampler.counts @ errors.log_density(z[:, None], {"nu": nu})
        return value + (shape - 1) * np.log(nu) - rate * nu + logs[:, 0]


def _working_rows(model: Model, batch: Batch, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
    """The working [X y] times the roots of the weights, and the counts."""
    columns = (rows.matrix[:, model.matrix_columns] - model.coordinates.centre) / model.coordinates.scale
    values = np.column_stack([columns, rows.matrix[:, -1]]) * np.sqrt(np.reshape(rows.precisions, (-1, 1)))
    return values, np.ones(len(values)) if rows.counts is None else rows.counts


def _robust_fits(model: Model, access: RowAccess) -> FloatArray:
    """Coefficients and sigma2 at the modes of the flat prior, since outliers can hold a chain at least squares."""
    size = len(model.names)
    if len(model.r) <= size or model.data.rows < 3 * size:
        return np.zeros((0, size + 1))
    prior = replace(model.prior, flat=np.arange(size), shrunk=model.prior.shrunk[:0], shrinkage=None)
    found = approximate(student_density(replace(model, prior=prior), access), access.progress)
    return found.density.parameters(
        found.centres[found.shares >= min(SHARE_WORTH_A_START, found.shares.max())]
    ).T
