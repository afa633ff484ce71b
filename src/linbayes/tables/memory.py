"""Dicts, arrays and data frames as tables. A frame's library is known by its type, and never imported."""

from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.reading import Reading
from linbayes.core.wording import counted, quoted
from linbayes.tables.arrays import array_column, list_column, pandas_column
from linbayes.tables.held import Column, HeldTable
from linbayes.tables.origins import Rows
from linbayes.tables.series import polars_column
from linbayes.tables.spelling import Conventions


def library_of(value: object) -> str | None:
    """The frame library that an object's type comes from or derives from."""
    roots = (cls.__module__.partition(".")[0] for cls in type(value).__mro__)
    return next((root for root in roots if root in ("pandas", "polars", "pyarrow")), None)


def memory_table(source: Any, reading: Reading) -> HeldTable:
    keys, fetch = _columns_of(source)
    header = [str(key) for key in keys]
    if not header:
        raise DataError("The data has no columns.")

    def load(positions: list[int]) -> tuple[list[Column], Rows]:
        fetched = [(header[position], fetch(position)) for position in positions or [0]]
        sizes = [_length(name, values) for name, values in fetched]
        for (name, _), size in zip(fetched, sizes, strict=True):
            if size != sizes[0]:
                raise DataError(
                    f"Column {quoted(name)} has {counted(size, 'value')}, but {quoted(fetched[0][0])} has "
                    f"{sizes[0]:,}. Every column must have the same length."
                )
        return [_column(*pair) for pair in fetched[: len(positions)]], Rows(0, sizes[0])

    return HeldTable("the data", header, load, Conventions(reading, typed=True))


def _columns_of(source: Any) -> tuple[Sequence[object], Callable[[int], Any]]:
    """The column names, and a way to get a column by its position."""
    if isinstance(source, Mapping):
        return list(source), list(source.values()).__getitem__
    if isinstance(source, np.ndarray) and (fields := source.dtype.names):
        return fields, lambda position: source[fields[position]]
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return [f"V{i + 1}" for i in range(source.shape[1])], lambda position: source[:, position]
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        keys = list(dict.fromkeys(key for row in source for key in row))
        return keys, lambda position: [row.get(keys[position]) for row in source]
    library = library_of(source)
    if library == "pandas" and hasattr(source, "columns"):
        return list(source.columns), lambda position: source.iloc[:, position]
    if library == "polars" and hasattr(source, "to_series"):
        return source.columns, source.to_series
    if library == "pyarrow" and hasattr(source, "column_names"):
        return source.column_names, source.column
    if hasattr(source, "__arrow_c_stream__") and not hasattr(source, "dtype"):
        import polars as pl

        return _columns_of(pl.DataFrame(source))
    raise DataError(
        f"Cannot use a value of type {quoted(type(source).__name__)} as data. Give a file name, a URL, "
        "a dict of columns, or a pandas, Polars or Arrow data frame."
    )


def _length(name: str, values: Any) -> int:
    ordered = isinstance(values, Sized) and not isinstance(values, str | bytes | Mapping | set | frozenset)
    if not ordered or getattr(values, "ndim", 1) == 0:
        raise DataError(
            f"Column {quoted(name)} is of type {quoted(type(values).__name__)}. "
            "It must be a list or an array, with one value a row."
        )
    return len(values)


def _column(name: str, values: Any) -> Column:
    if isinstance(values, np.ndarray):
        return array_column(name, values)
    library = library_of(values)
    if library == "pandas" and values.ndim == 1:
        return pandas_column(name, values)
    if library == "pyarrow":
        import polars as pl

        values, library = pl.from_arrow(values, rechunk=False), "polars"
    if library == "polars" and hasattr(values, "dtype"):
        return polars_column(name, values)
    if hasattr(values, "__array__"):
        return array_column(name, np.asarray(values))
    return list_column(name, list(values))
