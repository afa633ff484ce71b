"""Delimited text that is read in pieces: one large file, or several."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from linbayes.core.arrays import IntArray
from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat
from linbayes.core.wording import printable
from linbayes.tables.batch import Batch, ColumnInfo
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.labels import labels_of
from linbayes.tables.cells.numbers import plain_numbers
from linbayes.tables.contents import Contents
from linbayes.tables.finding.grid import Row
from linbayes.tables.finding.totals import refuse_sampled_sums
from linbayes.tables.opened import positions
from linbayes.tables.origins import RowSpan
from linbayes.tables.streamed import Plan, require_columns, spread
from linbayes.tables.text.file import TextFile, open_text
from linbayes.tables.text.regular import Wanted


@dataclass(frozen=True)
class TextStore:
    first: TextFile
    sources: Sequence[tuple[str, Contents]]
    conventions: Conventions

    @cached_property
    def files(self) -> list[TextFile]:
        """They are opened when first needed, since opening a compressed file means unpacking it."""
        reading = self.conventions.reading
        return [self.first, *(open_text(data, title, reading, False) for title, data in self.sources[1:])]

    def plan(self, names: Sequence[str], factors: Collection[str]) -> Plan:
        files = self.files
        shown = {file.layout.header.decimal: file.title for file in files if file.layout.header.decimal}
        if len(shown) > 1 and not self.conventions.reading.decimal:
            raise DataError(
                f"The files disagree: {printable(shown['.'])} has decimal points, and "
                f"{printable(shown[','])} has decimal commas. Save them all in the same way."
            )
        for file in files:
            require_columns(names, file.layout.header.names, file.title, files[0].title)
            if self.conventions.reading.skip_footer is None:
                file.refuse_other_rows()

        cells: list[list[str]] = [[] for _ in names]
        rows = size = 0
        sampled = spread(files, 16)
        for file in sampled:
            sample = list(file.sample_rows(max(2, 16 // len(sampled))))
            rows, size = rows + len(sample), size + _size_of(sample)
            chosen = positions(file.layout.header.names, names, file.title)
            found = [[row[position] for row in sample] for position in chosen]
            for column, more in zip(cells, found, strict=True):
                column += more
            if sample and self.conventions.reading.skip_footer is None:
                numbers = (plain_numbers(more, self.conventions.plain_mark or ".") for more in found)
                count = (file.stop - file.start) * len(sample) / _size_of(sample)
                refuse_sampled_sums([n for n in numbers if n is not None], count, file.place_from_end)
        return Plan(
            {name: ColumnInfo("text") for name in names},
            {name: labels_of(column) for name, column in zip(names, cells, strict=True)},
            sum(file.piece_count for file in files),
            round(sum(file.stop - file.start for file in files) * rows / size) if rows else None,
        )

    def pieces(
        self, names: Sequence[str], formats: Mapping[str, ColumnFormat]
    ) -> Iterator[Callable[[], Batch]]:
        mark = self.conventions.plain_mark
        numbers = {name: form for name, form in formats.items() if form.kind == "number" and mark}
        bare = {name for name, f in numbers.items() if not (f.sign or f.clock) and f.decimal in (mark, None)}
        for file in self.files:
            chosen = positions(file.layout.header.names, names, file.title)
            numeric = frozenset(i for name, i in zip(names, chosen, strict=True) if name in bare)
            wanted = Wanted(tuple(chosen), numeric, mark or ".", len(self.files) > 16)
            for index in range(file.piece_count):
                yield partial(_batch, file, index, names, wanted)


def _size_of(rows: Sequence[Row]) -> int:
    return sum(len("".join(row)) + len(row) for row in rows)


def _batch(file: TextFile, index: int, names: Sequence[str], wanted: Wanted) -> Batch:
    columns, lines = file.read_piece(index, wanted)
    return Batch(dict(zip(names, columns, strict=True)), len(lines), _PieceRows(file, index, lines))


@dataclass(frozen=True)
class _PieceRows:
    """The origin of a piece's rows. Those above it are counted only when a place is asked for."""

    text: TextFile
    index: int
    lines: IntArray

    @property
    def file(self) -> str:
        return self.text.title

    def row_numbers(self) -> IntArray:
        return RowSpan(self.text.rows_before(self.index), len(self.lines)).row_numbers()

    def place(self, index: int) -> str:
        return self.text.span(self.index, self.lines).place(index)
