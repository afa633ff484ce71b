"""Delimited text as a table: held whole if it is one small file, and otherwise streamed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial

from linbayes.core.errors import DataError
from linbayes.core.wording import printable
from linbayes.request.reading import Reading
from linbayes.tables.batch import Detected, Labels, Table
from linbayes.tables.contents import Contents
from linbayes.tables.header import skipping
from linbayes.tables.held import NUMBER, TEXT, Column, InMemoryTable
from linbayes.tables.numbers import MISSING, is_number
from linbayes.tables.origins import RowSpan
from linbayes.tables.spelling import Conventions
from linbayes.tables.text.cells import POLARS_FROM_BYTES, Wanted
from linbayes.tables.text.file import TextFile, describe_encoding, has_empty_line, open_text
from linbayes.tables.text.layout import separator_name


def text_table(sources: Sequence[tuple[str, Contents]], title: str, reading: Reading) -> Table:
    """`sources` are the files, each with its name."""
    first = open_text(sources[0][1], sources[0][0], reading, alone=len(sources) == 1)
    return _table(first, sources, title, reading)


def _table(first: TextFile, sources: Sequence[tuple[str, Contents]], title: str, reading: Reading) -> Table:
    layout = first.layout
    commas = layout.separator == "," and layout.width > 1
    conventions = Conventions(
        reading,
        shown=None if layout.separator == layout.header.decimal else layout.header.decimal,
        points_may_group=layout.separator == ";" or layout.header.decimal == ",",
        commas_separate=commas and layout.header.decimal != ",",
        marks_text=layout.quotes_numbers,
    )
    detected = Detected(
        "text",
        layout.separator,
        reading.decimal or layout.header.decimal,
        layout.header.size > 0,
        layout.skipped,
        first.saved_as,
        header_rows=layout.header.size,
        row_names=layout.header.row_names,
    )
    encoding = describe_encoding(first.saved_as)
    remarks = (
        *([f"{separator_name(layout.separator)} between fields"] if layout.separator != "," else []),
        *(["decimal commas"] if conventions.plain_mark == "," else []),
        *([f"{encoding} text"] if encoding else []),
        *skipping(layout.skipped, first.footer, "line"),
        *layout.header.remarks,
    )
    whole = len(sources) == 1 and first.piece_count == 1

    @cache
    def with_empty_rows() -> Table | None:
        if first.keep_empty or (
            whole and not has_empty_line(b"\n%s\n" % first.bytes_of(0).removesuffix(b"\n"), layout.separator)
        ):
            return None
        return _table(
            replace(first, keep_empty=True, _counts={}), sources, title, reading.but(keep_empty_rows=True)
        )

    if whole:
        load = partial(_load, first, conventions)
        return InMemoryTable(
            title, layout.header.names, load, conventions, detected, (), remarks, load, with_empty_rows
        )

    from linbayes.tables.streamed import StreamedTable
    from linbayes.tables.text.store import TextFiles, TextStore

    store = TextStore(TextFiles(first, sources, reading), conventions)
    return StreamedTable(title, layout.header.names, store, detected, (), remarks, with_empty_rows)


def _load(
    file: TextFile, conventions: Conventions, chosen: list[int], verbatim: Collection[int] = ()
) -> tuple[list[Column], RowSpan]:
    mark = conventions.plain_mark
    numeric = frozenset(chosen if mark else ()).difference(verbatim)
    if file.stop - file.start >= POLARS_FROM_BYTES:
        # Only for speed: Polars starts again if one column that it tries as numbers is not.
        rows = list(file.sample_rows(2))[:50]
        cells = {i: {row[i].strip() for row in rows} - MISSING for i in numeric}
        numeric = frozenset(i for i in numeric if all(map(is_number, cells[i])))
    columns, lines = file.read_piece(0, Wanted(tuple(chosen), numeric, mark or "."))
    if not len(lines):
        raise DataError(f"{printable(file.title)} has a header but no rows of data.")
    if conventions.reading.skip_footer is None:
        file.refuse_other_rows()
    loaded = [Column(TEXT if isinstance(values, Labels) else NUMBER, values) for values in columns]
    return loaded, RowSpan(0, len(lines), file.title, lines + file.layout.first_line + 1, footer=file.footer)
