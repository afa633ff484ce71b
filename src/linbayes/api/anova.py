"""`linbayes.anova`."""

from numbers import Real
from typing import Any, Unpack

from linbayes.api.fitting import _request
from linbayes.api.work import working
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed, quoted
from linbayes.engine.anova import analyse_terms
from linbayes.request import keywords
from linbayes.request.option import declared, documented, known_keywords
from linbayes.results.anova import Anova


@documented
def anova(
    formula: str,
    data: Any,
    *,
    scale: keywords.EffectScale = 0.5,
    checks: keywords.Checks = True,
    progress: keywords.OnProgress = None,
    scheduler: keywords.Scheduler = None,
    client: keywords.Client = None,
    **options: Unpack[keywords.AnovaOptions],
) -> Anova:
    """Give a Bayes factor for each term, under the default priors of R's BayesFactor.

    >>> anova("log(wage) ~ education + region", example_data())["education"].evidence
    'extreme, for'

    Args:
        formula: Factors, covariates and their interactions, with `(1 | subject)` for repeated measures.
        data: As for `fit`.
    """
    given = known_keywords(keywords.FitOptions, options)
    if others := [name for name in given if name not in declared(keywords.AnovaOptions)]:
        raise LinbayesError(
            f"anova cannot honour {listed(others)}: it has its own priors, assumes normal errors of equal variance "
            "and runs no chains. To test terms of another model, use `test` after a fit."
        )
    if not isinstance(scale, Real) or not 0.01 <= scale <= 100:
        raise LinbayesError(f"scale must lie between 0.01 and 100, as 0.5 does, not {quoted(scale)}.")
    request = _request(formula, data, given)
    with working(progress, data, scheduler, client) as work:
        table = work.open(data, request.reading)
        return analyse_terms(request, float(scale), checks, table, work.scan, work.progress)
