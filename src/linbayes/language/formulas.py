"""A formula as a response, terms and offsets, by the rules of Wilkinson and Rogers (1973) as R has them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import TypeGuard

from linbayes.core import limits
from linbayes.core.errors import FormulaError, LimitError
from linbayes.core.wording import quoted
from linbayes.language.arithmetic import match_arguments
from linbayes.language.groups import GroupingNodes, absorbed_groupings, nested_groupings
from linbayes.language.habits import FOREIGN_FUNCTIONS, NO_INSTRUMENTS, other_notation
from linbayes.language.parser import parse
from linbayes.language.tokens import spelled
from linbayes.language.tree import Call, Dot, Infix, Name, Node, Number, Span, Unary, bare, walk

# Terms in order and without repeats. Each is a set of variables, held as the bits of an integer.
_Terms = dict[int, None]
_MOST_PRODUCTS = 300 * limits.DESIGN_COLUMNS
_TERM_OPERATORS = ("+", "-", "*", "/", ":", "%in%")
_EXAMPLE = 'A formula has the response, one ~ and the covariates, as in "y ~ x + z".'


@dataclass(frozen=True)
class Formula:
    """A formula with its operators worked out."""

    response: Node
    variables: tuple[Node, ...]
    """The columns and expressions that stand on the right, removed ones too, in order of first mention."""
    terms: tuple[tuple[int, ...], ...]
    """For each term, in R's order, the variables that it multiplies."""
    has_intercept: bool
    offsets: tuple[Node, ...]
    unnamed: frozenset[int]
    """The variables that only `.` brought in."""
    absorbed: tuple[GroupingNodes, ...] = ()
    group_effects: tuple["GroupEffects", ...] = ()


@dataclass(frozen=True)
class GroupEffects:
    """A term such as `(x | g)`. `effects` is what stands before the bar."""

    key: str
    effects: Formula
    grouping: GroupingNodes
    correlated: bool


def parse_formula(text: str, columns: Iterable[str] = (), respell: Callable[[str], str] = str) -> Formula:
    """Expand a formula. `.` stands for those of `columns` that neither the response nor a grouping uses."""
    if isinstance(text, str) and text.lstrip()[:1] in ("", "~"):
        raise FormulaError(f"The formula {quoted(text)} has no response. {_EXAMPLE}")
    try:
        tree = parse(text, respell=respell)
    except FormulaError as error:
        raise other_notation(str(text)) or error from None
    is_foreign = any(isinstance(node, Call) and node.function in FOREIGN_FUNCTIONS for node in walk(tree))
    if (is_foreign or text.count("~") > 1) and (advice := other_notation(text)):
        raise advice
    if not isinstance(tree, Infix) or tree.operators != ("~",):
        raise tree.span.error(_EXAMPLE)
    response, right = tree.operands
    taken, absorbed = [response], []
    if _is_bar(right):
        if len(right.operands) > 2:
            raise right.operands[2].span.error(
                f"{NO_INSTRUMENTS} Clusters are given with --cluster (cluster=)."
            )
        right, factors = right.operands
        taken.append(factors)
        absorbed = absorbed_groupings(factors)
    group_terms = _group_terms(right)
    taken += [term.operands[-1] for term in group_terms]
    used = {node.name for whole in taken for node in walk(whole) if isinstance(node, Name)}
    free = [name for name in columns if name not in used]
    group_effects = {each.key: each for term in group_terms for each in _group_effects(term, response, free)}
    formula = _expand(response, right, free, group_terms)
    alone = [formula.variables[term[0]] for term in formula.terms if len(term) == 1]
    for node in (each.parts[0] for each in absorbed if len(each.parts) == 1 and each.parts[0] in alone):
        raise node.span.error(f"{node.brief} stands on both sides of the bar. {NO_INSTRUMENTS}")
    return replace(
        formula,
        absorbed=tuple({frozenset(each.parts): each for each in absorbed}.values()),
        group_effects=tuple(group_effects.values()),
    )


def _is_bar(node: Node) -> TypeGuard[Infix]:
    return isinstance(node, Infix) and node.operators[0] == "|"


def _group_terms(node: Node) -> list[Infix]:
    """The terms such as `(1 | g)` that are added at the top level."""
    node = bare(node)
    if isinstance(node, Infix) and node.operators[0] in "+-":
        added = [node.operands[0], *(operand for operator, operand in node.rest() if operator == "+")]
        return [term for operand in added for term in _group_terms(operand)]
    return [node] if _is_bar(node) else []


def _group_effects(term: Infix, response: Node, columns: Sequence[str]) -> list[GroupEffects]:
    if len(term.operands) > 2:
        raise term.span.error("A group term has one bar, as in (x | g). A logical 'or' goes inside I().")
    left, right = term.operands
    effects = _expand(response, left, columns)
    if effects.offsets or not (effects.terms or effects.has_intercept):
        raise left.span.error("The effects that vary by group should stand here, as in (1 | g) or (x | g).")
    bar = "||" if "||" in term.span.source[left.span.end : right.span.start] else "|"
    return [
        GroupEffects(f"({left.span.text} {bar} {grouping.name})", effects, grouping, bar == "|")
        for grouping in nested_groupings(right)
    ]


def _expand(response: Node, right: Node, columns: Sequence[str], group_terms: Sequence[Node] = ()) -> Formula:
    expansion = _Expansion(columns, group_terms)
    terms = sorted(expansion.terms(right, True), key=int.bit_count)
    place = expansion.variables.get(bare(response))
    if place is not None and 1 << place in terms:
        raise right.span.error(f"The response {quoted(response.brief)} cannot be a covariate too.")
    return Formula(
        response,
        tuple(expansion.variables),
        tuple(map(_members, terms)),
        expansion.has_intercept,
        tuple(expansion.offsets),
        frozenset(range(len(expansion.variables))) - expansion.named,
    )


def _members(term: int) -> tuple[int, ...]:
    members = []
    while term:
        members.append(term.bit_length() - 1)
        term ^= 1 << members[-1]
    return tuple(members[::-1])


class _Expansion:
    def __init__(self, columns: Sequence[str], group_terms: Sequence[Node]) -> None:
        self.group_terms = group_terms
        self.columns = columns
        self.variables: dict[Node, int] = {}
        self.named: set[int] = set()
        self.offsets: dict[Node, None] = {}
        self.has_intercept = True
        self.dot_terms: _Terms = {}
        self.work = 0

    def terms(self, node: Node, adding: bool) -> _Terms:
        """The terms of a node. `adding` is false under a minus, where 1 removes the intercept."""
        match node:
            case Name():
                pass
            case Dot():
                return self._dot()
            case Number(value=value) if value in (0, 1):
                self.has_intercept = bool(value) == adding
                return {}
            case Number():
                raise node.span.error(
                    f"The number {node.brief} cannot be a term. Arithmetic goes inside I(), as in I(x - 2); "
                    "a column named by a number goes in backticks."
                )
            case Call(function="("):
                return self.terms(node.arguments[0], adding)
            case Call(function="offset"):
                offset = match_arguments(node, ("x",), 1)["x"]
                if not adding:
                    raise node.span.error(f"An offset is always added. Write + offset(-({offset.brief})).")
                self.offsets[offset] = None
                return {}
            case Call(function="s") if by := dict(node.keywords).get("by"):
                places = self._place(node), self._place(bare(by))
                self.named.update(places)
                return {1 << places[0] | 1 << places[1]: None}
            case Unary(operator="+"):
                return self.terms(node.operand, adding)
            case Unary(operator="-"):
                self.terms(node.operand, not adding)
                return {}
            case Infix(operators=("+" | "-", *_)):
                return self._sum(node, adding)
            case Infix(operators=("^",)):
                return self._power(node, adding)
            case Infix(operators=("|", *_)):
                if any(node is term for term in self.group_terms):
                    return {}
                raise node.span.error(
                    "A group term can only be added, as in y ~ x + (1 | g). A logical 'or' goes inside I()."
                )
            case Infix() if all(operator in _TERM_OPERATORS for operator in node.operators):
                return self._product(node, adding)
            case Infix() | Unary() if _swallows_terms(node):
                raise node.span.error(
                    "This would all be read as one condition. Put the condition inside I(), as in I(x > 3)."
                )
        place = self._place(node)
        self.named.add(place)
        return {1 << place: None}

    def _place(self, variable: Node) -> int:
        return self.variables.setdefault(variable, len(self.variables))

    def _dot(self) -> _Terms:
        if not self.dot_terms:
            limits.require_within(len(self.columns), limits.DESIGN_COLUMNS, "The number of columns in '.'")
            for name in self.columns:
                text = spelled(name)
                self.dot_terms[1 << self._place(Name(Span(text, 0, len(text)), name))] = None
        self._spend(len(self.dot_terms))
        return dict(self.dot_terms)

    def _sum(self, node: Infix, adding: bool) -> _Terms:
        terms = self.terms(node.operands[0], adding)
        for operator, operand in node.rest():
            if operator == "+":
                terms.update(self.terms(operand, adding))
                _require_few(terms)
            else:
                for term in self.terms(operand, not adding):
                    terms.pop(term, None)
        return terms

    def _product(self, node: Infix, adding: bool) -> _Terms:
        left = self._factor(node.operands[0], node, adding)
        for operator, operand in node.rest():
            right = self._factor(operand, node, adding)
            if operator in (":", "*") and operand == node.operands[0] and len(right) == 1:
                raise _not_arithmetic(node, f"{operand.brief}^2")
            if operator == ":":
                left = self._cross(left, right)
            elif operator == "*":
                left = left | right | self._cross(left, right)
            elif operator == "/":
                left = left | self._cross([reduce(or_, left)], right)
            else:
                left = self._cross(left, [reduce(or_, right)])
            self._spend(len(left))
            _require_few(left)
        return left

    def _power(self, node: Infix, adding: bool) -> _Terms:
        base, exponent = node.operands[0], bare(node.operands[1])
        terms = single = self._factor(base, node, adding)
        is_order = isinstance(exponent, Number) and exponent.value >= 1 and exponent.value.is_integer()
        if not is_order or (len(single) == 1 and not any(isinstance(part, Dot) for part in walk(base))):
            raise _not_arithmetic(node, node.brief)
        assert isinstance(exponent, Number)
        for _ in range(min(int(exponent.value), len(single)) - 1):
            terms = self._cross(single, terms)
        return terms

    def _factor(self, operand: Node, whole: Infix, adding: bool) -> _Terms:
        """The terms of one side of an interaction."""
        inner = bare(operand)
        if any(isinstance(part, Call) and part.function == "offset" for part in walk(inner)):
            raise operand.span.error("An offset cannot be part of an interaction. Add it by itself.")
        is_value = isinstance(inner, Number) or (isinstance(inner, Call) and inner.function == "c")
        terms = {} if is_value else self.terms(inner, adding)
        if not terms:
            raise _not_arithmetic(whole, whole.brief)
        return terms

    def _cross(self, left: _Terms | Sequence[int], right: _Terms | Sequence[int]) -> _Terms:
        terms: _Terms = {}
        for first in left:
            self._spend(len(right))
            terms.update(dict.fromkeys([first | second for second in right]))
            _require_few(terms)
        return terms

    def _spend(self, products: int) -> None:
        # Products of many variables cost more, and repeats would let a short formula run for minutes.
        self.work += products * (1 + len(self.variables) // 200)
        if self.work > _MOST_PRODUCTS:
            raise LimitError(
                "The formula has too many products of terms to work out. Use fewer interactions."
            )


def _swallows_terms(node: Node) -> bool:
    """Whether a condition without parentheses took in its neighbours, as in `y ~ a + x > 3`."""
    return any(
        isinstance(child, Infix) and (child.operators[0] in ("+", "-") or _swallows_terms(child))
        for child in node.children
    ) and not node.span.source[: node.span.start].rstrip().endswith("(")


def _not_arithmetic(node: Node, meant: str) -> FormulaError:
    return node.span.error(
        f"In a formula, {node.brief} is not arithmetic: the operators there combine terms. Write I({meant})."
    )


def _require_few(terms: _Terms) -> None:
    if len(terms) > limits.DESIGN_COLUMNS:
        raise LimitError(
            f"The formula has more than {limits.DESIGN_COLUMNS:,} terms, which is the limit on design "
            "columns. Use fewer columns or a lower order of interaction."
        )
