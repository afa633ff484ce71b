"""`linbayes.compare`. What it needs is imported when it runs."""

from typing import TYPE_CHECKING, Any, Unpack

from linbayes.api.fit import Fit
from linbayes.api.options import FitOptions
from linbayes.core.errors import LinbayesError
from linbayes.core.limits import require_within
from linbayes.core.progress import Progress
from linbayes.core.wording import listed

if TYPE_CHECKING:
    from linbayes.api.comparison import Comparison

_MOST_MODELS = 100


def compare(
    *models: Fit | str,
    data: Any = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    client: Any = None,
    **options: Unpack[FitOptions],
) -> "Comparison":
    """Compare models by leave-one-out, WAIC and DIC, and by Bayes factors where all priors are proper.

    Give fits of the same rows (loaded ones need `data`), or give formulas with `data` and the options of `fit`:
    they are fitted to the rows that all can use. Responses such as y and log(y) are compared in y's units.
    """
    from linbayes.api.comparison import compare_formulas, compare_results

    fits = [model.result for model in models if isinstance(model, Fit)]
    formulas = [model for model in models if isinstance(model, str)]
    if len(models) < 2 or len(models) not in (len(fits), len(formulas)):
        raise LinbayesError("compare takes two or more fits, or two or more formulas, each as an argument.")
    require_within(len(models), _MOST_MODELS, "The number of models", "To search among many, use select.")
    if formulas:
        if data is None:
            raise LinbayesError("Formulas need data=, to be fitted to.")
        return compare_formulas(formulas, data, options, progress, scheduler, client)
    if options:
        raise LinbayesError(f"These models have been fitted, so there is no use for {listed(options)}.")
    return compare_results(fits, data, progress, scheduler, client)
