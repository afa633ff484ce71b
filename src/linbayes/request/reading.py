"""The options that say how to read a data file."""

from dataclasses import field

from linbayes.core.errors import LinbayesError
from linbayes.core.notation import DATE_ORDERS, Notation, is_encoding
from linbayes.core.wording import quoted
from linbayes.request.keywords import ReadingOptions
from linbayes.request.option import Settings

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "blanks": " "}
_OTHER_SPELLINGS = {"\\t": "\t", "pipe": "|", "space": " ", "whitespace": " ", "point": ".", "dot": "."}


class Reading(Settings, keywords=ReadingOptions):
    """Overrides for the reader's guesses. `None` leaves a choice to the reader.

    A space as `separator` stands for any run of blanks. `skip_rows` counts blank lines too, and `skip_footer` does not.
    """

    earlier: Notation | None = field(default=None, compare=False)
    """Not an option: how a fit's own file was written, which settles what this file leaves open."""
    keep_empty_rows: bool = field(default=False, compare=False)
    """Not an option: an empty row inside the table is a row of missing values, as prediction needs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        order = self.date_order.lower() if isinstance(self.date_order, str) else self.date_order
        self._set(separator=_character(self.separator), decimal=_character(self.decimal), date_order=order)
        for name, valid, wanted in (
            ("separator", _is_separator, "one punctuation character, 'tab' or 'blanks'"),
            ("decimal", lambda value: value in (".", ","), "'.' or ','"),
            ("sheet", lambda value: isinstance(value, str) or _is_count(value), "a name or a number from 1"),
            ("encoding", is_encoding, "the name of a text encoding, such as 'utf-8' or 'cp1251'"),
            ("date_order", lambda value: value in (*DATE_ORDERS, "none"), "'dmy', 'mdy', 'ymd' or 'none'"),
        ):
            given = getattr(self, name)
            if given is not None and not valid(given):
                raise LinbayesError(f"The option {name} must be {wanted}, not {quoted(given)}.")
        if None not in (self.header, self.header_rows) and self.header != bool(self.header_rows):
            raise LinbayesError("The options header and header_rows contradict each other. Give only one.")


def _character(given: object) -> object:
    return (SEPARATORS | _OTHER_SPELLINGS).get(given.lower(), given) if isinstance(given, str) else given


def _is_separator(given: object) -> bool:
    if not isinstance(given, str) or len(given) != 1:
        return False
    return given.isascii() and not given.isalnum() and given not in '"\r\n\0'


def _is_count(given: object) -> bool:
    return isinstance(given, int) and not isinstance(given, bool) and given >= 0
