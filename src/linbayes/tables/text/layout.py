"""Working out from its first lines how a text file is laid out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice, pairwise

from linbayes.core.errors import DataError
from linbayes.core.wording import printable, quoted
from linbayes.request.reading import Reading
from linbayes.tables.cells.labels import tidy
from linbayes.tables.cells.numbers import is_number, marks_shown
from linbayes.tables.finding.grid import SEARCHED_ROWS, Row, body_of, is_blank, is_value, numeric_columns
from linbayes.tables.finding.header import Header, are_row_names, find_header
from linbayes.tables.text.records import BLANKS, is_comment, records

_EXCEL_HINT = re.compile(r'"?sep=([^\w"\n])"?[,;\t ]*\n', re.IGNORECASE | re.ASCII)
_QUOTED_NUMBER = re.compile(r'"(?:0\d+|\d+[.eE]\d+)"')
_NUMBER_START = re.compile(r"\s*[-+$]?\.?\d")
_SENTENCE = re.compile(r"[A-Z][a-z]+:? (?:.* )?[a-z]{2}")
_NAMES_ROWS = re.compile(r"(?:.*[_. ])?(?:id|name)|no\.?|obs|case|subject|sample", re.IGNORECASE)
_LINKING_WORDS = {"on", "vs", "vs.", "versus", "against", "of", "and", "the", "for", "from"}
_PREFERRED = "\t;|,"
"""Where two separators fit equally well the earlier wins: commas have other uses."""


@dataclass(frozen=True)
class TextLayout:
    separator: str
    header: Header
    skipped: int
    """Lines above the table."""
    first_line: int
    """Lines above the first row of data."""
    starts_with_number: bool
    """The first column holds numbers, so that a full row that starts with # is a comment too."""
    quotes_numbers: bool = False

    @property
    def width(self) -> int:
        return len(self.header.names)


def find_layout(head: str, reading: Reading, title: str) -> TextLayout:
    """`head` is whole lines from the start of the file."""
    told = reading.header is False or reading.header_rows is not None or reading.skip_rows or reading.earlier
    if not told and reading.separator in (None, ",") and (plain := _plain_layout(head)):
        return plain

    hint = _EXCEL_HINT.match(head)
    above = max(reading.skip_rows or 0, bool(hint))
    text = "\n".join(head.split("\n")[above : above + 4 * SEARCHED_ROWS])
    separator = reading.separator or (hint[1] if hint and hint[1].isascii() else _find_separator(text))
    # A record whose quotes do not close stands as one cell here, and is refused if it is read as data.
    found = [(line, row or ['"'] * (row is None)) for line, row in records(text, separator)]
    lines = [above + line for line, _ in found] + [above + text.count("\n") + 1]
    rows = [[cell.strip() for cell in row] for _, row in found]
    if all(map(is_blank, rows)):
        where = f" below line {above:,}" if above else ""
        raise DataError(f"{printable(title)} is empty{where}: there is no data to read.")

    width = _usual_width(rows)
    is_told = reading.header or reading.header_rows or reading.earlier
    in_quotes = 2 * text.count('\n"') >= len(rows) - 1 > 0
    fitted = _fit_rows(rows, width, separator, in_quotes)
    if reading.skip_rows is not None:
        # The user says that the table starts here, so this row is no title, whatever it looks like.
        first = [*map(is_blank, rows)].index(False)
        fitted[first] = fitted[first] or _as_names(rows[first], width, lines[first], title)
    by_r = any(line.startswith('""' + separator) for line in text.split("\n", 20)[:20])
    header = find_header(fitted, reading, separator == BLANKS, by_r)
    if header.size and len(names := rows[header.start]) < width:
        # R leaves out the name above its row names. It quotes them, or else usually writes tabs or blanks.
        is_usual = in_quotes or (separator in "\t " and not _NAMES_ROWS.fullmatch(names[0]))
        if fitted[header.start] == ["", *names] and not (is_usual or is_told):
            raise _other_width(len(names), width, lines[header.start], title)
        header = find_header(fitted, reading, separator == BLANKS, by_r=True)
    elif not header.size and reading.header is not False and reading.header_rows != 0:
        # The nearest row above may be a header that is broken, or is written as a comment.
        for at in [at for at in range(header.start) if not is_blank(rows[at])][-1:]:
            if is_comment(rows[at][0]) or (at + 1 == header.start and not fitted[at]):
                fitted[at] = _as_names(rows[at], width, lines[at], title)
                header = find_header(fitted, reading, separator == BLANKS)
    if not any(header.names):
        raise DataError(f"Found no columns in {printable(title)}.")
    header.refuse_doubt()
    below = min(header.start + header.size, len(rows))
    if header.size and not is_told and reading.skip_rows is None:
        written = head.split("\n", lines[below] + 1)
        full = [written[lines[at]] for at in range(below) if fitted[at] and all(fitted[at])][-2:]
        if len(full) == 2 and all(_is_prose(line, separator, written[-2]) for line in full):
            raise DataError(
                f"{printable(title)} starts with {quoted(full[0])} and {quoted(full[1])}, which could be titles "
                f"or a header. Leave them out with --skip-rows {lines[below]}, or keep them with --header."
            )
    numbered = 0 in numeric_columns([row[:1] for row in body_of(fitted[below:])])
    quotes_numbers = bool(_QUOTED_NUMBER.search(head))
    return TextLayout(separator, header, lines[header.start], lines[below], numbered, quotes_numbers)


def _is_prose(line: str, separator: str, data: str) -> bool:
    """Whether a line is written as a sentence is, and not as the line of `data` is."""
    if separator == BLANKS:
        return bool(_SENTENCE.match(line))
    return (
        f"{separator} " in line and f"{separator} " not in data and " " in line.replace(f"{separator} ", "")
    )


def _plain_layout(head: str) -> TextLayout | None:
    """A short cut for the commonest file: commas, names on the first line, and numbers on the next two."""
    lines = head.split("\n", 3)
    if len(lines) < 4 or any(mark in head for mark in '";|\t') or is_comment(head[:80]):
        return None
    names, *rows = ([cell.strip() for cell in line.split(",")] for line in lines[:3])
    first, second = ([*map(is_number, row)] for row in rows)
    may_be_units = "(" in lines[1] or not rows[0][0] or set(filter(is_number, rows[0])) <= {"1", "1000"}
    are_alike = first == second and sum(first) >= 1 + (len(names) < 4) and not may_be_units
    are_names = all(name[:1].isalpha() and not is_value(name) for name in names)
    if not (are_alike and are_names and len(names) == len(first)):
        return None
    decimal = "." if marks_shown(islice(zip(*rows, strict=True), 20)) else None
    return TextLayout(",", Header(0, 1, tuple(map(tidy, names)), decimal=decimal), 0, 1, first[0])


def _usual_width(rows: Sequence[Row]) -> int:
    """The number of fields in the first names with rows of numbers below them, or else the commonest."""
    filled = [row for row in rows if not is_blank(row)]
    filled = [row for row in filled if not is_comment(row[0])] or filled
    for width, run in groupby(filled, len):
        numbers = [sum(bool(_NUMBER_START.match(cell)) for cell in row) for row in islice(run, 4)]
        if len(numbers) == 4 and not numbers[0] and min(numbers[1:]) >= max(2, width / 2):
            return width
    votes = Counter(map(len, filled))
    if len(filled) > 2:
        votes.update(map(len, body_of(filled)))
    if len(votes) > 1 and votes[1] < 3 * (votes.total() - votes[1]):
        del votes[1]
    return votes.most_common(1)[0][0]


def _find_separator(text: str) -> str:
    """The separator that leaves the fewest rows with an unusual number of fields."""
    lines = text.split("\n")
    probe = "\n".join(line for line in lines[:SEARCHED_ROWS] if not is_comment(line)) or text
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
        return not all(is_number(",".join(row)) for row in [usual[0], *body])
    if separator == BLANKS:
        cells = [cell for row in body for cell in row]
        cluttered = sum(any(mark in cell for mark in ",;|") and not is_number(cell) for cell in cells)
        one_value_a_line = len(first) < len(body[0]) and all(is_value(" ".join(row)) for row in body)
        return any(map(is_number, cells)) and 2 * cluttered < len(body) and not one_value_a_line
    return True


def _fit_rows(rows: Sequence[list[str]], width: int, separator: str, in_quotes: bool) -> list[Row]:
    """The rows at the table's width, with those that cannot be part of it emptied."""
    usual = [row for row in rows if len(row) == width and not is_blank(row)]
    data = usual[1:] if len(usual) > 1 else usual
    firsts = [row[0] for row in data]
    # Commas may also be unquoted decimal marks, so there row numbers must count up.
    counts = all(map(str.isdecimal, firsts)) and all(float(b) - float(a) == 1 for a, b in pairwise(firsts))
    row_names = in_quotes or (
        are_row_names(firsts, False) and (separator != "," or counts or not any(map(is_number, firsts)))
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
        elif len(row) + 1 == len(following) == width and row_names and not in_table:
            fitted.append(["", *row] if width > 2 or in_quotes else [])
        else:
            fitted.append([])
    return fitted


def _as_names(row: list[str], width: int, line: int, title: str) -> Row:
    """The names in a row that did not fit the table: none if it is a title or a comment in prose."""
    if is_comment(row[0]):
        names = [*filter(None, [row[0].lstrip("#/ ")]), *row[1:]]
        is_prose = any(map(is_value, names)) or _LINKING_WORDS.intersection(names[1:-1])
        return names if len(names) == width and not is_prose else []
    if len(row) == 1 or len(row) == width:
        return row if len(row) == width else []
    raise _other_width(len(row), width, line, title)


def _other_width(count: int, width: int, line: int, title: str) -> DataError:
    by_r = " If they start with R's row names, give --header." if count + 1 == width else ""
    return DataError(
        f"Line {line + 1} of {printable(title)} has {count:,} fields, but the rows below it have "
        f"{width:,}. If it is the header, the rows have too {'many' if width > count else 'few'} fields: "
        f"correct the file, or give --separator.{by_r} If it is a title, leave it out with --skip-rows."
    )
