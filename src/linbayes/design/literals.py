"""The values that are typed in a formula as settings: TRUE, 3, "North" or c(1, 2)."""

import math

from linbayes.core import limits
from linbayes.design.labels import TRUTH, number_name
from linbayes.design.steps import SUMMARIES
from linbayes.language.quantities import constant_value
from linbayes.language.tree import (
    Call,
    Infix,
    Name,
    Node,
    Number,
    Text,
    Unary,
    bare,
)
from linbayes.tables.batch import Kind

CONSTANTS: dict[str, tuple[Kind, float]] = {
    **dict.fromkeys(("TRUE", "True", "true", "T"), ("boolean", 1.0)),
    **dict.fromkeys(("FALSE", "False", "false", "F"), ("boolean", 0.0)),
    "NA": ("number", math.nan),
    "Inf": ("number", math.inf),
    "pi": ("number", math.pi),
}


def literal(node: Node) -> bool | float | str:
    """The value of a setting such as TRUE, 3 or "North"."""
    node = bare(node)
    if isinstance(node, Text):
        return node.value
    if isinstance(node, Name):
        kind, value = CONSTANTS.get(node.name, ("text", 0))
        return bool(value) if kind == "boolean" else node.typed
    return long_digits(node) or constant_value(node)


def flag(node: Node | None) -> bool:
    """The value of a setting that is TRUE or FALSE, and FALSE if it is not given."""
    if node is not None and (value := literal(node)) != 0:
        if value != 1:
            raise node.span.error("This setting must be TRUE or FALSE.")
        return True
    return False


def whole_number(node: Node | None, default: int, what: str, least: int, most: int) -> int:
    """The value of a setting such as a degree."""
    if node is None:
        return default
    value = literal(node)
    if not isinstance(value, float) or not value.is_integer() or value < least:
        raise node.span.error(f"{what} must be a whole number of at least {least}.")
    limits.require_within(int(min(value, 1e18)), most, what)
    return int(value)


def texts_in(node: Node) -> tuple[str, ...]:
    """The items of a list of labels, as text."""
    texts: list[str] = []
    for item in list_items(node):
        if not isinstance(item, Name | Text):
            texts += map(number_name, numbers_in(item))
        else:
            texts.append(TRUTH[value] if isinstance(value := literal(item), bool) else str(value))
    return tuple(texts)


def numbers_in(node: Node) -> tuple[float, ...]:
    """The numbers of a list such as c(-Inf, 1:3, 10)."""
    numbers: list[float] = []
    for item in list_items(node):
        if ends := whole_range(item):
            first, last = map(int, ends)
            limits.require_within(abs(last - first), limits.FACTOR_LEVELS, "The length of the range")
            numbers += range(first, last + 1) or range(first, last - 1, -1)
        elif isinstance(item, Call) and (
            item.function in ("seq", "range", "median") or item.function in SUMMARIES
        ):
            raise item.span.error("Type the numbers themselves here, as in c(10, 20).")
        else:
            text = item.span.text.replace(" ", "")
            numbers.append(float(text) if text in ("Inf", "-Inf") else constant_value(item))
    if not numbers or any(map(math.isnan, numbers)):
        raise node.span.error("Numbers should stand here, as in c(10, 20).")
    return tuple(map(float, numbers))


def list_items(node: Node) -> list[Node]:
    """The items of c(...), [...] or a single value."""
    node = bare(node)
    if isinstance(node, Call) and node.function == "c" and not node.keywords:
        return [item for argument in node.arguments for item in list_items(argument)]
    return [node]


def whole_range(node: Node) -> tuple[float, float] | None:
    """The first and last of a range such as 1:5, if the node is one."""
    if not isinstance(node, Infix) or node.operators != (":",):
        return None
    first, last = map(constant_value, node.operands)
    if not (first.is_integer() and last.is_integer()):
        raise node.span.error("A range runs between whole numbers, as 1:5 does.")
    return first, last


def long_digits(node: Node) -> str:
    """The digits of a whole number that is too long for a float, with its sign. Otherwise empty."""
    if isinstance(node, Unary) and node.operator == "-" and (digits := long_digits(node.operand)):
        return "-" + digits
    return node.digits if isinstance(node, Number) else ""
