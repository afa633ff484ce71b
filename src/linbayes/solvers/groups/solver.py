"""The exact posterior where there is one variance component, and chains otherwise."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from linbayes.core import priors
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed
from linbayes.design.design import Design, DesignRows, RowCounts
from linbayes.likelihoods.normal import NormalErrors
from linbayes.likelihoods.student import StudentT
from linbayes.model.data import DataSummary
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.solvers.groups.exact import ExactGroupPosterior
from linbayes.solvers.groups.integrated import exact_if_possible
from linbayes.solvers.groups.model import group_model
from linbayes.solvers.groups.sums import GroupSums, group_sums
from linbayes.tables.batch import Batch, Scan


class GroupSolver(Solver):
    name = "groups"
    likelihoods = (NormalErrors, StudentT)
    priors = (priors.Flat, priors.Normal, priors.Weak)
    options = (*Solver.options, "group_prior", "correlation_prior")
    terms = frozenset({"groups"})
    summary_type = GroupSums

    def supports(self, request: Request, design: Design) -> bool:
        return bool(design.group_terms) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        if request.sampling.sampler == "exact" and not _has_one_component(request, design):
            raise LinbayesError("The posterior is exact only for one group effect, with normal errors.")
        if request.sampling.sampler == "exact" and (options := request.sampling.chain_options):
            raise LinbayesError(
                f"The exact sampler makes independent draws, so it has no use for {listed(options)}."
            )

    def summarize(self, source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
        total, row_counts = None, RowCounts()
        for sums, more in source.map(partial(_of_rows, source.design), scan):
            total, row_counts = total.merge(sums) if total and sums else total or sums, row_counts.merge(more)
        row_counts.require_rows()
        assert total is not None
        return total, row_counts

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        request, sampling = problem.request, problem.request.sampling
        model = group_model(request, problem.design, problem.model())
        if not (model.nesting or access.open):
            raise LinbayesError(
                "The new rows make the groupings crossed, which needs all the rows. Fit them together."
            )
        if _has_one_component(request, problem.design) and (
            exact := exact_if_possible(
                sampling, len(model.names), partial(ExactGroupPosterior, problem, model)
            )
        ):
            return exact
        from linbayes.solvers.groups.sampled import SampledGroupPosterior

        return SampledGroupPosterior.checked(self, problem, model, access)

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        model = group_model(problem.request, problem.design, problem.model(state))
        if "chains" not in state:
            return ExactGroupPosterior(problem, model)
        from linbayes.solvers.groups.sampled import SampledGroupPosterior

        return SampledGroupPosterior.restored(self, problem, model, state)


def _of_rows(design: Design, batch: Batch, rows: DesignRows) -> tuple[GroupSums | None, RowCounts]:
    return group_sums(design, rows) if len(rows.matrix) else None, rows.row_counts


def _has_one_component(request: Request, design: Design) -> bool:
    return not request.likelihood.needs_rows and sum(len(term.columns) for term in design.group_terms) == 1
