"""The Gibbs sampler with one latent weight a row, and moves that take it from one mode to another."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.compiled import await_compiling, compiled
from linbayes.core.progress import Progress, silent
from linbayes.linalg.routines import routines
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.solvers.student import sweeps
from linbayes.solvers.student.approximation import Approximation
from linbayes.solvers.student.ties import collapsed

_SWEEPS_BETWEEN_JUMPS = 10
# A slice's first interval, in SDs.
_SLICE_WIDTH = 3.0


class StudentGibbs(Sampler):
    """The textbook sampler, with moves between modes if `jumps`, and drawing theta an axis at a time if `by_axes`."""

    name = "gibbs"

    def __init__(
        self,
        approximation: Approximation,
        given: FloatArray,
        jumps: bool,
        by_axes: bool = False,
        progress: Progress = silent,
    ) -> None:
        density = approximation.density
        self.approximation, self.names, self._given = approximation, density.names, given
        self.jumps = jumps and len(approximation.families) > 1
        forks = [fork.shifts for family in approximation.families for fork in family.forks if jumps]
        shifts = np.vstack([np.zeros((0, len(self.names))), *forks])
        whitening, size, rows = density.whitening, density.size, len(density.rows)
        algebra = 8e-10 * size * (rows + size) if by_axes else 5e-11 * size**2 * (rows + 2 * size)
        jumping = 4e-6 * (5 + len(forks)) * self.jumps
        self.seconds_per_iteration = 2e-6 + jumping + (4e-8 + 2e-9 * len(shifts)) * rows + algebra
        # The chains start near a mode, unless they are told otherwise.
        self.burn_in = 1000 if self.seconds_per_iteration < 1e-4 or not np.isnan(given).all() else 100
        # u and w are correlated, so a step in w carries u along. A triangular root holds both directions.
        noise_spread, directions = approximation.spreads[0, size:, size:], np.zeros((2, 2))
        directions[: len(noise_spread), : len(noise_spread)] = _SLICE_WIDTH * noise_spread.T
        priors, noise = np.vstack([whitening.independent, whitening.conjugate]), whitening.model.noise
        axes = np.array(approximation.spreads[0, :size, :size] if by_axes else np.zeros((0, 0)), order="C")
        axes /= np.exp(
            approximation.centres[0, size] / 2
        )  # So that single precision holds them in any units.
        self.problem = sweeps.SweepInputs(
            rows=density.rows,
            counts=np.zeros(0) if density.counts is None else density.counts,
            observations=density.observations,
            priors=priors,
            conjugate=len(whitening.conjugate),
            noise=noise.terms,
            has_conditional=noise.is_conjugate,
            fixed_nu=density.errors.df or 0.0,
            nu_prior=density.errors.shape_and_rate,
            directions=directions,
            least_u=float(np.fmin(approximation.least_u, np.log(given[size]) - 20)),
            axes=axes,
            axis_loadings=_loadings(density.rows, priors, axes.T).astype(np.float32),
            shifts=shifts,
            shift_loadings=_loadings(density.rows, priors, shifts[:, :size]),
            fork_bounds=np.cumsum([0, *map(len, forks)]),
        )
        self.sweep = compiled(sweeps.sweep, tight=True)
        chain = _GibbsChain(self, approximation.centres[0].copy(), np.random.default_rng(0))
        await_compiling(lambda: chain.sweep(np.empty((0, len(self.names)))), progress)

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _GibbsChain(self, self.approximation.start(self._given, rng, index), rng)


def _loadings(rows: FloatArray, priors: FloatArray, directions: FloatArray) -> FloatArray:
    """What a step along each direction in theta takes from the residuals of the rows, and then of the priors."""
    loadings = np.empty((len(directions), len(rows) + len(priors)))
    if len(directions):
        np.matmul(directions, rows[:, :-1].T, out=loadings[:, : len(rows)])
        loadings[:, len(rows) :] = directions @ priors[:, :-1].T
    return loadings


class _GibbsChain(Chain):
    def __init__(self, sampler: StudentGibbs, state: FloatArray, rng: np.random.Generator) -> None:
        self._sampler, self._state, self._rng = sampler, state, rng
        self._tally = sampler.approximation.draws_by_mode(np.zeros((0, len(state))))
        self._jumps, self._tries = 0, 0
        self._work, self._routines = sweeps.workspace_for(sampler.problem), routines()

    def sweep(self, path: FloatArray) -> None:
        """Fill each row of `path` with the state after one more sweep."""
        sampler = self._sampler
        if not sampler.sweep(self._state, path, sampler.problem, self._work, self._routines, self._rng):
            raise collapsed()

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sampler, approximation = self._sampler, self._sampler.approximation
        path = np.empty((iterations, len(self._state)))
        step = _SWEEPS_BETWEEN_JUMPS if sampler.jumps else iterations
        for start in range(0, iterations, step):
            self.sweep(path[start : start + step])
            if sampler.jumps:
                self._tries += 1
                if (state := approximation.jump(self._state, self._rng)) is not None:
                    self._state, self._jumps = state, self._jumps + 1
        for counts, more in zip(self._tally, approximation.draws_by_mode(path[keep]), strict=True):
            counts += more
        return approximation.density.parameters(path[keep])

    def report(self) -> ChainReport:
        approximation = self._sampler.approximation
        accepted, tried = self._work.shift_counts
        moves = ("jumps between modes", self._jumps, self._tries), ("shifts between modes", accepted, tried)
        acceptance = tuple((name, float(taken / tries)) for name, taken, tries in moves if tries)
        return ChainReport(acceptance, modes=approximation.visits(self._tally), lone=approximation.lone)
