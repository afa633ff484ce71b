"""From a request and data to a result: the one place where the stages are joined."""

import os
from dataclasses import replace

from linbayes.core.errors import LinbayesError
from linbayes.core.progress import Progress, silent
from linbayes.core.request import Request, Sampling
from linbayes.design.design import Design
from linbayes.design.learn import learn_design
from linbayes.engine.choice import posterior_if_exact, sampler_beside_exact
from linbayes.engine.reference import without_priors
from linbayes.engine.result import EXACT_DRAWS, Provenance, Result
from linbayes.model.assignment import assign_priors
from linbayes.model.building import build_model
from linbayes.model.data import DataSummary
from linbayes.model.model import Model
from linbayes.model.updating import ready_for_update
from linbayes.rows.source import RowSource
from linbayes.samplers.driver import require_room, run_chains
from linbayes.samplers.protocol import Chains, Sampler
from linbayes.solvers.normal.exact import ExactPosterior
from linbayes.tables.batch import Scan, Table


def run(request: Request, table: Table, scan: Scan, progress: Progress = silent) -> Result:
    """Fit a model."""
    design, selection = learn_design(request, table, scan)
    return run_on(request, RowSource(design, table, selection), scan, progress)


def run_on(request: Request, rows: RowSource, scan: Scan, progress: Progress = silent) -> Result:
    """Fit a model whose design has been learned."""
    design, table, selection = rows.design, rows.table, rows.selection
    assign_priors(request.priors, design)  # A misspelt name should not wait for a long read.
    if request.errors:
        from linbayes.solvers.student.solver import require_possible

        require_possible(request, None if request.subset else selection.estimated_rows, len(design.columns))
    data, tally = rows.summarize(scan)
    provenance = Provenance((table.title,), tally, selection.note, table.paths, selection.notation)
    return solve(request, design, data, provenance, rows, scan, progress)


def update(result: Result, table: Table, scan: Scan, progress: Progress = silent) -> Result:
    """Add rows to a fit without its old ones. The levels stay, and all else is worked out again."""
    if result.model.errors:
        raise LinbayesError(
            "Student-t errors need all the rows, so the fit cannot be updated. Fit them together."
        )
    old, design = result.provenance, result.design
    selection = design.select(table)
    design, fitted = ready_for_update(design, result.model.data, selection, scan)
    data, tally = RowSource(design, table, selection).summarize(scan)
    provenance = Provenance(
        (*old.titles, table.title),
        old.tally.merge(tally),
        selection.note,
        old.paths + table.paths,
        old.notation,
    )
    return solve(result.request, design, fitted.merge(data), provenance, None, scan, progress)


def solve(
    request: Request,
    design: Design,
    data: DataSummary,
    provenance: Provenance,
    rows: RowSource | None,
    scan: Scan,
    progress: Progress = silent,
) -> Result:
    """Find the posterior of rows that have been summarised already. Only Student-t errors read them again."""
    request = replace(request, sampling=seeded(request.sampling))

    def result_of(asked: Request) -> Result:
        model = build_model(asked, design, data)
        return Result(
            asked, design, provenance, model, *posterior_of(model, asked.sampling, rows, scan, progress), rows
        )

    result = result_of(request)
    return result if result.exact else replace(result, without_priors=without_priors(result, result_of))


def seeded(sampling: Sampling) -> Sampling:
    """The same with a seed, which is chosen if none was given."""
    return replace(sampling, seed=int.from_bytes(os.urandom(3))) if sampling.seed is None else sampling


def posterior_of(
    model: Model, sampling: Sampling, rows: RowSource | None, scan: Scan, progress: Progress
) -> tuple[ExactPosterior | None, Chains | None]:
    """The exact posterior if there is one, and chains if they are needed or asked for."""
    exact = posterior_if_exact(model)
    sampler: Sampler | None = None
    if exact:
        sampler = sampler_beside_exact(exact, sampling)
    elif model.errors:
        from linbayes.solvers.student.solver import student_sampler

        assert rows is not None, "a fit with Student-t errors is never updated"
        sampler = student_sampler(model, sampling, rows, scan, progress)
    elif model.prior.shrinkage:
        from linbayes.solvers.shrinkage.sampler import shrinkage_sampler

        sampler = shrinkage_sampler(model, sampling, progress)
    if sampler is None:
        require_room(len(model.names) + 1, (sampling.chains or 1) * (sampling.iterations or EXACT_DRAWS))
    return exact, run_chains(sampler, sampling, progress) if sampler else None
