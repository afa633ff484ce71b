"""The posterior under a shrinkage prior, as results see it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2, Parameter, Role
from linbayes.core.priors import Shrinkage
from linbayes.core.wording import listed, printable
from linbayes.likelihoods.normal import NormalErrors
from linbayes.model.assignment import Assignment
from linbayes.model.building import build_model
from linbayes.model.model import Model
from linbayes.posterior.alias_findings import absorbing_terms
from linbayes.posterior.chains import ChainPosterior, ChainSolver
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.marginals import CURVE_POINTS, Curve
from linbayes.posterior.pareto import DrawnLeftOut
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.posterior.solver import Solver
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.protocol import Sampler
from linbayes.solvers.normal.solver import NormalSolver
from linbayes.solvers.shrinkage.left_out import IntegratedLeftOut, draws_to_integrate
from linbayes.solvers.shrinkage.regression import (
    finite_moments,
    hyperparameter,
    hyperprior_density,
    hyperprior_in_words,
    shrinkage_in_words,
    slope_prior_density,
)
from linbayes.solvers.shrinkage.sampler import shrinkage_sampler

_DRAWS_FOR_RESIDUALS = 400


class ShrinkagePosterior(ChainPosterior):
    def hyperparameters(self) -> tuple[Parameter, ...]:
        return (Parameter(hyperparameter(self.model), Role.HYPER, positive=True),)

    @property
    def withheld(self) -> dict[str, str]:
        return super().withheld | {
            "evidence": "a shrinkage prior, for which the marginal likelihood is not worked out"
        }

    def moment_orders(self) -> dict[str, float]:
        return finite_moments(self.model)

    def remarks(self) -> Iterator[Finding]:
        """The prior check keeps shrinkage on both sides, so it cannot see that only shrinkage gives an estimate."""
        yield from super().remarks()
        design, model = self.design, self.model
        is_deficient = len(model.r) <= len(model.names) < model.data.observations
        if not (is_deficient and any(term.cells > 1 for term in design.terms)):
            return
        for alias in build_model(self.request.but(prior=()), design, model.data).aliases:
            name = design.columns[alias.column]
            if name in model.names and (factors := absorbing_terms(design, alias)):
                message = f"The data alone cannot tell {printable(name)} from {listed(factors)}."
                yield Finding("prior_influential", f"{message} Its estimate rests on the prior.", name)

    def scorer(self) -> Scorer:
        return self._integrated() or super().scorer()

    def fitted(self) -> Fitted:
        integrated = self._integrated(_DRAWS_FOR_RESIDUALS)
        return replace(super().fitted(), studentized=integrated.studentized if integrated else None)

    def _integrated(self, most: int | None = None) -> IntegratedLeftOut | None:
        """Draws with the coefficients integrated out, if so many are shrunk that the rows need that."""
        if not (count := draws_to_integrate(self.model)):
            return None
        drawn = DrawnLeftOut(self.thinned(min(count, most or count)), self.flat_loadings())
        return IntegratedLeftOut.given(self.model, drawn, self.problem.generator())

    def prior_in_words(self, assignment: Assignment) -> str:
        if isinstance(prior := assignment.prior, Shrinkage):
            return f"{prior}: {shrinkage_in_words(prior, self.model.has_intercept)}"
        return super().prior_in_words(assignment)

    def priors_in_words(self) -> list[tuple[str, str]]:
        *of_coefficients, of_noise = super().priors_in_words()
        return [*of_coefficients, (hyperparameter(self.model), hyperprior_in_words(self.model)), of_noise]

    def prior_density(self, name: str, low: float, high: float, peak: float) -> tuple[str, Curve] | None:
        model, strength, points = self.model, hyperparameter(self.model), np.linspace(low, high, CURVE_POINTS)
        if name == strength:
            return "Prior", (points[points > 0], hyperprior_density(model, points[points > 0]))
        if name in model.names and (place := model.names.index(name)) in model.prior.shrunk:
            medians = self.median(SIGMA2.name), self.median(strength)
            heights = slope_prior_density(model, place, *medians, points)
            return f"Prior, at the median sigma2 and {strength}", (points, heights)
        return super().prior_density(name, low, high, peak)

    def most_telling(self, names: Sequence[str]) -> list[str]:
        """Most slopes are near 0, and those furthest from it tell most."""
        rows = self.standard_quantiles
        return sorted(names, key=lambda name: -abs(self.median(name)) / (np.ptp(rows[name]) or 1))


class ShrinkageSolver(ChainSolver):
    name = "shrinkage"
    likelihoods = (NormalErrors,)
    priors = (*Solver.priors, Shrinkage)
    posterior = ShrinkagePosterior

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        if not problem.model().prior.shrinkage:  # With no slope that varies there is nothing to shrink.
            return NormalSolver().solve(problem, access)
        return super().solve(problem, access)

    def sampler(self, model: Model, sampling: Sampling, access: RowAccess) -> Sampler:
        return shrinkage_sampler(model, sampling, access.progress)
