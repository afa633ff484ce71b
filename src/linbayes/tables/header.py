"""Finding the header among the first rows of a text file or a sheet, and naming the columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from linbayes.core.wording import counted, quoted
from linbayes.request.reading import Reading
from linbayes.tables.dates import date_readings
from linbayes.tables.numbers import MISSING, is_number
from linbayes.tables.spelling import tidy

Row = Sequence[str]
HEAD_ROWS = 500
"""How many rows are searched for the header."""

_DIGIT = re.compile(r"\d")
_YEAR = re.compile(r"(?:19|20)\d\d")
_PERIOD = re.compile(r"(?:1[6-9]|20)\d\d(?:(?:0[1-9]|1[0-2])(?:[0-3]\d)?)?")
_UNIT = re.compile(
    r"[(\[{].*|.*[%°/^µμ²³$€£].*|[kcmdnuMG]?(?:[gmlLsNJWVK]|Pa|Hz|mol|cal)|h|min|ha|ppm|lbs?|ft|in|mmHg|USD|EUR"
    r"|(?:year|yr|month|week|day|hour|minute|second)s"
)
_SURVEY_MARK = re.compile(r'(?:Open-Ended )?Response|\{"ImportId".*')
"""What SurveyMonkey and Qualtrics write in the last row of a header."""


@dataclass(frozen=True)
class Header:
    """Where a table starts among some rows, and what its columns are called."""

    start: int
    size: int
    """Its rows: none, or the names and any units or questions below them."""
    cells: Row | None


def is_value(cell: str) -> bool:
    """Whether a trimmed cell is a number or a date, and so hardly a name."""
    return bool(_DIGIT.search(cell)) and (is_number(cell) or bool(date_readings(cell)))


def is_blank(row: Row) -> bool:
    return not "".join(row).strip(" \t\r\n\0\x1a\xa0")


def body_of(rows: Sequence[Row]) -> list[Row]:
    """Some rows that are surely below any titles: a spread from the later half."""
    filled = [row for row in rows if not is_blank(row)]
    later = filled[len(filled) // 2 :]
    return later[:: 1 + len(later) // 24]


def find_header(rows: Sequence[Row], reading: Reading, title_cells: float = 3) -> Header:
    """The rows are trimmed and of one length, except that one which cannot be part of the table is empty.

    A title may split into as many as `title_cells` cells, and so be as wide as a narrow table.
    """
    wanted = reading.header if reading.header_rows is None else reading.header_rows > 0
    written = rows
    if reading.missing:
        rows = [["NA" if cell and cell in reading.missing else cell for cell in row] for row in rows]
    body = body_of(rows)
    if not body:
        return Header(0, int(bool(wanted)), None)
    columns = [[cell for cell in column if cell not in MISSING] for column in zip(*body, strict=True)]
    numeric = [i for i, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) >= len(cells) > 0]

    start, has_names = _first_row(rows, columns, numeric, wanted, title_cells)
    if reading.skip_rows is not None and start != (first := [*map(is_blank, rows)].index(False)):
        start, has_names = first, not any(map(is_value, rows[first])) if wanted is None else wanted
    if not has_names:
        return Header(start, 0, None)
    size = reading.header_rows or 1 + _rows_below_names(rows[start], rows[start + 1 :], numeric)
    names = written[start]
    if size > 1 and names and any(lower := rows[min(start + 1, len(rows) - 1)]):
        names = _merged(names, lower)
    return Header(start, size, names)


def _first_row(
    rows: Sequence[Row], columns: list[list[str]], numeric: list[int], header: bool | None, title_cells: float
) -> tuple[int, bool]:
    """The position of the table's first row, and whether that row holds names."""
    live = [i for i, cells in enumerate(columns) if cells]

    def filled(row: Row) -> int:
        return sum(bool(row[i]) for i in live) if row else 0

    def is_data(row: Row) -> bool:
        cells = [row[i] for i in numeric if row[i] not in MISSING] if row else []
        values = sum(map(is_value, cells))
        return 2 * values > len(cells) and not _are_years(row, numeric, columns)

    def could_name(row: Row) -> bool:
        above_numbers = bool(row) and (not numeric or any(row[i] not in MISSING for i in numeric))
        return above_numbers and 2 * filled(row) >= max(len(live), 1) and not is_data(row)

    def named(row: Row) -> int:
        # The column of row names has no name.
        return filled(row) + (len(live) > 1 and not row[live[0]])

    def supplants(row: Row, earlier: Row, after_gap: bool) -> bool:
        if named(row) != named(earlier):
            return named(row) > named(earlier)
        if _are_units(row) or (not after_gap and _words(row) > 1.5 * _words(earlier)):
            return False
        if _repeats(row) != _repeats(earlier):
            return _repeats(earlier)  # As a row of group names does.
        names_numbers = len({row[i] for i in numeric}) > 1 and all(
            row[i][:1].isalpha() for i in live if row[i]
        )
        return bool(numeric) and filled(earlier) <= title_cells and (after_gap or names_numbers)

    best: int | None = None
    first_data: int | None = None
    run = 0
    for position, row in enumerate(rows):
        after_gap = position == 0 or not filled(rows[position - 1])
        if is_data(row) and (2 * filled(row) > len(live) or best is not None):
            first_data = position if first_data is None else first_data
            run += 1
            if (best is not None and named(rows[best]) >= len(live)) or run > 5:
                break
        elif could_name(row) and (first_data is None or after_gap):
            if best is None or supplants(row, rows[best], after_gap):
                best = position
            if not numeric and named(row) >= len(live):
                break

    if best is None or header is False:
        # With no header to mark the top, only a blank row sets a title apart from a sparse row of data.
        anchors = [position for position in (best, first_data) if position is not None]
        start = min(anchors or [next(position for position, row in enumerate(rows) if not is_blank(row))])
        while start and not is_blank(rows[start - 1]):
            start -= 1
        return start, bool(header)
    if best and filled(rows[best - 1]) > 1 and _spans(rows[best - 1], rows[best]):
        return best - 1, True
    if header is None and not numeric:
        below = [row for row in rows[best + 1 :] if row]
        recurs = [any(row[i] == rows[best][i] for row in below) for i in live]
        return best, not (recurs and all(recurs))
    return best, True


def _words(row: Row) -> int:
    return len(" ".join(row).split())


def _repeats(row: Row) -> bool:
    names = list(filter(None, row))
    return len(set(names)) < len(names)


def _are_units(row: Row) -> bool:
    cells = list(filter(None, row))
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _rows_below_names(names: Row, rows: Sequence[Row], numeric: list[int]) -> int:
    """How many of the rows that follow the names belong to the header, and not to the data."""
    count = 0
    for position, row in enumerate(rows[: min(3, len(rows) - 1)]):
        # Values are found again lower down, and units and questions are not.
        recurring = {
            cell for i, cell in enumerate(row) if any(lower and lower[i] == cell for lower in rows[3:50])
        }
        marked = any(map(_SURVEY_MARK.fullmatch, set(row) - recurring))
        if row and any(is_value(row[i]) for i in numeric):
            # SurveyMonkey numbers the parts of some questions, and leaves the first cell empty.
            return position + 1 if marked and not row[0] else count
        is_header = (not position and _spans(names, row)) or _describes(row, numeric, recurring)
        if marked or (is_header and all(map(is_blank, rows[count:position]))):
            count = position + 1
    return count


def _describes(row: Row, numeric: list[int], recurring: set[str]) -> bool:
    """Whether a row with no numbers has units or questions in their place, or is a line of dashes."""
    cells = {i: cell for i, cell in enumerate(row) if cell not in MISSING and cell.strip("-")}
    if not cells:
        return any(cell.startswith("-") for cell in row)
    words = {
        cell for i, cell in cells.items() if i in numeric and (cell[0].isalpha() or _UNIT.fullmatch(cell))
    }
    if not words or recurring.intersection(cells.values()):
        return False
    # One word in place of the numbers, in a row with a name of its own, is a remark such as "absent".
    return len(words) > 1 or cells.keys() <= set(numeric) or _are_units([*words]) or min(words).endswith("?")


def _spans(upper: Row, lower: Row) -> bool:
    """Whether `upper` has a name above nothing, and then headings above the names of several columns each."""
    pairs = list(dropwhile(lambda pair: not any(pair), zip(upper, lower, strict=False)))
    has_parts = any(below and not above for above, below in pairs)
    return has_parts and not pairs[0][1] and not any(map(is_value, upper))


def _merged(upper: Row, lower: Row) -> list[str]:
    """Names from two rows. Where an upper cell spans several columns, the lower cells name them."""
    names, heading = [], ""
    for i, (above, below) in enumerate(zip(upper, lower, strict=True)):
        heading = above or heading
        spans = not above or (i + 1 < len(upper) and not upper[i + 1] and lower[i + 1])
        if spans and below and not _SURVEY_MARK.fullmatch(below) and not _are_units(lower):
            names.append(f"{heading} {below}".strip() if [*upper, *lower].count(below) > 1 else below)
        else:
            names.append(above)
    return names


def _are_years(row: Row, numeric: list[int], columns: list[list[str]]) -> bool:
    """Whether a row's numbers are rising years above columns that hold something else."""
    over = [i for i in numeric if is_value(row[i])]
    return (
        len(over) >= 2
        and all(_YEAR.fullmatch(row[i]) for i in over)
        and all(row[i] < row[j] for i, j in pairwise(over))
        and not any(2 * sum(bool(_YEAR.fullmatch(c)) for c in columns[i]) > len(columns[i]) for i in over)
    )


@dataclass(frozen=True)
class ColumnNames:
    names: tuple[str | None, ...]
    """One for each field of a row. An empty column with no name has `None`."""
    row_names: str | None
    remarks: tuple[str, ...]


def name_columns(header: Header, rows: Sequence[Row], width: int) -> ColumnNames:
    """Unnamed columns are called V1, V2 and so on, as in R. `rows` are the first rows of data."""
    given = [" ".join(tidy(cell).splitlines()) for cell in header.cells or [""] * width]
    names: list[str | None] = []
    for position, name in enumerate(given):
        if not name and (
            any(row[position] for row in rows) or (not header.size and 0 < position < width - 1)
        ):
            name = f"V{position + 1}"
            while name in given:
                name += "_"
        names.append(name or None)
    unnamed = names[0] if header.size and not given[0] else None
    row_names = unnamed if unnamed and are_row_names([row[0] for row in rows]) else None
    remarks = (
        not header.size and "no header, so that the columns are V1, V2 and so on",
        header.size > 1 and f"{header.size} header rows",
        unnamed and f"{'row names' if row_names else 'an unnamed first column'} as {quoted(unnamed)}",
    )
    return ColumnNames(tuple(names), row_names, tuple(text for text in remarks if isinstance(text, str)))


def are_row_names(cells: list[str]) -> bool:
    """Row numbers, which may start again from 0, or names that do not repeat. Years and the like are data."""
    if not all(cell.isascii() and cell.isdigit() for cell in cells):
        return not _repeats(cells) and not all(map(is_value, cells))
    counts = all(float(b) in (0, float(a) + 1) for a, b in pairwise(cells))
    return (counts or not _repeats(cells)) and not all(map(_PERIOD.fullmatch, cells))


def skipping(above: int, below: int | None, noun: str) -> list[str]:
    """Remarks on what was left out around the table."""
    return [
        f"{counted(count, noun)} skipped {where}"
        for count, where in ((above, "at the top"), (below, "at the end"))
        if count
    ]
