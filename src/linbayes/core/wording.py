"""Small pieces that messages are made of."""

import difflib
import re
from collections.abc import Iterable

_WORD = re.compile(r"-?\.?\d+|[^\W\d_]+|[^\s_.`-]")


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


def suggestion(name: str, known: Iterable[str], most: int = 15) -> str:
    """A sentence that offers the known names of which this is a slip in typing, or else lists the choices."""
    choices, typed = list(dict.fromkeys(known)), _words(name)
    meant = [choice for choice in choices if "".join(_words(choice)) == "".join(typed)] or [
        choice for choice in choices if _is_mistyped(typed, _words(choice))
    ]
    if meant:
        return f"Did you mean {listed(map(quoted, meant), most=3, last='or')}?"
    if len(choices) > most:
        nearest = difflib.get_close_matches(name[:200], choices, most)
        choices = list(dict.fromkeys(nearest + choices))
    return f"The choices are {listed(map(quoted, choices), most)}." if choices else "There are none."


def _words(name: str) -> list[str]:
    """The words, numbers and signs of a name, whatever its letter case, separators and order of interaction."""
    return _WORD.findall(":".join(sorted(name.casefold().split(":"))))


def _is_mistyped(typed: list[str], known: list[str]) -> bool:
    """Whether they differ by one slip in a word. Another number or sign makes another name."""
    differing = [pair for pair in zip(typed, known, strict=False) if pair[0] != pair[1]]
    if len(typed) != len(known) or len(differing) != 1 or not "".join(differing[0]).isalpha():
        return False
    word, meant = differing[0]
    at = next((place for place, letter in enumerate(word) if meant[place : place + 1] != letter), len(word))
    if word[at : at + 2] == meant[at : at + 2][::-1] and word[at + 2 :] == meant[at + 2 :]:
        return len(word) > 2
    # A letter at the start or in a short word, or another last one, often makes another word: asin, cot, Iraq.
    if word[at + 1 :] == meant[at:]:
        return at > 0 and (len(meant) > 3 or word[at] == word[at - 1])
    if word[at:] == meant[at + 1 :]:
        return at > 0 and len(meant) > 3
    return word[at + 1 :] == meant[at + 1 :] and 0 < at < len(meant) - 1 and len(meant) > 4


def figure(value: float, digits: int = 3) -> str:
    """A number in running text, such as 0.0594, 4,520,000 or 1.46e-07."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if 10 ** (digits - 1) <= abs(rounded) < 1e12 else f"{rounded:.{digits}g}"
