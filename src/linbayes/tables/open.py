"""The one way in: any source of data as a `Table`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.reading import Reading
from linbayes.tables.batch import Batch, ColumnInfo, Labels, Selection, Table, Values


@dataclass(frozen=True)
class _Rows:
    size: int

    def row_numbers(self) -> IntArray:
        return np.arange(1, self.size + 1)

    def place(self, index: int) -> str:
        return f"row {index + 1}"


@dataclass(frozen=True)
class _Part:
    batch: Batch

    def read(self) -> Batch:
        return self.batch


def _convert(column: Any) -> tuple[ColumnInfo, Values]:
    array = np.asarray(column)
    if array.dtype.kind == "b":
        return ColumnInfo("boolean"), array.astype(np.float64)
    if array.dtype.kind == "M":
        return ColumnInfo("date"), (array - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    try:
        return ColumnInfo("number"), np.asarray(array, dtype=np.float64)
    except ValueError:
        levels: dict[str, int] = {}
        codes = [levels.setdefault(v, len(levels)) if isinstance(v, str) else -1 for v in array.tolist()]
        return ColumnInfo("text"), Labels(np.array(codes), tuple(levels))


@dataclass(frozen=True)
class _Table:
    title: str
    columns: Mapping[str, Any]
    paths: tuple[Path, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def select(self, names: Sequence[str], factors: Collection[str] = ()) -> Selection:
        size = len(next(iter(self.columns.values())))
        read = {name: _convert(self.columns[name]) for name in names}
        part = _Part(Batch({name: pair[1] for name, pair in read.items()}, size, _Rows(size)))
        return Selection({name: pair[0] for name, pair in read.items()}, lambda: iter([part]), 1, size)


def open_table(source: Any, reading: Reading = Reading()) -> Table:  # noqa: B008
    """Open a file or wrap a frame."""
    if isinstance(source, str | Path):
        import polars as pl

        path = Path(source)
        if path.suffix == ".parquet":
            frame = pl.read_parquet(path)
        else:
            separator = "\t" if path.suffix == ".tsv" else ","
            frame = pl.read_csv(path, separator=separator, null_values=["NA", "."], infer_schema_length=None)
        return _Table(path.name, {column.name: column for column in frame}, (path,))
    if isinstance(source, np.ndarray):
        names = source.dtype.names or ()
    elif isinstance(source, Mapping):
        names = tuple(source)
    else:
        names = source.column_names if hasattr(source, "column_names") else source.columns
    return _Table("the data", {str(name): source[name] for name in names})
