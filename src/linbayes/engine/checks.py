"""Fitting with the checks of the model's assumptions, which may fit it again under a remedy."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from linbayes.assumptions.checking import checked
from linbayes.core.errors import LinbayesError
from linbayes.core.progress import Progress
from linbayes.engine.fitting import fit_table
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan

# What a remedy may have to give up as well, the least first.
_PLAINER = ("errors", "normal"), ("noise_prior", "jeffreys"), ("prior", "weak")


def with_checks(posterior: Posterior, source: RowSource, scan: Scan, progress: Progress) -> Posterior:
    return checked(posterior, source, scan, partial(_refit, posterior.request, source, scan, progress))


def _refit(
    request: Request, source: RowSource, scan: Scan, progress: Progress, remedy: Mapping[str, Any]
) -> tuple[dict[str, Any], Posterior]:
    keywords, request = dict(remedy), request.but(sampling=Sampling(seed=request.sampling.seed))
    for name, value in _PLAINER:
        if getattr(request, name) and name not in keywords:
            try:
                return keywords, fit_table(request.but(**keywords), source.table, scan, progress)[0]
            except LinbayesError:
                keywords[name] = value
    return keywords, fit_table(request.but(**keywords), source.table, scan, progress)[0]
