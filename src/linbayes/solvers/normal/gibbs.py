"""The two-block Gibbs sampler: the coefficients given sigma2, and then sigma2 given the coefficients.

In the rotated coordinates an iteration costs O(K) whatever the number of rows, and only the recurrence for
sigma2 is sequential. The coefficients follow from the same normal numbers afterwards, all at once.
"""

from collections.abc import Callable

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import PriorError
from linbayes.core.parameters import SIGMA2
from linbayes.request.sampling import Sampling
from linbayes.samplers.protocol import Chain, ChainReport
from linbayes.solvers.normal.exact import ExactSolution
from linbayes.solvers.normal.sampler import NormalSampler

_STRETCH = 32


class Gibbs(NormalSampler):
    """The sampler for the normal model, with noise priors under which sigma2 has an inverse-gamma full conditional."""

    name = "gibbs"

    def __init__(self, solution: ExactSolution, sampling: Sampling) -> None:
        noise, rotation = solution.model.noise, solution.rotation
        if not noise.is_conjugate:
            raise PriorError(
                f"The Gibbs sampler has no full conditional for the noise prior {noise.declared}. It takes "
                "jeffreys, inverse_gamma and flat. The exact and metropolis samplers take every noise prior."
            )
        super().__init__(solution, sampling)
        size = len(self.names)
        self.seconds_per_iteration = 1e-7 + 2e-8 * size + 5e-11 * size**2
        self.shape = noise.terms.shape + rotation.observations / 2

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        theta, v = self.first_state(rng, index)
        # The coefficients are drawn first, so their starting values can act only through sigma2.
        if np.isnan(self.given[self.names.index(SIGMA2.name)]) and not np.isnan(self.given).all():
            squares = self.solution.rotation.squares(theta)
            v = float(self.solution.model.noise.terms.scale + squares / 2) / rng.standard_gamma(self.shape)
        return _GibbsChain(self, v, rng)


class _GibbsChain(Chain):
    def __init__(self, sampler: Gibbs, v: float, rng: np.random.Generator) -> None:
        self._sampler, self._v, self._rng = sampler, v, rng
        self._tally = np.zeros(len(sampler.borders) + 1, dtype=int)

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        solution = self._sampler.solution
        rotation = solution.rotation
        normals = self._rng.standard_normal((iterations, len(rotation.offset)))
        free = normals[:, : rotation.free]
        free_squares, chi_squares = (
            np.vecdot(free, free),
            2 * self._rng.standard_gamma(self._sampler.shape, iterations),
        )
        (singular, gap), fixed = (
            rotation.conflict,
            2 * solution.model.noise.terms.scale + rotation.residual_sum,
        )
        pushes, information = (
            singular * normals[:, rotation.free : rotation.free + rotation.contested],
            singular**2,
        )

        def step(v: FloatArray, t: IntArray) -> FloatArray:
            roots = np.sqrt(v[:, None] / (v[:, None] + information))
            residuals = roots * (pushes[t] - roots * gap)
            return (fixed + v * free_squares[t] + np.vecdot(residuals, residuals)) / chi_squares[t]

        v = _unrolled(step, self._v, iterations)
        self._v = float(v[-1])
        self._tally += self._sampler.draws_by_mode(v[1:][keep])
        return solution.parameters(rotation.draw(v[:-1][keep], normals[keep]), v[1:][keep])

    def report(self) -> ChainReport:
        return ChainReport(modes=self._sampler.visits(self._tally))


def _unrolled(step: Callable[[FloatArray, IntArray], FloatArray], first: float, length: int) -> FloatArray:
    """The path with `path[t + 1] = step(path[t], t)`, worked out in many stretches at once.

    Each stretch starts from a guess and runs on into the next, until it meets the values there. Chains with the same
    random numbers soon agree to the last bit, so that is quick, and the path is the very one that a loop would give.
    """
    path, t = np.full(length + 1, np.nan), np.arange(0, length, _STRETCH)
    path[0] = path[t] = first
    while len(t):
        new = step(path[t], t)
        t += 1
        going = (new != path[t]) & (t < length)
        path[t], t = new, t[going]
    return path
