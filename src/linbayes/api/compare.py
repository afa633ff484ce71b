"""`linbayes.compare`."""

from typing import Any, Unpack

from linbayes.api.fit import Fit
from linbayes.api.work import working
from linbayes.core import limits
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed
from linbayes.engine.common_rows import fit_on_common_rows
from linbayes.request.keywords import Client, FitOptions, OnProgress, Scheduler
from linbayes.request.option import documented, known_keywords
from linbayes.request.request import Request
from linbayes.results.comparison import Comparison, compare_posteriors

_MOST_MODELS = 100


@documented
def compare(
    *models: Fit | str,
    data: Any = None,
    progress: OnProgress = None,
    scheduler: Scheduler = None,
    client: Client = None,
    **options: Unpack[FitOptions],
) -> Comparison:
    """Compare models by leave-one-out, WAIC and DIC, and by Bayes factors where all priors are proper.

    Responses such as y and log(y) are compared in y's units.

    Args:
        models: Fits or model averages of the same rows. Or formulas, which are fitted with the options of `fit` to
            the rows that all can use.
        data: For formulas, and for fits that were loaded.
    """
    fits = [model for model in models if isinstance(model, Fit)]
    formulas = [model for model in models if isinstance(model, str)]
    if len(models) < 2 or len(models) not in (len(fits), len(formulas)):
        raise LinbayesError("compare takes two or more fits, or two or more formulas, each as an argument.")
    limits.require_within(
        len(models), _MOST_MODELS, "The number of models", "To search among many, use select."
    )
    if formulas and data is None:
        raise LinbayesError("Formulas need data=, to be fitted to.")
    if fits and options:
        raise LinbayesError(f"These models have been fitted, so there is no use for {listed(options)}.")
    with working(progress, data, scheduler, client) as work:
        if fits:
            posteriors = [fit.posterior for fit in fits]
            sources = [fit._rows_in(data, work).source for fit in fits]
        else:
            request = Request.of(formulas[0], known_keywords(FitOptions, options))
            table = work.open(data, request.reading)
            posteriors, sources = fit_on_common_rows(request, formulas, table, work.scan, work.progress)
        return compare_posteriors(posteriors, sources, work.scan, shared=bool(formulas))
