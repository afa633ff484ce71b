"""Censoring with group intercepts: what is taken on, and the sums of the rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from linbayes.core.errors import DataError, LimitError, LinbayesError
from linbayes.design.design import Design, DesignRows
from linbayes.likelihoods.normal import NormalErrors
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.gathering import require_memory
from linbayes.solvers.censored.limits import Limits, summarize_rows
from linbayes.solvers.censored.solver import CensoredSolver
from linbayes.solvers.censored_groups.posterior import CensoredGroupPosterior, CensoredGroupSummary
from linbayes.solvers.groups.chains.kept import MOST_EFFECTS
from linbayes.solvers.groups.model import GroupModel, group_model
from linbayes.solvers.groups.solver import GroupSolver
from linbayes.solvers.groups.sums import GroupSums, group_sums
from linbayes.tables.batch import Batch


class CensoredGroupSolver(Solver):
    name = "censored groups"
    likelihoods = (NormalErrors,)
    priors, terms = GroupSolver.priors, GroupSolver.terms
    options = (*GroupSolver.options, "censored_below", "censored_above")
    summary_type = CensoredGroupSummary

    def supports(self, request: Request, design: Design) -> bool:
        return bool(design.group_terms) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        if [term.columns for term in design.group_terms] != [("Intercept",)]:
            raise LinbayesError("Censoring takes only one group term, which must be an intercept: (1 | g).")
        if design.groupings[design.group_terms[0].grouping].size > MOST_EFFECTS:
            raise LimitError(f"Censoring takes up to {MOST_EFFECTS:,} groups, whose effects it must keep.")
        if request.sampling.sampler not in ("auto", "gibbs") or request.sampling.proposal:
            raise LinbayesError("Censoring with groups needs the sampler auto or gibbs, with no proposal.")
        CensoredSolver().check(request, design, rows)

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        work = partial(_sums, problem.design, Limits.of(problem.request))
        at_limits, observed, counts = zip(*filter(None, access.source.map(work, access.scan)), strict=True)
        if not any(observed):
            raise DataError(
                "Every row is censored. The limits are on the scale of the response in the formula."
            )
        below, above = np.sum(counts, axis=0).tolist()
        rows = round(problem.data.rows + below + above)
        require_memory(rows, len(problem.design.columns), "Censored models", copies=5)
        data = CensoredGroupSummary(
            **vars(problem.data),
            below=below,
            above=above,
            at_limits=reduce(GroupSums.merge, at_limits),
            observed=reduce(GroupSums.merge, filter(None, observed)),
        )
        problem = replace(problem, data=data)
        return CensoredGroupPosterior.checked(self, problem, _model(problem), access)

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        return CensoredGroupPosterior.restored(self, problem, _model(problem, state), state)


def _model(problem: Problem, state: Mapping[str, Any] | None = None) -> GroupModel:
    assert isinstance(problem.data, CensoredGroupSummary)
    return group_model(
        problem.request, problem.design, replace(problem, data=problem.data.at_limits).model(state)
    )


def _sums(
    design: Design, limits: Limits, batch: Batch, rows: DesignRows
) -> tuple[GroupSums, GroupSums | None, list[float]] | None:
    """Of the rows at their limits and of any uncensored ones, and the numbers below and above. `None` for no rows."""
    if not (summary := summarize_rows(limits, batch, rows, design.response_scale)):
        return None
    rows, signs = limits.censor(rows)
    observed = None if signs.all() else group_sums(design, rows.at(np.flatnonzero(signs == 0)))
    return group_sums(design, rows), observed, summary[1]
