"""Working out from its first lines how a text file is laid out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from linbayes.core.errors import DataError
from linbayes.core.wording import printable
from linbayes.request.reading import SEPARATORS, Reading
from linbayes.tables.header import (
    HEAD_ROWS,
    ColumnNames,
    Header,
    Row,
    are_row_names,
    body_of,
    find_header,
    is_blank,
    is_value,
    name_columns,
)
from linbayes.tables.numbers import is_number, marks_shown
from linbayes.tables.text.records import BLANKS, is_comment, records

_EXCEL_HINT = re.compile(r'"?sep=([^\w"\n])"?[,;\t ]*\n', re.IGNORECASE | re.ASCII)
_QUOTED_NUMBER = re.compile(r'"(?:0\d+|\d+\.\d+)"')
_PREFERRED = "\t;|,"
"""Where two separators fit equally well the earlier wins: commas have other uses."""


@dataclass(frozen=True)
class TextLayout:
    separator: str
    columns: ColumnNames
    header_rows: int
    skipped: int
    """Lines above the table."""
    first_line: int
    """Lines above the first row of data."""
    decimal: str | None = None
    """The mark that the first rows show, if they agree on one."""
    quotes_numbers: bool = False

    @property
    def header(self) -> tuple[str | None, ...]:
        return self.columns.names

    @property
    def named(self) -> int:
        """The fields up to the last one that has a name."""
        return max((position + 1 for position, name in enumerate(self.header) if name), default=1)


def find_layout(head: str, reading: Reading, title: str) -> TextLayout:
    """`head` is whole lines from the start of the file."""
    told = reading.header is False or reading.header_rows is not None or reading.skip_rows
    if not told and reading.separator in (None, ",") and (plain := _plain_layout(head)):
        return plain

    hint = _EXCEL_HINT.match(head)
    above = max(reading.skip_rows or 0, bool(hint))
    text = "\n".join(head.split("\n")[above : above + 4 * HEAD_ROWS])
    separator = reading.separator or (hint[1] if hint and hint[1].isascii() else _find_separator(text))
    # A record whose quotes do not close stands as one cell here, and is refused if it is read as data.
    found = [(line, row or ['"'] * (row is None)) for line, row in records(text, separator)]
    lines = [above + line for line, _ in found] + [above + text.count("\n") + 1]
    rows = [[cell.strip() for cell in row] for _, row in found]
    if all(map(is_blank, rows)):
        where = f" below line {above:,}" if above else ""
        raise DataError(f"{printable(title)} is empty{where}: there is no data to read.")

    width = _usual_width(rows)
    fitted = _fit_rows(rows, width, separator, '\n"' in text)
    if reading.skip_rows is not None:
        # The user says that the table starts here, so this row is no title, whatever it looks like.
        first = [*map(is_blank, rows)].index(False)
        fitted[first] = fitted[first] or _as_names(rows, first, width, lines, title)
    header = find_header(fitted, reading, width if separator == BLANKS else 3)
    if reading.header is not False and reading.header_rows != 0 and not header.cells:
        header = _header_above(rows, header, width, lines, title)

    below = min(header.start + header.size, len(rows))
    data = [row for row in fitted[below:] if not is_blank(row)][:HEAD_ROWS]
    columns = name_columns(header, data, width)
    if not any(columns.names):
        raise DataError(f"Found no columns in {printable(title)}.")
    marks = marks_shown(zip(*data, strict=True))
    decimal = marks.pop() if len(marks) == 1 else None
    return TextLayout(
        separator,
        columns,
        header.size,
        lines[header.start],
        lines[below],
        decimal,
        bool(_QUOTED_NUMBER.search(head)),
    )


def separator_name(separator: str) -> str:
    name = next((name for name, character in SEPARATORS.items() if character == separator), None)
    return f"'{printable(separator)}'" if name is None else name.removesuffix("s") + "s"


def _plain_layout(head: str) -> TextLayout | None:
    """The commonest case, seen at a glance: words on the first line and numbers on the second."""
    lines = head.split("\n", 3)
    if len(lines) < 4 or any(mark in head for mark in '";|\t') or is_comment(head[:80]):
        return None
    names, *rows = ([cell.strip() for cell in line.split(",")] for line in lines[:3])
    if len(names) < 4 or any(len(row) != len(names) or not any(map(is_number, row)) for row in rows):
        return None
    if not all(name[:1].isalpha() for name in names) or any(map(is_value, names)):
        return None
    return TextLayout(",", name_columns(Header(0, 1, names), rows, len(names)), 1, 0, 1)


def _usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields below any titles. In a tie, that of the earlier row."""
    filled = [row for row in rows if not is_blank(row)]
    filled = [row for row in filled if not is_comment(row[0])] or filled
    votes = Counter(map(len, filled))
    if len(filled) > 2:
        votes.update(map(len, body_of(filled)))
    if len(votes) > 1 and votes[1] < 3 * (votes.total() - votes[1]):
        del votes[1]
    return votes.most_common(1)[0][0]


def _find_separator(text: str) -> str:
    """The separator that leaves the fewest rows with an unusual number of fields."""
    lines = text.split("\n")
    probe = "\n".join(line for line in lines[:HEAD_ROWS] if not is_comment(line)) or text
    misfits: dict[str, int] = {}
    for separator in (*_PREFERRED, BLANKS):
        if separator not in probe:
            continue
        rows = [row or [] for _, row in records(probe, separator) if row is None or not is_blank(row)]
        width = _usual_width(rows) if any(rows) else 1
        usual = [row for row in rows if len(row) == width]
        if width > 1 and _is_credible(separator, rows[0], usual):
            misfits[separator] = sum(len(row) != width for row in rows)
    if misfits:
        return min(misfits, key=misfits.__getitem__)
    return ";" if "," in probe else ","


def _is_credible(separator: str, first: Row, usual: list[list[str]]) -> bool:
    body = body_of(usual)
    if separator == "," and len(first) == 1:
        # One column of numbers with commas in them.
        return not all(is_number(",".join(row)) for row in body)
    if separator == BLANKS:
        cells = [cell for row in body for cell in row]
        cluttered = sum(any(mark in cell for mark in ",;|") and not is_number(cell) for cell in cells)
        one_value_a_line = len(first) < len(body[0]) and all(is_value(" ".join(row)) for row in body)
        return any(map(is_number, cells)) and 2 * cluttered < len(body) and not one_value_a_line
    return True


def _fit_rows(rows: Sequence[list[str]], width: int, separator: str, quoted: bool) -> list[Row]:
    """The rows at the table's width, with those that cannot be part of it emptied."""
    usual = [row for row in rows if len(row) == width and not is_blank(row)]
    data = usual[1:] if len(usual) > 1 else usual
    firsts = [row[0] for row in data]
    # Commas may also be unquoted decimal marks, so there row numbers must count up.
    counts = all(map(str.isdecimal, firsts)) and all(float(b) - float(a) == 1 for a, b in pairwise(firsts))
    row_names = quoted or (
        are_row_names(firsts) and (separator != "," or counts or not any(map(is_number, firsts)))
    )
    row_names = row_names and len(set(firsts)) == len(firsts)
    used = max((i + 1 for row in body_of(usual) for i, cell in enumerate(row) if cell), default=width)

    fitted: list[Row] = []
    in_table = False
    for row, following in zip(rows, [*rows[1:], []], strict=True):
        if len(row) == width:
            comment = is_comment(row[0]) and not in_table and (" " in row[0] or separator == BLANKS)
            fitted.append([] if comment else row)
            in_table = in_table or not (comment or is_blank(row))
        elif is_blank(row) or is_comment(row[0]) or any(map(is_value, row)):
            fitted.append([])
        elif len(row) >= used and is_blank(row[width:]):
            fitted.append((row + [""] * width)[:width])
        elif len(row) + 1 == len(following) == width and row_names and not in_table and (width > 2 or quoted):
            fitted.append(["", *row])
        else:
            fitted.append([])
    return fitted


def _header_above(
    rows: Sequence[list[str]], found: Header, width: int, lines: list[int], title: str
) -> Header:
    """Where no row passed for the header, look at the nearest one: a comment may be it, or it may be broken."""
    earlier = (position for position in range(found.start - 1, -1, -1) if not is_blank(rows[position]))
    position = found.start if found.size else next(earlier, None)
    if position is None:
        return found
    is_title = len(rows[position]) == width or position + 1 < found.start
    if is_title and not found.size and not is_comment(rows[position][0]):
        return found
    names = _as_names(rows, position, width, lines, title)
    return Header(position, found.size or 1, names) if names else Header(found.start, 0, None)


def _as_names(rows: Sequence[list[str]], position: int, width: int, lines: list[int], title: str) -> Row:
    """The names in a row that did not fit the table: none if it is a comment or a title."""
    row = rows[position]
    if is_comment(row[0]):
        names = [*filter(None, [row[0].lstrip("#/ ")]), *row[1:]]
        return names if len(names) == width and not any(map(is_value, names)) else []
    if len(row) == 1 or len(row) == width:
        return row if len(row) == width else []
    raise DataError(
        f"Line {lines[position] + 1} of {printable(title)} has {len(row):,} fields, but the rows below it have "
        f"{width:,}. If it is the header, the rows have too {'many' if width > len(row) else 'few'} fields: "
        "correct the file, or give --separator. If it is a title, leave it out with --skip-rows."
    )
