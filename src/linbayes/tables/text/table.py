"""Delimited text as a table: held whole if it is one small file, and otherwise streamed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from linbayes.core.arrays import IntArray
from linbayes.core.errors import DataError
from linbayes.core.reading import Reading
from linbayes.core.wording import printable
from linbayes.tables.batch import Batch, ColumnInfo, Detected, Labels, Part, Table
from linbayes.tables.contents import Contents
from linbayes.tables.conversion import labels_of
from linbayes.tables.header import Row, skipping
from linbayes.tables.held import NUMBER, TEXT, Column, HeldTable, positions
from linbayes.tables.numbers import MISSING, is_number, plain_numbers
from linbayes.tables.origins import Rows
from linbayes.tables.spelling import Conventions, Spelling
from linbayes.tables.streamed import Plan, StreamedTable, require_columns, spread
from linbayes.tables.text.cells import POLARS_FROM_BYTES, Wanted
from linbayes.tables.text.file import TextFile, describe_encoding, open_text
from linbayes.tables.text.layout import separator_name
from linbayes.tables.totals import refuse_sampled_sums


def text_table(
    sources: Sequence[tuple[str, Contents]], title: str, paths: tuple[Path, ...], reading: Reading
) -> Table:
    """`sources` are the files, each with its name."""
    files = _Files(sources, reading)
    first = files.at(0)
    layout = first.layout
    conventions = Conventions(
        reading,
        decimal=None if layout.separator == layout.decimal else layout.decimal,
        points_may_group=layout.separator == ";" or layout.decimal == ",",
    )
    mark = reading.decimal or layout.decimal
    detected = Detected("text", layout.separator, mark, layout.has_names, layout.skipped, first.saved_as)
    encoding = describe_encoding(first.saved_as)
    remarks = (
        *([f"{separator_name(layout.separator)} between fields"] if layout.separator != "," else []),
        *(["decimal commas"] if conventions.plain_mark == "," else []),
        *([f"{encoding} text"] if encoding else []),
        *skipping(layout.skipped, reading.skip_footer, "line"),
        *layout.remarks,
    )
    if len(sources) == 1 and first.piece_count == 1:
        load = _whole(first, conventions)
        return HeldTable(title, layout.header, load, conventions, detected, paths, remarks)
    return StreamedTable(title, layout.header, _Store(files, conventions), detected, paths, remarks)


def _whole(file: TextFile, conventions: Conventions) -> Callable[[list[int]], tuple[list[Column], Rows]]:
    def load(chosen: list[int]) -> tuple[list[Column], Rows]:
        mark = conventions.plain_mark
        numeric = frozenset(chosen if mark else ())
        if file.stop - file.start >= POLARS_FROM_BYTES:
            # Only for speed: Polars starts again if one column that it tries as numbers is not.
            rows = list(file.sample_rows(2))[:50]
            cells = {i: {row[i].strip() for row in rows} - MISSING for i in numeric}
            numeric = frozenset(i for i in numeric if all(map(is_number, cells[i])))
        columns, lines = file.read_piece(0, Wanted(tuple(chosen), numeric, mark or "."))
        if not len(lines):
            raise DataError(f"{printable(file.title)} has a header but no rows of data.")
        if conventions.reading.skip_footer is None:
            file.refuse_totals()
        loaded = [Column(TEXT if isinstance(values, Labels) else NUMBER, values) for values in columns]
        return loaded, Rows(0, len(lines), file.title, lines + file.layout.first_line + 1)

    return load


class _Files:
    """Files that are opened when first needed, since opening a compressed one means unpacking it."""

    def __init__(self, sources: Sequence[tuple[str, Contents]], reading: Reading) -> None:
        self.count = len(sources)
        self._sources, self._reading = sources, reading
        self._opened: dict[int, TextFile] = {}

    def at(self, index: int) -> TextFile:
        if index not in self._opened:
            title, contents = self._sources[index]
            self._opened[index] = open_text(contents, title, self._reading, self.count == 1)
        return self._opened[index]


@dataclass(frozen=True)
class _Store:
    files: _Files
    conventions: Conventions

    def plan(self, names: Sequence[str]) -> Plan:
        files = [self.files.at(index) for index in range(self.files.count)]
        shown = {file.layout.decimal: file.title for file in files if file.layout.decimal}
        if len(shown) > 1 and not self.conventions.reading.decimal:
            raise DataError(
                f"The files disagree: {printable(shown['.'])} has decimal points, and "
                f"{printable(shown[','])} has decimal commas. Save them all in the same way."
            )
        for file in files:
            require_columns(names, file.layout.header, file.title, files[0].title)
            if self.conventions.reading.skip_footer is None:
                file.refuse_totals()

        cells: list[list[str]] = [[] for _ in names]
        rows = size = 0
        sampled = spread(files, 16)
        for file in sampled:
            sample = list(file.sample_rows(max(2, 16 // len(sampled))))
            rows, size = rows + len(sample), size + _size_of(sample)
            chosen = positions(file.layout.header, names, file.title)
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

    def pieces(self, names: Sequence[str], spellings: Mapping[str, Spelling]) -> Iterator[Part]:
        mark = self.conventions.plain_mark
        bare = {
            name
            for name, spelling in spellings.items()
            if spelling.kind == "number" and not spelling.sign and mark and spelling.decimal in (mark, None)
        }
        for number in range(self.files.count):
            file = self.files.at(number)
            chosen = positions(file.layout.header, names, file.title)
            numeric = frozenset(i for name, i in zip(names, chosen, strict=True) if name in bare)
            wanted = Wanted(tuple(chosen), numeric, mark or ".")
            for index in range(file.piece_count):
                yield _Piece(file, index, tuple(names), wanted)


def _size_of(rows: Sequence[Row]) -> int:
    return sum(len("".join(row)) + len(row) for row in rows)


@dataclass(frozen=True)
class _Piece:
    file: TextFile
    index: int
    names: tuple[str, ...]
    wanted: Wanted

    def read(self) -> Batch:
        columns, lines = self.file.read_piece(self.index, self.wanted)
        origin = _PieceRows(self.file, self.index, lines)
        return Batch(dict(zip(self.names, columns, strict=True)), len(lines), origin)


@dataclass(frozen=True)
class _PieceRows:
    """A piece does not know how many rows come before it until someone asks."""

    file: TextFile
    index: int
    lines: IntArray

    @cached_property
    def _placed(self) -> Rows:
        rows, lines = self.file.before(self.index)
        return Rows(rows, len(self.lines), self.file.title, self.lines + lines + 1)

    def row_numbers(self) -> IntArray:
        return Rows(self.file.rows_before(self.index), len(self.lines)).row_numbers()

    def place(self, index: int) -> str:
        return self._placed.place(index)
