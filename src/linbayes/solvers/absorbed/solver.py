"""Normal errors with absorbed fixed effects, under the priors that have an exact posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linbayes.core import priors
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.wording import counted, listed, printable
from linbayes.design.design import Design, RowCounts
from linbayes.language.habits import NO_INSTRUMENTS
from linbayes.likelihoods.normal import NormalErrors
from linbayes.linalg.factor import TriangularFactor
from linbayes.model.building import build_model
from linbayes.model.data import DataSummary
from linbayes.model.decisions import Decisions
from linbayes.model.model import Model
from linbayes.model.weak import weak_about_means
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import INDEPENDENT_DRAWS, Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.samplers.driver import require_room
from linbayes.solvers.absorbed.posterior import AbsorbedPosterior
from linbayes.solvers.absorbed.summary import AbsorbedSummary, summarize
from linbayes.solvers.normal.posterior import ExactPosterior
from linbayes.tables.batch import Scan


def swept_model(problem: Problem, state: Mapping[str, Any] | None = None) -> Model:
    """The model of the swept rows, which have lost one observation to each effect.

    Priors that are scaled to the data see the rows as they were, as they would beside dummies.
    """
    request, design, data = problem.request, problem.design, problem.data
    assert isinstance(data, AbsorbedSummary) and data.swept is not None
    for name, sizes in zip(design.absorbed, data.sizes, strict=True):
        if np.mean(sizes == 1) > 0.5 and (design.groupings[name].keys % 1).any():
            raise DataError(
                f"{printable(name)} holds measurements that seldom repeat, not groups. {NO_INSTRUMENTS}"
            )
    if data.observations <= data.rank:
        raise DataError(
            f"The effects of {listed(design.absorbed)} use up all {counted(round(data.observations), 'row')}, so "
            "nothing is left to estimate from. Absorb only factors whose levels have several rows."
        )
    r = np.zeros((len(data.swept) + 1, len(data.factor.shift)))
    r[0, 0], r[1:, 1:] = data.factor.r[0, 0], data.swept
    factor = TriangularFactor(r, np.zeros(r.shape[1]))
    swept = DataSummary(factor, data.rows, data.observations - data.rank, data.log_weights, data.moments)
    decisions = Decisions.from_dict(state["decisions"], len(design.columns)) if state else None
    if not state and design.columns and any(isinstance(prior, priors.Weak) for _, prior in request.prior):
        decisions = Decisions(weak_about_means(data, False), None)
    declared = [(on, priors.G(data.observations) if p == priors.G() else p) for on, p in request.prior]
    return build_model(request.but(prior=tuple(declared)), design, swept, decisions, problem.held)


class SweptProblem(Problem):
    model = swept_model


class AbsorbedSolver(Solver):
    name = "absorbed"
    likelihoods = (NormalErrors,)
    terms = frozenset({"absorbed"})
    summary_type = AbsorbedSummary

    def supports(self, request: Request, design: Design) -> bool:
        return bool(design.absorbed) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        sampling = request.sampling
        sampling.require_no_chains(
            "With absorbed effects, unlike factor() terms, the posterior is always exact"
        )
        draws = (sampling.chains or 1) * (sampling.iterations or INDEPENDENT_DRAWS)
        require_room(len(design.columns) + 1, draws)

    def summarize(self, source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
        return summarize(source, scan)

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        return self.restore(problem, {})

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        problem, data, design = SweptProblem(**vars(problem)), problem.data, problem.design
        shapes = [(design.groupings[name].size, len(data.factor.shift)) for name in design.absorbed]
        if not isinstance(data, AbsorbedSummary) or [table.shape for table in data.tables] != shapes:
            raise LinbayesError("its absorbed effects do not match its groups")
        return AbsorbedPosterior(ExactPosterior.of(problem, problem.model(state)))
