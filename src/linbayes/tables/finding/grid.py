"""What the rows of a text file or a sheet look like, before it is known which of them are the table."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from linbayes.tables.cells.dates import date_readings
from linbayes.tables.cells.numbers import MISSING, is_number

Row = Sequence[str]
Columns = Mapping[int, list[str]]
"""Sample cells of the columns that hold numbers or dates, by position."""
SEARCHED_ROWS = 500
"""How many rows at each end are searched for the header and the footer."""

YEAR = re.compile(r"(?:19|20)\d\d")
_DIGIT = re.compile(r"\d")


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


def numeric_columns(rows: Sequence[Row]) -> Columns:
    columns = ([cell for cell in column if cell not in MISSING] for column in zip(*rows, strict=True))
    return {i: cells for i, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) >= len(cells) > 0}


def has_years(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(YEAR.fullmatch(cell)) for cell in cells) > len(cells)


def are_headings(row: Row, numeric: Columns) -> bool:
    """Whether a row's values name their columns, as dates, a run of years or pandas' 0, 1, 2 do above numbers."""
    over = [i for i in numeric if is_value(row[i])]
    cells = list(dict.fromkeys(row[i] for i in over))
    if len(over) > 1 and not any(map(is_number, cells)):
        return all(is_number(numeric[i][0]) for i in over)
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return False
    steps = [float(b) - float(a) for a, b in pairwise(cells)]
    if all(map(YEAR.fullmatch, cells)):
        return min(steps) * max(steps) > 0 and not any(has_years(numeric[i]) for i in over)
    if cells[0] == "0" and set(steps) == {1} and len(row) > 2 and len(over) == sum(map(bool, row)):
        return not row[0] or not any(numeric[i][0].isdecimal() for i in over)
    return min(steps) > 0 and any(row[i].isalpha() and row[i] not in MISSING for i in numeric)
