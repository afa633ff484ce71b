"""Numbers with as many digits as suit them."""

import math
from collections.abc import Sequence

ABSENT = "-"
_MOST_DECIMALS = 6
_MOST_DIGITS = 12


def to_spread(values: Sequence[float], spread: float) -> list[str]:
    """The numbers of one row, all to the third significant digit of its spread."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    if not spread > 0 or not math.isfinite(spread) or not largest:
        return [significant(value, 10) for value in values]
    place = max(_exponent(spread) - 2, _exponent(largest) - _MOST_DIGITS + 1)
    fixed = (place >= -_MOST_DECIMALS or largest >= 0.01) and largest < 1e10
    return [_to_place(value, place, fixed) for value in values]


def with_interval(centre: float, low: float, high: float, places: int | None = None) -> tuple[str, str]:
    """Such as "0.093" and "[0.076, 0.110]": to the second digit of the interval's width, or to so many places."""
    values = [centre, low, high]
    cells = to_spread(values, 10 * (high - low)) if places is None else [decimals(v, places) for v in values]
    return cells[0], f"[{cells[1]}, {cells[2]}]" if math.isfinite(high - low) else "no interval"


def significant(value: float, digits: int = 3) -> str:
    """One number to some significant digits, with all of its whole part unless that is huge."""
    if not math.isfinite(value):
        return ABSENT
    if 10 ** (digits - 1) <= abs(value) < 1e10:
        return f"{value:.0f}"
    return _short_exponent(f"{value + 0.0:.{digits}g}")


def decimals(value: float, places: int) -> str:
    """One number to a fixed number of decimal places."""
    return f"{value:z,.{places}f}" if math.isfinite(value) else ABSENT


def probability(value: float) -> str:
    """Three decimals, but never a rounded 0 or 1 that would claim certainty."""
    if value > 0.999:
        return ">0.999"
    return "<0.001" if value < 0.001 else decimals(value, 3)


def percent(share: float) -> str:
    """For example "2.5%"."""
    return f"{100 * share:.6g}%"


def interval_headers(level: float) -> list[str]:
    """The ends of the equal-tail interval, such as 2.5% and 97.5%."""
    return [percent((1 - level) / 2), percent((1 + level) / 2)]


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _to_place(value: float, place: int, fixed: bool) -> str:
    if not math.isfinite(value):
        return ABSENT
    if fixed and (not value or abs(value) >= 10.0**place or place >= -_MOST_DECIMALS):
        return f"{value:z.{max(0, -place)}f}"
    return _short_exponent(f"{value:.{max(1, _exponent(value) - place)}e}") if value else "0"


def _short_exponent(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa
