"""Arrays and single values as the named columns that a formula needs."""

import math
import re
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbayes.core import limits
from linbayes.core.checking import require_choice
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.wording import counted, listed, quoted, suggestion
from linbayes.design.design import Design
from linbayes.language.names import in_any_case
from linbayes.language.tokens import spelled
from linbayes.tables.memory import numeric_arrays

_MOST_GRID_ROWS = 1_000_000


def array_model(
    columns: dict[str, Any], vectors: dict[str, Any], intercept: bool
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """A formula on all the columns, those with the `vectors` y, weights and counts, and the options that name them."""
    formula_terms = " + ".join(map(spelled, columns))
    rows, roles = len(next(iter(columns.values()))), {}
    for role, given in vectors.items():
        if given is not None or role == "y":
            values = numeric_arrays({role: given})[role]
            if values.shape not in ((rows,), (rows, 1)):
                raise DataError(f"X has {rows:,} rows, but {role} has shape {values.shape}.")
            roles[role] = role
            while roles[role] in columns:
                roles[role] += "_"
            columns[roles[role]] = values.reshape(rows)
    return f"{roles.pop('y')} ~ {int(intercept)} + {formula_terms}", columns, roles


def array_columns(X: ArrayLike, names: Sequence[str] | None = None) -> dict[str, Any]:
    """The columns of a matrix by name, without copying them."""
    matrix = numeric_arrays({"X": X})["X"]
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise DataError(f"X must have rows and at least one column, but its shape is {matrix.shape}.")
    if names is None:
        names = [f"x{place}" for place in range(1, matrix.shape[1] + 1)]
    if len(names) != matrix.shape[1] or len(set(names)) != len(names):
        raise DataError(f"X has {matrix.shape[1]:,} columns, which need as many different names.")
    return dict(zip(map(str, names), matrix.T, strict=True))


def column_names(X: object) -> list[str] | None:
    """Those of a data frame, if all are text."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_table(new_data: Any, design: Design) -> Any:
    """Besides any table: a dict in which single values stand for all rows, or a matrix of the covariates."""
    if isinstance(new_data, Mapping):
        single = {name for name, values in new_data.items() if _is_single(values)}
        rows = next((len(values) for name, values in new_data.items() if name not in single), 1)
        return {name: [values] * rows if name in single else values for name, values in new_data.items()}
    names = [covariate.name for covariate in design.covariates]
    if not isinstance(new_data, np.ndarray) or new_data.dtype.names or new_data.ndim > 2 or not names:
        return new_data
    matrix = new_data[:, None] if new_data.ndim == 1 and len(names) == 1 else np.atleast_2d(new_data)
    if matrix.shape[1] == len(names):
        return array_columns(matrix, names)
    # A wider matrix is laid out as the one that was fitted as it stood, whose columns were named V1, V2 and so on.
    if all(re.fullmatch(r"V\d+", name) for name in names):
        return matrix
    raise LinbayesError(
        f"The matrix has {counted(matrix.shape[1], 'column')}, and the model uses {len(names):,}."
    )


def as_grid(at: Mapping[str, Any], design: Design) -> dict[str, list[Any]]:
    """Every combination of the values, with the last column's varying fastest."""
    known, needed = design.bound_formula.columns, [covariate.name for covariate in design.covariates]
    values = {}
    for given, each in at.items():
        if (name := given if given in known else in_any_case(given, known)) is None:
            raise LinbayesError(f"The model has no column {quoted(given)}. {suggestion(given, needed)}")
        values[name] = [each] if _is_single(each) else list(each)
        if known[name].kind == "number":
            with suppress(ValueError):  # The design says what is wrong with any other text.
                values[name] = [
                    _as_number(value) if isinstance(value, str) else value for value in values[name]
                ]
    for covariate in design.covariates:
        for value in values.get(covariate.name, ()) if covariate.kind == "text" and covariate.levels else ():
            require_choice(f"{quoted(covariate.name)} of", str(value), covariate.levels or ())
    if lacking := [quoted(name) for name in needed if name not in values]:
        raise LinbayesError(f"The prediction also needs a value of {listed(lacking)}.")
    limits.require_within(math.prod(map(len, values.values())), _MOST_GRID_ROWS, "The number of combinations")
    rows = list(product(*values.values()))
    return {name: [row[place] for row in rows] for place, name in enumerate(values)}


def _as_number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def _is_single(values: object) -> bool:
    return np.isscalar(values) or not isinstance(values, Sized) or getattr(values, "ndim", 1) == 0
