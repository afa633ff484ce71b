"""Some whole records of a text file as columns, by the quickest reader that is sure to be right."""

import re

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.polars import polars_is_usable
from linbayes.tables.batch import Values
from linbayes.tables.cells.labels import labels_of
from linbayes.tables.cells.numbers import plain_numbers
from linbayes.tables.text.layout import TextLayout
from linbayes.tables.text.records import BLANKS, decode, detect_encoding, squeeze, table_rows
from linbayes.tables.text.regular import Wanted, read_regular

_COMMENT = re.compile(rb"#(?<![^\r\n]#) ?[-\d]")
POLARS_FROM_BYTES = 1 << 19
"""Below this, Python has finished before Polars is imported."""


def read_cells(
    data: bytes, encoding: str | None, layout: TextLayout, wanted: Wanted, title: str, keep_empty: bool
) -> tuple[list[Values], IntArray]:
    """The columns, and the line of each row from 0. A broken record raises `Flaw`."""
    # The quick reader gives up at an empty row, except at the end, where it passes over it.
    exact = keep_empty and data.endswith((b"\n\n", b"\r\r", b"\n\r\n", b"\r\r\n"))
    has_comments = layout.starts_with_number and b"#" in data and bool(_COMMENT.search(data))
    is_large = len(data) * (16 if wanted.in_bulk else 1) >= POLARS_FROM_BYTES
    if is_large and not (exact or has_comments) and polars_is_usable():
        encoding = encoding or detect_encoding(data)
        utf8 = _for_polars(data, encoding, layout.separator, title)
        if found := read_regular(utf8, layout.separator, layout.width, wanted):
            return found

    text = decode(data, encoding, title)
    rows, lines = table_rows(text, layout.separator, layout.header.names, keep_empty, has_comments)
    values: list[Values] = []
    for position in wanted.positions:
        column = [row[position] for row in rows]
        numbers = plain_numbers(column, wanted.mark) if position in wanted.numeric else None
        values.append(labels_of(column) if numbers is None else numbers)
    return values, np.array(lines, dtype=np.int64)


def _for_polars(data: bytes, encoding: str | None, separator: str, title: str) -> bytes:
    """UTF-8, with single blanks between fields and no empty lines at the end."""
    if separator == BLANKS and _has_spare_blanks(data):
        data = squeeze(decode(data, encoding, title)).encode()
    elif encoding not in (None, "utf_8", "utf-8") and not data.isascii():
        data = decode(data, encoding, title).encode()
    return data.rstrip(b"\r\n") if not data[-3:].strip(b"\r\n") or data.endswith(b"\n\n") else data


def _has_spare_blanks(data: bytes) -> bool:
    edges = data[:1] + data[-1:]
    return b" " in edges or any(run in data for run in (b"  ", b"\t", b"\n ", b" \n", b" \r"))
