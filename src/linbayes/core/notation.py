"""How the values in a file were written. A fit keeps this, so that new rows are read as the old were."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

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

    def to_json(self) -> dict[str, Any]:
        columns = {
            name: {"kind": c.kind, "decimal": c.decimal, "sign": c.sign, "date_orders": list(c.date_orders)}
            for name, c in self.columns.items()
        }
        return {"encoding": self.encoding, "columns": columns}

    @classmethod
    def from_json(cls, record: Any) -> "Notation":
        """The inverse of `to_json`. Anything that it could not have written raises `ValueError`."""
        match record:
            case {"encoding": encoding, "columns": dict(columns)} if encoding is None or is_encoding(
                encoding
            ):
                return cls(encoding, {str(name): _column_format(entry) for name, entry in columns.items()})
        raise ValueError("the record of how the data were read is malformed")


def _column_format(entry: Any) -> ColumnFormat:
    match entry:
        case {"kind": kind, "decimal": "." | "," | None as mark, "sign": sign, "date_orders": [*orders]} if (
            kind in get_args(Kind)
            and sign in ("", *SIGNS)
            and orders
            and all(o in DATE_ORDERS for o in orders)
        ):
            return ColumnFormat(kind, mark, sign, tuple(orders))
    raise ValueError("the record of how a column was read is malformed")


def is_encoding(given: str) -> bool:
    try:
        "a".encode(given)
    except (LookupError, TypeError, ValueError):
        return False
    return True
