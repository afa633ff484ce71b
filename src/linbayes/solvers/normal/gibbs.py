"""The two-block Gibbs sampler: the coefficients given sigma2, and then sigma2 given the coefficients.

In the rotated coordinates an iteration costs O(K) whatever the number of rows, and only the recurrence for
sigma2 is sequential. The coefficients follow from the same normal numbers afterwards, all at once.
"""

import math
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.compiled import compiled_if_worthwhile
from linbayes.core.errors import PriorError
from linbayes.core.parameters import SIGMA2
from linbayes.request.sampling import Sampling
from linbayes.samplers.protocol import Chain, ChainReport
from linbayes.solvers.normal.exact import ExactSolution
from linbayes.solvers.normal.sampler import NormalSampler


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
        length = ((sampling.iterations or 2000) + (sampling.burn_in or 1000)) * (sampling.chains or 1)
        self.recurrence = compiled_if_worthwhile(_variances, length * (rotation.contested + 2))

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
        v = self._sampler.recurrence(
            self._v,
            2 * solution.model.noise.terms.scale + rotation.residual_sum,
            *rotation.conflict,
            np.ascontiguousarray(normals[:, rotation.free : rotation.free + rotation.contested]),
            np.einsum("ij,ij->i", free, free),
            2 * self._rng.standard_gamma(self._sampler.shape, iterations),
        )
        self._v = float(v[-1])
        self._tally += self._sampler.draws_by_mode(v[1:][keep])
        return solution.parameters(rotation.draw(v[:-1][keep], normals[keep]), v[1:][keep])

    def report(self) -> ChainReport:
        return ChainReport(modes=self._sampler.visits(self._tally))


def _variances(
    v: float, fixed_squares: float, singular: Any, gap: Any, normals: Any, free_squares: Any, chi_squares: Any
) -> FloatArray:
    """sigma2 before the first iteration and after each."""
    path = np.empty(len(chi_squares) + 1)
    path[0] = v
    for t in range(len(chi_squares)):
        squares, z = fixed_squares + v * free_squares[t], normals[t]
        for j in range(len(singular)):
            share = v / (v + singular[j] * singular[j])
            residual = singular[j] * math.sqrt(share) * z[j] - share * gap[j]
            squares += residual * residual
        v = squares / chi_squares[t]
        path[t + 1] = v
    return path
