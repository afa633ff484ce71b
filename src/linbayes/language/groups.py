"""What stands after a bar: the groupings of `y ~ x | firm + state^year` and of `(1 | school/class)`."""

from typing import NamedTuple

from linbayes.language.tree import Call, Dot, Infix, Name, Node, Number, Text, Unary, bare

FACTOR_FUNCTIONS = ("factor", "C", "as.factor", "relevel")


class GroupingNodes(NamedTuple):
    """The columns or expressions whose combinations make the groups."""

    name: str
    parts: tuple[Node, ...]


def absorbed_groupings(node: Node) -> list[GroupingNodes]:
    """The factors of `firm + state^year`."""
    node = bare(node)
    if isinstance(node, Infix) and set(node.operators) == {"+"}:
        return [grouping for operand in node.operands for grouping in absorbed_groupings(operand)]
    return [] if isinstance(node, Number) and node.value == 0 else nested_groupings(node)


def nested_groupings(node: Node) -> list[GroupingNodes]:
    """`a/b/c` is a, a:b and a:b:c."""
    node = bare(node)
    if not isinstance(node, Infix) or set(node.operators) != {"/"}:
        return [one_grouping(node)]
    groupings = nested_groupings(node.operands[0])
    for name, parts in map(one_grouping, node.operands[1:]):
        groupings.append(GroupingNodes(f"{groupings[-1].name}:{name}", groupings[-1].parts + parts))
    return groupings


def one_grouping(node: Node) -> GroupingNodes:
    """A column, an expression, or several of them joined by `^` or `:`."""
    match node := bare(node):
        case Call(arguments=(inner,), keywords=()) if node.function in FACTOR_FUNCTIONS:
            return one_grouping(inner)
        case Infix(operators=("^" | ":" as operator, *_)):
            names, parts = zip(*map(one_grouping, node.operands), strict=True)
            return GroupingNodes(operator.join(names), sum(parts, ()))
        case Infix() | Unary() | Number() | Text() | Dot():
            raise node.span.error(
                "A column of groups should stand here, or a combination such as state:year. Several are "
                "written y ~ x | a + b to absorb them, and (1 | a) + (1 | b) for group effects."
            )
    return GroupingNodes(node.name if isinstance(node, Name) else node.span.text, (node,))
