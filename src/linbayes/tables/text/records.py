"""Text to rows of cells by Python's `csv`: the exact reader, for small files and irregular pieces."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from linbayes.tables.cells.numbers import ERROR_CELLS
from linbayes.tables.failures import undecodable
from linbayes.tables.finding.grid import is_blank

BLANKS = " "
_WORD = re.compile(r'(?:"[^"]*"|[^ \t])+')

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


@dataclass(frozen=True)
class Flaw(Exception):
    """A record that breaks the table. Its row and line count from 0 at the start of the piece."""

    problem: str
    row: int
    line: int


def detect_encoding(data: bytes) -> str | None:
    """`None` for plain ASCII, which leaves the question open."""
    if data.isascii():
        return None
    from charset_normalizer import from_bytes

    # The library's own ranking scores prose: it garbles UTF-8 figures with a few symbols, such as minus signs.
    # Latin-1 takes any bytes, so that text in a column that is not used cannot stop a file.
    choices = ["utf_8", "cp1252", "latin_1"]
    matches = from_bytes(data, cp_isolation=choices, threshold=float("inf"), preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next(filter(possible.__contains__, choices), "latin_1")


def decode(data: bytes, encoding: str | None, title: str) -> str:
    """Text with plain line ends."""
    try:
        text = data.decode(encoding or detect_encoding(data) or "ascii")
    except UnicodeError as error:
        raise undecodable(title, encoding) from error
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def squeeze(text: str) -> str:
    """Blank-separated text with exactly one space between fields."""
    if '"' in text:
        return "\n".join(" ".join(_WORD.findall(line)) for line in text.split("\n"))
    return "\n".join(" ".join(filter(None, line.split(" "))) for line in text.replace("\t", " ").split("\n"))


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "```", "//")) and not line.lstrip().startswith(
        (*ERROR_CELLS, "# of ")
    )


def records(text: str, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each record with the line that it starts on. One whose quotes do not close is `None`."""
    if separator == BLANKS:
        text = squeeze(text)
    if '"' not in text:
        yield from enumerate(line.split(separator) for line in text.split("\n"))
        return
    if separator != BLANKS and '" ' in text:
        between = re.escape(separator)
        padded = rf'(?<![^{between}\n]) *+("(?:[^"]++|"")*+") *+(?![^{between}\n])'
        text = re.sub(padded, r"\1", text)
    lines = [line + "\n" for line in text.split("\n")]
    start = 0
    while start < len(lines):
        offset = start
        remaining = map(lines.__getitem__, range(offset, len(lines)))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                yield start, row
                start = offset + reader.line_num
        except csv.Error:
            # Quotes that pair up within the line, as in `"Bud" Smith`, cannot swallow other rows.
            paired = lines[start].count('"') % 2 == 0
            loose = csv.reader([lines[start]], delimiter=separator, skipinitialspace=True)
            yield start, next(loose) if paired else None
            start += 1


def table_rows(
    text: str, separator: str, names: Sequence[str | None], keep_empty: bool, has_comments: bool
) -> tuple[list[list[str]], list[int]]:
    """The rows of data and their lines. Each has a field for every name, or stops after the last named column."""
    width, named = len(names), max(position + 1 for position, name in enumerate(names) if name)
    rows: list[list[str]] = []
    lines: list[int] = []
    for line, row in records(text.removesuffix("\n"), separator) if text else ():
        if row is None:
            raise Flaw("has a quotation mark that is never closed", len(rows), line)
        if is_blank(row):
            if not keep_empty:
                continue
            row = [""] * width
        if (has_comments or len(row) != width) and is_comment(row[0]):
            continue
        if len(row) != width:
            # An empty last field may be a field lost or gained further left, so it is not forgiven.
            if not (named <= len(row) < width and row[named - 1].strip() and is_blank(row[named:])):
                many = "few" if len(row) < width else "many"
                problem = f"has too {many} fields: {len(row):,} where the table has {width:,}"
                raise Flaw(problem, len(rows), line)
            row += [""] * (width - len(row))
        rows.append(row)
        lines.append(line)
    return rows, lines
