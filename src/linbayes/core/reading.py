"""The options that say how to read a data file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """Overrides for the reader's guesses. `None` leaves a choice to the reader."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | int | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    date_order: str | None = None
