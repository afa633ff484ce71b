"""Finding the header among the first rows of a text file or a sheet, and naming the columns."""

import re
from collections.abc import Sequence
from itertools import pairwise

from linbayes.core.wording import counted
from linbayes.tables.dates import date_readings
from linbayes.tables.numbers import MISSING, is_number
from linbayes.tables.spelling import tidy

Row = Sequence[str]
HEAD_ROWS = 500
"""How many rows are searched for the header."""

_DIGIT = re.compile(r"\d")
_YEAR = re.compile(r"(?:19|20)\d\d")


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


def find_header(rows: Sequence[Row], header: bool | None) -> tuple[int, bool]:
    """The position of the table's first row, and whether that row holds names.

    The rows are trimmed and of one length, except that one which cannot be part of the table is empty.
    """
    body = body_of(rows)
    if not body:
        return 0, bool(header)
    columns = [[cell for cell in column if cell not in MISSING] for column in zip(*body, strict=True)]
    live = [i for i, cells in enumerate(columns) if cells]
    numeric = [i for i in live if 2 * sum(map(is_value, columns[i])) >= len(columns[i])]

    def filled(row: Row) -> int:
        return sum(bool(row[i]) for i in live) if row else 0

    def is_data(row: Row) -> bool:
        cells = [row[i] for i in numeric if row[i] not in MISSING] if row else []
        values = sum(map(is_value, cells))
        return 2 * values > len(cells) and not _are_years(row, numeric, columns)

    def could_name(row: Row) -> bool:
        above_numbers = bool(row) and (not numeric or any(row[i] not in MISSING for i in numeric))
        return above_numbers and 2 * filled(row) >= max(len(live), 1) and not is_data(row)

    def merit(row: Row) -> tuple[int, bool]:
        # The column of row names has no name, and a row of group names repeats its own.
        names = [row[i] for i in live if row[i]]
        return len(names) + (len(live) > 1 and not row[live[0]]), len(set(names)) == len(names)

    best: int | None = None
    first_data: int | None = None
    run = 0
    for position, row in enumerate(rows):
        after_gap = position == 0 or not filled(rows[position - 1])
        if is_data(row) and (2 * filled(row) > len(live) or best is not None):
            first_data = position if first_data is None else first_data
            run += 1
            if (best is not None and merit(rows[best])[0] >= len(live)) or run > 5:
                break
        elif could_name(row) and (first_data is None or after_gap):
            if (
                best is None
                or merit(row) > merit(rows[best])
                or (numeric and after_gap and merit(row) == merit(rows[best]) and _is_title(rows[best], row))
            ):
                best = position
            if not numeric and merit(row)[0] >= len(live):
                break

    if best is None or header is False:
        # With no header to mark the top, only a blank row sets a title apart from a sparse row of data.
        anchors = [position for position in (best, first_data) if position is not None]
        start = min(anchors or [next(position for position, row in enumerate(rows) if not is_blank(row))])
        while start and not is_blank(rows[start - 1]):
            start -= 1
        return start, bool(header)
    if header is None and not numeric:
        below = [row for row in rows[best + 1 :] if row]
        recurs = [any(row[i] == rows[best][i] for row in below) for i in live]
        return best, not (recurs and all(recurs))
    return best, True


def _is_title(earlier: Row, later: Row) -> bool:
    """In a table of two or three columns, details such as "Author:, Ann" are as wide as the header."""
    return sum(map(bool, earlier)) <= 3 and not any(cell[:1] in "([" for cell in later if cell)


def _are_years(row: Row, numeric: list[int], columns: list[list[str]]) -> bool:
    """Whether a row's numbers are rising years above columns that hold something else."""
    over = [i for i in numeric if is_value(row[i])]
    return (
        len(over) >= 2
        and all(_YEAR.fullmatch(row[i]) for i in over)
        and all(row[i] < row[j] for i, j in pairwise(over))
        and not any(2 * sum(bool(_YEAR.fullmatch(c)) for c in columns[i]) > len(columns[i]) for i in over)
    )


def column_names(header: Row | None, rows: Sequence[Row], width: int) -> tuple[list[str | None], list[str]]:
    """A name for each column, `None` for row names and empty columns, and remarks for the user.

    Unnamed columns are called V1, V2 and so on, as in R. `rows` are some of the rows of data.
    """
    given = [" ".join(tidy(cell).splitlines()) for cell in header or ()]
    given += [""] * (width - len(given))
    names: list[str | None] = []
    remarks = []
    for position, name in enumerate(given):
        cells = [] if name else [row[position].strip() for row in rows if position < len(row)]
        if name:
            names.append(str(name))
        elif not any(cells) and (header or position in (0, width - 1)):
            names.append(None)
        elif header and position == 0 and _are_row_names(cells):
            names.append(None)
            remarks.append("row names in the first column")
        else:
            names.append(f"V{position + 1}")
    if not header:
        remarks.append("no header, so that the columns are V1, V2, ...")
    return names, remarks


def _are_row_names(cells: list[str]) -> bool:
    """Row numbers, or names that do not repeat. Other numbers are data that lacks a name."""
    return all(map(str.isdigit, cells)) or (len(set(cells)) == len(cells) and not all(map(is_value, cells)))


def skipping(above: int, below: int | None, noun: str) -> list[str]:
    """Remarks on what was left out around the table."""
    return [
        f"{counted(count, noun)} skipped {where}"
        for count, where in ((above, "at the top"), (below, "at the end"))
        if count
    ]
