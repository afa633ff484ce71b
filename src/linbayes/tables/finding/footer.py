"""The end of a table in a text file or a sheet: footnotes are left out, and totals and second tables refused."""

import re
from collections.abc import Callable, Sequence

from linbayes.core.errors import DataError
from linbayes.core.wording import quoted
from linbayes.tables.cells.numbers import MISSING, is_number
from linbayes.tables.finding.grid import YEAR, Columns, Row, are_headings, is_value, numeric_columns
from linbayes.tables.finding.totals import LAST_ROWS, totals_error

_OPENING = re.compile(
    r"(?:(?:data )?sources?|(?:foot)?notes?|quelle|fuente|fonte|bron|nb)\s?:|(?:\*+|[†‡©])\s?[^\W_]|\(\d+ rows|---$",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]{2,}")
_TOTAL = re.compile(
    r"(?:(?:grand|sub|overall)[- ]?)?(?:total[esi]?|totaal|totalt|sum|summe|summa|suma|somme|gesamt(?:summe)?"
    r"|insgesamt|mean|average|итого|всего|合计|总计|合計|합계)(?: g[ée]n[ée]ral| geral| \(.*\))?:?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    r"(?:n|count|sample size|avg|median|min(?:imum)?|max(?:imum)?|s\.?[de]m?|(?:standard|std?)\W*(?:dev|err)\w*|std"
    r"|variance|slope|intercept)[.:]?",
    re.IGNORECASE,
)


def footnote_rows(rows: Sequence[Row], width: int) -> int:
    """How many of a table's last `rows`, blank ones aside, are notes on it.

    Notes follow a blank row, or open with a mark such as "Source:". A row that may be data is not one.
    """
    count = seen = 0
    for position in range(len(rows) - 1, 0, -1):
        if not any(rows[position]):
            continue
        if not _may_be_note(rows, position, width, seen > 0):
            break
        seen += 1
        if _OPENING.match(" ".join(rows[position]).strip()) or not any(rows[position - 1]):
            count = seen
    return count


def _may_be_note(rows: Sequence[Row], position: int, width: int, above_notes: bool) -> bool:
    row, cells = rows[position], list(filter(None, rows[position]))
    text = " ".join(cells)
    opens = bool(_OPENING.match(text))
    if len(cells) == 1 < width:
        return opens or (
            text == row[0] and not is_value(text) and (" " in text or above_notes or len(row) < width)
        )
    if len(cells) > 2 and len(row) == width and not opens:
        return False
    numeric = _columns_above(rows, position, width)
    fits = {i: _is_result(row[i], numeric[i]) for i in numeric if i < len(row) and row[i] not in MISSING}
    has_results = any(fit for i, fit in fits.items() if i or width == 1)
    if len(row) != width:
        return opens or not has_results or (len(_WORD.findall(text)) > 2 and sum(map(is_value, cells)) < 2)
    if has_results:
        return False
    if opens and ":" in text:
        return bool(fits) or not above_notes or not any(rows[position - 1])
    # A note's number and its text, or some words and their date.
    return not all(fits.values()) and (len(cells) == 2 < width or (" " in cells[0] and is_value(cells[-1])))


def _columns_above(rows: Sequence[Row], position: int, width: int) -> Columns:
    return numeric_columns([row for row in rows[:position] if len(row) == width and any(row)][:12])


def _is_result(cell: str, column: list[str]) -> bool:
    """Whether a cell is a value of its column's kind. The year or date in a note seldom is."""
    if YEAR.fullmatch(cell):
        return any(other.isdecimal() and len(other) > 2 for other in column)
    return is_value(cell) and is_number(cell) == is_number(column[0])


def refuse_other_rows(
    rows: Sequence[Row], sample: Callable[[], Sequence[Row]], place: Callable[[int], str], footer: int
) -> None:
    """Refuse totals or a second table among the last `rows`, which are trimmed and blank or of one length.

    `sample` gives rows from the whole table, and `place` words a row's position counted back from the end.
    `footer` rows have been left out below.
    """
    filled = [position for position, row in enumerate(rows) if any(row)]
    gaps = {position for position in filled[1:] if not any(rows[position - 1])}
    if len(gaps) > max(3, len(filled) / 3):
        gaps = set()  # The file is double-spaced.
    reach = LAST_ROWS + sum(bool(_STATISTIC.fullmatch(rows[position][0])) for position in filled[-12:])
    for count, position in zip(range(len(filled), 0, -1), filled, strict=True):
        if count > reach and position not in gaps:
            continue
        column, label = next((i, cell) for i, cell in enumerate(rows[position]) if cell)
        if _TOTAL.fullmatch(label) or (position in gaps and _STATISTIC.fullmatch(label)):
            in_tail = [rows[at][column] for at in filled]
            if in_tail.count(label) < 2 and not _is_level(label, [row[column].strip() for row in sample()]):
                raise totals_error(place(count), f"it is labelled {quoted(label)}", count + footer)
        elif position in gaps and _starts_a_table(rows, position, count):
            raise DataError(
                f"A second table or a note seems to start at {place(count)}, after a blank row. Leave it out with "
                f"--skip-footer {count + footer}. If it is data, give --skip-footer 0 (skip_footer= in Python)."
            )


def _is_level(label: str, cells: list[str]) -> bool:
    """Whether a label is one of its column's values, as "Average" may be among ratings and "N" among short codes."""
    is_rating = label.lower() in ("mean", "average") and 2 * len(set(cells)) <= len(cells) + 1
    is_code = label.isascii() and all(len(cell) < 3 and not cell.isdigit() for cell in [label, *cells])
    return is_rating or is_code or cells.count(label) > 1


def _starts_a_table(rows: Sequence[Row], position: int, count: int) -> bool:
    """Whether a row is a title, a header of years, or the first of a few rows of notes or of unlabelled results."""
    row = rows[position]
    numeric = _columns_above(rows, position, len(row))
    # Headings of sections start at the top, or come again and again.
    lone = [at for at, other in enumerate(rows) if sum(map(bool, other)) == 1]
    is_title = lone[:1] == [position] and len(lone) < 3 and count > 1 and not any(map(is_value, row))
    labelled = [at for at, other in enumerate(rows) if other and other[0]]
    lacks_label = 0 not in numeric and labelled == [at for at in range(position) if any(rows[at])]
    is_note = ":" in row[0] and bool(_OPENING.match(row[0]))
    return is_title or are_headings(row, numeric) or (count <= 2 * LAST_ROWS and (lacks_label or is_note))
