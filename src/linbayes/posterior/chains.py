"""A posterior that is known through Markov chains, and the solvers that run them."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2
from linbayes.core.quantiles import QUANTILES, probabilities_for
from linbayes.core.records import rebuilt
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import listed, printable
from linbayes.diagnostics.marginals import describe_draws
from linbayes.diagnostics.summary import summarize_chains
from linbayes.model.model import Model, variance_tail
from linbayes.model.noise import log_noise_prior
from linbayes.model.rescaling import with_scale
from linbayes.model.sample import Sample
from linbayes.posterior.estimates import Estimate, drawn_estimates
from linbayes.posterior.marginals import Curve
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.run import Run
from linbayes.posterior.single_model import ModelPosterior
from linbayes.posterior.solver import Solver
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.driver import DEFAULT_CHAINS, run_chains
from linbayes.samplers.modes import mode_findings
from linbayes.samplers.protocol import Chains, Sampler
from linbayes.samplers.verdict import Verdict, likely_cause, verdict_on_chains

# Undoing the prior by weighting the draws moves no mean by more than sqrt(1 / share - 1) SDs, where `share` is the
# weights' effective size over their number. At this share that is a third of an SD, which is not material.
_SHARE_FOR_NO_INFLUENCE = 0.9
# Down to this share the weighted draws stand in for a second run.
_SHARE_FOR_WEIGHTING = 0.7
_WEIGHTED_DRAWS = 2000


@dataclass(frozen=True)
class PriorCheck:
    """What the data says alone. `failure` is the verdict on the chains behind that, if they cannot be trusted."""

    quantiles: Mapping[str, tuple[float, ...]] | None = None
    failure: str | None = None


class ChainPosterior(ModelPosterior):
    methods: ClassVar[dict[str, str]] = {"gibbs": "a Gibbs sampler", "metropolis": "a Metropolis sampler"}
    """What a paper calls each sampler."""

    def __init__(self, solver: "ChainSolver", problem: Problem, model: Model, chains: Chains) -> None:
        super().__init__(solver.name, problem, model)
        sound = chains.draws.ndim == 3 and chains.draws.shape[:2] == (len(self.names), len(chains.reports))
        if chains.names != self.names or not sound:
            raise DataError("its draws do not match its model")
        self._solver, self.chains, self.prior_check = solver, chains, PriorCheck()
        self.run = Run.of(
            chains, self.request.sampling.seed, self.methods.get(chains.sampler, chains.sampler)
        )
        self.draws = chains.draws
        self.draws.flags.writeable = False

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        return verdict_on_chains(
            self.chains, cause=likely_cause(self.chains, bool(self.request.sampling.start))
        )

    def state(self) -> dict[str, Any]:
        return super().state() | {"chains": self.chains, "prior_check": self.prior_check}

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        return self.spaced_draws(count)

    def moment_orders(self) -> dict[str, float]:
        """For the parameters with heavy tails, the order below which moments exist."""
        tail, bounded = variance_tail(self.model), set(self.model.prior.independent.columns.tolist())
        free = (name for place, name in enumerate(self.model.names) if place not in bounded)
        return dict.fromkeys(free, 2 * tail) | {SIGMA2.name: tail}

    def estimates(self, level: float) -> list[Estimate]:
        (marginals, mixing), orders = self.chains.statistics, self.moment_orders()
        if level != DEFAULT_LEVEL:
            marginals = describe_draws(self.draws, probabilities_for(level), level)
        rows = drawn_estimates(self.names, marginals, mixing)
        return [row.without(orders.get(row.name, 3) <= 1, orders.get(row.name, 3) <= 2) for row in rows]

    def summarize(self, names: Sequence[str], values: FloatArray, level: float) -> list[Estimate]:
        return drawn_estimates(names, *summarize_chains(values, probabilities_for(level), level))

    def reported_marginals(self, weights: FloatArray, constant: float = 0.0) -> None:
        return None

    def drawn_density(self, name: str, effective_draws: float = math.inf) -> Curve:
        # A density needs less than a mean does: a step of the chain need only leave the kernel's width.
        ess = self.chains.statistics[1].ess_spectral[self.parameters.place[name]]
        return super().drawn_density(name, max(4 * ess, 500))

    def remarks(self) -> Iterator[Finding]:
        if heavy := [printable(name) for name, order in self.moment_orders().items() if order <= 2]:
            message = f"The tail is too heavy for an SD to exist for {listed(heavy, 4)}: use the interval."
            yield Finding("no_moments", message)
        yield from mode_findings(self.chains)
        if self.prior_check.failure:
            message = "It is not known whether the priors made this result, since a run without them failed."
            yield Finding("prior_unchecked", f"{message} {self.prior_check.failure}", serious=True)
        yield from super().remarks()

    @property
    def without_priors(self) -> Mapping[str, FloatArray] | None:
        known = self.prior_check.quantiles
        return None if known is None else {name: np.array(row) for name, row in known.items()}

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        return (
            self if factor == 1 else self._rerun(self.request, with_scale(self.model, part, factor), access)
        )

    def check_priors(self, access: RowAccess) -> PriorCheck:
        """By weighting the draws where the priors do little, and otherwise by a run without them."""
        if not self.model.has_priors:
            return PriorCheck()
        draws = self.spaced_draws(min(_WEIGHTED_DRAWS, self.draws[0].size))
        with single_threaded_blas():
            heights = log_prior(self.model, self.as_sample(draws))
        weights = np.exp(heights.min() - heights)
        share, other = weights.mean() ** 2 / np.mean(weights**2), self
        if share > _SHARE_FOR_NO_INFLUENCE:
            return PriorCheck()
        if share > _SHARE_FOR_WEIGHTING:
            quantiles = np.quantile(draws, QUANTILES, axis=1, weights=weights, method="inverted_cdf").T
        else:
            request = self.request.without_priors()
            try:
                other = self._rerun(request, replace(self.problem, request=request).model(), access)
            except LinbayesError:  # The posterior is improper without the priors.
                return PriorCheck({})
            if not other.verdict.converged:
                return PriorCheck(failure=other.verdict.message)
            quantiles = other.quantiles(np.array(QUANTILES))
        return PriorCheck(
            {name: tuple(row) for name, row in other.model.determined(other.names, quantiles).items()}
        )

    def _rerun(self, request: Request, model: Model, access: RowAccess) -> "ChainPosterior":
        """Briefly, which places quantiles to about a tenth of an SD, or else until the chains converge."""
        for iterations in 500, None:
            sampling = Sampling(iterations=iterations, chains=DEFAULT_CHAINS, seed=request.sampling.seed)
            posterior = self._solver.run(
                replace(self.problem, request=request.but(sampling=sampling)), model, access
            )
            if posterior.verdict.converged:
                break
        return posterior


def log_prior(model: Model, sample: Sample) -> FloatArray:
    """Less a constant, and relative to the default priors."""
    working = model.coordinates.from_original(sample.coefficients[:, model.matrix_columns].T)
    v = sample.variance
    conjugate, independent = model.prior.conjugate, model.prior.declared
    squares = (
        independent.squares(working) + conjugate.squares(working) / v + len(conjugate.columns) * np.log(v)
    )
    return log_noise_prior(np.log(v), model.noise.terms) - squares / 2


class ChainSolver(Solver):
    """A subclass need only make a sampler, whose parameters are the posterior's."""

    posterior: ClassVar[type[ChainPosterior]] = ChainPosterior

    @abstractmethod
    def sampler(self, model: Model, sampling: Sampling, access: RowAccess) -> Sampler: ...

    def run(self, problem: Problem, model: Model, access: RowAccess) -> ChainPosterior:
        sampling = problem.request.sampling
        chains = run_chains(self.sampler(model, sampling, access), sampling, access.progress)
        return self.posterior(self, problem, model, chains)

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        posterior = self.run(problem, problem.model(), access)
        posterior.prior_check = posterior.check_priors(access)
        return posterior

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        posterior = self.posterior(self, problem, problem.model(state), rebuilt(Chains, state["chains"]))
        posterior.prior_check = rebuilt(PriorCheck, state["prior_check"])
        return posterior
