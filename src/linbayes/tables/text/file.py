"""One file of delimited text: where its rows start and stop, and the pieces that it is read in."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.errors import DataError
from linbayes.request.reading import Reading
from linbayes.tables.batch import Values
from linbayes.tables.contents import UTF16_MARKS, Contents, InMemory, Unpacked
from linbayes.tables.failures import undecodable
from linbayes.tables.finding.footer import footnote_rows, refuse_other_rows
from linbayes.tables.finding.grid import SEARCHED_ROWS, Row, is_blank
from linbayes.tables.origins import RowSpan, footer_advice
from linbayes.tables.text.columns import read_cells
from linbayes.tables.text.layout import TextLayout, find_layout
from linbayes.tables.text.records import Flaw, decode, detect_encoding, is_comment, records
from linbayes.tables.text.regular import Wanted

WHOLE_BYTES = 8 << 20
"""A single file up to this size is read whole. A larger one is read in pieces of twice the size."""
_WINDOW = 1 << 16
_LINE_END = re.compile(rb"\r{0,2}\n|\r")


@dataclass(frozen=True)
class TextFile:
    contents: Contents
    title: str
    encoding: str | None
    """The encoding of `contents`, which may be a recoded copy; `None` where all that has been seen is ASCII."""
    saved_as: str | None
    """The encoding of the file itself."""
    layout: TextLayout
    start: int
    stop: int
    step: int
    """The size of a piece. Its true bounds are the starts of the records that follow."""
    footer: int
    """Lines left out at the end, blank ones aside."""
    keep_empty: bool
    _rows: dict[int, int] = field(default_factory=dict, init=False, compare=False, repr=False)
    _lines: dict[int, int] = field(default_factory=dict, init=False, compare=False, repr=False)
    """The numbers of rows and of lines in the pieces where this process has counted them."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_rows": {}, "_lines": {}}

    @property
    def piece_count(self) -> int:
        return max(1, -(-(self.stop - self.start) // self.step))

    def read_piece(self, index: int, wanted: Wanted) -> tuple[list[Values], IntArray]:
        """A piece's columns, and the line of each row within the piece."""
        data = self.bytes_of(index)
        try:
            columns, lines = read_cells(data, self.encoding, self.layout, wanted, self.title, self.keep_empty)
        except Flaw as flaw:
            place = self.span(index, np.full(flaw.row + 1, flaw.line)).place(flaw.row)
            rest = decode(data, "latin_1", self.title).split("\n")[flaw.line :]
            is_last = index == self.piece_count - 1
            left = sum(_is_filled(line, self.layout.separator) for line in rest) if is_last else 0
            raise _broken(place, flaw, left, self.footer) from None
        self._rows[index] = len(lines)
        return columns, lines

    def rows_before(self, index: int) -> int:
        """The rows above a piece. Any earlier pieces that this process has not yet seen are read."""
        return sum(self._rows.get(at) or len(self.read_piece(at, Wanted())[1]) for at in range(index))

    def span(self, index: int, lines: IntArray) -> RowSpan:
        """Where in the file the rows are that start on some `lines` of a piece. The lines above it are counted."""
        for at in set(range(index)).difference(self._lines):
            count = self.bytes_of(at).count
            self._lines[at] = count(b"\n") + count(b"\r") - count(b"\r\n") - count(b"\r\r\n")
        above = self.layout.first_line + sum(self._lines[at] for at in range(index))
        return RowSpan(self.rows_before(index), len(lines), self.title, lines + above + 1, footer=self.footer)

    def sample_rows(self, windows: int) -> Iterator[Row]:
        """Sound rows from stretches spread evenly from the start to the end. Broken ones are met later."""
        size = max(_WINDOW // 8, 64 * (width := self.layout.width))
        span = max(0, self.stop - self.start - size)
        windows = min(windows, 2 + span // size) if span else 1
        for index in range(windows):
            at = self.start + span * index // max(windows - 1, 1)
            data = self.contents.read(self._record_start(at, size), self._record_start(at + size, size))
            found = records(decode(data, self.encoding, self.title), self.layout.separator)
            yield from (row for _, row in found if row and len(row) == width and not is_blank(row))

    def has_leading_zeros(self) -> bool:
        """Whether a cell of the first piece starts as 01 does."""
        codes = np.frombuffer(b"\n%s\n" % self.bytes_of(0), np.uint8)
        is_digit = codes - ord("0") < 10
        starts = ~is_digit[:-2] & (codes[:-2] != ord("."))
        return bool(np.any(starts & (codes[1:-1] == ord("0")) & is_digit[2:]))

    def refuse_other_rows(self) -> None:
        """Refuse totals or a second table at the end of the file."""
        last = _last_rows(self.contents, self.start, self.stop, self.encoding, self.layout)
        rows = [row for row in last if (len(row) == self.layout.width if any(row) else not self.keep_empty)]
        refuse_other_rows(rows, lambda: list(self.sample_rows(8)), self.place_from_end, self.footer)

    def place_from_end(self, count: int) -> str:
        """A row for a message, where 1 is the last."""
        index = self.piece_count - 1
        while count > len(lines := self.read_piece(index, Wanted())[1]) and index:
            index, count = index - 1, count - len(lines)
        return self.span(index, lines).place(max(0, len(lines) - count))

    def bytes_of(self, index: int) -> bytes:
        start, stop = (self._record_start(self.start + self.step * i, self.step) for i in (index, index + 1))
        return self.contents.read(start, stop)

    def _record_start(self, position: int, reach: int) -> int:
        """The start of a record at or after a position, found without reading what comes before.

        A line may start inside a quoted field. The first from which a few records are well formed does not;
        were that ever wrong, the piece before would end inside quotes and be refused.
        """
        if not self.start < position < self.stop:
            return min(max(position, self.start), self.stop)
        size = max(_WINDOW // 4, 256 * self.layout.width)
        while b"\n" not in (window := self.contents.read(position - 1, min(position + size, self.stop))):
            if position + size >= self.stop:
                return self.stop
            size *= 4
        first = at = window.index(b"\n") + 1
        if b'"' in window:
            between = re.escape(self.layout.separator.encode())
            cell = rb'(?: *+"(?:[^"]++|"")*+" *+|[^"\n%s]*+)' % between
            record = rb"(?:%s%s){%d}%s\r?\n" % (cell, between, self.layout.width - 1, cell)
            sound = re.compile(rb"(?:%s){3}|(?:%s)*\Z" % (record, record))
            while 0 < at <= reach and not sound.match(window, at):
                at = window.find(b"\n", at) + 1
        return position - 1 + (at if 0 < at <= reach else first)


def has_empty_line(data: bytes, separator: str) -> bool:
    """Whether a line between two line ends has no cell with anything in it."""
    empty = rb'[ \t"%s]*+' % re.escape(separator.encode())
    return bool(re.search(rb"\n%s\r*\n" % empty if b"\n" in data[1:-1] else rb"\r%s\r" % empty, data))


def _is_filled(line: str, separator: str) -> bool:
    return not (is_blank(line.split(separator)) or is_comment(line))


def _broken(place: str, flaw: Flaw, left: int, footer: int) -> DataError:
    """`left` counts the filled lines from the flaw to the `footer`, and is 0 where they are too many to count."""
    advice = "Correct that line."
    if left == 1:
        advice = "The file may be cut off: copy it again."
    elif "many" in flaw.problem:
        advice = f"A cell that contains the separator must be in quotes. {advice}"
    advice += footer_advice(left and left + footer)
    return DataError(f"{place[0].upper()}{place[1:]} {flaw.problem}. {advice}")


def open_text(contents: Contents, title: str, reading: Reading, alone: bool) -> TextFile:
    """A small file is taken into memory only if it is `alone`, not one of many."""
    if alone and contents.size <= WHOLE_BYTES:
        contents = InMemory(contents.read(0, WHOLE_BYTES))
    head = _head_of(contents, reading)
    saved_as = encoding = reading.encoding or _encoding_of(contents, head, reading)
    if _is_wide(encoding) or (contents.size > WHOLE_BYTES and b"\n" not in head and b"\r" in head):
        contents, encoding = Unpacked(contents, title, encoding or "ascii"), "utf_8"
        head = _head_of(contents, reading)
    if _is_binary(head[:4096]):
        raise undecodable(title, reading.encoding)

    mark = 3 if head.startswith(b"\xef\xbb\xbf") else 0
    layout = find_layout(decode(head[mark:], encoding, title), reading, title)
    start, line_ends = mark, _LINE_END.finditer(head)
    for _ in range(layout.first_line):
        start = end.end() if (end := next(line_ends, None)) else len(head)
    footer, ending = reading.skip_footer, InMemory(head) if len(head) == contents.size else contents
    if footer is None:
        footer = footnote_rows(_last_rows(ending, start, ending.size, encoding, layout), layout.width)
    stop = _end_of_rows(ending, start, footer, layout.separator)
    step, keep_empty = 2 * WHOLE_BYTES, reading.keep_empty_rows
    return TextFile(contents, title, encoding, saved_as, layout, start, stop, step, footer, keep_empty)


def _is_wide(encoding: str | None) -> bool:
    """Whether an ASCII character takes several bytes, as in UTF-16."""
    return encoding is not None and not "\n,".encode(encoding).endswith(b"\n,")


def _encoding_of(contents: Contents, head: bytes, reading: Reading) -> str | None:
    """UTF-8 and marked UTF-16 are detected. Other text is taken to be in the encoding of the fitted file."""
    if head.startswith(UTF16_MARKS):
        return "utf_16"
    earlier = reading.earlier.encoding if reading.earlier else None
    if _is_wide(earlier) and b"\0" in head:
        return earlier
    found = detect_encoding(_sampled_lines(contents, head))
    is_code_page = earlier and not codecs.lookup(earlier).name.startswith(("utf", "ascii"))
    return earlier if is_code_page and found not in (None, "utf_8") else found


def _is_binary(start: bytes) -> bool:
    return 8 * start.count(b"\0") > len(start) or sum(code in start for code in range(32)) > 16


def _head_of(contents: Contents, reading: Reading) -> bytes:
    """Whole lines from the start: enough to get past any titles."""
    size = _WINDOW
    while len(head := contents.read(0, size)) < contents.size:
        lines = max(head.count(b"\n"), head.count(b"\r")) - (reading.skip_rows or 0)
        if lines >= SEARCHED_ROWS or (lines >= 10 and size >= 4 * _WINDOW) or size >= 4096 * _WINDOW:
            return head[: head.rfind(b"\n") + 1 or head.rfind(b"\r") + 1 or None]
        size *= 4
    return head


def _sampled_lines(contents: Contents, head: bytes) -> bytes:
    """Whole lines from all over the file, or all of a small one."""
    if contents.size <= WHOLE_BYTES:
        return contents.read(0, WHOLE_BYTES)
    step = contents.size // 32 + 1
    windows = (contents.read(at, at + _WINDOW // 4) for at in range(0, contents.size, step))
    return head + b"".join(data[data.find(b"\n") + 1 : data.rfind(b"\n") + 1] for data in windows)


def _last_rows(
    contents: Contents, start: int, stop: int, encoding: str | None, layout: TextLayout
) -> list[Row]:
    """The trimmed rows above `stop`, without comments. Few are needed where no line is blank or short."""
    begin = max(start, stop - max(_WINDOW, 128 * layout.width))
    tail = contents.read(begin, stop).replace(b"\r\r\n", b"\n")
    last = tail.rstrip(b"\r\n").rpartition(b"\n")[2].split(layout.separator.encode())
    is_even = len(last) == layout.width and any(last[1:]) and not has_empty_line(tail, layout.separator)
    lines = tail.splitlines()[begin > start :][-12 if is_even else -SEARCHED_ROWS :]
    texts = [line.decode(encoding or "latin_1", "replace") for line in lines]
    # A line whose quotes do not pair up is part of a longer record, and so is whatever comes before it.
    first = max((position + 1 for position, text in enumerate(texts) if text.count('"') % 2), default=0)
    rows = [row or [""] for _, row in records("\n".join(texts[first:]), layout.separator)]
    return [
        [] if is_blank(row) else list(map(str.strip, row))
        for row in rows
        if len(row) == layout.width or not is_comment(row[0])
    ]


def _end_of_rows(contents: Contents, start: int, footer: int, separator: str) -> int:
    """The end of the last line that is above the footer and has anything on it."""
    stop, size = contents.size, 1024
    has_footer = footer > 0
    while stop > start:
        lines = contents.read(max(start, stop - size), stop).splitlines(keepends=True)
        whole, size = lines if stop - size <= start else lines[1:], 2 * size
        for line in reversed(whole):
            filled = _is_filled(line.decode("latin-1"), separator)
            if not footer and (filled if has_footer else line.strip(b" \r\n\0\x1a")):
                return stop
            stop, footer = stop - len(line), footer - filled
    return stop
