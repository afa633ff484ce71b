"""From a request and data to an average over models."""

from dataclasses import dataclass, replace

from linbayes.core import limits
from linbayes.core.errors import LimitError, LinbayesError
from linbayes.core.priors import Prior
from linbayes.core.progress import Progress, silent
from linbayes.core.request import Request, Sampling
from linbayes.design.design import Design
from linbayes.design.learn import learn_design
from linbayes.engine.fitting import seeded
from linbayes.engine.result import Provenance
from linbayes.model.data import DataSummary
from linbayes.rows.source import RowSource
from linbayes.solvers.averaging.enumeration import enumerate_models, seconds_to_enumerate
from linbayes.solvers.averaging.mixture import AveragedPosterior
from linbayes.solvers.averaging.search import Search
from linbayes.solvers.averaging.space import ModelSpace, forced_terms, model_space
from linbayes.tables.batch import Scan, Table

# Of nominal work. The first lets 25 terms of one column be enumerated, and not 26.
_SECONDS_TO_ENUMERATE_UNASKED = 4.5
_SECONDS_TO_ENUMERATE = 1000.0


@dataclass(frozen=True)
class Candidates:
    """What a request to select says beyond a request to fit."""

    model_prior: Prior
    g: float | None
    force: tuple[str, ...]


@dataclass(frozen=True)
class Averaged:
    """Everything that selection produced. The request's seed is always set."""

    request: Request
    candidates: Candidates
    design: Design
    provenance: Provenance
    data: DataSummary
    posterior: AveragedPosterior
    rows: RowSource


def average_models(
    request: Request, candidates: Candidates, table: Table, scan: Scan, progress: Progress = silent
) -> Averaged:
    """Every model is fitted to the same rows: those that the whole formula can use."""
    sampling = request.sampling
    if sampling.sampler == "metropolis":
        raise LinbayesError("For select the sampler is exact, which enumerates the models, gibbs, or auto.")
    if sampling.sampler == "exact" and (option := _chain_option(sampling)):
        raise LinbayesError(
            f"The exact sampler enumerates the models, so it has no use for {option}. Leave one out."
        )
    design, selection = learn_design(request, table, scan, ())
    forced = forced_terms(design, candidates.force)
    if sampling.sampler == "exact":
        what = "The number of terms to enumerate"
        limits.require_within(int((~forced).sum()), limits.ENUMERATED_TERMS, what, "Leave out the sampler.")
    rows = RowSource(design, table, selection)
    data, tally = rows.summarize(scan)
    space = model_space(design, data, candidates.model_prior, candidates.g, forced)
    request = replace(request, sampling=seeded(sampling))
    posterior = AveragedPosterior(space, _search(space, request.sampling, progress))
    provenance = Provenance((table.title,), tally, selection.note, table.paths, selection.notation)
    return Averaged(request, candidates, design, provenance, data, posterior, rows)


def _chain_option(sampling: Sampling) -> str | None:
    """One that only chains can obey, if any was given."""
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
