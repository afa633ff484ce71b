"""The ways to get a `Fit`."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from linbayes.api.fit import Fit, checked_fit
from linbayes.api.options import FitOptions, make_request, refuse_swapped
from linbayes.api.work import working_on
from linbayes.core.errors import DataError
from linbayes.core.files import PathLike
from linbayes.core.progress import Progress
from linbayes.engine.fitting import run
from linbayes.language.tokens import spelled


def fit(
    formula: str,
    data: Any,
    *,
    progress: Progress | None = None,
    scheduler: str | None = None,
    client: Any = None,
    **options: Unpack[FitOptions],
) -> Fit:
    """Fit a Bayesian linear regression.

    Args:
        formula: As in R, such as "log(wage) ~ education + I(experience^2) + region".
        data: A path, folder, glob or URL; a pandas, Polars, Arrow or Dask frame; or a dict of columns.
        prior: On the coefficients: "flat" (the default), "weak", "normal(mean=0, sd=10)", `lb.Horseshoe()` and so
            on. A dict gives one for each coefficient or term, with "*" for all the others.
        noise_prior: "jeffreys" (the default), "inverse_gamma(shape=1, scale=1)", "half_cauchy(scale=5)" and so on.
        errors: "normal" (the default), "t(5)", or "t" to estimate the degrees of freedom.
        standardize: Put the prior on the standardized covariates. Results stay on the original scale.
        subset: A condition that rows must meet, such as "age >= 18".
        weights: A column of known precisions, as in R's `lm`.
        counts: A column that says how many rows each row stands for.
        sampler: "auto" (the default, which is exact wherever it can be), "exact", "gibbs" or "metropolis".
        iterations: Each chain's length after burn-in. If unset, four chains run until they converge.
        burn_in, thin, chains, seed: As in R and SAS. Without a seed one is chosen and printed.
        start: Starting values by name.
        proposal: "hessian" (the default) or "identity", for the Metropolis sampler.
        separator, decimal, header, skip_rows, skip_footer, sheet, missing, encoding, date_order: How to read a
            file, where the reader's guesses will not do.
        progress: Called with a stage and the share of it that is done. Raise from it to stop.
        scheduler, client: The address of a Dask scheduler, or a Dask client, to read the rows on a cluster.
    """
    refuse_swapped(formula, data)
    request = make_request(formula, options)
    with working_on(data, request.reading, progress, scheduler, client) as work:
        return checked_fit(run(request, work.table, work.scan, work.progress))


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

    The coefficients are x1, x2 and so on, unless X is a data frame or `names` says otherwise. `weights` and
    `counts` have one value for each row. The other options are those of `fit`.
    """
    given = {"y": y, "weights": weights, "counts": counts}
    formula, columns, roles = array_model(array_columns(X, names), given, intercept=False)
    return fit(formula, columns, **roles, **options)


def array_model(
    columns: dict[str, Any], vectors: dict[str, Any], intercept: bool
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """A formula on all the columns, those with the `vectors` y, weights and counts, and the options that name them."""
    formula_terms = " + ".join(map(spelled, columns))
    rows, roles = len(next(iter(columns.values()))), {}
    for role, given in vectors.items():
        if given is not None or role == "y":
            values = real_numbers(given, role)
            if values.shape not in ((rows,), (rows, 1)):
                raise DataError(f"X has {rows:,} rows, but {role} has shape {values.shape}.")
            roles[role] = role
            while roles[role] in columns:
                roles[role] += "_"
            columns[roles[role]] = values.reshape(rows)
    return f"{roles.pop('y')} ~ {int(intercept)} + {formula_terms}", columns, roles


def array_columns(X: ArrayLike, names: Sequence[str] | None = None) -> dict[str, Any]:
    """The columns of a matrix by name, without copying them."""
    matrix = real_numbers(X, "X")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise DataError(f"X must have rows and at least one column, but its shape is {matrix.shape}.")
    if names is None:
        names = list(getattr(X, "columns", ()))
        if not names or not all(isinstance(name, str) for name in names):
            names = [f"x{place}" for place in range(1, matrix.shape[1] + 1)]
    if len(names) != matrix.shape[1] or len(set(names)) != len(names):
        raise DataError(f"X has {matrix.shape[1]:,} columns, which need as many different names.")
    return dict(zip(map(str, names), matrix.T, strict=True))


def load(path: PathLike) -> Fit:
    """Read a fit that `Fit.save` wrote. What needs its rows takes them as `data=`."""
    from linbayes.storage import saved

    return Fit(saved.load(path))


def real_numbers(given: Any, what: str) -> np.ndarray:
    """Anything array-like as an array, without a copy where it is one already."""
    try:
        values = np.asarray(given)
        return (
            values
            if values.dtype.kind in "fiu"
            else values.astype(float, casting="same_kind" if values.dtype.kind == "c" else "unsafe")
        )
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must hold only real numbers, in rows of equal length: {error}.") from None
