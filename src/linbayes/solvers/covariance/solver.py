"""Quadrature where the covariance has one hyperparameter, and otherwise chains."""

from collections.abc import Mapping
from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.core.priors import Flat, Normal, Weak
from linbayes.core.records import rebuilt
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import listed, quoted
from linbayes.design.design import Design, RowCounts
from linbayes.likelihoods.ar1 import AR1, TIME
from linbayes.likelihoods.normal import NormalErrors
from linbayes.model.data import DataSummary
from linbayes.model.model import Model
from linbayes.posterior.chains import PriorCheck
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import INDEPENDENT_DRAWS, Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.samplers.driver import require_room, run_chains
from linbayes.samplers.protocol import Chains
from linbayes.solvers.covariance.exact import ExactPosterior
from linbayes.solvers.covariance.hamiltonian import HamiltonianSampler
from linbayes.solvers.covariance.posterior import SampledPosterior, structure_of
from linbayes.solvers.covariance.sampler import IndependenceSampler
from linbayes.solvers.covariance.series import SeriesSummary, summarize_series, time_kind
from linbayes.solvers.covariance.sigma_by import SIGMA_BY, SpreadSummary, check_terms, summarize_spread
from linbayes.solvers.covariance.whitening import (
    MOST_FOR_PROPOSALS,
    FactorTable,
    Whitening,
    in_basis,
    whitening_of,
)
from linbayes.solvers.groups.lattice import TooManyNodes
from linbayes.tables.batch import Scan


class CovarianceSolver(Solver):
    priors = (Flat, Normal, Weak)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        sampling = request.sampling
        if sampling.sampler == "gibbs" or sampling.start or sampling.proposal:
            raise LinbayesError(
                "Chains for this model are Metropolis ones that set themselves up at the mode. "
                "So there is no Gibbs sampler, and no start or proposal to choose."
            )
        if sampling.sampler == "exact" and (options := sampling.chain_options):
            raise LinbayesError(
                f"The exact sampler makes independent draws, so it has no use for {listed(options)}."
            )

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        sampling, model, count = (
            problem.request.sampling,
            problem.model(),
            len(structure_of(problem).parameters),
        )
        posterior: ExactPosterior | SampledPosterior | None = None
        if count == 1 and sampling.sampler != "metropolis" and not sampling.chain_options:
            require_room(
                len(model.names) + 2, (sampling.chains or 1) * (sampling.iterations or INDEPENDENT_DRAWS)
            )
            try:
                posterior = ExactPosterior.of(self.name, problem, model, access)
            except TooManyNodes:
                if sampling.sampler == "exact":
                    raise
        posterior = posterior or self.run(problem, model, access)
        posterior.prior_check = posterior.check_priors(access)
        return posterior

    def run(self, problem: Problem, model: Model, access: RowAccess) -> SampledPosterior:
        structure = structure_of(problem)
        with single_threaded_blas():
            cells = in_basis(structure.kept or structure.read_cells(access), model)
            kind = (
                IndependenceSampler if len(structure.parameters) <= MOST_FOR_PROPOSALS else HamiltonianSampler
            )
            sampler = kind(whitening_of(structure, model, cells), cells)
        chains = run_chains(sampler, problem.request.sampling, access.progress)
        return SampledPosterior(self, problem, model, chains)  # type: ignore[arg-type]

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        model, structure = problem.model(state), structure_of(problem)
        posterior: ExactPosterior | SampledPosterior
        if "chains" in state:
            posterior = SampledPosterior(self, problem, model, rebuilt(Chains, state["chains"]))  # type: ignore[arg-type]
        elif structure.kept:
            posterior = ExactPosterior(
                self.name, problem, whitening_of(structure, model, in_basis(structure.kept, model))
            )
        else:
            table = rebuilt(FactorTable, state["table"])
            posterior = ExactPosterior(
                self.name, problem, Whitening(structure, model, table, table.path, structure.shear)
            )
        posterior.prior_check = rebuilt(PriorCheck, state["prior_check"])
        return posterior


class SpreadSolver(CovarianceSolver):
    name = SIGMA_BY
    likelihoods = (NormalErrors,)
    options = (*Solver.options, SIGMA_BY)
    summary_type = SpreadSummary

    def supports(self, request: Request, design: Design) -> bool:
        return bool(request.sigma_by) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        super().check(request, design, rows)
        check_terms(design)
        if request.sampling.sampler == "exact" and len(design.sides[SIGMA_BY].columns) > 2:
            raise LinbayesError(
                "There is no exact posterior where sigma_by has more than two groups or one number."
            )

    def summarize(self, source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
        return summarize_spread(source, scan)


class SeriesSolver(CovarianceSolver):
    name = "ar1"
    likelihoods = (AR1,)
    summary_type = SeriesSummary

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        super().check(request, design, rows)
        if request.counts:
            raise LinbayesError("ar1 errors take no counts, since a series has one row for each time.")
        if time_kind(design) not in (None, "number", "date"):
            raise LinbayesError(
                f"The time {quoted(design.sides[TIME].covariates[0].name)} must be numbers or dates. If it names "
                "the series, give it as by=. If the rows are in order, leave it out."
            )

    def summarize(self, source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
        return summarize_series(source, scan)
