"""Values as the names of levels, and the order in which R would put them."""

import math
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.wording import quoted
from linbayes.tables.batch import ColumnInfo, Kind, Labels, Values

TRUTH = ("FALSE", "TRUE")
_SMALL_RANGE = 1000
# Unicode's default collation puts these, in this order, before digits and letters.
_SIGNS = {sign: chr(rank) for rank, sign in enumerate("\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$", 1)}
_BASE_LETTERS = str.maketrans({**_SIGNS, "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})


def number_name(value: float, kind: Kind = "number") -> str:
    """A value as a level. As in R, numbers that agree to 15 digits are one level."""
    if kind == "boolean":
        return TRUTH[bool(value)]
    if kind == "date" and abs(value) < 3e6:
        return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")
    return f"{value:.0f}" if value.is_integer() and 0 < abs(value) < 2**53 else f"{value + 0.0:.15g}"


def named_codes(name: str, info: ColumnInfo) -> list[float | str]:
    """The codes that have this value label. Where several share one, "label (code)" picks one out."""
    return [
        code
        for code, label in info.value_labels.items()
        if isinstance(code, str) == (info.kind == "text")
        and name.startswith(label)
        and name in (label, f"{label} ({code_name(code, info.kind)})")
    ]


def readings_of(cell: str, info: ColumnInfo) -> list[Any]:
    """The values of the fitted column that a text cell of new data could stand for."""
    if info.kind == "text":
        return [cell] if cell in info.value_labels else named_codes(cell, info) or [cell]
    number = named_number(cell, info)
    return named_codes(cell, info) or ([] if number is None else [number])


def code_name(code: float | str, kind: Kind) -> str:
    """The level that a value of either type makes."""
    return code if isinstance(code, str) else number_name(float(code), kind)


def named_number(name: str, info: ColumnInfo) -> float | None:
    """The number, date or truth value that a level's name spells."""
    if info.kind == "boolean" and name.upper() in TRUTH:
        return float(TRUTH.index(name.upper()))
    try:
        if info.kind != "date":
            return float(name)
        from datetime import datetime, timedelta

        return (datetime.fromisoformat(name).replace(tzinfo=None) - datetime(1970, 1, 1)) / timedelta(1)
    except ValueError:
        return None


def spellings_by_number(levels: Iterable[str]) -> dict[str, list[str]]:
    """Text levels by the name that they would have if read as numbers: "1.1" has "1.1" and "1.10"."""
    spellings: dict[str, list[str]] = {}
    for level in levels:
        if (number := named_number(level, ColumnInfo("number"))) is not None:
            spellings.setdefault(number_name(number), []).append(level)
    return spellings


def as_labels(values: FloatArray, kind: Kind) -> Labels:
    """Numbers, dates or booleans as text."""
    if len(values):
        low, high = float(values.min()), float(values.max())
        if high - low < min(_SMALL_RANGE, len(values)) and abs(low) < 1e15 and low.is_integer():
            codes = (values - low).astype(np.intp)
            if (codes + low == values).all():
                return Labels(codes, tuple(number_name(low + i, kind) for i in range(int(high - low) + 1)))
    distinct, codes = np.unique(values, return_inverse=True)
    codes[np.isnan(values)] = -1
    return Labels(codes, tuple(number_name(value, kind) for value in distinct[~np.isnan(distinct)].tolist()))


def require_few_levels(title: str, count: int) -> None:
    """Refuse a factor past the limit on levels."""
    what = f"The number of levels found in {quoted(title)}"
    limits.require_within(count, limits.FACTOR_LEVELS, what, "Group them, or leave the column out.")


def recode(labels: Labels, per_level: Iterable[float], missing: float) -> np.ndarray:
    """For each row, the value that its level has in `per_level`."""
    return np.array([*per_level, missing])[labels.codes]


def values_at(values: Values, rows: slice | IntArray) -> Values:
    """Some rows of a column."""
    return Labels(values.codes[rows], values.levels) if isinstance(values, Labels) else values[rows]


def occurring(labels: Labels) -> set[str]:
    """The levels that some row has."""
    seen = np.zeros(len(labels.levels) + 1, dtype=bool)
    seen[labels.codes] = True
    return {labels.levels[code] for code in np.flatnonzero(seen[:-1]).tolist()}


def in_order(levels: Iterable[str], declared: tuple[str, ...] | None, numerically: bool = True) -> list[str]:
    """Levels in the source's order if it has one, else numerically, else as an English dictionary would."""
    ordered = sorted(levels, key=_collation_key)
    try:
        numbers = {level: float(level) for level in ordered if numerically}
    except ValueError:
        numbers = {}
    if numbers and not any(map(math.isnan, numbers.values())):
        # Long identifiers tie as floats, but then have as many digits, and are in order already.
        ordered.sort(key=numbers.__getitem__)
    if declared:
        rank = {level: place for place, level in enumerate(declared)}
        ordered.sort(key=lambda level: rank.get(level, len(rank)))
    return ordered


def _collation_key(level: str) -> tuple[str, str, str, str]:
    """Letters decide first, then accents, then case with lower before upper."""
    accented = unicodedata.normalize("NFKD", level)
    letters = folded = accented.casefold()
    if not folded.isascii():
        letters = "".join(c for c in folded if not unicodedata.combining(c))
    return letters.translate(_BASE_LETTERS), folded, accented.swapcase(), level


def value_names(info: ColumnInfo) -> dict[str, str]:
    """The source's value labels, by the name that the level would have without them."""
    return {code_name(code, info.kind): label for code, label in info.value_labels.items()}
