"""Cutting text into numbers, names, quoted text and operators."""

import re
from collections.abc import Callable
from typing import NamedTuple

from linbayes.language.tree import Span

# Beyond ASCII everything is a letter (marks and units too), but for what a word processor makes of
# quotes, minus signs and comparisons.
_FOREIGN = r"[^\x00-\x9f\s‘’“”„−–—×≤≥≠∼˜]"
NAME_CHARACTER = rf"(?:[A-Za-z0-9_.]|{_FOREIGN})"
NAME = rf"(?:[A-Za-z_]|\.(?![0-9])|{_FOREIGN}){NAME_CHARACTER}*"
BACKTICKED = r"`(?:[^`\\]|\\.)*`"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<name>(?:(?:splines|stats|base|mgcv)::)?{NAME})
    |(?P<operator>\*\*|&&|\|\||[<>=!]=|%in%|%/%|%%|[-+*/^:~<>=!&|(),\[\]])
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:L(?!{NAME_CHARACTER}))?)
    |(?P<backticked>{BACKTICKED})
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<end>\Z)
    |(?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_NAME = re.compile(NAME)
_ESCAPE = re.compile(r"""\\([\\`"'])""")
_SPELLINGS = {"**": "^", "&&": "&", "||": "|"}
_WORDS = {"and": "&", "or": "|", "in": "%in%"}
_OPERAND_FOLLOWS = re.compile(r"\s*[(`\w]")
_STRAYS = {
    "`": "This backtick is never closed.",
    "\"'": "This quote is never closed.",
    "‘’“”„": "Use plain quotes (\" or ') in place of curly ones.",
    "−–—": "Use a plain minus sign (-) in place of this dash.",
    "$": "Name a column by itself: x, not data$x. A name with $ in it goes in backticks.",
    "%": "The operators with % are %in%, %% and %/%. A name with % in it goes in backticks.",
}

KnownName = Callable[[str, int], tuple[str, int] | None]
"""Given the text and a position, the name that starts there and where it ends, if there is one."""


class Token(NamedTuple):
    """`kind` is name, backticked, number, text or end, or else the operator itself."""

    kind: str
    value: str
    start: int
    end: int


def tokenize(source: str, known: KnownName | None = None) -> list[Token]:
    """The tokens, of which the last is `end`. A known name is one token, whatever characters it holds."""
    tokens: list[Token] = []
    position, after_operand = 0, False
    while True:
        match = _TOKEN.match(source, position)
        assert match and match.lastgroup
        kind = match.lastgroup
        value = match[kind]
        start, position = match.span(kind)
        if known and not after_operand and (found := known(source, start)):
            kind, (value, position) = "backticked", found
        elif kind == "operator":
            kind = value = _SPELLINGS.get(value, value)
        elif kind == "number":
            value = value.removesuffix("L")
        elif kind == "name":
            value = value.rpartition("::")[2]
            if after_operand:
                kind = _WORDS.get(value, kind)
            elif value == "not" and _OPERAND_FOLLOWS.match(source, position):
                kind = "!"
        elif kind in ("backticked", "text"):
            value = unquoted(value)
        elif kind == "stray":
            advice = next((advice for strays, advice in _STRAYS.items() if value in strays), None)
            raise Span(source, start, position).error(
                advice or f"'{value}' has no meaning here. A name with such a character goes in backticks."
            )
        tokens.append(Token(kind, value, start, position))
        if kind == "end":
            return tokens
        after_operand = kind in ("name", "backticked", "number", "text", ")", "]")


def unquoted(text: str) -> str:
    """What stands between the quotes or backticks."""
    return _ESCAPE.sub(r"\1", text[1:-1])


def backticked(name: str) -> str:
    """The name in backticks."""
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def spelled(name: str) -> str:
    """A column's name as it must be typed in a formula."""
    return name if name != "." and _PLAIN_NAME.fullmatch(name) else backticked(name)
