"""Quadrature where the covariance has one hyperparameter, and otherwise chains."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.core.priors import Flat, Normal, Weak
from linbayes.core.records import rebuilt
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import quoted
from linbayes.design.design import Design, RowCounts
from linbayes.likelihoods.ar1 import AR1, TIME
from linbayes.likelihoods.normal import NormalErrors
from linbayes.model.data import DataSummary
from linbayes.model.model import Model
from linbayes.posterior.chains import PriorCheck
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.samplers.driver import run_chains
from linbayes.samplers.protocol import Chains
from linbayes.solvers.covariance.exact import ExactPosterior
from linbayes.solvers.covariance.hamiltonian import HamiltonianSampler
from linbayes.solvers.covariance.posterior import SampledPosterior, structure_of
from linbayes.solvers.covariance.sampler import IndependenceSampler, require_suited
from linbayes.solvers.covariance.series import SeriesSummary, summarize_series, time_kind
from linbayes.solvers.covariance.sigma_by import SIGMA_BY, SpreadSummary, check_terms, summarize_spread
from linbayes.solvers.covariance.whitening import (
    MOST_FOR_PROPOSALS,
    FactorTable,
    Sheared,
    Whitening,
    in_basis,
    whitening_of,
)
from linbayes.solvers.groups.integrated import exact_if_possible
from linbayes.tables.batch import Scan


class CovarianceSolver(Solver):
    priors = (Flat, Normal, Weak)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        require_suited(request.sampling)

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        model = problem.model()
        integrate, exact = partial(ExactPosterior.of, self.name, problem, model, access), None
        if len(structure_of(problem).parameters) == 1:
            exact = exact_if_possible(problem.request.sampling, len(model.names) + 2, integrate)
        posterior = exact or self.run(problem, model, access)
        posterior.prior_check = posterior.check_priors(access)
        return posterior

    def run(self, problem: Problem, model: Model, access: RowAccess) -> SampledPosterior:
        structure = structure_of(problem)
        with single_threaded_blas():
            cells = in_basis(structure.kept or structure.read_cells(access), model)
            whitening, names = whitening_of(structure, model, cells), [p.name for p in structure.parameters]
            sampler = (
                IndependenceSampler(Sheared(model, whitening), names, len(cells.rows))
                if len(names) <= MOST_FOR_PROPOSALS
                else HamiltonianSampler(whitening, names, cells)
            )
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
