"""A Polars lazy frame as a streamed table. Each pass runs its query again."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat
from linbayes.core.reading import Reading
from linbayes.tables.batch import Batch, Detected, Part
from linbayes.tables.held import HeldPart, part_rows
from linbayes.tables.origins import Rows
from linbayes.tables.series import (
    by_names,
    first_line,
    polars_batch,
    polars_errors,
    polars_info,
    polars_labels,
)
from linbayes.tables.spelling import Conventions
from linbayes.tables.streamed import Plan, StreamedTable

if TYPE_CHECKING:
    import polars as pl

_SAMPLE_ROWS = 20_000


@contextmanager
def _query_errors() -> Iterator[None]:
    try:
        yield
    except polars_errors() as error:
        raise DataError(f"The lazy frame's query failed: {first_line(error)}") from error


@dataclass(frozen=True)
class _Store:
    frame: "pl.LazyFrame"
    conventions: Conventions

    def plan(self, names: Sequence[str]) -> Plan:
        import polars as pl

        schema = self.frame.collect_schema()
        infos = {name: polars_info(name, schema[name]) for name in names}
        texts = [name for name in names if schema[name] == pl.String]
        if not texts:
            return Plan(infos, {}, None, None)
        # A query cannot be entered in the middle, so a sample of it takes a pass.
        kept: list[pl.DataFrame] = []
        stride, rows = 1, 0
        for frame in self._frames(texts):
            rows += frame.height
            while rows > stride * _SAMPLE_ROWS:
                kept, stride = [part.gather_every(3) for part in kept], 3 * stride
            kept.append(frame.gather_every(stride))
        return Plan(infos, {column.name: polars_labels(column) for column in pl.concat(kept)}, None, rows)

    def pieces(self, names: Sequence[str], spellings: Mapping[str, ColumnFormat]) -> Iterator[Part]:
        first = 0
        for frame in self._frames(names or self.frame.collect_schema().names()[:1]):
            rows = Rows(first, frame.height)
            yield HeldPart(polars_batch(frame, rows) if names else Batch({}, frame.height, rows))
            first += frame.height

    def _frames(self, names: Sequence[str]) -> Iterator["pl.DataFrame"]:
        query, empty = by_names(self.frame, names), True
        with _query_errors():
            for frame in query.collect_batches(chunk_size=part_rows(len(names))):
                empty = False
                yield frame
            if empty:
                yield query.clear().collect()


def lazy_table(frame: "pl.LazyFrame", reading: Reading) -> StreamedTable:
    with _query_errors():
        names = frame.collect_schema().names()
    if not names:
        raise DataError("The data has no columns.")
    return StreamedTable("the data", names, _Store(frame, Conventions(reading, typed=True)), Detected())
