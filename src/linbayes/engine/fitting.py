"""From a request and data to a posterior: the one place where the stages are joined."""

from dataclasses import replace

from linbayes.core.errors import LinbayesError
from linbayes.core.progress import Progress
from linbayes.design.learn import learn_design, with_new_groups
from linbayes.design.relearn import NeedsOldRows
from linbayes.model.assignment import assign_priors
from linbayes.model.updating import ready_for_update
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.provenance import Provenance, Source
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.solvers.catalogue import solver_for
from linbayes.tables.batch import Scan, Table


def fit_table(request: Request, table: Table, scan: Scan, progress: Progress) -> tuple[Posterior, RowSource]:
    """The posterior, and the way back to its rows."""
    design, column_source = learn_design(request, table, scan)
    source = RowSource(design, table, column_source)
    return fit_rows(request, source, scan, progress), source


def fit_rows(
    request: Request, source: RowSource, scan: Scan, progress: Progress, solver: Solver | None = None
) -> Posterior:
    """Fit a model whose design has been learned."""
    request = request.but(sampling=request.sampling.seeded())
    design, column_source = source.design, source.column_source
    # A misspelt name or an impossible model should not wait for a long read.
    assign_priors(request.prior, design)
    solver = solver or solver_for(request, design)
    solver.check(request, design, None if request.subset else column_source.estimated_rows)
    data, row_counts = solver.summarize(source, scan)
    provenance = Provenance(
        (Source.of(source.table, data),), row_counts, column_source.note, column_source.notation
    )
    advice = "It changed while it was being read. Fit it again."
    access = RowAccess(lambda: source.verified(data, advice, provenance.precision), scan, progress)
    with row_counts.blaming_missing_values():
        return solver.solve(Problem(request, design, data, provenance), access)


def update(posterior: Posterior, table: Table, scan: Scan, progress: Progress) -> Posterior:
    """Add rows to a fit without its old ones. The levels stay, and all else is worked out again."""
    request, old = posterior.request, posterior.problem.provenance
    if reason := posterior.withheld.get("update"):
        raise LinbayesError(f"The fit cannot be updated: {reason}. Fit all the rows together.")
    old.require_new(table.paths)
    column_source = posterior.design.select(table)
    try:
        design, fitted = ready_for_update(posterior.design, posterior.data, column_source, scan)
    except NeedsOldRows as reason:
        design, fitted = with_new_groups(posterior.design, column_source, scan), posterior.data
        old = replace(old, kept_constants=str(reason))
    solver = solver_for(request, design)
    data, row_counts = solver.summarize(RowSource(design, table, column_source), scan)
    sources = *old.sources, Source.of(table, data)
    provenance = replace(
        old,
        sources=sources,
        row_counts=old.row_counts.merge(row_counts),
        note=column_source.note,
        residuals=(),
    )
    problem = Problem(request, design, fitted.merge(data), provenance)
    updated = solver.solve(problem, RowAccess(None, scan, progress))
    return updated.with_assumptions(posterior.assumptions.after_update())
