"""From a request to an average over models. Every model is fitted to the rows that the whole formula can use."""

from collections.abc import Mapping
from typing import Any

from linbayes.core import limits
from linbayes.core.errors import LimitError, LinbayesError
from linbayes.core.progress import Progress, silent
from linbayes.core.records import rebuilt
from linbayes.design.design import Design
from linbayes.likelihoods.normal import NormalErrors
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.solvers.averaging.enumeration import enumerate_models, seconds_to_enumerate
from linbayes.solvers.averaging.mixture import ModelMixture
from linbayes.solvers.averaging.posterior import AveragedPosterior
from linbayes.solvers.averaging.search import BEST_MODELS, Search
from linbayes.solvers.averaging.space import ModelSpace, forced_terms, model_space

# Of nominal work. The first lets 25 terms of one column be enumerated, and not 26.
_SECONDS_TO_ENUMERATE_UNASKED = 4.5
_SECONDS_TO_ENUMERATE = 1000.0


class AveragingSolver(Solver):
    name = "averaging"
    likelihoods = (NormalErrors,)
    options = ("subset", "weights", "counts", "model_prior", "g", "force", "models")

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        sampling, forced = request.sampling, forced_terms(design, request.force)
        limits.require_within(request.models, BEST_MODELS, "The number of models to print")
        if sampling.sampler == "metropolis":
            raise LinbayesError(
                "For select the sampler is exact, which enumerates the models, gibbs, or auto."
            )
        if sampling.sampler == "exact":
            if option := _chain_option(sampling):
                raise LinbayesError(
                    f"The exact sampler enumerates the models, so it has no use for {option}. Leave one out."
                )
            what, count = "The number of terms to enumerate", int((~forced).sum())
            limits.require_within(count, limits.ENUMERATED_TERMS, what, "Leave out the sampler.")

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        space = _space(problem)
        mixture = ModelMixture(space, _search(space, problem.request.sampling, access.progress))
        return AveragedPosterior(self.name, problem, mixture, access.progress)

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        mixture = ModelMixture(_space(problem), rebuilt(Search, state["search"]))
        return AveragedPosterior(self.name, problem, mixture, silent)


def _space(problem: Problem) -> ModelSpace:
    request, design = problem.request, problem.design
    forced = forced_terms(design, request.force)
    return model_space(design, problem.data, request.model_prior, request.g, forced)


def _chain_option(sampling: Sampling) -> str | None:
    """An option that only chains can obey, if any was given."""
    return next((name for name in ("burn_in", "chains") if getattr(sampling, name) is not None), None)


def _search(space: ModelSpace, sampling: Sampling, progress: Progress) -> Search:
    seconds = seconds_to_enumerate(space)
    if sampling.sampler == "exact" and seconds > _SECONDS_TO_ENUMERATE:
        raise LimitError(
            f"Enumerating these terms would take about {seconds / 60:,.0f} minutes. Leave out the sampler."
        )
    cheap = seconds < _SECONDS_TO_ENUMERATE_UNASKED and not _chain_option(sampling)
    if sampling.sampler == "exact" or (sampling.sampler == "auto" and cheap):
        return enumerate_models(space, progress)
    from linbayes.solvers.averaging.sampler import sample_models

    return sample_models(space, sampling, progress)
