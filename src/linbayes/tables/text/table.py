"""Delimited text as a table: loaded whole if it is one small file, and otherwise streamed."""

import codecs
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial

from linbayes.core.errors import DataError
from linbayes.core.wording import printable, quoted
from linbayes.request.reading import SEPARATORS, Reading
from linbayes.tables.batch import Labels, Table
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.numbers import plain_numbers
from linbayes.tables.column import NUMBER, TEXT, Column
from linbayes.tables.contents import Contents
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.origins import RowSpan
from linbayes.tables.text.columns import POLARS_FROM_BYTES
from linbayes.tables.text.file import TextFile, has_empty_line, open_text
from linbayes.tables.text.regular import Wanted

_SEPARATORS = {character: name.removesuffix("s") + "s" for name, character in SEPARATORS.items()}
_ENCODINGS = {"cp1252": "Windows-1252", "latin_1": "Latin-1", "utf_16": "UTF-16"}


def text_table(sources: Sequence[tuple[str, Contents]], title: str, reading: Reading) -> Table:
    """`sources` are the files, each with its name."""
    first = open_text(sources[0][1], sources[0][0], reading, alone=len(sources) == 1)
    return _table(first, sources, title, reading)


def _table(first: TextFile, sources: Sequence[tuple[str, Contents]], title: str, reading: Reading) -> Table:
    layout = first.layout
    header, separator = layout.header, layout.separator
    conventions = Conventions(
        reading,
        shown=None if separator == header.decimal else header.decimal,
        points_may_group=separator == ";" or header.decimal == ",",
        commas_separate=separator == "," and layout.width > 1 and header.decimal != ",",
        marks_text=layout.quotes_numbers,
    )
    decimal, encoding = reading.decimal or header.decimal, first.saved_as or "ascii"
    detected = header.detected("text", layout.skipped)
    detected = replace(detected, separator=separator, decimal=decimal, encoding=first.saved_as)
    remarks = (
        f"{_SEPARATORS.get(separator) or quoted(separator)} between fields" * (separator != ","),
        "decimal commas" * (conventions.plain_mark == ","),
        f"{_ENCODINGS.get(encoding, printable(encoding))} text"
        * (codecs.lookup(encoding).name not in ("utf-8", "ascii")),
        *header.described(layout.skipped, first.footer, "line"),
    )
    whole = len(sources) == 1 and first.piece_count == 1

    @cache
    def with_empty_rows() -> Table | None:
        if whole and not has_empty_line(b"\n%s\n" % first.bytes_of(0).removesuffix(b"\n"), separator):
            return None
        return _table(replace(first, keep_empty=True), sources, title, reading.but(keep_empty_rows=True))

    reopen = None if first.keep_empty else with_empty_rows
    opened = title, header.names, conventions, detected, remarks, reopen
    if whole:
        load = partial(_load, first, conventions)
        return LoadedTable(*opened, load=load, load_verbatim=load, has_leading_zeros=first.has_leading_zeros)

    from linbayes.tables.streamed import StreamedTable
    from linbayes.tables.text.store import TextStore

    return StreamedTable(*opened, store=TextStore(first, sources, conventions))


def _load(
    file: TextFile, conventions: Conventions, chosen: list[int], verbatim: Collection[int] = ()
) -> tuple[list[Column], RowSpan]:
    mark = conventions.plain_mark
    numeric = frozenset(chosen if mark else ()).difference(verbatim)
    if file.stop - file.start >= POLARS_FROM_BYTES:
        # Only for speed: Polars starts again if one column that it tries as numbers is not.
        rows = list(file.sample_rows(2))[:50]
        numeric -= {i for i in numeric if plain_numbers([row[i] for row in rows], mark or ".") is None}
    columns, lines = file.read_piece(0, Wanted(tuple(chosen), numeric, mark or "."))
    if not len(lines):
        raise DataError(f"{printable(file.title)} has a header but no rows of data.")
    if conventions.reading.skip_footer is None:
        file.refuse_other_rows()
    loaded = [Column(TEXT if isinstance(values, Labels) else NUMBER, values) for values in columns]
    return loaded, file.span(0, lines)
