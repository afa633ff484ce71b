"""The one grammar of formulas, subsets, priors and derived quantities, with R's precedence.

It is parsed by precedence climbing (Pratt, 1973). Nothing that the user types is ever executed.
"""

from collections.abc import Callable

from linbayes.core import limits
from linbayes.core.errors import FormulaError
from linbayes.core.wording import quoted
from linbayes.language.tokens import KnownName, Token, tokenize
from linbayes.language.tree import EXACT_INTEGERS, Call, Dot, Infix, Name, Node, Number, Span, Text, Unary

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_NOT, _SIGN, _POWER = 4, 10, 11
_PRECEDENCE = {
    "~": 1,
    "|": 2,
    "&": 3,
    **dict.fromkeys(COMPARISONS, 5),
    **dict.fromkeys(("+", "-"), 6),
    **dict.fromkeys(("*", "/"), 7),
    **dict.fromkeys(("%in%", "%%", "%/%"), 8),
    ":": 9,
    "^": _POWER,
}
_MODULES = ("np", "numpy", "math")
_R_NAMES = {
    "maximum": "pmax",
    "minimum": "pmin",
    "ceil": "ceiling",
    "absolute": "abs",
    "where": "ifelse",
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
"""For NumPy's functions that R has under another name."""


def parse(
    source: str,
    known: KnownName | None = None,
    longest: int = limits.EXPRESSION_CHARACTERS,
    respell: Callable[[str], str] = str,
) -> Node:
    """The tree of a whole text. `respell` takes a name as typed to the column that it means."""
    if not isinstance(source, str):
        raise FormulaError(f"A formula or expression must be text, not {quoted(source)}.")
    limits.require_within(len(source), longest, "The number of characters in the expression")
    parser = _Parser(source, tokenize(source, known), respell)
    tree = parser.expression(0)
    parser.close(None, "end")
    if len(parser.tokens) > limits.EXPRESSION_NESTING:
        depth, layer = 0, [tree]
        while layer := [child for node in layer for child in node.children]:
            depth += 1
        _require_shallow(depth)
    return tree


def _require_shallow(depth: int) -> None:
    limits.require_within(depth, limits.EXPRESSION_NESTING, "The depth of nesting in the expression")


class _Parser:
    def __init__(self, source: str, tokens: list[Token], respell: Callable[[str], str]) -> None:
        self.respell = respell
        self.source = source
        self.tokens = tokens
        self.at = 0
        self.depth = 0

    def expression(self, above: int) -> Node:
        """The longest expression whose operators all bind more tightly than `above`."""
        if self.depth > limits.EXPRESSION_NESTING:
            _require_shallow(self.depth)
        self.depth += 1
        start = self.tokens[self.at].start
        node = self._operand()
        while (level := _PRECEDENCE.get(self.tokens[self.at].kind, 0)) > above:
            operators, operands = [], [node]
            while _PRECEDENCE.get(operator := self.tokens[self.at].kind) == level:
                self.at += 1
                operators.append(operator)
                # Powers alone group to the right.
                operands.append(self.expression(_SIGN if level == _POWER else level))
            node = Infix(self._span_from(start), tuple(operators), tuple(operands))
        self.depth -= 1
        return node

    def close(self, opening: Token | None, closing: str) -> None:
        """Take the token that must come next, or say what is wrong with the one that does."""
        token = self.tokens[self.at]
        if token.kind == closing:
            self.at += 1
            return
        if opening and token.kind == "end":
            raise self._error(opening, f"This '{opening.kind}' is never closed.")
        if token.kind in ("name", "backticked", "number", "text", "(", "!"):
            message = "An operator is missing before this. A name with spaces or signs goes in backticks."
        elif token.kind == "=":
            message = "Write == to compare two values, and ~ between a response and its covariates."
        elif token.kind in (")", "]"):
            message = f"This '{token.kind}' closes nothing."
        elif token.kind == ",":
            message = "A comma cannot stand here. Decimals are written with a point, and terms joined with +."
        else:
            message = f"'{token.value}' cannot stand here. A name with such a character goes in backticks."
        raise self._error(token, message)

    def _operand(self) -> Node:
        token = self.tokens[self.at]
        kind, value, start, end = token
        self.at += 1
        if kind == "name" and self.tokens[self.at].kind == "(":
            self.at += 1
            module, _, function = value.partition(".")
            function = function if function and module in _MODULES else value
            return self._call(_R_NAMES.get(function, function), start, ")")
        span = Span(self.source, start, end)
        if kind in ("name", "backticked"):
            return Dot(span) if (kind, value) == ("name", ".") else Name(span, self.respell(value))
        if kind == "number":
            is_long = value.isdigit() and float(value) >= EXACT_INTEGERS
            return Number(span, float(value), value.lstrip("0") if is_long else "")
        if kind == "text":
            return Text(span, value)
        if kind in ("-", "+", "!"):
            operand = self.expression(_NOT if kind == "!" else _SIGN)
            return Unary(self._span_from(start), kind, operand)
        if kind == "[":
            return self._call("c", start, "]")
        if kind == "(":
            inner = self.expression(0)
            self.close(token, ")")
            return Call(self._span_from(start), "(", (inner,))
        if kind == "end":
            raise span.error("The text ends too soon: a name or a number should follow.")
        raise span.error(f"A name or a number should stand before '{value}'.")

    def _call(self, function: str, start: int, closing: str) -> Call:
        opening = self.tokens[self.at - 1]
        arguments: list[Node] = []
        keywords: dict[str, Node] = {}
        while (token := self.tokens[self.at]).kind not in (closing, "end"):
            if token.kind == "name" and self.tokens[self.at + 1].kind == "=":
                if token.value in keywords:
                    raise self._error(token, f"{quoted(token.value)} is given twice.")
                self.at += 2
                keywords[token.value] = self.expression(0)
            else:
                arguments.append(self.expression(0))
            if self.tokens[self.at].kind != ",":
                break
            self.at += 1
        self.close(opening, closing)
        return Call(self._span_from(start), function, tuple(arguments), tuple(keywords.items()))

    def _span_from(self, start: int) -> Span:
        return Span(self.source, start, self.tokens[self.at - 1].end)

    def _error(self, token: Token, message: str) -> FormulaError:
        return Span(self.source, token.start, token.end).error(message)
