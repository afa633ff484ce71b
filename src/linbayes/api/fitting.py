"""The ways to get a `Fit`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from linbayes.api.arrays import array_columns, array_model, column_names
from linbayes.api.average import ModelAverage
from linbayes.api.fit import Fit, judged
from linbayes.api.work import working
from linbayes.core.checking import checked_level
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.priors import BetaBinomial
from linbayes.engine.checks import fit_and_check
from linbayes.engine.fitting import fit_table
from linbayes.request.keywords import (
    DEFAULT_LEVEL,
    Checks,
    Client,
    FitOptions,
    Full,
    Level,
    OnProgress,
    Scheduler,
    SelectOptions,
)
from linbayes.request.option import documented, known_keywords
from linbayes.request.request import Request
from linbayes.tables.memory import numeric_arrays


@documented
def fit(
    formula: str,
    data: Any,
    *,
    checks: Checks = True,
    progress: OnProgress = None,
    scheduler: Scheduler = None,
    client: Client = None,
    **options: Unpack[FitOptions],
) -> Fit:
    """Fit a Bayesian linear regression.

    >>> fit("log(wage) ~ education + region", example_data(), prior="weak").summary()["education"].mean
    0.09...

    Priors and errors are text, or classes such as `Normal(0, sd=10)`. `prior` may also be a list, or a dict with one
    for each coefficient or term and "*" for all the others.

    Args:
        formula: As in R, such as "log(wage) ~ education + I(experience^2) + region".
        data: A path, folder, glob or URL; a pandas, Polars, Arrow or Dask frame; or a dict of columns.
    """
    request = _request(formula, data, known_keywords(FitOptions, options))
    with working(progress, data, scheduler, client) as work:
        table = work.open(data, request.reading)
        posterior, rows = (fit_and_check if checks else fit_table)(request, table, work.scan, work.progress)
    return judged(Fit(posterior, rows, data))


@documented
def select(
    formula: str,
    data: Any,
    *,
    level: Level = DEFAULT_LEVEL,
    full: Full = False,
    progress: OnProgress = None,
    scheduler: Scheduler = None,
    client: Client = None,
    **options: Unpack[SelectOptions],
) -> ModelAverage:
    """Average over the models that can be made from a formula's terms, under Zellner's g-prior.

    A factor enters or leaves whole, an interaction needs its main effects, and the intercept is always in.

    Args:
        formula: All the candidate terms, as in "y ~ a + b + c" or "y ~ .".
        data: As for `fit`.
    """
    request = _request(
        formula, data, {"model_prior": BetaBinomial()} | known_keywords(SelectOptions, options)
    )
    level = DEFAULT_LEVEL if level is None else checked_level(level)
    with working(progress, data, scheduler, client) as work:
        posterior, rows = fit_table(request, work.open(data, request.reading), work.scan, work.progress)
    average = ModelAverage(posterior, rows, data)
    average.level, average.full = level, full
    return judged(average)


def fit_arrays(
    X: ArrayLike,
    y: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    **options: Any,
) -> Fit:
    """Fit y on the columns of X as given: no intercept is added.

    Args:
        X: Of shape (row, column). Masked values are missing, and pandas objects are matched by their index.
        y: The response.
        names: Of the coefficients. By default those of a data frame's columns, or else x1, x2 and so on.
        weights, counts: One value for each row.
        options: The others of `fit`.
    """
    vectors = {
        name: values for name, values in {"weights": weights, "counts": counts}.items() if values is not None
    }
    given = numeric_arrays({"X": X, "y": y, **vectors})
    columns = array_columns(given.pop("X"), column_names(X) if names is None else names)
    formula, columns, roles = array_model(columns, given, intercept=False)
    return fit(formula, columns, **roles, **options)


def load(path: PathLike) -> Fit:
    """Read the fit or model average that `Fit.save` wrote to `path`. What needs its rows takes them as `data=`."""
    from linbayes.storage import saved

    posterior = saved.load(path)
    kind = {"fit": Fit, "select": ModelAverage}[posterior.request.command]
    return kind(posterior, origin=Path(path).expanduser().resolve())


def _request(formula: str, data: Any, options: Mapping[str, Any]) -> Request:
    # The command and the library take the two in opposite orders, as their users' habits do.
    if isinstance(data, str) and "~" in data[1:] and not (isinstance(formula, str) and "~" in formula[1:]):
        raise LinbayesError(
            "The formula and the data seem to be swapped. A command takes DATA FORMULA, and Python (formula, data)."
        )
    return Request.of(formula, options)
