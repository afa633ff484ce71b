"""What every posterior that `Collapsed` integrates on a lattice has in common, as results see it."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.model.rowwise import runs
from linbayes.posterior.estimates import Estimate, exact_estimates
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.protocol import INDEPENDENT_DRAWS
from linbayes.posterior.run import Run
from linbayes.posterior.single_model import ModelPosterior
from linbayes.request.sampling import Sampling
from linbayes.samplers.driver import require_room
from linbayes.solvers.groups.collapsed import Collapsed
from linbayes.solvers.groups.lattice import TooManyNodes

P = TypeVar("P")


def exact_if_possible(sampling: Sampling, parameters: int, integrate: Callable[[], P]) -> P | None:
    """What `integrate` gives, unless the options ask for chains, or allow them and the lattice is too large."""
    if sampling.sampler not in ("auto", "exact") or sampling.chain_options:
        return None
    require_room(parameters, (sampling.chains or 1) * (sampling.iterations or INDEPENDENT_DRAWS))
    try:
        return integrate()
    except TooManyNodes:
        if sampling.sampler == "exact":
            raise
    return None


class LatticePosterior(ModelPosterior):
    """Its last parameter is the one hyperparameter."""

    exact = True
    solution: Collapsed

    @abstractmethod
    def hyperparameter_marginal(self) -> Marginals: ...

    def exact_run(self, analytically: str, numerically: str) -> Run:
        line = f"exact, with no Monte Carlo error; seed {self.request.sampling.seed} for any draws"
        methods = (
            f"The posterior was computed without simulation, by integrating {analytically} analytically and "
            f"{numerically} by numerical quadrature."
        )
        return Run("exact", [line], methods)

    @cached_property
    def _others(self) -> dict[str, Marginals]:
        """Of all but the coefficients."""
        noise = {} if self.model.noise.known else {SIGMA2.name: self.solution.variance}
        return noise | {self.names[-1]: self.hyperparameter_marginal()}

    @cached_property
    def _marginals(self) -> dict[tuple[str, ...], Marginals]:
        names = self.model.names
        coefficients = {names: self.solution.combinations(np.eye(len(names)))} if names else {}
        return {**coefficients, **{(name,): marginal for name, marginal in self._others.items()}}

    def estimates(self, level: float) -> list[Estimate]:
        return [row for names, each in self._marginals.items() for row in exact_estimates(names, each, level)]

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return np.vstack([each.quantiles(probabilities) for each in self._marginals.values()])

    def marginals(self, weights: FloatArray, constant: float = 0.0) -> Marginals | None:
        count = len(self.model.names)
        if not weights[:, count:].any():
            return self.solution.combinations(weights[:, :count], constant)
        alone = (m for name, m in self._others.items() if np.array_equal(weights, self.weights_on({name: 1})))
        return None if constant else next(alone, None)

    def covariance(self) -> FloatArray:
        (means, roots), weights = self.solution.at_nodes, self.solution.lattice.weights
        within = np.tensordot(roots * weights[:, None, None], roots, ([0, 2], [0, 2]))
        to_original = self.model.coordinates.to_original
        return to_original(to_original(within + np.cov(means.T, aweights=weights, ddof=0)).T)

    def rough_draws(self, count: int) -> FloatArray:
        """At the lattice's nodes, whose factors are known. Each point between them would need its own."""
        lattice, (means, roots), rng = self.solution.lattice, self.solution.at_nodes, np.random.default_rng(0)
        nodes = np.cumsum(lattice.weights)[:-1].searchsorted((np.arange(count) + 0.5) / count)
        working, size = means[nodes], len(self.model.names)
        for run in runs(count, size**2):
            working[run] += (roots[nodes[run]] @ rng.standard_normal((*working[run].shape, 1)))[..., 0]
        return self.solution.parameters(
            self.model.coordinates.to_original(working.T), lattice.nodes[:, nodes]
        )

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        return self.solution.parameters(*self.solution.draw(count, rng))
