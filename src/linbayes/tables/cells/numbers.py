"""Numbers as people write them: either decimal mark, grouped thousands, a currency or per cent sign."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.notation import SIGNS

ERROR_CELLS = (
    "#N/A",
    "#NV",
    "#N/D",
    "#NULL!",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#SPILL!",
    "#CALC!",
)
MISSING = frozenset({"", ".", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", *ERROR_CELLS})
_GAPS = " '’\u00a0\u202f\u2009"


class Stored(str):
    """The text of a cell that its source holds as a number, so that no decimal mark is in doubt."""

    __slots__ = ()


def stored(value: float) -> Stored:
    return Stored(repr(float(value)).removesuffix(".0"))


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}(?:(?:[{group}]\d{{3}})+|(?:[{_GAPS}]\d{{3}})+)"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group == "," else ""
    digits = rf"(?:\d+|{western}{indian})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+−–]?(?:(?:{digits})(?:e[-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE | re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−–", "--", "," + _GAPS),
    ",": str.maketrans("−–,", "--.", "." + _GAPS),
}
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．－", "0123456789.-")
_ACCOUNTING = re.compile(r"\((.+)\)|([^.,]*[.,].*)-")
"""Negatives as "(5)" or "5.00-". A bare "2-" may be a school grade."""
_SIGNED = re.compile(rf"([-+−]?)([{SIGNS}])\s?(.+)|(.+?)\s?([{SIGNS}])")


def split_sign(cell: str) -> tuple[str, str]:
    """Take off a currency or per cent sign, and put an accountant's minus first: "($5)" gives ("-5", "$")."""
    if cell.endswith((")", "-")) and (negative := _ACCOUNTING.fullmatch(cell)):
        cell = "-" + (negative[1] or negative[2])
    if cell[-1:] not in SIGNS and cell.lstrip("-+−")[:1] not in SIGNS:
        return cell, ""
    match = _SIGNED.fullmatch(cell)
    if not match:
        return cell, ""
    return (match[1] + match[3], match[2]) if match[2] else (match[4], match[5])


def parse_number(cell: str, mark: str) -> float | None:
    """The value of a trimmed cell under one decimal mark, or `None` where it is no number."""
    if type(cell) is Stored:
        return float(cell)
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH)
    return float(cell.translate(_TO_PYTHON[mark])) if _PATTERNS[mark].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number under either mark."""
    digits = split_sign(cell)[0]
    return parse_number(digits, ".") is not None or parse_number(digits, ",") is not None


def plain_numbers(cells: Sequence[str], mark: str) -> FloatArray | None:
    """A whole column at once, if every cell is missing or a bare number. Otherwise `None`."""
    joined = "\n".join(cells)
    # Python's float() also takes "1_2" and the digits of other scripts.
    if "_" in joined or not joined.isascii() or (mark == "," and "." in joined):
        return None
    if mark == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        try:
            return np.array([np.nan if cell.strip() in MISSING else float(cell) for cell in cells])
        except ValueError:
            return None


def written_numbers(cells: Sequence[str], mark: str, sign: str) -> FloatArray | None:
    """A whole column at once, if every cell is a number with this decimal mark and sign. Otherwise `None`."""
    if sign:
        cells = [digits if found == sign else "" for digits, found in map(split_sign, cells)]
    if Stored in set(map(type, cells)) or not all(map(_PATTERNS[mark].fullmatch, cells)):
        return None
    return np.fromiter(map(float, "\n".join(cells).translate(_TO_PYTHON[mark]).split()), np.float64)


def marks_shown(columns: Iterable[Iterable[str]]) -> set[str]:
    """The decimal marks that some column of numbers can only be read with."""
    shown: set[str] = set()
    for column in columns:
        cells, marks = set(column) - MISSING, {".", ","}
        if not marks & set("".join(cells)):
            continue
        for cell in (cell for cell in cells if type(cell) is not Stored):
            digits = split_sign(cell)[0]
            marks = {mark for mark in marks if parse_number(digits, mark) is not None}
            if len(marks) < 2 and marks <= shown:
                break
        if len(marks) == 1:
            shown |= marks
    return shown
