"""Fitting several formulas with the same options to the rows that all of them can use."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import TypeVar

from linbayes.core.errors import PriorError
from linbayes.core.priors import Prior
from linbayes.core.progress import Progress
from linbayes.design.design import Design
from linbayes.design.learn import learn_design
from linbayes.engine.fitting import fit_rows
from linbayes.language.names import resolve_name
from linbayes.model.assignment import assign_priors
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan, Table

T = TypeVar("T")


def fit_on_common_rows(
    request: Request, formulas: Sequence[str], table: Table, scan: Scan, progress: Progress
) -> tuple[list[Posterior], list[RowSource]]:
    """They share one seed. A prior or start for one parameter goes to the models that have it."""
    sources = []
    for place, formula in enumerate(formulas):
        others = [*formulas[:place], *formulas[place + 1 :]]
        design, column_source = learn_design(request.but(formula=formula), table, scan, others)
        sources.append(RowSource(design, table, column_source))
    designs, sampling = [source.design for source in sources], request.sampling.seeded()
    priors = _dealt(request.prior, designs, _takes_prior)
    starts = _dealt(
        sampling.start, designs, lambda design, start: bool(resolve_name(start[0], design.columns))
    )
    requests = [
        request.but(formula=formula, prior=own, sampling=sampling.but(start=start))
        for formula, own, start in zip(formulas, priors, starts, strict=True)
    ]
    for option, takes in ("group_prior", _has_sds), ("correlation_prior", _has_correlations):
        dealt = _dealt([getattr(request, option)], designs, takes)
        requests = [
            each if own else each.but(**{option: None}) for each, own in zip(requests, dealt, strict=True)
        ]
    return [fit_rows(*pair, scan, progress) for pair in zip(requests, sources, strict=True)], sources


def _dealt(
    settings: Sequence[T], designs: Sequence[Design], takes: Callable[[Design, T], bool]
) -> list[tuple[T, ...]]:
    """Each design's settings. One that none takes goes to all, so that a misspelt name is still refused."""
    takers = [[takes(design, setting) for design in designs] for setting in settings]
    return [
        tuple(compress(settings, (which[place] or not any(which) for which in takers)))
        for place in range(len(designs))
    ]


def _has_sds(design: Design, prior: Prior | None) -> bool:
    return bool(design.group_terms or design.smooths)


def _has_correlations(design: Design, prior: Prior | None) -> bool:
    return any(term.correlated and len(term.columns) > 1 for term in design.group_terms)


def _takes_prior(design: Design, prior: tuple[str, Prior]) -> bool:
    try:
        assign_priors((prior,), design)
    except PriorError:
        return False
    return True
