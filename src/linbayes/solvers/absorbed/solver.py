"""Normal errors with absorbed fixed effects, under the priors that have an exact posterior."""

from collections.abc import Mapping
from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed
from linbayes.design.design import Design, RowCounts
from linbayes.likelihoods.normal import NormalErrors
from linbayes.model.data import DataSummary
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import INDEPENDENT_DRAWS, Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.samplers.driver import require_room
from linbayes.solvers.absorbed.posterior import AbsorbedPosterior, SweptProblem
from linbayes.solvers.absorbed.summary import AbsorbedSummary, summarize
from linbayes.solvers.normal.posterior import ExactPosterior
from linbayes.tables.batch import Scan


class AbsorbedSolver(Solver):
    name = "absorbed"
    likelihoods = (NormalErrors,)
    terms = frozenset({"absorbed"})
    summary_type = AbsorbedSummary

    def supports(self, request: Request, design: Design) -> bool:
        return bool(design.absorbed) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        sampling = request.sampling
        chosen = [f"the sampler {sampling.sampler}"] * (sampling.sampler not in ("auto", "exact"))
        if unused := [*chosen, *sampling.chain_options]:
            raise LinbayesError(
                f"With absorbed effects the posterior is exact, so there is no use for {listed(unused)}. "
                "Leave that out, or write the effects as factor() terms."
            )
        require_room(
            len(design.columns) + 1, (sampling.chains or 1) * (sampling.iterations or INDEPENDENT_DRAWS)
        )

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
