"""Derived quantities: expressions in the parameters, such as `exp(NatTeam) - 1` or `Age > 0`."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import FormulaError
from linbayes.core.wording import quoted, suggestion
from linbayes.language.arithmetic import (
    BINARY,
    FUNCTIONS,
    UNARY,
    apply_infix,
    function_arguments,
    unknown_function,
)
from linbayes.language.names import NameFinder, resolve_name
from linbayes.language.parser import COMPARISONS, parse
from linbayes.language.tokens import BACKTICKED, unquoted
from linbayes.language.tree import Call, Infix, Name, Node, Number, Unary, bare, walk

__all__ = ["Linear", "Quantity", "constant_value", "parse_quantity", "resolve_name", "split_name"]

_NAMED = re.compile(rf"\s*({BACKTICKED}|[^\s=<>!(\[`][^=<>!(\[`]*+)\s*=(?!=)(.*)", re.DOTALL)
# Operations whose result can take one value with a probability above 0.
_STEPWISE = (*COMPARISONS, "&", "|", "!", "%/%", "sign", "round", "floor", "ceiling", "pmin", "pmax")


@dataclass(frozen=True)
class Linear:
    """The sum of the named parameters times their weights, plus the constant."""

    weights: dict[str, float]
    constant: float


@dataclass(frozen=True)
class Quantity:
    """A function of the parameters."""

    text: str
    is_condition: bool
    linear: Linear | None
    """The quantity if it is linear; for one inequality between linear sides, what it says is above 0."""
    names: tuple[str, ...]
    """The parameters that `evaluate` looks up."""
    tree: Node

    def evaluate(self, lookup: Callable[[str], FloatArray]) -> FloatArray:
        """Its value at each draw, given the draws of a parameter by name. A condition gives 0 or 1."""
        draws = {name: lookup(name) for name in self.names}
        with np.errstate(all="ignore"):
            value = _value(self.tree, draws)
        return value + np.zeros(np.shape(next(iter(draws.values()), 0.0)))

    def in_combinations(self, names: Collection[str]) -> tuple["Quantity", dict[str, Linear]]:
        """The same with a new name for each largest part that is linear in `names`, and what those stand for."""
        found: dict[str, Linear] = {}
        with np.errstate(all="ignore"):
            tree = _with_combinations(self.tree, set(names), found)
        used = tuple(dict.fromkeys(node.name for node in walk(tree) if isinstance(node, Name)))
        return replace(self, tree=tree, names=used or self.names), found


def parse_quantity(text: str, names: Sequence[str], zeros: Collection[str] = ()) -> Quantity:
    """Read a quantity in the parameters `names`. `zeros` are reference levels, which equal 0."""
    if not isinstance(text, str):
        raise FormulaError(f"A derived quantity must be text, not {quoted(text)}.")
    limits.require_within(len(text), limits.EXPRESSION_CHARACTERS, "The number of characters in the quantity")
    # A dict, for its order and its quick look-up.
    known = dict.fromkeys([*names, *zeros, *(["sigma"] if "sigma2" in names else [])])
    tree = _checked(parse(text, NameFinder(text, known)), set(names), known)
    _refuse_equality(tree)
    used = tuple(dict.fromkeys(node.name for node in walk(tree) if isinstance(node, Name)))
    operator = _outer_operator(tree)
    is_condition = operator in (*COMPARISONS, "&", "|", "!")
    with np.errstate(all="ignore"):
        linear = _inequality(tree) if is_condition else _linear(tree)
    if linear is not None:
        linear = Linear({name: weight for name, weight in linear.weights.items() if weight}, linear.constant)
        finite = all(map(math.isfinite, [linear.constant, *linear.weights.values()]))
        if not finite or (is_condition and not linear.weights):
            linear = None
    # A constant still needs some parameter, to take the shape of its draws.
    return Quantity(text.strip(), is_condition, linear, used or tuple(names[:1]), tree)


def split_name(text: str, names: Collection[str]) -> tuple[str | None, str]:
    """The name and the expression of "gap = a - b". Text with no name, or whose = is a parameter's, is left whole."""
    named = _NAMED.fullmatch(text) if isinstance(text, str) else None
    if not named or any(name.startswith(f"{named[1].strip()}=") for name in names):
        return None, text
    name = unquoted(named[1]) if named[1].startswith("`") else named[1].strip()
    if name in names:
        raise FormulaError(
            f"{quoted(name)} is a parameter, so it cannot name a derived quantity. Choose another name or, for a "
            "condition, use < or >."
        )
    return name, named[2].strip()


def constant_value(node: Node) -> float:
    """The value of arithmetic on plain numbers, such as 10/3."""
    if isinstance(node, Number):
        return node.value
    if name := next((part for part in walk(node) if isinstance(part, Name) and part.name != "pi"), None):
        raise name.span.error(f"A number should stand here, not {quoted(name.brief)}.")
    with np.errstate(all="ignore"):
        return float(_value(_checked(node, (), ()), {}))


def _checked(node: Node, names: Collection[str], known: Collection[str]) -> Node:
    """The tree with only parameters for names and with arguments in order, or an error."""
    span = node.span
    match node:
        case Number():
            return node
        case Name(name=name):
            if name in names:
                return node
            if name == "sigma" and "sigma2" in names:
                return Call(span, "sqrt", (Name(span, "sigma2"),))
            if name in known or name == "pi":
                return Number(span, 0.0 if name in known else math.pi)
            raise span.error(f"There is no parameter {quoted(name)}. {suggestion(name, known)}")
        case Unary():
            return Unary(span, node.operator, _checked(node.operand, names, known))
        case Infix() if all(operator in BINARY for operator in node.operators):
            return Infix(span, node.operators, tuple(_checked(part, names, known) for part in node.operands))
        case Call(function="("):
            return _checked(bare(node), names, known)
        case Call(function=function) if function in FUNCTIONS:
            return Call(span, function, tuple(_checked(a, names, known) for a in function_arguments(node)))
        case Call(function=function) if not known or function not in ("I", "scale", "poly", "factor", "C"):
            raise unknown_function(node, FUNCTIONS)
    if not known:
        raise span.error(f"A number should stand here, not {quoted(node.brief)}.")
    raise span.error(f"There is no parameter {quoted(node.brief)}. {suggestion(node.brief, known)}")


def _refuse_equality(tree: Node) -> None:
    for node in walk(tree):
        if not isinstance(node, Infix) or node.operators[0] not in COMPARISONS:
            continue
        for left, (operator, right) in zip(node.operands, node.rest(), strict=False):
            sides = _variation(left), _variation(right)
            if operator in ("==", "!=") and "continuous" in sides and "stepwise" not in sides:
                subtracted = f"({right.brief})" if isinstance(right, Infix | Unary) else right.brief
                gap = left.brief if right.brief == "0" else f"{left.brief} - {subtracted}"
                raise node.span.error(
                    "In one model, a continuous quantity equals a value with probability 0 whatever the data, so this "
                    f'is no test. Ask for the direction, "{left.brief} > {right.brief}", or whether the '
                    f'difference is too small to matter, "abs({gap}) < 0.1", with a bound of your own. '
                    "The inclusion probabilities of select say whether a term belongs in the model."
                )


def _variation(node: Node) -> str:
    """Whether it is "constant", "stepwise" or "continuous" as a function of the parameters."""
    kinds = {"continuous"} if isinstance(node, Name) else set(map(_variation, node.children)) - {"constant"}
    if not kinds:
        return "constant"
    operation = node.function if isinstance(node, Call) else _outer_operator(node)
    return "stepwise" if operation in _STEPWISE or kinds == {"stepwise"} else "continuous"


def _value(node: Node, draws: dict[str, FloatArray]) -> Any:
    match node:
        case Number():
            return np.float64(node.value)
        case Name():
            return draws[node.name]
        case Unary():
            return UNARY[node.operator](_value(node.operand, draws))
        case Infix():
            return apply_infix(node.operators, (_value(operand, draws) for operand in node.operands))
    assert isinstance(node, Call)
    return FUNCTIONS[node.function][0](*(_value(argument, draws) for argument in node.arguments))


def _outer_operator(node: Node) -> str | None:
    if isinstance(node, Infix):
        return node.operators[0]
    return node.operator if isinstance(node, Unary) else None


def _inequality(node: Node) -> Linear | None:
    if not isinstance(node, Infix) or node.operators not in (("<",), ("<=",), (">",), (">=",)):
        return None
    sides = node.operands if node.operators[0][0] == ">" else node.operands[::-1]
    return _linear(Infix(node.span, ("-",), sides))


def _linear(node: Node) -> Linear | None:
    if isinstance(node, Name):
        return Linear({node.name: 1.0}, 0.0)
    parts = [part for child in node.children if (part := _linear(child)) is not None]
    if len(parts) < len(node.children):
        return None
    varying = [index for index, part in enumerate(parts) if part.weights]
    if not varying:
        return Linear({}, float(_value(node, {})))
    operator = _outer_operator(node)
    if operator in ("+", "-"):
        signs = ("+", *node.operators) if isinstance(node, Infix) else (operator,)
        return _combination([1.0 if sign == "+" else -1.0 for sign in signs], parts)
    if not isinstance(node, Infix) or operator not in ("*", "/"):
        return None
    if len(varying) > 1 or ("*", *node.operators)[varying[0]] == "/":
        return None
    factors = (1.0 if part.weights else part.constant for part in parts)
    return _combination([float(apply_infix(node.operators, factors))], [parts[varying[0]]])


def _with_combinations(node: Node, names: set[str], found: dict[str, Linear]) -> Node:
    linear = _linear(node)
    if linear and linear.weights and names.issuperset(linear.weights):
        # No parameter's name starts with a NUL.
        found[name := f"\0{len(found)}"] = linear
        return Name(node.span, name)
    parts = tuple(_with_combinations(child, names, found) for child in node.children)
    match node:
        case Unary():
            return Unary(node.span, node.operator, parts[0])
        case Infix():
            return Infix(node.span, node.operators, parts)
        case Call():
            return Call(node.span, node.function, parts)
    return node


def _combination(multiples: list[float], parts: list[Linear]) -> Linear:
    weights: dict[str, float] = {}
    constant = 0.0
    for multiple, part in zip(multiples, parts, strict=True):
        constant += multiple * part.constant
        for name, weight in part.weights.items():
            weights[name] = weights.get(name, 0.0) + multiple * weight
    return Linear(weights, constant)
