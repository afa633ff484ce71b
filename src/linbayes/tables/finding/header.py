"""Finding the header among the first rows of a text file or a sheet, and naming the columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Literal

from linbayes.core.errors import DataError
from linbayes.core.wording import counted, quoted
from linbayes.request.reading import Reading
from linbayes.tables.batch import Detected
from linbayes.tables.cells.labels import tidy
from linbayes.tables.cells.numbers import MISSING, marks_shown
from linbayes.tables.finding.grid import (
    Columns,
    Row,
    are_headings,
    body_of,
    is_blank,
    is_value,
    numeric_columns,
)

_PERIOD = re.compile(r"(?:1[6-9]|20)\d\d(?:(?:0[1-9]|1[0-2])(?:[0-3]\d)?)?")
_UNIT = re.compile(
    r"[(\[{].*|(?![<>]|[\d.]+ ).*[%°/^µμ²³$€£].*|[kcmdnuMG]?(?:[gmlLsNJWVK][23]?|Pa|Hz|mol|cal)(?: \w+-\d)*"
    r"|h|min|ha|ppm|lbs?|ft|in|mmHg|USD|EUR|UTC|GMT|\d{4} ?= ?100|\d+[snd]|'000s?"
    r"|(?i:per ?cent|index|celsius|(?:year|yr|month|week|day|hour|minute|second|dollar|euro|person|thousand"
    r"|[mb]illion|acre|\w*(?:gram|met(?:er|re)))s)"
)
_SCALE = re.compile(r"1|[$€£]?1,?000|\W+000\W*")
"""Numbers that may stand in a row of units."""
_NO_RESULT = re.compile(
    r"\W*(?:n\W?[adr]|bdl|lo[dq]|inf|none|missing|unknown|refused|absent|pending|trace|not? .*)\W*",
    re.IGNORECASE,
)
_SURVEY_MARK = re.compile(r'(?:Open-Ended )?Response(?: ?ID)?|\{"ImportId".*')
"""What SurveyMonkey and Qualtrics write below the names."""


@dataclass(frozen=True)
class Header:
    """Where a table starts among some rows, and what its first rows show."""

    start: int
    size: int
    """Its number of rows: none, or the names and any units or questions below them."""
    names: tuple[str | None, ...]
    """One for each field of a row. An empty column with no name has `None`."""
    row_names: str | None = None
    decimal: str | None = None
    """The decimal mark that the first rows show, if they agree on one."""
    remarks: tuple[str, ...] = ()
    doubtful_row: str | None = None
    """A first row that was taken for data, but may as well be names."""

    def refuse_doubt(self) -> None:
        if self.doubtful_row:
            raise DataError(
                f"The table starts with {quoted(self.doubtful_row)}, which could be the names of its columns "
                "or a row of data. Say which with --header or --no-header (header= in Python)."
            )

    def detected(self, format: Literal["text", "workbook"], above: int) -> Detected:
        return Detected(
            format, header=self.size > 0, skip_rows=above, header_rows=self.size, row_names=self.row_names
        )

    def described(self, above: int, below: int, noun: str) -> list[str]:
        """The remarks, after those on the rows that were left out around the table."""
        ends = (above, "at the top"), (below, "at the end")
        return [*(f"{counted(count, noun)} skipped {where}" for count, where in ends if count), *self.remarks]


def find_header(
    rows: Sequence[Row], reading: Reading, split_words: bool = False, by_r: bool = False
) -> Header:
    """The rows are trimmed and of one length, except that one which cannot be part of the table is empty.

    With `split_words` each word of a title is a cell. `by_r` says that the header is written as R writes it.
    """
    wanted = reading.header if reading.header_rows is None else reading.header_rows > 0
    written = rows
    if reading.missing:
        rows = [["NA" if cell and cell in reading.missing else cell for cell in row] for row in rows]
    # Titles and notes have one cell each, and may outnumber the rows of a short table.
    several = [row for row in rows if len(row) - row.count("") > 1]
    if not (body := body_of(several if len(several) > 3 else rows)):
        return Header(0, 0, ())
    numeric = numeric_columns(body)
    live = [i for i, cells in enumerate(zip(*body, strict=True)) if set(cells) - MISSING]
    start, has_names = _first_row(rows, live, numeric, wanted, split_words)
    if reading.skip_rows is not None and start != (first := [*map(is_blank, rows)].index(False)):
        start, has_names = first, not any(map(is_value, rows[first])) if wanted is None else wanted
    in_doubt = wanted is None and not has_names and _may_number_the_columns(rows[start], numeric)
    if in_doubt and reading.earlier:
        has_names, in_doubt = any(cell in reading.earlier.columns for cell in rows[start]), False
    size = 1 + _rows_below_names(rows[start], rows[start + 1 :], numeric) if has_names else 0
    if reading.header_rows:
        # A header of more rows than were found takes in what seemed to be titles, before it takes in data.
        while size < reading.header_rows and start and sum(map(bool, rows[start - 1])) > 1:
            start, size = start - 1, size + 1
        size = reading.header_rows
    data = [row for row in written[start + size :] if not is_blank(row)]
    header = _with_names(start, size, written[start : start + size] or [[""] * len(body[0])], data, by_r)
    return replace(header, doubtful_row=", ".join(rows[start])) if in_doubt else header


def _first_row(
    rows: Sequence[Row], live: list[int], numeric: Columns, header: bool | None, split_words: bool
) -> tuple[int, bool]:
    """The position of the table's first row, and whether that row holds names. `live` columns have cells."""

    def filled(row: Row) -> int:
        return sum(bool(row[i]) for i in live) if row else 0

    def named(row: Row) -> int:
        # The column of row names has no name.
        return filled(row) + (len(live) > 1 and not row[live[0]])

    def is_title(earlier: Row, row: Row, after_gap: bool) -> bool:
        if named(row) != named(earlier):
            return named(row) > named(earlier)
        is_wordier = not after_gap and len(" ".join(row).split()) > 1.5 * len(" ".join(earlier).split())
        if is_wordier or (_are_units(row) and filled(earlier) > 1):
            return False
        if _has_repeats(row) != _has_repeats(earlier):
            return _has_repeats(earlier)  # As a row of group names does.
        are_names = len({row[i] for i in numeric}) > 1 and all(row[i][:1].isalpha() for i in live)
        is_prose = split_words or len("".join(earlier)) > 1.5 * len("".join(row))
        could_be_title = split_words or filled(earlier) <= 3
        return bool(numeric) and could_be_title and (after_gap or (are_names and is_prose))

    best: int | None = None
    first_data: int | None = None
    values_seen = 0
    for position, row in enumerate(rows):
        if not filled(row):
            continue
        after_gap = position == 0 or not filled(rows[position - 1])
        cells = [row[i] for i in numeric if row[i] not in MISSING]
        values = sum(map(is_value, cells))
        if 2 * values > len(cells) and not are_headings(row, numeric):
            if 2 * filled(row) > len(live) or best is not None:
                first_data = position if first_data is None else first_data
                # Settings above a table, such as "Latitude,51.7", have one value a row.
                values_seen += min(values, 2)
                if (best is not None and named(rows[best]) >= len(live)) or values_seen > 5:
                    break
        elif (cells or not numeric) and 2 * filled(row) >= len(live) and (first_data is None or after_gap):
            if best is None or is_title(rows[best], row, after_gap):
                best = position
            if not numeric and (named(row) >= len(live) or filled(row) > 2):
                break

    if best is None or header is False:
        # With no header to mark the top, only a blank row sets a title apart from a sparse row of data.
        anchors = [position for position in (best, first_data) if position is not None]
        start = min(anchors or [[*map(is_blank, rows)].index(False)])
        while start and not is_blank(rows[start - 1]):
            start -= 1
        return start, bool(header)
    if best and filled(rows[best - 1]) > 1 and _spans(rows[best - 1], rows[best]):
        return best - 1, True
    if header is None and not numeric:
        return best, not all(any(row and row[i] == rows[best][i] for row in rows[best + 1 :]) for i in live)
    return best, True


def _may_number_the_columns(row: Row, numeric: Columns) -> bool:
    """Whether a first row counts up from 0 or 1, as "0,1" and "name,1,2,3" do, and is unlike the rows below."""
    cells = [row[i] for i in numeric]
    if len(cells) < 2 or cells not in ([str(first + i) for i in range(len(cells))] for first in (0, 1)):
        return False
    if len(cells) == 2 and all(row[i] in numeric[i] for i in numeric):
        return False
    above_fractions = not all(cell.isdecimal() for column in numeric.values() for cell in column)
    return cells[0] == "0" or len(cells) < sum(map(bool, row)) or above_fractions


def _has_repeats(row: Row) -> bool:
    names = list(filter(None, row))
    return len(set(names)) < len(names)


def _are_units(row: Row) -> bool:
    cells = list(filter(None, row))
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _rows_below_names(names: Row, rows: Sequence[Row], numeric: Columns) -> int:
    """How many of the rows that follow the names belong to the header. A row in doubt is left as data."""
    count = 0
    for position, row in enumerate(rows[: min(8, len(rows) - 1)]):
        if is_blank(row):
            continue
        # Values are found again lower down, and units and questions are not.
        lower = list(filter(None, rows[max(3, position + 1) : 50]))
        recurring = {cell for i, cell in enumerate(row) if any(other[i] == cell for other in lower)} - MISSING
        is_survey = any(map(_SURVEY_MARK.fullmatch, set(row) - recurring))
        is_spanned = not position and _spans(names, row)
        cells = [row[i] for i in numeric if row[i] not in MISSING]
        values = list(filter(is_value, cells))
        words = {cell for cell in cells if cell[0].isalpha() or _UNIT.fullmatch(cell)}.difference(values)
        if any(map(_NO_RESULT.fullmatch, cells)) and not is_survey:
            break
        if values:
            are_periods = values[0] != "0" and are_headings(row, numeric)
            are_parts = is_survey or are_periods or (is_spanned and "".join(values).isdecimal())
            belongs = _are_scales(values, words) or (are_parts and (count > 0 or not row[0]))
        else:
            is_rule = "-" in "".join(row) and all(cell.strip("-") in MISSING for cell in row)
            # One word in place of the numbers, such as "control", may be a value. Units and questions differ.
            differ = count or len(words) > 1 or _are_units([*words]) or any("?" in word for word in words)
            belongs = is_survey or is_spanned or is_rule or bool(words and differ and not recurring)
        if belongs:
            count = position + 1
        elif values or position > count:
            break
    return count


def _are_scales(values: list[str], words: set[str]) -> bool:
    """Whether numbers below the names are units, as in "1000,%" and "($000)", or count the columns: "(1),(2)"."""
    if len(values) > 1 and any(values == [f"({i + first})" for i in range(len(values))] for first in (1, 2)):
        return True
    among_units = len(words) > 1 or _are_units([*words])
    return all(map(_SCALE.fullmatch, values)) and (among_units or "1" not in "".join(values))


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


def _with_names(start: int, size: int, header: Sequence[Row], data: Sequence[Row], by_r: bool) -> Header:
    """Unnamed columns are called V1, V2 and so on, as in R."""
    cells = _merged(*header[:2]) if len(header) > 1 and any(header[1]) else header[0]
    given = [" ".join(tidy(cell).splitlines()) for cell in cells]
    names: list[str | None] = []
    for place, name in enumerate(given):
        if not name and (any(row[place] for row in data) or (not size and 0 < place < len(given) - 1)):
            name = f"V{place + 1}"
            while name in given or name.lower() in given:
                name += "_"
        names.append(name or None)
    unnamed = names[0] if size and not given[0] else None
    row_names = unnamed if unnamed and are_row_names([row[0] for row in data], by_r) else None
    last = next((cell for row in header[:0:-1] for cell in row[::-1] if cell), "")
    remarks = (
        not size and "no header, so that the columns are V1, V2 and so on",
        size > 1 and f"{size} header rows, down to {quoted(last, 30)}",
        unnamed and f"{'row names' if row_names else 'an unnamed first column'} as {quoted(unnamed)}",
    )
    marks = marks_shown(zip(*data, strict=True))
    decimal = marks.pop() if len(marks) == 1 else None
    return Header(start, size, tuple(names), row_names, decimal, tuple(map(str, filter(None, remarks))))


def are_row_names(cells: list[str], by_r: bool) -> bool:
    """Row numbers in any order, or names that do not repeat. Years, dates and measurements are data, but for R's."""
    if all(map(str.isdecimal, cells)):
        return (by_r and not _has_repeats(cells)) or not all(map(_PERIOD.fullmatch, cells))
    return not _has_repeats(cells) and (by_r or not all(map(is_value, cells)))
