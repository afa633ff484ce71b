"""Matching what the user types to a column's or a parameter's name, whatever its case, spacing or backticks."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable

from linbayes.core.errors import FormulaError
from linbayes.core.wording import listed, quoted
from linbayes.language.arithmetic import FUNCTIONS
from linbayes.language.tokens import BACKTICKED, NAME, NAME_CHARACTER, unquoted

_IGNORED = re.compile(r"[\s`]+")
_SIGNIFICANT = re.compile(r"[^\s`]")
_BACKTICKED = re.compile(BACKTICKED, re.DOTALL)
_WITHIN_WORD = re.compile(rf"(?<={NAME_CHARACTER}){NAME_CHARACTER}")
_GOES_ON = re.compile(r"\s*[:\[]")
_CALLED = re.compile(r"\s*\(")
_PIECE = rf"(?:{NAME}|{BACKTICKED})(?:\[[^\[\]]*\])?"
_LOOKS_PRINTED = re.compile(rf"(?={NAME}[:\[]){_PIECE}(?::{_PIECE})*")


def in_any_case(typed: str, names: Collection[str]) -> str | None:
    """The name itself, or else the only one that differs from it just in letter case."""
    if typed in names:
        return typed
    folded = typed.casefold()
    matches = [name for name in names if name.casefold() == folded]
    if len(matches) > 1:
        raise FormulaError(
            f"{quoted(typed)} matches {listed(map(quoted, matches))}, which differ only in letter case. "
            "Write the one that you mean exactly."
        )
    return matches[0] if matches else None


def resolve_name(text: str, names: Iterable[str]) -> str | None:
    """The printed name that the text stands for, if there is one."""
    key, quoted_whole = _IGNORED.sub("", text), _BACKTICKED.fullmatch(text.strip())
    names = list(names)
    if text in names:
        return text
    by_key = _by_key(names)
    closest = _closest(text, by_key.get(in_any_case(key, by_key) or key, []))
    if closest is None and quoted_whole and unquoted(quoted_whole[0]) in names:
        return unquoted(quoted_whole[0])
    return closest


def _by_key(names: Iterable[str]) -> dict[str, list[str]]:
    """The names, grouped by how they read without spaces and backticks."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_IGNORED.sub("", name), []).append(name)
    return groups


def _closest(text: str, candidates: list[str]) -> str | None:
    """Of names that differ only in spacing and backticks (`sigma2` the column, sigma2), the one meant."""
    text = text.strip()
    return min(
        candidates,
        key=lambda name: (
            name != text,
            "".join(name.split()) != "".join(text.split()),
            name != text.replace("`", ""),
            name.count("`"),
        ),
        default=None,
    )


class NameFinder:
    """Finds the longest printed name at a place in one text, for the tokenizer."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        self.by_key = _by_key(names)
        self.folded = {key.casefold() for key in self.by_key}
        self.lengths = sorted({len(key) for key in self.by_key if key}, reverse=True)
        self.squeezed = _IGNORED.sub("", text)
        self.places = [match.start() for match in _SIGNIFICANT.finditer(text)]

    def __call__(self, text: str, start: int) -> tuple[str, int] | None:
        quote = _BACKTICKED.match(text, start)
        if quote and not _GOES_ON.match(text, quote.end()) and (name := self._meant(quote[0])):
            return name, quote.end()
        first = bisect_left(self.places, start)
        for length in self.lengths:
            key = self.squeezed[first : first + length]
            if len(key) == length and key.casefold() in self.folded and (key in self.by_key or key != "pi"):
                end = self.places[first + length - 1] + 1
                if text.count("`", start, end) % 2:
                    if not text.startswith("`", end):
                        continue
                    end += 1
                is_call = key in FUNCTIONS and _CALLED.match(text, end)
                if not (is_call or _WITHIN_WORD.match(text, end) or _GOES_ON.match(text, end)):
                    return self._meant(text[start:end]) or key, end
        # A misspelt level or interaction is taken whole, so that it is offered its nearest match.
        unknown = _LOOKS_PRINTED.match(text, start)
        return (unknown[0], unknown.end()) if unknown else None

    def _meant(self, typed: str) -> str | None:
        key = in_any_case(_IGNORED.sub("", typed), self.by_key)
        return None if key is None else _closest(typed, self.by_key[key])
