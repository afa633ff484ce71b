"""The fast reader for large pieces. Polars pads short rows silently, so the text must be proved regular."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.polars import pl
from linbayes.tables.cells.numbers import MISSING
from linbayes.tables.polars_columns import polars_errors, polars_labels

_QUOTE, _RETURN, _NEWLINE = b'"\r\n'
_CACHED_BYTES = 1 << 18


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


def read_regular(
    data: bytes, separator: str, width: int, wanted: Wanted
) -> tuple[list[Any], IntArray] | None:
    """The columns of UTF-8 text and the line of each row, or `None` if the text is not regular."""
    # Polars looks for compression and a byte-order mark at the start of what it is given.
    if not data or data.startswith((b"x^", b"x\x01", b"\xef\xbb\xbf")):
        return None
    columns = _parsed(data, separator, width, wanted) if wanted.positions else []
    if columns is None:
        return None
    rows = len(getattr(columns[0], "codes", columns[0])) if columns else None
    last = columns[wanted.positions.index(width - 1)] if width - 1 in wanted.numeric else None
    if isinstance(last, np.ndarray) and _has_full_rows(data, separator, width, last):
        return columns, np.arange(len(last))
    lines = _regular_lines(data, separator, width)
    return (columns, lines) if lines is not None and rows in (None, len(lines)) else None


def _count_before(codes: IntArray, byte: int, places: IntArray) -> IntArray:
    """How often a byte occurs before each place. At one bit a byte, that is several times quicker to count."""
    bits = np.zeros(8 * (len(codes) // 64 + 1), np.uint8)
    for start in range(0, len(codes), _CACHED_BYTES):
        packed = np.packbits(codes[start : start + _CACHED_BYTES] == byte, bitorder="little")
        bits[start // 8 :][: len(packed)] = packed
    words, at = bits.view("<u8"), places >> 6
    running = np.cumsum(np.bitwise_count(words), dtype=np.int64)
    return running[at] - np.bitwise_count(words[at] >> (places & 63).astype(np.uint64))


def _regular_lines(data: bytes, separator: str, width: int) -> IntArray | None:
    """The line that each record starts on, if all have `width` fields, none is blank and quoting is standard."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == _NEWLINE)
    if b"\r" in data and np.count_nonzero(codes == _RETURN) != np.sum(codes[ends[ends > 0] - 1] == _RETURN):
        return None
    if not data.endswith(b"\n"):
        ends = np.append(ends, len(data))
    if b'"' in data:
        quotes = np.flatnonzero(codes == _QUOTE)
        if not _quoting_is_standard(codes, quotes, ord(separator)):
            return None
        quotes_before = _count_before(codes, _QUOTE, ends)
        outside = np.flatnonzero(quotes_before % 2 == 0)
        ends, lines = ends[outside], np.append(0, outside[:-1] + 1)
        so_far, edges = np.split(_count_before(codes, ord(separator), np.append(ends, quotes)), [len(ends)])
        so_far -= np.append(0, np.cumsum(edges[1::2] - edges[::2]))[quotes_before[outside] // 2]
    else:
        so_far, lines = _count_before(codes, ord(separator), ends), np.arange(len(ends))
    even = np.all(np.diff(so_far, prepend=0) == width - 1)
    return lines if even and not _has_blank_record(data, codes, ends, separator) else None


def _has_full_rows(data: bytes, separator: str, width: int, last: FloatArray) -> bool:
    """A quicker proof for text without quotes, from its `last` column.

    With a number in that column no row is short or blank, so with just enough separators none is long.
    """
    if b'"' in data or b"\r" in data or np.isnan(last).any():
        return False
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + _CACHED_BYTES] for start in range(0, len(codes), _CACHED_BYTES))
    return sum(np.count_nonzero(block == ord(separator)) for block in blocks) == len(last) * (width - 1)


def _quoting_is_standard(codes: IntArray, quotes: IntArray, separator: int) -> bool:
    """Whether quotes only open at the start of a field and close at its end, or are doubled."""
    opening, closing = quotes[::2], quotes[1::2]
    before, after = codes[opening[opening > 0] - 1], codes[closing[closing < len(codes) - 1] + 1]
    return bool(
        len(opening) == len(closing)
        and np.all((before == separator) | (before == _NEWLINE) | (before == _QUOTE))
        and np.all((after == separator) | (after == _NEWLINE) | (after == _QUOTE) | (after == _RETURN))
    )


def _has_blank_record(data: bytes, codes: IntArray, ends: IntArray, separator: str) -> bool:
    filler = f'{separator}" \t\r\n\0\x1a'.encode()
    is_filler = np.zeros(256, bool)
    is_filler[list(filler)] = True
    starts = np.append(0, ends[:-1] + 1)
    for step in range(16):
        suspects = is_filler[codes[np.minimum(starts + step, len(codes) - 1)]] | (starts + step >= ends)
        starts, ends = starts[suspects], ends[suspects]
        if not len(starts):
            return False
    return any(not data[a:b].strip(filler) for a, b in zip(starts.tolist(), ends.tolist(), strict=True))


def _parsed(data: bytes, separator: str, width: int, wanted: Wanted) -> list[Any] | None:
    """The columns as floats, labels or series, or `None` if Polars refuses the text."""
    positions, numeric, mark = wanted.positions, wanted.numeric, wanted.mark

    def parse(floats: Collection[int], **options: Any) -> "pl.DataFrame | None":
        schema = {f"column_{i}": pl.Float64 if i in floats else pl.String for i in range(width)}
        try:
            scan = pl.scan_csv(data, has_header=False, separator=separator, schema=schema, **options)
            return scan.select(f"column_{i}" for i in positions).collect()
        except polars_errors():
            return None

    frame = None
    # With decimal commas Polars takes points too, though they might group thousands.
    if numeric and (mark == "." or (separator != "," and b"." not in data)):
        frame = parse(numeric, decimal_comma=mark == ",")
        if frame is None:
            frame = parse(numeric, decimal_comma=mark == ",", null_values=sorted(MISSING - {""}))
    if frame is None:
        frame = parse(())
    if frame is None or wanted.as_series:
        return None if frame is None else frame.get_columns()
    columns = (
        _as_numbers(series, mark) if position in numeric and series.dtype == pl.String else series
        for position, series in zip(positions, frame, strict=True)
    )
    return [polars_labels(series) if series.dtype == pl.String else series.to_numpy() for series in columns]


def _as_numbers(series: Any, mark: str) -> Any:
    """A column of text as floats if it holds nothing else, padding aside."""
    cells = series.str.strip_chars()
    missing = cells.is_null() | cells.is_in(list(MISSING))
    if mark == ",":
        cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if (numbers.is_not_null() | missing).all() else series
