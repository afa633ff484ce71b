"""Small pieces that messages are made of."""

import difflib
from collections.abc import Iterable


def printable(text: str) -> str:
    """Escape control characters, so that text from a file cannot drive a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: object, longest: int = 60) -> str:
    """A name or cell value as it appears in a message."""
    shown = str(text)
    if len(shown) > longest:
        shown = shown[: longest - 3] + "..."
    return f"'{printable(shown)}'"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """For example "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int = 8, last: str = "and") -> str:
    """For example "a, b and c", or "a, b and 12 more"."""
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists the choices where none is near."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in reversed(choices)}
    parts = sorted(name.lower().split(":"))
    reordered = [choice for choice in by_lower_case if sorted(choice.split(":")) == parts]
    nearest = reordered or difflib.get_close_matches(name.lower()[:200], by_lower_case, n=1)
    if nearest:
        return f"Did you mean {quoted(by_lower_case[nearest[0]])}?"
    return f"The choices are {listed(map(quoted, choices), most=15)}." if choices else "There are none."


def figure(value: float, digits: int = 3) -> str:
    """A number in running text, such as 0.0594, 4,520,000 or 1.46e-07."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if 10 ** (digits - 1) <= abs(rounded) < 1e12 else f"{rounded:.{digits}g}"
