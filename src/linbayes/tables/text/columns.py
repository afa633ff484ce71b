"""Some whole records of a text file as columns, by the quickest reader that is sure to be right."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.polars import polars_is_usable
from linbayes.tables.batch import Labels, Values
from linbayes.tables.cells.labels import labels_of
from linbayes.tables.cells.numbers import plain_numbers
from linbayes.tables.text.layout import TextLayout
from linbayes.tables.text.records import BLANKS, decode, detect_encoding, squeeze, table_rows
from linbayes.tables.text.regular import full_rows, read_regular, regular_lines

_COMMENT = re.compile(rb"#(?<![^\r\n]#) ?[-\d]")
POLARS_FROM_BYTES = 1 << 19
"""Below this, Python has finished before Polars is imported."""


@dataclass(frozen=True)
class Wanted:
    """The fields to read. Those in `numeric` are first tried as bare numbers with the decimal `mark`."""

    positions: tuple[int, ...] = ()
    numeric: frozenset[int] = frozenset()
    mark: str = "."
    in_bulk: bool = False
    """So much is being read that importing Polars pays even for a small piece."""
    as_series: bool = False
    """Text that Polars reads may stay in its series, uncoded."""


def read_cells(
    data: bytes, encoding: str | None, layout: TextLayout, wanted: Wanted, title: str, keep_empty: bool
) -> tuple[list[Values], IntArray]:
    """The columns, and the line of each row from 0. A broken record raises `Flaw`."""
    # The quick reader gives up at an empty row, except at the end, where it passes over it.
    exact = keep_empty and data.endswith((b"\n\n", b"\r\r", b"\n\r\n", b"\r\r\n"))
    has_comments = layout.starts_with_number and b"#" in data and bool(_COMMENT.search(data))
    if (
        len(data) * (16 if wanted.in_bulk else 1) >= POLARS_FROM_BYTES
        and not (exact or has_comments)
        and polars_is_usable()
    ):
        encoding = encoding or detect_encoding(data, title)
        if quickly := _read_quickly(data, encoding, layout, wanted, title):
            return quickly

    text = decode(data, encoding, title)
    rows, lines = table_rows(text, layout.separator, layout.header.names, keep_empty, has_comments)
    values: list[Values] = []
    for position in wanted.positions:
        column = [row[position] for row in rows]
        numbers = plain_numbers(column, wanted.mark) if position in wanted.numeric else None
        values.append(labels_of(column) if numbers is None else numbers)
    return values, np.array(lines, dtype=np.int64)


def _read_quickly(
    data: bytes, encoding: str | None, layout: TextLayout, wanted: Wanted, title: str
) -> tuple[list[Values], IntArray] | None:
    separator, width = layout.separator, layout.width
    if separator == BLANKS and _has_spare_blanks(data):
        data = squeeze(decode(data, encoding, title)).encode()
    elif encoding not in (None, "utf_8", "utf-8") and not data.isascii():
        data = decode(data, encoding, title).encode()
    if data[-3:].strip(b"\r\n") == b"" or data.endswith(b"\n\n"):
        data = data.rstrip(b"\r\n")
    # Polars looks for compression and a byte-order mark at the start of what it is given.
    if not data or data.startswith((b"x^", b"x\x01", b"\xef\xbb\xbf")):
        return None
    parse = partial(
        read_regular, data, separator, width, wanted.positions, wanted.numeric, wanted.mark, wanted.as_series
    )
    columns = None
    if width - 1 in wanted.numeric and b'"' not in data and b"\r" not in data:
        if (columns := parse()) is None:
            return None
        if rows := full_rows(data, separator, width, columns[wanted.positions.index(width - 1)]):
            return columns, np.arange(rows)
    lines = regular_lines(data, separator, width)
    if lines is None:
        return None
    if not wanted.positions:
        return [], lines
    columns = columns or parse()
    if columns is None:
        return None
    height = len(columns[0].codes if isinstance(columns[0], Labels) else columns[0])
    return (columns, lines) if height == len(lines) else None


def _has_spare_blanks(data: bytes) -> bool:
    edges = data[:1] + data[-1:]
    return b" " in edges or any(run in data for run in (b"  ", b"\t", b"\n ", b" \n", b" \r"))
