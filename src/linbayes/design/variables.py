"""The variables that terms multiply: numbers, bases of several columns, and factors."""

from typing import NamedTuple

from linbayes.design.bases import BASES, bind_basis
from linbayes.design.binding import Schema, bind
from linbayes.design.literals import flag, list_items, texts_in, whole_range
from linbayes.design.steps import SUMMARIES, Step
from linbayes.language.arithmetic import match_arguments
from linbayes.language.groups import FACTOR_FUNCTIONS
from linbayes.language.tree import Call, Name, Node, bare

_FACTOR_SETTINGS = ("x", "reference", "labels", "ref", "levels", "match_case")


class Variable(NamedTuple):
    """`label` is what coefficients are named after, and `text` is the variable as typed."""

    label: str
    text: str
    step: Step
    is_factor: bool = False
    references: tuple[tuple[Node, bool], ...] = ()
    """Each level to move to the front in turn, and whether a number there is a position, as in relevel()."""
    listed_levels: tuple[Node, ...] = ()
    level_labels: tuple[str, ...] = ()
    """The names that `labels=` gives the listed levels, or else the sorted ones."""
    match_case: bool = False
    unnamed: bool = False
    """Whether only `.` brought it in."""

    @property
    def is_basis(self) -> bool:
        """Whether it is a polynomial or a spline."""
        return self.step.operation in BASES

    @property
    def is_smooth(self) -> bool:
        """Whether it is a call of s()."""
        return self.step.operation == "s"

    @property
    def factor_parts(self) -> list[Step]:
        """The step of a factor, and those of the factors that interaction() or addNA() make it of."""
        parts = [self.step]
        for part in parts:
            parts += part.operands if part.operation in ("interaction", "addNA") else ()
        return parts

    @property
    def is_plain_condition(self) -> bool:
        """Whether its levels are FALSE and TRUE whatever the data, as they are in R."""
        return self.step.kind == "boolean" and not (
            self.references or self.listed_levels or self.level_labels
        )


def factor_column(node: Node) -> str | None:
    """The column that a variable such as factor(x) asks for as categories."""
    inner = node
    while isinstance(inner, Call) and inner.function in FACTOR_FUNCTIONS and inner.arguments:
        inner = bare(inner.arguments[0])
    return inner.name if isinstance(inner, Name) and inner is not node else None


def bind_variable(node: Node, columns: Schema, unnamed: bool) -> Variable:
    """Check one variable of a formula."""
    text = node.span.text
    if isinstance(node, Call) and node.function in FACTOR_FUNCTIONS:
        variable = _factor(node, columns)
    elif basis := bind_basis(node, columns):
        variable = Variable(f"s({basis.operands[0].text})" if basis.operation == "s" else text, text, basis)
    else:
        step = bind(node, columns)
        label = node.name if isinstance(node, Name) else text
        variable = Variable(label, text, step, step.kind in ("text", "boolean"), unnamed=unnamed)
    if variable.step.operation != "column" and not variable.step.columns(SUMMARIES):
        raise node.span.error(
            f"{node.brief} is the same in every row, so it cannot be a covariate. "
            "Arithmetic goes inside I(), and a column's name in backticks, not quotes."
        )
    return variable


def _factor(node: Call, columns: Schema) -> Variable:
    given = match_arguments(node, _FACTOR_SETTINGS, 1)
    text, inner = node.span.text, bare(given["x"])
    if isinstance(inner, Call) and inner.function in FACTOR_FUNCTIONS:
        variable = _factor(inner, columns)
    else:
        variable = Variable(text, text, bind(inner, columns), True)
    reference, levels = given.get("reference") or given.get("ref"), given.get("levels")
    if reference and (whole_range(reference) or list_items(reference) != [bare(reference)]):  # R's `levels`.
        reference, levels = None, reference
    elif isinstance(reference, Call) and reference.function == "Treatment":
        reference = match_arguments(reference, ("reference",), 0).get("reference")
    elif isinstance(reference, Name) and reference.name.startswith(("contr.", "Sum", "Helmert", "Poly")):
        raise reference.span.error('Only treatment contrasts are supported: factor(x, reference="A").')
    labels = texts_in(given["labels"]) if "labels" in given else variable.level_labels
    if len(set(labels)) < len(labels):
        raise node.span.error(
            'The labels must differ. To merge levels, write ifelse(x %in% c(1, 2), "a", "b").'
        )
    return variable._replace(
        level_labels=labels,
        label=factor_column(node) or text,
        text=text,
        references=(*variable.references, *([(reference, node.function == "relevel")] if reference else [])),
        listed_levels=tuple(list_items(levels)) if levels else variable.listed_levels,
        match_case=variable.match_case or flag(given.get("match_case")),
    )
