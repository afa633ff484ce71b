"""Dicts, arrays and data frames as tables. A frame's library is known by its type, and never imported."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.errors import DataError
from linbayes.core.wording import counted, quoted
from linbayes.request.reading import Reading
from linbayes.tables.array_columns import array_column, list_column, pandas_column, unmasked
from linbayes.tables.batch import Detected
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.column import Column
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.origins import RowSpan
from linbayes.tables.polars_columns import arrow_column, polars_column


def library_of(value: object) -> str | None:
    """The frame library that an object's type comes from or derives from."""
    roots = (cls.__module__.partition(".")[0] for cls in type(value).__mro__)
    return next((root for root in roots if root in ("pandas", "polars", "pyarrow")), None)


def memory_table(source: Any, reading: Reading) -> LoadedTable:
    keys, fetch = _columns_of(source)
    header, index = [str(key) for key in keys], _index_column(source, keys)
    if index is not None:
        place, of_columns = len(header), fetch
        header, fetch = [*header, str(index.name)], lambda at: index if at == place else of_columns(at)
    if not header:
        raise DataError("The data has no columns.")

    def load(positions: list[int]) -> tuple[list[Column], RowSpan]:
        fetched = [(header[position], fetch(position)) for position in positions or [0]]
        sizes = [_length(name, values) for name, values in fetched]
        for (name, _), size in zip(fetched, sizes, strict=True):
            if size != sizes[0]:
                raise DataError(
                    f"Column {quoted(name)} has {counted(size, 'value')}, but {quoted(fetched[0][0])} has "
                    f"{sizes[0]:,}. Every column must have the same length."
                )
        if isinstance(source, Mapping):
            fetched = list(_aligned(dict(fetched), source.values()).items())
        return [_column(*pair) for pair in fetched[: len(positions)]], RowSpan(0, sizes[0])

    def load_rows(positions: list[int], rows: IntArray) -> list[Column]:
        return [
            _column(header[position], _at(header[position], fetch(position), rows)) for position in positions
        ]

    # Series in a dict may yet have to be put in one order.
    by_place = not isinstance(source, Mapping) or not any(map(_has_index, source.values()))
    return LoadedTable(
        "the data",
        header,
        Conventions(reading, typed=True),
        Detected(row_names=None if index is None else header[-1]),
        load=load,
        load_rows=load_rows if by_place else None,
    )


def _index_column(source: Any, keys: Sequence[object]) -> Any:
    """Of a pandas frame, the named level of the index that has most values. It is a column that `.` leaves out."""
    if not _has_index(source) or not len(keys):
        return None
    sizes = zip(source.index.names, getattr(source.index, "levshape", [1]), strict=True)
    named = {name: size for name, size in sizes if isinstance(name, str) and name not in keys}
    return source.index.get_level_values(max(named, key=named.__getitem__)).to_series() if named else None


def _at(name: str, values: Any, rows: IntArray) -> Any:
    if (size := _length(name, values)) <= rows[-1]:
        raise DataError(f"Column {quoted(name)} is shorter than the others.")
    if size == len(rows):
        return values
    if hasattr(values, "take") and getattr(values, "ndim", 1) == 1:
        return values.take(rows)
    return values[rows] if library_of(values) == "polars" else [values[row] for row in rows.tolist()]


def numeric_arrays(given: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Array-likes with the same rows as arrays of real numbers, without a copy where they are that already.

    What is masked or missing is NaN, and the rows of pandas objects are matched by their index.
    """
    arrays = {}
    for name, values in _aligned(given, given.values()).items():
        try:
            array = np.ma.asarray(values) if isinstance(values, list | tuple) else np.asanyarray(values)
            if array.dtype.kind == "O" and library_of(values) == "pandas":
                array = np.where(np.asarray(values.isna()), np.nan, array)
            if array.dtype.kind not in "fiu":
                array = array.astype(float, casting="same_kind" if array.dtype.kind == "c" else "unsafe")
        except (TypeError, ValueError) as error:
            raise DataError(
                f"{name} must hold only real numbers, in rows of equal length: {error}."
            ) from None
        arrays[name] = unmasked(array)
    return arrays


def _aligned(given: Mapping[str, Any], neighbours: Iterable[Any]) -> Mapping[str, Any]:
    """Put pandas objects in one order: that of the first of `neighbours` with their labels, whichever are used."""
    indexes = {name: values.index for name, values in given.items() if _has_index(values)}
    if not indexes:
        return given
    first, labels = next(iter(indexes.items()))
    order = next(
        other.index for other in neighbours if _has_index(other) and _same_labels(other.index, labels)
    )
    moved = [name for name, index in indexes.items() if not index.equals(order)]
    for name in moved:
        if not _same_labels(indexes[name], order):
            raise DataError(
                f"The rows of {quoted(first)} and {quoted(name)} cannot be matched: their pandas indexes have "
                "different or repeated labels. Join them in one frame, or use .to_numpy() to pair them by position."
            )
    if moved and (bare := [name for name in given if name not in indexes]):
        raise DataError(
            f"The pandas indexes are in different orders, and {quoted(bare[0])} has none, so it is not clear which "
            "rows its values belong to. Give it an index, or use .to_numpy() to pair them all by position."
        )
    return {name: values.reindex(order) if name in moved else values for name, values in given.items()}


def _has_index(values: Any) -> bool:
    return library_of(values) == "pandas" and hasattr(values, "index")


def _same_labels(one: Any, other: Any) -> bool:
    if one.equals(other):
        return True
    return len(one) == len(other) and one.is_unique and other.is_unique and bool(one.isin(other).all())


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
        import pyarrow as pa

        return _columns_of(pa.table(source))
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
        if hasattr(getattr(values.dtype, "pyarrow_dtype", None), "index_type"):
            return arrow_column(name, getattr(values, "array", values).__arrow_array__())
        return pandas_column(name, values)
    if library == "pyarrow":
        return arrow_column(name, values)
    if library == "polars" and hasattr(values, "dtype"):
        return polars_column(name, values)
    if hasattr(values, "__array__"):
        return array_column(name, np.asarray(values))
    return list_column(name, list(values))
