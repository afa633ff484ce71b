"""The Gibbs sampler with one latent weight a row, and jumps that take it from one mode to another."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.compiled import await_compiling, compiled
from linbayes.core.progress import Progress, silent
from linbayes.linalg.routines import Routines, routines
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.samplers.student import sweeps
from linbayes.samplers.student.approximation import Approximation
from linbayes.samplers.student.ties import collapsed

_SWEEPS_BETWEEN_JUMPS = 10
# A slice's first interval, in SDs.
_SLICE_WIDTH = 3.0


class StudentGibbs(Sampler):
    """For every noise prior. Without `jumps` and `by_axes` it is the textbook sampler, which seldom leaves a mode."""

    name = "gibbs"

    def __init__(
        self,
        approximation: Approximation,
        given: FloatArray,
        jumps: bool,
        by_axes: bool = False,
        progress: Progress = silent,
    ) -> None:
        posterior = approximation.posterior
        self.approximation, self.names, self._given = approximation, posterior.names, given
        self.jumps = jumps and len(approximation.modes) > 1
        whitening, size, rows = posterior.whitening, posterior.size, len(posterior.rows)
        algebra = 8e-10 * size * (rows + size) if by_axes else 5e-11 * size**2 * (rows + 2 * size)
        self.seconds_per_iteration = 2e-6 + 2e-5 * self.jumps + 4e-8 * rows + algebra
        # The chains start near a mode, unless they are told otherwise.
        self.burn_in = 1000 if self.seconds_per_iteration < 1e-4 or not np.isnan(given).all() else 100
        # u and w are correlated, so a step in w carries u along. A triangular root holds both directions.
        noise_spread, directions = approximation.spreads[0, size:, size:], np.zeros((2, 2))
        directions[: len(noise_spread), : len(noise_spread)] = _SLICE_WIDTH * noise_spread.T
        independent, conjugate = whitening.independent, whitening.conjugate
        noise = whitening.model.noise
        axes = np.array(approximation.spreads[0, :size, :size] if by_axes else np.zeros((0, 0)), order="C")
        loadings = np.empty((len(axes), rows + len(independent) + len(conjugate)))
        if by_axes:
            np.matmul(axes.T, posterior.rows[:, :-1].T, out=loadings[:, :rows])
            loadings[:, rows:] = axes.T @ np.vstack([independent, conjugate])[:, :-1].T
        self.problem = sweeps.Problem(
            rows=posterior.rows,
            counts=np.zeros(0) if posterior.counts is None else posterior.counts,
            observations=posterior.observations,
            independent=independent,
            conjugate=conjugate,
            prior_products=np.array([independent.T @ independent, conjugate.T @ conjugate]),
            noise=noise.terms,
            has_conditional=noise.is_conjugate,
            fixed_nu=posterior.errors.df or 0.0,
            nu_prior=posterior.errors.shape_and_rate,
            directions=directions,
            least_u=float(np.fmin(approximation.least_u, np.log(given[size]) - 20)),
            axes=axes,
            loadings=loadings,
        )
        self.sweep = compiled(sweeps.sweep, sweeps.HELPERS, tight=True)
        state, tools = approximation.centres[0].copy(), self.tools(np.random.default_rng(0))
        await_compiling(lambda: self.sweep(state, np.empty((0, len(state))), *tools), progress)

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _GibbsChain(self, self.approximation.start(self._given, rng, index), rng)

    def tools(
        self, rng: np.random.Generator
    ) -> tuple[sweeps.Problem, sweeps.Room, Routines, np.random.Generator]:
        """The last arguments of `sweep`, for one chain."""
        return self.problem, sweeps.room_for(self.problem), routines(), rng


class _GibbsChain(Chain):
    def __init__(self, sampler: StudentGibbs, state: FloatArray, rng: np.random.Generator) -> None:
        self._sampler, self._state, self._rng = sampler, state, rng
        self._tally = np.zeros(len(sampler.approximation.modes), dtype=int)
        self._jumps, self._tries = 0, 0
        self._tools = sampler.tools(rng)

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sampler, approximation = self._sampler, self._sampler.approximation
        path = np.empty((iterations, len(self._state)))
        step = _SWEEPS_BETWEEN_JUMPS if sampler.jumps else iterations
        for start in range(0, iterations, step):
            if not sampler.sweep(self._state, path[start : start + step], *self._tools):
                raise collapsed()
            if sampler.jumps:
                self._jump()
        self._tally += approximation.tally(path)
        return approximation.posterior.parameters(path[keep])

    def report(self) -> ChainReport:
        approximation = self._sampler.approximation
        acceptance = (("jumps between modes", self._jumps / self._tries),) if self._tries else ()
        return ChainReport(acceptance, modes=approximation.visits(self._tally), lone=approximation.lone)

    def _jump(self) -> None:
        """Move to the like place about another mode, or stay.

        The state is given to a component m in proportion to its density there, and written as that component's
        standard t. Given that t, m has a full conditional: its weight times the posterior over the mixture.
        """
        mixture, noise = self._sampler.approximation, self._rng.gumbel(size=(2, len(self._tally)))
        here = np.argmax(mixture.log_components(self._state[None])[:, 0] + noise[0])
        states = mixture.centres + mixture.spreads @ (
            mixture.roots[here] @ (self._state - mixture.centres[here])
        )
        there = np.argmax(np.log(mixture.weights) + mixture.log_ratios(states) + noise[1])
        self._tries += 1
        if there != here:
            self._state, self._jumps = states[there], self._jumps + 1
