"""Smooths under normal errors: quadrature for one, and chains for a few."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from linbayes.core.errors import LinbayesError, PriorError
from linbayes.core.priors import Jeffreys
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import Design
from linbayes.likelihoods.normal import NormalErrors
from linbayes.model.model import Model
from linbayes.posterior.chains import ChainSolver
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.protocol import Sampler
from linbayes.solvers.covariance.sampler import IndependenceSampler, require_suited
from linbayes.solvers.groups.integrated import exact_if_possible
from linbayes.solvers.normal.exact import exact_solution
from linbayes.solvers.smooth.collapsed import Penalised, SmoothSDs
from linbayes.solvers.smooth.posterior import ExactSmoothPosterior, SampledSmoothPosterior

# With more, too few independent proposals are accepted, and the SDs are held at their mode.
_MOST_SMOOTHS = 8


class SmoothSolver(ChainSolver):
    name = "smooth"
    likelihoods = (NormalErrors,)
    terms = frozenset({"smooths"})
    posterior = SampledSmoothPosterior

    def supports(self, request: Request, design: Design) -> bool:
        return 0 < len(design.smooths) <= _MOST_SMOOTHS and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        require_suited(request.sampling)
        if request.sampling.sampler == "exact" and len(design.smooths) > 1:
            raise LinbayesError("The posterior is exact only for one smooth.")

    def sampler(self, model: Model, sampling: Sampling, access: RowAccess) -> Sampler:
        with single_threaded_blas():
            return IndependenceSampler(Penalised(model, SmoothSDs(model)), [s.sd_name for s in model.smooths])

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        model = problem.model()
        if not model.residual_sum and model.noise.declared == Jeffreys():
            raise PriorError(
                "The columns, with the smooths at their most flexible, can fit the response exactly, so the posterior "
                "piles up at sigma2 = 0. If there are few rows, use a smaller k, as in s(x, k=5), or the prior weak."
            )
        exact_solution(model)  # It refuses any other posterior that is improper.
        integrate, exact = partial(ExactSmoothPosterior, self.name, problem, model), None
        if len(model.smooths) == 1:
            exact = exact_if_possible(problem.request.sampling, len(model.names) + 2, integrate)
        return exact or super().solve(problem, access)

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        if "chains" in state:
            return super().restore(problem, state)
        return ExactSmoothPosterior(self.name, problem, problem.model(state))
