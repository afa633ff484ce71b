"""The options that say how to read a data file."""

from dataclasses import dataclass, field, fields
from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.core.notation import DATE_ORDERS, Notation, is_encoding
from linbayes.core.wording import quoted

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "blanks": " "}
_OTHER_SPELLINGS = {"\\t": "\t", "pipe": "|", "space": " ", "whitespace": " ", "point": ".", "dot": "."}


@dataclass(frozen=True)
class Reading:
    """Overrides for the reader's guesses. `None` leaves a choice to the reader."""

    separator: str | None = None
    """One character or a name in `SEPARATORS`. A space stands for any run of blanks."""
    decimal: str | None = None
    """The decimal mark, "." or ",". The other one may then group thousands."""
    header: bool | None = None
    skip_rows: int | None = None
    """Lines or sheet rows above the table, blank ones included."""
    sheet: str | int | None = None
    """A name, or a position from 1."""
    missing: tuple[str, ...] = ()
    """Codes for a missing value, besides the usual ones."""
    encoding: str | None = None
    date_order: str | None = None
    """One of `DATE_ORDERS`, for dates such as 01/02/2024, or "none" to take no text or number for a date."""
    skip_footer: int | None = None
    """Rows to leave out at the end, not counting blank ones. 0 keeps a row that looks like totals."""
    header_rows: int | None = None
    """The rows between the titles and the data: the names, then any units or questions. 0 is no header."""
    earlier: Notation | None = field(default=None, compare=False)
    """Not an option: how a fit's own file was written, which settles what this file leaves open."""
    keep_empty_rows: bool = field(default=False, compare=False)
    """Not an option: an empty row inside the table is a row of missing values, as prediction needs."""

    def __post_init__(self) -> None:
        codes = self.missing if isinstance(self.missing, list | tuple | set | frozenset) else [self.missing]
        tidied = {
            "separator": _character(self.separator),
            "decimal": _character(self.decimal),
            "missing": tuple(str(code).strip() for code in codes if code is not None),
            "date_order": self.date_order.lower() if isinstance(self.date_order, str) else self.date_order,
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)

        count = "a whole number, 0 or more"
        for name, valid, wanted in (
            ("separator", _is_separator, "one punctuation character, 'tab' or 'blanks'"),
            ("decimal", lambda value: value in (".", ","), "'.' or ','"),
            ("header", lambda value: isinstance(value, bool), "True or False"),
            ("skip_rows", _is_count, count),
            ("skip_footer", _is_count, count),
            ("header_rows", _is_count, count),
            ("sheet", lambda value: isinstance(value, str) or _is_count(value), "a name or a number from 1"),
            ("encoding", is_encoding, "the name of a text encoding, such as 'utf-8' or 'cp1251'"),
            ("date_order", lambda value: value in (*DATE_ORDERS, "none"), "'dmy', 'mdy', 'ymd' or 'none'"),
        ):
            given = getattr(self, name)
            if given is not None and not valid(given):
                raise LinbayesError(f"The option {name} must be {wanted}, not {quoted(given)}.")
        if None not in (self.header, self.header_rows) and self.header != bool(self.header_rows):
            raise LinbayesError("The options header and header_rows contradict each other. Give only one.")

    def options(self) -> dict[str, Any]:
        """The fields that a user can set."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}


def _character(given: object) -> object:
    return (SEPARATORS | _OTHER_SPELLINGS).get(given.lower(), given) if isinstance(given, str) else given


def _is_separator(given: object) -> bool:
    if not isinstance(given, str) or len(given) != 1:
        return False
    return given.isascii() and not given.isalnum() and given not in '"\r\n\0'


def _is_count(given: object) -> bool:
    return isinstance(given, int) and not isinstance(given, bool) and given >= 0
