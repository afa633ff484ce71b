"""Guesses and checks that need only a file's columns."""

import math
import re
from itertools import takewhile

from linbayes import FormulaError
from linbayes.api.draft import tokenize
from linbayes.api.example import EXAMPLE_FILE, EXAMPLE_FORMULA
from linbayes.api.preview import Preview
from linbayes.api.results import ColumnDescription, spelled
from linbayes.api.toolkit import quoted, suggestion

MOST_LISTED = 1000
_MOST_SUGGESTED_LEVELS = 12
_RESPONSE = re.compile(r"(?i)^(y|response|outcome|target)(?![a-z\d])")
_NUMBERING = re.compile(
    r"(?i)(?<![a-z])([psu]?id|nr|subject|participant|patient|(case|sample).?(no|number))$"
)
_BOOKKEEPING = re.compile(r"(?i)(?<![a-z])(no|number|sample|code|date|year)$")


def suggested_formula(seen: Preview) -> str:
    """The likeliest response on all the columns that are neither labels of rows nor mostly missing."""
    if seen.description.title == EXAMPLE_FILE and {"wage", "education", "experience", "union", "region"} <= {
        *seen.columns
    }:
        return EXAMPLE_FORMULA
    usable = [column for column in seen.columns.values() if _is_ordinary(column, seen.description.rows)]

    def rank(column: ColumnDescription) -> tuple[bool, ...]:
        is_bookkeeping = bool(_BOOKKEEPING.search(column.name)) or column.name in seen.categories
        return not _RESPONSE.search(column.name), is_bookkeeping, _has_two_values(column)

    response = min((column for column in usable if column.kind == "number"), key=rank, default=None)
    if response is None:
        return ""
    names = [column.name for column in usable if column is not response]
    terms = [f"factor({spelled(name)})" if name in seen.categories else spelled(name) for name in names]
    return f"{spelled(response.name)} ~ {'.' if len(terms) > MOST_LISTED else ' + '.join(terms) or 1}"


def identifiers(seen: Preview) -> list[str]:
    """Up to two columns that best tell the rows apart, such as a name or a serial number."""
    rows = seen.description.rows

    def names_rows(column: ColumnDescription) -> bool:
        if column.kind == "text":
            return column.levels is None or len(column.levels) > min(_MOST_SUGGESTED_LEVELS, rows / 2)
        return column.kind == "date" or _is_numbering(column, rows) or bool(_BOOKKEEPING.search(column.name))

    found = [column for column in seen.columns.values() if not column.problem and names_rows(column)]
    return [column.name for column in sorted(found, key=lambda column: column.kind != "text")[:2]]


def require_known_levels(subset: str, seen: Preview) -> None:
    """Refuse a subset that compares a factor with a level that no row has."""
    tokens, columns = tokenize(subset), {name.casefold(): column for name, column in seen.columns.items()}
    for step in 1, -1:  # The column may stand on either side.
        for place, token in enumerate(ordered := tokens[::step]):
            column = seen.columns.get(token.value) or columns.get(token.value.casefold())
            rest = ordered[place + 1 :]
            if column and token.kind != "text" and rest and rest[0].kind in ("==", "!=", "%in%"):
                labels = seen.categories.get(column.name, {})
                levels = [*labels.values(), *labels] or [*(column.levels or ())] * (column.kind == "text")
                values = takewhile(lambda t: t.kind in ("text", *"(,[") or t.value == "c", rest[1:])
                for value in (each.value for each in values if levels and each.kind == "text"):
                    if value not in levels:
                        what = f"In the subset, {quoted(column.name)} has no level {quoted(value)}."
                        raise FormulaError(f"{what} {suggestion(value, levels)}")


def _is_ordinary(column: ColumnDescription, rows: int) -> bool:
    if column.problem or 2 * (column.n or 0) <= rows:
        return False
    if column.kind == "text":
        return 1 < len(column.levels or ()) <= min(_MOST_SUGGESTED_LEVELS, rows / 2)
    return column.sd > 0 and not _is_numbering(column, rows)


def _is_numbering(column: ColumnDescription, rows: int) -> bool:
    """Whether it numbers the rows, or by its name the people or things that they are about."""
    low, high = column.min, column.max
    counts_rows = low in (0, 1) and high - low == rows - 1 and column.mean * 2 == low + high
    return counts_rows or bool(_NUMBERING.search(column.name))


def _has_two_values(column: ColumnDescription) -> bool:
    """Only then is the variance as large as the range and the mean allow."""
    variance = column.sd**2 * (1 - 1 / (column.n or 1))
    return math.isclose(variance, (column.mean - column.min) * (column.max - column.mean))
