"""Finding the footnotes below a table, in a text file or a sheet."""

import re
from collections.abc import Sequence

from linbayes.tables.header import Row, is_blank, is_value

TAIL_ROWS = 60
"""How many rows at the end are searched for footnotes."""

_OPENING = re.compile(
    r"(?:(?:data )?sources?|(?:foot)?notes?|quelle|fuente|fonte|bron|nb)\s?:|(?:\*+|[†‡©])\s?[^\W_]|\(\d+ rows",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]{2,}")


def footnote_rows(rows: Sequence[Row], width: int) -> int:
    """How many of a table's last `rows`, blank ones aside, are notes on it.

    Notes follow a blank row, or open with a mark such as "Source:". A row that may be broken data is not one.
    """
    count = seen = 0
    for position in range(len(rows) - 1, 0, -1):
        cells = [cell.strip() for cell in rows[position] if cell.strip()]
        if is_blank(cells):
            continue
        text, values = " ".join(cells), sum(map(is_value, cells))
        opens, set_apart = bool(_OPENING.match(text)), is_blank(rows[position - 1])
        is_prose = len(_WORD.findall(text)) > 2 and values <= 1
        if len(rows[position]) != width:
            is_note = opens or is_prose or not values
        elif len(cells) == 1 < width:
            is_note = opens or is_prose
        else:
            is_note = opens and ":" in text and (set_apart or not seen + values)
        if not is_note:
            break
        seen += 1
        if opens or set_apart:
            count = seen
    return count
