"""The columns that a formula mentions, which must be known before they are read."""

import unicodedata
from collections.abc import Callable, Collection, Iterable

from linbayes.core.wording import quoted, suggestion
from linbayes.design.literals import CONSTANTS, list_items, long_digits
from linbayes.language.groups import FACTOR_FUNCTIONS
from linbayes.language.habits import prefix_advice
from linbayes.language.names import in_any_case
from linbayes.language.tokens import spelled
from linbayes.language.tree import (
    Call,
    Infix,
    Name,
    Node,
    Text,
    walk,
)

MATCHES = (("==",), ("!=",), ("%in%",))
_SETTINGS = ("reference", "ref", "levels", "labels", "raw", "center", "scale", "na.rm", "match_case")


def respelling(names: Collection[str]) -> Callable[[str], str]:
    """A function from a typed name to the column that it means in any letter case. Constants such as T stay."""
    return lambda typed: typed if typed in CONSTANTS else in_any_case(typed, names) or typed


def columns_in(nodes: Iterable[Node], names: Collection[str], title: str) -> list[str]:
    """The columns that the trees name, which must be among `names`."""
    found: dict[str, None] = {}
    waiting = list(nodes)[::-1]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Name):
            if node.name in names:
                found[node.name] = None
            elif node.name not in CONSTANTS:
                raise node.span.error(
                    f"There is no column {quoted(node.name)} in {title}. {_advice(node, names)}"
                )
        elif isinstance(node, Call):
            waiting += [value for keyword, value in node.keywords if keyword not in _SETTINGS][::-1]
            waiting += node.arguments[: 1 if node.function in FACTOR_FUNCTIONS else None][::-1]
        else:
            waiting += node.children[::-1]
    return list(found)


def _advice(node: Name, names: Collection[str]) -> str:
    source, start, end = node.span
    for name in names:
        offset = name.find(node.name)
        if offset >= 0 and source.startswith(name, max(0, start - offset)):
            return f"Put the name {quoted(name)} in backticks."
    stem = node.name.rstrip("²³")
    if stem != node.name and in_any_case(stem, names):
        return f"Write a power as I({spelled(stem)}^{unicodedata.normalize('NFKC', node.name[len(stem) :])})."
    if (prefixed := prefix_advice(node.name)) and in_any_case(prefixed[0], names):
        return prefixed[1]
    if source[:start].rstrip().endswith(("==", "!=")) and source[end - 1] != "`":
        return f'If it is a value, put it in quotes: "{node.brief}".'
    return suggestion(node.name, names)


def compared_as_codes(nodes: Iterable[Node]) -> set[str]:
    """The columns that are matched against what a float would blur: a long whole number, "1.10" or a column."""
    found = set()
    for node in (part for whole in nodes for part in walk(whole)):
        if isinstance(node, Infix) and node.operators in MATCHES:
            items = [item for side in node.operands for item in list_items(side)]
            are_columns = all(isinstance(item, Name) and item.name not in CONSTANTS for item in items)
            quoted_numbers = (i for i in items if isinstance(i, Text) and i.value.replace(".", "").isdigit())
            if any(quoted_numbers) or any(map(long_digits, items)) or are_columns:
                found |= {item.name for item in items if isinstance(item, Name)}
    return found
