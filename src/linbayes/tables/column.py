"""A whole column as its source stores it, and its numbers in double precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import quoted
from linbayes.tables.batch import ColumnInfo, Labels, Values

NUMBER, TEXT = ColumnInfo("number"), ColumnInfo("text")
BOOLEAN, DATE = ColumnInfo("boolean"), ColumnInfo("date")
SINGLE = ColumnInfo("number", stored_as="float32")
EXACT_BELOW = 2**53
"""Floats hold every whole number up to here."""
_SPACINGS = 2.0 ** (np.arange(512) % 256 - 150)
_DECIMAL_SCALES = 10.0 ** np.maximum(0, np.floor(-np.log10(_SPACINGS)))
"""By a float32's sign and exponent, 10^k for the most decimal places k that such numbers tell apart."""
_VALUES_IN_CACHE = 1 << 13


@dataclass(frozen=True)
class Column:
    """A column as its source has it."""

    info: ColumnInfo
    cells: Any
    """`Labels`, or numbers of any type in something that can be sliced. They become floats part by part."""
    declared: bool = False
    """Its source calls it categorical. Other text may yet turn out to be numbers or dates."""

    def cut(self, start: int, stop: int) -> Values:
        if isinstance(self.cells, Labels):
            return Labels(self.cells.codes[start:stop], self.cells.levels)
        return as_doubles(self.cells[start:stop])


def unusable(name: str, what: object) -> DataError:
    return DataError(
        f"Column {quoted(name)} holds values of type {quoted(what)}. "
        "A column must hold numbers, text, dates, or true and false."
    )


def has_long_numbers(numbers: Any) -> bool:
    """Whether some are so large that floats skip whole numbers."""
    return bool(np.any(np.abs(np.asanyarray(numbers, np.float64)) >= EXACT_BELOW))


def as_doubles(numbers: Any) -> FloatArray:
    """A float32 becomes the short decimal that it stands for, if there is one: 0.2, and not 0.200000003.

    Doubles are not copied.
    """
    numbers = np.asarray(numbers)
    if numbers.dtype != np.float32:
        return numbers.astype(np.float64, copy=False)
    singles = np.ascontiguousarray(numbers)
    doubles = singles.astype(np.float64)
    for start in range(0, len(singles), _VALUES_IN_CACHE):
        some, widened = singles[start : start + _VALUES_IN_CACHE], doubles[start : start + _VALUES_IN_CACHE]
        scales = _DECIMAL_SCALES.take(some.view(np.uint32) >> 23, mode="wrap")
        decimals = np.rint(widened * scales) / scales
        # np.where, which branches on each value, would take as long as all the rest.
        bits = widened.view(np.int64)
        bits += (decimals.view(np.int64) - bits) * (decimals.astype(np.float32) == some)
    return doubles
