"""A Dask data frame as a table, with one part for each partition."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.files import protect
from linbayes.core.wording import quoted
from linbayes.request.reading import Reading
from linbayes.tables.batch import Batch, ColumnInfo, ColumnSource, Detected, Labels, Table, Values
from linbayes.tables.open import open_table
from linbayes.tables.opened import positions
from linbayes.tables.origins import RowSpan
from linbayes.tables.polars_columns import common_order


def is_dask_frame(data: object) -> bool:
    """Known by its type, so that Dask is not imported for other data."""
    return (
        type(data).__module__.startswith("dask") and hasattr(data, "columns") and hasattr(data, "to_delayed")
    )


def open_data(data: Any, reading: Reading, client: Any = None) -> Table:
    """`open_table`, for Dask frames too."""
    if not is_dask_frame(data):
        return open_table(data, reading)
    protect(paths := tuple(dict.fromkeys(_files_in([step.operands for step in data.expr.walk()]))))
    return PartitionedTable(data, reading, client, paths=paths)


def _files_in(item: Any) -> Iterator[Path]:
    """The local files in a frame's plan. Dask has no list: they are in its tasks, or in an Arrow dataset."""
    if isinstance(item, list | tuple | dict):
        for inner in item.values() if isinstance(item, dict) else item:
            yield from _files_in(inner)
    elif (kind := type(item).__name__) in ("OpenFile", "FileInfo", "FileSystemDataset"):
        names = item.files if kind == "FileSystemDataset" else [item.path]
        yield from (path.absolute() for path in map(Path, names) if path.is_file())
    elif kind in ("Task", "DataNode"):
        yield from _files_in(item.args if kind == "Task" else item.value)


@dataclass(frozen=True)
class Conversion:
    """Turns one partition, a pandas frame, into a batch whose columns are of the settled kinds."""

    columns: Mapping[str, ColumnInfo]
    reading: Reading
    number: int

    def __call__(self, frame: Any) -> Batch:
        place = f"partition {self.number}"
        texts = [name for name, info in self.columns.items() if info.kind == "text"]
        try:
            column_source = open_table(frame, self.reading).select(list(self.columns), texts)
            batches = [part.read() for part in column_source.parts()]
        except DataError as error:
            raise DataError(f"In {place}: {error}") from None
        columns = {name: _joined([batch.columns[name] for batch in batches]) for name in self.columns}
        for name, values in columns.items():
            kind, found = self.columns[name].kind, column_source.columns[name].kind
            if found == kind:
                continue
            if np.any(values.codes >= 0 if isinstance(values, Labels) else ~np.isnan(values)):
                raise DataError(
                    f"{quoted(name)} is a {found} column in {place}, but a {kind} column in another."
                )
            columns[name] = (
                Labels(np.full(len(frame), -1), ()) if kind == "text" else np.full(len(frame), np.nan)
            )
        return Batch(columns, len(frame), RowSpan(0, len(frame), place))


@dataclass(frozen=True)
class Partition:
    """A part that a cluster computes where its rows are."""

    delayed: Any
    convert: Conversion

    def read(self) -> Batch:
        return self.convert(self.delayed.compute())


@dataclass(frozen=True)
class PartitionedTable:
    """`client` is the cluster that holds or computes the frame, if there is one."""

    frame: Any
    reading: Reading
    client: Any = None
    title: str = "the Dask frame"
    paths: tuple[Path, ...] = ()
    detected: Detected = field(default_factory=Detected)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.frame.columns))

    def select(self, names: Sequence[str], factors: Collection[str] = ()) -> ColumnSource:
        """A column's kind is that of the first partition where it has values, and is checked in all the others."""
        from dask import compute, delayed

        places = positions(self.names, dict.fromkeys(names), self.title)
        selected = self.frame[[self.frame.columns[place] for place in places or [0]]]
        chunks = selected.to_delayed()
        found: dict[str, ColumnInfo] = {}
        for chunk in chunks:
            if unsettled := [name for name in names if name not in found]:
                task = delayed(_kinds)(chunk, unsettled, list(factors), self.reading, chunk is chunks[-1])
                found |= task.compute(scheduler=self.client)
        # Unless Dask knows a column's categories, each partition has its own.
        series = {str(key): selected[key] for key in selected.columns}
        if unknown := [n for n in names if series[n].dtype == "category" and not series[n].cat.known]:
            tasks = (delayed(_kinds)(chunk, unknown, [], self.reading, True) for chunk in chunks)
            infos = compute(*tasks, scheduler=self.client)
            for name in unknown:
                found[name] = replace(
                    found[name], level_order=common_order(each[name].level_order for each in infos)
                )
        columns = {name: found[name] for name in names}
        convert = Conversion(columns, self.reading, 0)
        parts = [Partition(chunk, replace(convert, number=number)) for number, chunk in enumerate(chunks)]
        return ColumnSource(columns, lambda: iter(parts), len(parts), None)


def _kinds(
    frame: Any, names: list[str], factors: list[str], reading: Reading, last: bool
) -> Mapping[str, ColumnInfo]:
    filled = {str(name) for name, present in frame.notna().any().items() if present}
    return (
        open_table(frame, reading).select([name for name in names if last or name in filled], factors).columns
    )


def _joined(chunks: list[Any]) -> Values:
    """The parts of one frame share their levels."""
    if isinstance(chunks[0], Labels):
        return Labels(np.concatenate([chunk.codes for chunk in chunks]), chunks[0].levels)
    return np.concatenate(chunks)
