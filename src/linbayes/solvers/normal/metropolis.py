"""Block random-walk Metropolis: the coefficients in one block, and log(sigma2) in another.

The walk is carried out in the rotated coordinates, where the posterior costs O(K) whatever the number of rows.
A rotation changes no acceptance, so an identity proposal behaves just as it would on the coefficients.
"""

import math
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.compiled import compiled_if_worthwhile
from linbayes.model.noise import NoiseTerms, log_noise_prior
from linbayes.request.sampling import Sampling
from linbayes.samplers.protocol import Chain, ChainReport, TuningLoop
from linbayes.samplers.tuning import FEWEST_LOOPS, LOOP_LENGTH, MOST_LOOPS, RandomWalk
from linbayes.solvers.normal.exact import ExactSolution
from linbayes.solvers.normal.sampler import NormalSampler

_BLOCKS = ("coefficients", "sigma2")


class Metropolis(NormalSampler):
    """The random walk for the normal model, which takes every noise prior."""

    name = "metropolis"

    def __init__(self, solution: ExactSolution, sampling: Sampling) -> None:
        super().__init__(solution, sampling)
        size = len(self.names)
        self.seconds_per_iteration = 2e-7 + 2e-8 * size + 1e-10 * size**2
        self.burn_in = max(1000, 20 * size)
        self._from_hessian = sampling.proposal != "identity"
        length = (sampling.iterations or 100 * size**2) + (sampling.burn_in or 1000)
        self.walk = compiled_if_worthwhile(_walk, length * (sampling.chains or 1) * (size + 12))

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        rotation, variance = self.solution.rotation, self.solution.variance
        spreads = [rotation.inverse_basis, np.ones((1, 1))]
        if self._from_hessian:
            at_mode = rotation.conditional(np.exp([variance.log_mode]))[1][0]
            curvature = rotation.observations / 2 + max(self.solution.model.noise.terms.shape, 0)
            spreads = [np.diag(np.sqrt(at_mode)), np.array([[curvature**-0.5]])]
        theta, v = self.first_state(rng, index)
        proposals = [RandomWalk(spread, trusted=self._from_hessian) for spread in spreads]
        return _MetropolisChain(self, np.append(theta, math.log(v)), proposals, rng)


class _MetropolisChain(Chain):
    def __init__(
        self, sampler: Metropolis, state: FloatArray, proposals: list[RandomWalk], rng: np.random.Generator
    ) -> None:
        self._sampler, self._state, self._proposals, self._rng = sampler, state, proposals, rng
        self._history: list[TuningLoop] = []
        self._accepted, self._iterations = np.zeros(2), 0
        self._tally = np.zeros(len(sampler.borders) + 1, dtype=int)

    def tune(self) -> bool:
        path, accepted = self._run(LOOP_LENGTH)
        loop, good = len(self._history) // len(_BLOCKS) + 1, []
        parts, rates = (path[:, :-1], path[:, -1:]), accepted / LOOP_LENGTH
        for block, proposal, part, rate in zip(_BLOCKS, self._proposals, parts, rates, strict=True):
            self._history.append(TuningLoop(loop, block, proposal.scale, float(rate)))
            good.append(proposal.learn(part, rate))
        return loop < FEWEST_LOOPS or (loop < MOST_LOOPS and not all(good))

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        path, accepted = self._run(iterations)
        self._accepted += accepted
        self._iterations += iterations
        v = np.exp(path[keep, -1])
        self._tally += self._sampler.draws_by_mode(v)
        return self._sampler.solution.parameters(path[keep, :-1], v)

    def report(self) -> ChainReport:
        rates, visits = (self._accepted / self._iterations).tolist(), self._sampler.visits(self._tally)
        return ChainReport(tuple(zip(_BLOCKS, rates, strict=True)), tuple(self._history), visits)

    def _run(self, iterations: int) -> tuple[FloatArray, FloatArray]:
        solution, rng = self._sampler.solution, self._rng
        rotation = solution.rotation
        steps, u_steps = (rng.standard_normal((iterations, len(p.root))) @ p.root.T for p in self._proposals)
        coordinates = rotation.singular, rotation.observed, rotation.prior_precision, rotation.prior_mean
        with np.errstate(all="ignore"):
            path, accepted = self._sampler.walk(
                self._state,
                steps,
                u_steps[:, 0],
                rng.standard_exponential((iterations, 2)),
                np.array(coordinates),
                rotation.residual_sum,
                rotation.observations,
                solution.model.noise.terms,
            )
        self._state = path[-1].copy()
        return path, accepted


def _walk(
    state: Any,
    steps: Any,
    u_steps: Any,
    allowances: Any,
    coordinates: Any,
    residual_sum: float,
    observations: float,
    noise: NoiseTerms,
) -> tuple[FloatArray, FloatArray]:
    """The states (theta, u) after each iteration. A move is taken if the log density falls by under its allowance."""
    singular, observed, precision, mean = coordinates[0], coordinates[1], coordinates[2], coordinates[3]
    size, state = len(singular), state.copy()
    path, accepted = np.empty((len(u_steps), size + 1)), np.zeros(2)
    squares, penalty = residual_sum, 0.0
    for j in range(size):
        squares += (singular[j] * state[j] - observed[j]) ** 2
        penalty += precision[j] * (state[j] - mean[j]) ** 2
    u = state[size]
    v, height = math.exp(u), log_noise_prior(u, noise) - observations * u / 2
    for t in range(len(u_steps)):
        step, new_squares, new_penalty = steps[t], residual_sum, 0.0
        for j in range(size):
            theta = state[j] + step[j]
            residual, distance = singular[j] * theta - observed[j], theta - mean[j]
            new_squares += residual * residual
            new_penalty += precision[j] * distance * distance
        if ((new_squares - squares) / v + new_penalty - penalty) / 2 < allowances[t][0]:
            for j in range(size):
                state[j] += step[j]
            squares, penalty = new_squares, new_penalty
            accepted[0] += 1
        new_u = u + u_steps[t]
        if abs(new_u) < 700:
            new_v, new_height = math.exp(new_u), log_noise_prior(new_u, noise) - observations * new_u / 2
            if height - new_height + squares * (1 / new_v - 1 / v) / 2 < allowances[t][1]:
                u, v, height = new_u, new_v, new_height
                state[size] = u
                accepted[1] += 1
        path[t] = state
    return path, accepted
