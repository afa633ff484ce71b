"""Independence Metropolis on the hyperparameters and log(sigma2). The coefficients are drawn given them."""

from collections.abc import Sequence

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import SIGMA2
from linbayes.core.wording import listed
from linbayes.model.rowwise import runs
from linbayes.request.sampling import Sampling
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.solvers.groups.chains.proposal import fit_proposal
from linbayes.solvers.groups.collapsed import Collapsed

_PILOT_A_COORDINATE, _PILOT_SECONDS = 100, 0.2


def require_suited(sampling: Sampling) -> None:
    """Refuse the options that neither quadrature nor these samplers have a use for."""
    if sampling.sampler == "gibbs" or sampling.start or sampling.proposal:
        raise LinbayesError(
            "Chains for this model are Metropolis ones that set themselves up at the mode. "
            "So there is no Gibbs sampler, and no start or proposal to choose."
        )
    if sampling.sampler == "exact" and (options := sampling.chain_options):
        raise LinbayesError(
            f"The exact sampler makes independent draws, so it has no use for {listed(options)}."
        )


class HyperparameterSampler(Sampler):
    name = "metropolis"

    def __init__(self, collapsed: Collapsed, hyperparameters: Sequence[str], rows: int = 0) -> None:
        """Each evaluation of the density whitens so many `rows`."""
        self.collapsed, width = collapsed, len(collapsed.model.names) + 1
        self.names = (*collapsed.model.names, SIGMA2.name, *hyperparameters)
        self.seconds_per_iteration = 5e-6 + 5e-10 * width**3 + rows * (3e-9 + 3e-11 * width**2)
        paths = collapsed.covariance.paths()
        self.starts = np.array([path[:, collapsed.log_density(path).argmax()] for path in paths])


class IndependenceSampler(HyperparameterSampler):
    burn_in = 40

    def __init__(self, collapsed: Collapsed, hyperparameters: Sequence[str], rows: int = 0) -> None:
        super().__init__(collapsed, hyperparameters, rows)
        each = int(np.clip(_PILOT_SECONDS / self.seconds_per_iteration, 30, _PILOT_A_COORDINATE))
        pilot, rng = each * self.starts.shape[1], np.random.default_rng(0)
        self.proposal = fit_proposal(self.collapsed.log_density, self.starts, pilot, rng)[0]

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _IndependenceChain(self, rng)


class _IndependenceChain(Chain):
    def __init__(self, sampler: IndependenceSampler, rng: np.random.Generator) -> None:
        self._sampler, self._point, self._rng = sampler, sampler.proposal.draw(1, rng), rng
        self._accepted, self._tried = 0, 0

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sizes = (
            len(range(iterations)[run]) for run in runs(iterations, self._sampler.collapsed.model.r.size)
        )
        return np.hstack([self._steps(size) for size in sizes])[:, keep]

    def _steps(self, count: int) -> FloatArray:
        sampler, rng = self._sampler, self._rng
        points = np.hstack([self._point, sampler.proposal.draw(count, rng)])
        heights, triangles = sampler.collapsed.at(points)
        weights, current, path = (heights - sampler.proposal.log_density(points)).tolist(), 0, []
        for place, slack in enumerate(rng.standard_exponential(count).tolist(), 1):
            current = place if weights[place] + slack > weights[current] else current
            path.append(current)
        self._point = points[:, [current]]
        self._accepted, self._tried = self._accepted + len({0, *path}) - 1, self._tried + count
        return sampler.collapsed.parameters(
            sampler.collapsed.draw_given(triangles[path], rng), points[:, path]
        )

    def report(self) -> ChainReport:
        return ChainReport((("variances", self._accepted / self._tried),))
