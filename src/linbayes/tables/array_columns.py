"""NumPy arrays, Python lists and pandas series as columns."""

import math
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.wording import quoted
from linbayes.tables.batch import ColumnInfo, Labels
from linbayes.tables.cells.dates import days_of
from linbayes.tables.cells.labels import labels_of
from linbayes.tables.cells.numbers import stored
from linbayes.tables.column import (
    BOOLEAN,
    DATE,
    EXACT_BELOW,
    NUMBER,
    SINGLE,
    TEXT,
    Column,
    as_doubles,
    has_long_numbers,
    unusable,
)

_NOTHING = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


def array_column(name: str, array: np.ndarray) -> Column:
    """A NumPy array as a column, without a copy if it holds numbers."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = np.asanyarray(array.view(np.ndarray) if isinstance(array, np.matrix) else array)[:, 0]
    if array.ndim != 1:
        raise DataError(f"Column {quoted(name)} has shape {array.shape}. It must have one value a row.")
    kind = array.dtype.kind
    if kind in "OUST":
        return list_column(name, array.tolist())
    if kind not in "fiubMm":
        raise unusable(name, array.dtype)
    try:
        values = days_of(array) if kind in "Mm" else array
    except (TypeError, OverflowError) as error:
        raise unusable(name, array.dtype) from error
    number = SINGLE if array.dtype == np.float32 else NUMBER
    return Column({"b": BOOLEAN, "M": DATE}.get(kind, number), unmasked(values))


def unmasked(array: np.ndarray) -> np.ndarray:
    """A plain array, with NaN for what was masked. Whole numbers that floats would round become Python objects."""
    if not hasattr(array, "mask") or not np.ma.is_masked(array):
        return np.asarray(array)
    if array.dtype.kind in "iub":
        array = array.astype(object if has_long_numbers(array) else np.float64)
    return np.ma.filled(array, np.nan)


def list_column(name: str, values: Sequence[Any]) -> Column:
    """Python objects, of one type or several."""
    types = set(map(type, values))
    try:
        if types <= {float, int, np.float64, np.int64, type(None)}:
            numbers = np.array(values, dtype=np.float64)
            if types - {float, np.float64, type(None)} and has_long_numbers(numbers):
                numbers = np.array([np.nan if value is None else value for value in values], dtype=object)
            return Column(NUMBER, numbers)
        if types <= {str, type(None)}:
            return Column(TEXT, labels_of(values))
        cells = [_as_text(name, value) for value in values]
    except OverflowError as error:
        raise DataError(f"Column {quoted(name)} holds a number that is too large to work with.") from error
    if all(isinstance(v, bool | np.bool_) for v, cell in zip(values, cells, strict=True) if cell is not None):
        return Column(BOOLEAN, np.array([cell and cell == "True" for cell in cells], float))
    return Column(TEXT, labels_of(cells))


def _as_text(name: str, value: Any) -> str | None:
    if type(value).__name__ in _NOTHING:
        return None
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, str | bool | np.bool_):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, minutes=value.minute, hours=value.hour)
    if isinstance(value, timedelta | np.timedelta64):
        value = np.timedelta64(value) / np.timedelta64(1, "D")
    if isinstance(value, np.float32):
        value = as_doubles([value])[0]
    if isinstance(value, complex | np.complexfloating) or not hasattr(value, "__float__"):
        raise unusable(name, type(value).__name__)
    try:
        if math.isnan(value):
            return None
        is_long = (
            isinstance(value, int | np.integer | Decimal) and EXACT_BELOW <= abs(float(value)) < math.inf
        )
        return str(int(value)) if is_long else stored(value)
    except (TypeError, ValueError) as error:
        raise unusable(name, type(value).__name__) from error


def pandas_column(name: str, series: Any) -> Column:
    import pandas as pd

    series = pd.Series(series, copy=False)
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        known = dtype.categories
        levels = tuple(map(str, map(stored, as_doubles(known)) if known.dtype.kind == "f" else known))
        labels = Labels(series.cat.codes.to_numpy().astype(np.int32), levels)
        return Column(ColumnInfo("text", level_order=levels), labels, declared=True)
    if isinstance(dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif isinstance(dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    elif isinstance(dtype, pd.StringDtype):
        codes, found = series.factorize()
        return Column(TEXT, Labels(codes, tuple(found.tolist())))
    elif not isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        values = series.to_numpy(getattr(dtype, "numpy_dtype", dtype.type), na_value=dtype.type(0))
        return array_column(name, np.ma.array(values, mask=series.isna().to_numpy()))
    return array_column(name, series.to_numpy())
