"""Parquet files as a streamed table. Folders named `key=value` give columns, as Spark and Hive write them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from math import ceil
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat
from linbayes.core.polars import pl
from linbayes.core.wording import printable, quoted
from linbayes.request.reading import Reading
from linbayes.tables.batch import Batch, ColumnInfo, Detected
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.conversion import HOLDS
from linbayes.tables.contents import Contents, OnDisk, path_or_file
from linbayes.tables.failures import first_line, parsing_errors
from linbayes.tables.opened import part_rows
from linbayes.tables.origins import RowSpan
from linbayes.tables.polars_columns import (
    by_names,
    common_order,
    has_long_integers,
    polars_batch,
    polars_errors,
    polars_info,
    polars_labels,
)
from linbayes.tables.streamed import Plan, StreamedTable, require_columns, spread, text_columns

_SAMPLE_ROWS = 500
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_VALUES_AT_ONCE = 2_700_000


@dataclass(frozen=True)
class _File:
    title: str
    contents: Contents
    keys: tuple[tuple[str, str | None, bool], ...]
    """The columns that its folders give, each with its value and whether it holds whole numbers."""

    @contextmanager
    def scan(self) -> Iterator["pl.LazyFrame"]:
        try:
            if isinstance(self.contents, OnDisk):
                self.contents.require_unchanged()
                yield _recent_scan(self).clone()
            else:
                yield self.open()
        except polars_errors() as error:
            is_whole = self.contents.read(max(0, self.contents.size - 4), self.contents.size) == b"PAR1"
            cause = "has a column that Polars cannot read, or is damaged" if is_whole else "is cut off"
            raise DataError(f"{printable(self.title)} {cause}: {first_line(error)}") from error

    def open(self) -> "pl.LazyFrame":
        frame = pl.scan_parquet(path_or_file(self.contents), glob=False, hive_partitioning=False)
        schema = frame.collect_schema()
        keys = {
            key: pl.lit(value).cast(int if whole else str)
            for key, value, whole in self.keys
            if key not in schema
        }
        return frame.with_columns(**keys) if keys else frame

    @contextmanager
    def _in_arrow(self) -> Iterator[Any]:
        """The file in pyarrow, for what Polars does not tell."""
        from pyarrow import parquet

        with parsing_errors(self.title), parquet.ParquetFile(path_or_file(self.contents)) as file:
            yield file

    @cached_property
    def group_rows(self) -> int:
        """The size of a row group. Writers give all but the last much the same size."""
        with self._in_arrow() as file:
            return file.metadata.row_group(0).num_rows

    def level_order(self, name: str) -> tuple[str, ...] | None:
        """The order of a categorical column's dictionary."""
        with self._in_arrow() as file:
            # Polars' own categoricals are written in the order of the rows.
            if any(b"_PL_CATEGORICAL" in key for key in file.schema_arrow.field(name).metadata or ()):
                return None
            first = next(file.iter_batches(1, columns=[name]), None)
        return None if first is None else tuple(map(str, first.column(0).dictionary.to_pylist()))

    def read(self, names: Sequence[str], start: int, size: int) -> "pl.DataFrame":
        # Polars holds the whole row group of each column that it is asked for, so it gets a few at a time.
        step = max(1, _VALUES_AT_ONCE // max(size, 1))
        with self.scan() as frame:
            rows = frame.slice(start, size)
            queries = (by_names(rows, names[at : at + step]) for at in range(0, len(names), step))
            return reduce(pl.DataFrame.hstack, (query.collect(engine="in-memory") for query in queries))

    def batch(self, names: Sequence[str], start: int, size: int, texts: Collection[str]) -> Batch:
        rows = RowSpan(start, size, self.title)
        frame = self.read(names, start, size) if names else pl.DataFrame()
        if names and frame.height != size:
            raise DataError(f"{printable(self.title)} is damaged: it lacks rows from {rows.place(0)} on.")
        return polars_batch(frame, rows, texts)

    def has_long_integers(self, name: str) -> bool:
        with self.scan() as frame:
            return has_long_integers(frame, name)


# A scan keeps the file's footer, whose length grows with the rows.
_recent_scan = lru_cache(maxsize=8)(_File.open)


@dataclass(frozen=True)
class _Store:
    files: Sequence[_File]

    @cached_property
    def _shapes(self) -> list[tuple[_File, "pl.Schema", int]]:
        shapes = []
        for file in self.files:
            with file.scan() as frame:
                shapes.append((file, frame.collect_schema(), frame.select(pl.len()).collect().item()))
        return shapes

    def plan(self, names: Sequence[str], factors: Collection[str]) -> Plan:
        for file, schema, _ in self._shapes:
            require_columns(names, schema.names(), file.title, self.files[0].title)
        infos = {name: self._info(name) for name in names}
        for name in set(names).intersection(factors):
            if any(file.has_long_integers(name) for file in self.files):
                infos[name] = ColumnInfo("text")
        texts = [name for name in names if any(schema[name] == pl.String for _, schema, _ in self._shapes)]
        frames = [
            file.read(texts, start, _SAMPLE_ROWS)
            for file, _, rows in spread(self._shapes if texts else [], 16)
            for start in spread(range(0, rows or 1, _SAMPLE_ROWS), max(2, 16 // len(self.files)))
        ]
        samples = {
            name: polars_labels(pl.concat([frame[name].cast(str) for frame in frames])) for name in texts
        }
        count = sum(1 for _ in self.pieces(names, {}))
        return Plan(infos, samples, count, sum(rows for _, _, rows in self._shapes))

    def _info(self, name: str) -> ColumnInfo:
        typed = [(file, schema[name]) for file, schema, _ in self._shapes]
        typed = [pair for pair in typed if pair[1] != pl.Null] or typed
        info = polars_info(name, typed[0][1])
        for file, dtype in typed:
            other = polars_info(name, dtype)
            if other.kind != info.kind:
                raise DataError(
                    f"The files' columns disagree: {quoted(name)} holds {HOLDS[info.kind]} in "
                    f"{printable(typed[0][0].title)}, but {HOLDS[other.kind]} in {printable(file.title)}."
                )
        orders = (
            file.level_order(name) if dtype == pl.Categorical else polars_info(name, dtype).level_order
            for file, dtype in typed
        )
        return replace(info, level_order=common_order(orders))

    def pieces(
        self, names: Sequence[str], formats: Mapping[str, ColumnFormat]
    ) -> Iterator[Callable[[], Batch]]:
        # Cutting a row group means decoding some of it twice, so pieces follow the groups and may be large.
        usual = part_rows(len(names))
        largest = min(11 * usual, part_rows(1))
        for file, _, rows in self._shapes:
            group = (file.group_rows if rows > usual else 0) or usual
            size = group * max(1, usual // group) if group <= largest else ceil(group / ceil(group / largest))
            for start in range(0, rows or 1, size):
                yield partial(file.batch, names, start, min(size, rows - start), text_columns(formats))


def _with_keys(sources: Sequence[tuple[str, Contents]]) -> list[_File]:
    """A key of `key=value` folders is a whole number, or else text that is judged as any other column's is."""
    folders = (
        (part.split("=", 1) for part in PurePath(title).parts[:-1] if "=" in part) for title, _ in sources
    )
    keys = [{unquote(k): None if v in _NO_VALUE else unquote(v) for k, v in pairs} for pairs in folders]
    texts = {key for found in keys for key, value in found.items() if value and not _WHOLE.fullmatch(value)}
    return [
        _File(*source, tuple((key, value, key not in texts) for key, value in found.items()))
        for source, found in zip(sources, keys, strict=True)
    ]


def parquet_table(sources: Sequence[tuple[str, Contents]], title: str, reading: Reading) -> StreamedTable:
    files = _with_keys(sources)
    with files[0].scan() as frame:
        names = frame.collect_schema().names()
    header = [
        None if name.startswith("__index_level_") or name == "__null_dask_index__" else name for name in names
    ]
    conventions = Conventions(reading, typed=True)
    return StreamedTable(title, header, conventions, Detected("parquet"), store=_Store(files))
