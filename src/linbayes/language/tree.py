"""The trees that the parser makes. Two trees are equal whatever the spacing of their texts."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from linbayes.core.errors import FormulaError
from linbayes.core.wording import printable

EXACT_INTEGERS = 2**53
"""From here on, a float stands for several whole numbers."""
_CONTEXT = 40
_LINE_BREAK = re.compile(r"\s{2,}|[^\S ]")


class Span(NamedTuple):
    """A stretch of the text that the user typed."""

    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        """The stretch as typed, on one line."""
        text = self.source[self.start : self.end]
        return text if text.isprintable() else _LINE_BREAK.sub(" ", text)

    def error(self, message: str) -> FormulaError:
        """The message, above the text with carets under this stretch."""
        first = max(0, self.start - _CONTEXT)
        end = min(self.end, self.start + _CONTEXT)
        last = max(end + _CONTEXT // 3, first + 2 * _CONTEXT)
        before = ("..." if first else "") + _shown(self.source[first : self.start])
        marked = _shown(self.source[self.start : end])
        after = _shown(self.source[end:last]) + ("..." if last < len(self.source) else "")
        carets = " " * _width(before) + "^" * max(1, _width(marked))
        return FormulaError(f"{printable(message)}\n  {before}{marked}{after}\n  {carets}")


def _shown(text: str) -> str:
    return printable(re.sub(r"\s", " ", text))


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


@dataclass(frozen=True, slots=True)
class Node:
    """A piece of an expression."""

    span: Span = field(compare=False, repr=False)

    @property
    def children(self) -> tuple["Node", ...]:
        """The pieces that it is made of."""
        return ()

    @property
    def brief(self) -> str:
        """Its text, cut short for a message."""
        text = self.span.text
        return printable(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True, slots=True)
class Number(Node):
    """A number without a sign."""

    value: float
    digits: str = ""
    """As typed, if it is a whole number too long for a float."""


@dataclass(frozen=True, slots=True)
class Text(Node):
    """Text in quotes."""

    value: str


@dataclass(frozen=True, slots=True)
class Name(Node):
    """A column or parameter, without its backticks."""

    name: str

    @property
    def typed(self) -> str:
        """The name in the letter case that it was typed in, which may not be the column's."""
        return self.name if self.name in self.span.text else self.span.text.strip("`")


@dataclass(frozen=True, slots=True)
class Dot(Node):
    """A formula's `.`, for all other columns."""


@dataclass(frozen=True, slots=True)
class Call(Node):
    """A function and its arguments. A list in square brackets is a call of `c`, and parentheses of `(`."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *(value for _, value in self.keywords))


@dataclass(frozen=True, slots=True)
class Unary(Node):
    """`-x`, `+x` or `!x`."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True, slots=True)
class Infix(Node):
    """Operands joined by operators of one precedence. It is flat, so that a long sum is not a deep tree."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    def rest(self) -> Iterator[tuple[str, Node]]:
        """Each operand after the first, with the operator before it."""
        return zip(self.operators, self.operands[1:], strict=True)


def bare(node: Node) -> Node:
    """The node without parentheses around it."""
    while isinstance(node, Call) and node.function == "(":
        node = node.arguments[0]
    return node


def walk(node: Node) -> Iterator[Node]:
    """The node and all within it, from left to right."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(node.children[::-1])
