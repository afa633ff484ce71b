"""The posterior of a multilevel model from Markov chains, as results see it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import SIGMA2
from linbayes.core.quantiles import QUANTILES
from linbayes.core.records import rebuilt
from linbayes.model.sample import Sample
from linbayes.posterior.chains import ChainPosterior, PriorCheck, log_prior
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.pareto import DrawnLeftOut
from linbayes.posterior.predictive import DrawnPredictor, Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.posterior.solver import Solver
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.protocol import Chains
from linbayes.solvers.groups.chains.run import Kept, effects_given, run_group_chains
from linbayes.solvers.groups.effects import Effects
from linbayes.solvers.groups.model import GroupModel
from linbayes.solvers.groups.posterior import GroupPosterior, draws_for
from linbayes.solvers.groups.rows import DrawnMixture, MixtureLeftOut, MixturePredictor

_DRAWS = 2000
_ROUGH_DRAWS = 100


class SampledGroupPosterior(ChainPosterior, GroupPosterior):
    methods: ClassVar = {
        "gibbs": "a collapsed Gibbs sampler",
        "metropolis": "a Metropolis sampler on the variances, with the effects integrated out,",
    }

    def __init__(
        self, solver: Solver, problem: Problem, groups: GroupModel, chains: Chains, kept: Kept | None
    ) -> None:
        self.groups, self.kept = groups, kept
        super().__init__(solver, problem, groups.fixed, chains)  # type: ignore[arg-type]
        self._flat = self.draws.reshape(len(self.names), -1)

    @classmethod
    def sampled(cls, solver: Solver, problem: Problem, groups: GroupModel, access: RowAccess) -> Self:
        return cls(solver, problem, groups, *run_group_chains(groups, problem.request.sampling, access))

    @classmethod
    def checked(cls, solver: Solver, problem: Problem, groups: GroupModel, access: RowAccess) -> Posterior:
        posterior = cls.sampled(solver, problem, groups, access)
        posterior.prior_check = posterior.check_priors(access)
        return posterior

    @classmethod
    def restored(
        cls, solver: Solver, problem: Problem, groups: GroupModel, state: Mapping[str, Any]
    ) -> Posterior:
        kept = state["kept"] and rebuilt(Kept, state["kept"])
        posterior = cls(solver, problem, groups, rebuilt(Chains, state["chains"]), kept)
        posterior.prior_check = rebuilt(PriorCheck, state["prior_check"])
        return posterior

    def state(self) -> dict[str, Any]:
        return super().state() | {"kept": self.kept}

    @property
    def withheld(self) -> dict[str, str]:
        return super().withheld | {
            "evidence": "sampled group effects, for which the evidence is not worked out"
        }

    def moment_orders(self) -> dict[str, float]:
        """A group SD's tail is its prior's, made lighter by each group beyond those that coefficients use up."""
        orders = super().moment_orders()
        for term in self.groups.terms:
            taken = [
                self.groups.confounded_with(term.grouping, p) if term.size < 10 else [] for p in term.places
            ]
            own = (
                np.array([2 * prior.tail_index for prior in term.sd_priors])
                + term.size
                - list(map(len, taken))
            )
            # An effect has the heaviest tail of the centred ones that it is made of.
            for name, parts, coefficients in zip(term.sd_names, term.from_centre != 0, taken, strict=True):
                orders[name] = float(own[parts].min())
                orders |= {each: min(orders.get(each, math.inf), orders[name]) for each in coefficients}
        return orders

    # Only some draws may have effects to go with them, so work on rows uses those.

    @cached_property
    def _joint(self) -> Effects:
        return self._effects(self._flat.shape[1])

    def _effects(self, most: int) -> Effects:
        return effects_given(self.groups, self._flat, self.kept, most, self.request.sampling.seed)

    @cached_property
    def draws_for_rows(self) -> FloatArray:
        places, (_, chains, length) = self._joint.places, self.draws.shape
        each = np.split(places, np.searchsorted(places, length * np.arange(1, chains)))
        each = each if min(map(len, each)) else [places]
        return self._flat[:, [some[: min(map(len, each))] for some in each]]

    def effects_with(self, draws: FloatArray) -> tuple[Effects, IntArray | None]:
        if self.kept is None and len(self.groups.sums.blocks) == 1:
            return super().effects_with(draws)
        known = {values.tobytes(): i for i, values in enumerate(self._flat[:, self._joint.places].T)}
        chosen = [known.get(values.tobytes()) for values in draws.T]
        return self._joint, None if None in chosen else np.array(chosen)

    def mixture(self, most: int) -> DrawnMixture:
        effects = self._effects(most)
        sample = self.without_effects(self._flat[:, effects.places])
        weights, values = (
            np.full(len(sample), 1 / len(sample)),
            {**sample.others, SIGMA2.name: sample.variance},
        )
        return DrawnMixture(self.groups.terms, weights, values, sample.coefficients, effects)

    def rough_fitted(self) -> Fitted:
        return replace(self.fitted(), mixture=self.mixture(_ROUGH_DRAWS))  # type: ignore[call-arg]

    def predictor(self, level: float, median: bool = False) -> Predictor:
        mixture = self.mixture(2 * _DRAWS)
        sample = self.without_effects(self._flat[:, mixture.effects.places])
        return MixturePredictor(mixture, level, DrawnPredictor.of(sample, level, median))

    def scorer(self) -> Scorer:
        most = max(draws_for(self.data.rows), _DRAWS // 2)
        if self.likelihood.needs_rows:
            return DrawnLeftOut(self.thinned(most), self.flat_loadings())
        return MixtureLeftOut(self.mixture(most), self.flat_loadings())

    def shares(self, probabilities: FloatArray) -> FloatArray:
        sample = self._sample()
        parts = {name: np.zeros(len(sample)) for name in self.groups.sums.blocks}
        squares, errors = self.mean_squares()
        for term in self.groups.terms:
            own = squares[np.ix_(term.places, term.places)]
            parts[term.grouping] += np.tensordot(term.covariances(sample.others), own)
        # Errors whose tails are too heavy for a variance take all of it.
        spread = np.nan_to_num(self.likelihood.variance(sample.others), nan=1e100)
        variances = np.array([*parts.values(), errors * sample.variance * spread])
        return np.quantile(variances / variances.sum(axis=0), probabilities, axis=1).T

    def _sample(self) -> Sample:
        return self.without_effects(self._flat[:, :: max(1, self._flat.shape[1] // (4 * _DRAWS))])

    # Priors

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        return self if factor == 1 else self._again(self.groups.with_scale(part, factor), access)

    def check_priors(self, access: RowAccess) -> PriorCheck:
        """By a run under vague priors, unless weighting the draws shows that it would change nothing."""
        sample = self._sample()
        try:
            ratios = self.vague.log_prior(sample.others) - self.groups.log_prior(sample.others)
            if not self.priors_matter(
                ratios - log_prior(self.model, sample), np.full(len(sample), 1 / len(sample))
            ):
                return PriorCheck()
            other = self._again(self.vague, access)
        except LinbayesError:  # The posterior is improper without the priors.
            return PriorCheck({})
        if not other.verdict.converged:
            return PriorCheck(failure=other.verdict.message)
        quantiles = other.model.determined(other.names, other.quantiles(np.array(QUANTILES)))
        return PriorCheck({name: tuple(row) for name, row in quantiles.items()})

    def _again(self, groups: GroupModel, access: RowAccess) -> Self:
        request = self.request.but(sampling=Sampling(seed=self.request.sampling.seed))
        return self.sampled(self._solver, replace(self.problem, request=request), groups, access)
