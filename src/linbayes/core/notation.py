"""How the values in a file were written. A fit keeps this, so that new rows are read as the old were."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["number", "date", "boolean", "text"]
DATE_ORDERS = ("dmy", "mdy", "ymd")
SIGNS = "$€£¥₹%"


@dataclass(frozen=True)
class ColumnFormat:
    """How one column is written."""

    kind: Kind
    decimal: str | None = None
    """The decimal mark, where something shows it. The other of "." and "," may group thousands."""
    sign: str = ""
    """The currency or per cent sign on its numbers."""
    date_orders: tuple[str, ...] = DATE_ORDERS
    """The orders of day, month and year that fit every cell seen."""
    grouped: bool = False
    """Some of its numbers have the other mark between thousands."""
    above_one: bool = False
    """Most of its percentages are above 1%, so that fractions can be told from them."""
    clock: bool = field(default=False, compare=False)
    """Its numbers are days, written as hours, minutes and seconds."""
    in_doubt: bool = field(default=False, compare=False)
    """More rows could change it: no value has been seen yet, or only ones with two readings."""
    remark: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Notation:
    """A file's encoding, and the format of each column that was read from it."""

    encoding: str | None = None
    columns: Mapping[str, ColumnFormat] = field(default_factory=dict, hash=False)
    first_release: bool = False
    """They were read by release 0.1.0, which widened float32 as it is and misread some dates and durations."""


def is_encoding(given: str) -> bool:
    try:
        "a".encode(given)
    except (LookupError, TypeError, ValueError):
        return False
    return True
