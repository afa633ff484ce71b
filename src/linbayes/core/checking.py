"""Checks of what a user passes, with errors that name the argument."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted, suggestion


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices, and offer the nearest."""
    if value not in tuple(choices):
        raise LinbayesError(f"There is no {what} {quoted(value)}. {suggestion(str(value), choices)}")


def whole_number(option: str, value: object, least: int) -> int:
    """The value as an int. Floats such as 1e4 will do."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise LinbayesError(f"{option} must be a whole number of at least {least}, not {quoted(value)}.")
    return int(value)


def checked_level(level: float) -> float:
    """The probability of an interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise LinbayesError(f"level must lie between 0 and 1, as 0.95 does, not {quoted(level)}.")
    return float(level)


def several(value: Any) -> list[Any]:
    """One thing or a collection of things, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
