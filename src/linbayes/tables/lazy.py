"""A Polars lazy frame as a streamed table. Each pass runs its query again."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat
from linbayes.core.polars import pl
from linbayes.request.reading import Reading
from linbayes.tables.batch import Batch, InMemoryPart
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.column import TEXT
from linbayes.tables.failures import first_line
from linbayes.tables.opened import part_rows
from linbayes.tables.origins import RowSpan
from linbayes.tables.polars_columns import (
    by_names,
    has_long_integers,
    polars_batch,
    polars_errors,
    polars_info,
    polars_labels,
)
from linbayes.tables.streamed import Plan, StreamedTable, text_columns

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

    def plan(self, names: Sequence[str], factors: Collection[str]) -> Plan:
        schema = self.frame.collect_schema()
        infos = {name: polars_info(name, schema[name]) for name in names}
        with _query_errors():
            infos |= {name: TEXT for name in names if name in factors and has_long_integers(self.frame, name)}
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
        samples = {column.name: polars_labels(column) for column in pl.concat(kept)}
        return Plan(infos, samples, None, rows)

    def pieces(
        self, names: Sequence[str], formats: Mapping[str, ColumnFormat]
    ) -> Iterator[Callable[[], Batch]]:
        first, texts = 0, text_columns(formats)
        for frame in self._frames(names or self.frame.collect_schema().names()[:1]):
            rows = RowSpan(first, frame.height)
            yield InMemoryPart(polars_batch(frame if names else pl.DataFrame(), rows, texts)).read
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
        names, paths = frame.collect_schema().names(), tuple(_scanned_files(frame))
    if not names:
        raise DataError("The data has no columns.")
    return StreamedTable(
        "the data", names, Conventions(reading, typed=True), paths=paths, store=_Store(frame)
    )


def _scanned_files(frame: "pl.LazyFrame") -> Iterator[Path]:
    """Polars lists them only to the visitor that it offers to other engines, which declines some other steps."""
    plan = frame._ldf.visit()
    nodes = [plan.get_node()]
    while nodes:
        plan.set_node(nodes.pop())
        nodes += plan.get_inputs()
        with suppress(NotImplementedError):
            paths = map(Path, getattr(plan.view_current_node(), "paths", ()))
            yield from (path.absolute() for path in paths if path.is_file())
