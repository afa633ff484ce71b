"""The variables that terms multiply: numbers, polynomials and factors."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from linbayes.core import limits
from linbayes.core.errors import DataError
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.design.binding import (
    FACTOR_FUNCTIONS,
    Columns,
    bind,
    bind_number,
    flag,
    info_of,
    list_items,
    literal,
)
from linbayes.design.labels import TRUTH, in_order, number_name, value_names
from linbayes.design.steps import SUMMARIES, Step
from linbayes.language.arithmetic import match_arguments
from linbayes.language.tokens import spelled
from linbayes.language.tree import Call, Name, Node, bare

_FACTOR_SETTINGS = ("x", "reference", "ref", "levels", "match_case")


@dataclass(frozen=True)
class Variable:
    """`label` is what coefficients are named after, and `text` is the variable as typed."""

    label: str
    text: str
    step: Step
    is_factor: bool = False
    reference: Node | None = None
    listed_levels: tuple[Node, ...] = ()
    match_case: bool = False
    unnamed: bool = False
    """Whether only `.` brought it in."""

    @property
    def degree(self) -> int:
        """The degree of poly(), or 0."""
        return self.step.setting if self.step.operation in ("poly", "powers") else 0

    @property
    def is_plain_condition(self) -> bool:
        """Whether its levels are FALSE and TRUE whatever the data, as they are in R."""
        return self.step.kind == "boolean" and self.reference is None and not self.listed_levels


def factor_column(node: Node) -> str | None:
    """The column that a variable such as factor(x) asks for as categories."""
    inner = node
    while isinstance(inner, Call) and inner.function in FACTOR_FUNCTIONS and inner.arguments:
        inner = bare(inner.arguments[0])
    return inner.name if isinstance(inner, Name) and inner is not node else None


def bind_variable(node: Node, columns: Columns, unnamed: bool) -> Variable:
    """Check one variable of a formula."""
    text = node.span.text
    if isinstance(node, Call) and node.function in FACTOR_FUNCTIONS:
        variable = _factor(node, columns)
    elif isinstance(node, Call) and node.function == "poly":
        variable = Variable(text, text, _poly(node, columns))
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


def _factor(node: Call, columns: Columns) -> Variable:
    given = match_arguments(node, _FACTOR_SETTINGS, 1)
    text, inner = node.span.text, bare(given["x"])
    if isinstance(inner, Call) and inner.function in FACTOR_FUNCTIONS:
        variable = _factor(inner, columns)
    else:
        variable = Variable(text, text, bind(inner, columns), True)
    reference, levels = given.get("reference") or given.get("ref"), given.get("levels")
    if isinstance(reference, Call) and reference.function == "c":  # R's second argument.
        reference, levels = None, reference
    elif isinstance(reference, Call) and reference.function == "Treatment":
        reference = match_arguments(reference, ("reference",), 0).get("reference")
    elif isinstance(reference, Name) and reference.name.startswith(("contr.", "Sum", "Helmert", "Poly")):
        raise reference.span.error('Only treatment contrasts are supported: factor(x, reference="A").')
    return replace(
        variable,
        label=factor_column(node) or text,
        text=text,
        reference=reference or variable.reference,
        listed_levels=tuple(list_items(levels)) if levels else variable.listed_levels,
        match_case=variable.match_case or flag(given.get("match_case")),
    )


def _poly(node: Call, columns: Columns) -> Step:
    given = match_arguments(node, ("x", "degree", "raw"), 1)
    degree = literal(given["degree"]) if "degree" in given else 1.0
    if not isinstance(degree, float) or not degree.is_integer() or degree < 1:
        raise node.span.error("poly() takes one variable and a whole degree of at least 1, as in poly(x, 2).")
    limits.require_within(int(min(degree, 1e18)), limits.POLY_DEGREE, "The degree of poly()")
    operation = "powers" if flag(given.get("raw")) else "poly"
    return Step(operation, "number", node, (bind_number(given["x"], columns),), int(degree))


def level_names(variable: Variable, levels: Collection[str], columns: Columns) -> tuple[str, ...]:
    """What the levels are called: by their value labels, where those tell them apart."""
    labels = value_names(info_of(variable.step, columns))
    names = [labels.get(level) or level for level in levels]
    uses = Counter(names)
    return tuple(
        name if uses[name] == 1 or name == level else f"{name} ({level})"
        for name, level in zip(names, levels, strict=True)
    )


def settle_levels(
    variable: Variable, seen: Collection[str], rows: float, columns: Columns
) -> tuple[str, ...]:
    """The levels of a factor in order, the reference first, from those seen in so many rows."""
    require_few_levels(variable, len(seen), rows)
    levels = in_order(seen, info_of(variable.step, columns).level_order)
    names = level_names(variable, levels, columns)
    by_name = dict(zip(names, levels, strict=True)) | {level: level for level in levels}
    title = quoted(variable.label)
    if len(levels) < 2:
        raise DataError(
            f"The factor {title} has only the level {listed(map(quoted, names))} in the rows used, so it "
            "has no effect to estimate. Leave it out of the formula."
        )
    if variable.listed_levels:
        wanted = dict.fromkeys(_find_level(node, by_name) for node in variable.listed_levels)
        if others := [level for level in levels if level not in wanted]:
            raise DataError(
                f"The factor {title} also has {listed(map(quoted, others))}, which levels= does not list. "
                "List every level, or leave those rows out with a subset."
            )
        levels = [level for level in wanted if level is not None]
    elif not variable.match_case:
        _require_distinct_spellings(variable, levels)
    if variable.reference:
        reference = _find_level(variable.reference, by_name)
        if reference is None:
            raise variable.reference.span.error(
                f"The factor {title} has no level {variable.reference.brief} in the rows used. "
                + suggestion(str(literal(variable.reference)), names)
            )
        levels.sort(key=lambda level: level != reference)
    return tuple(levels)


def require_few_levels(variable: Variable, count: int, rows: float, final: bool = True) -> None:
    """Refuse too many levels and, once the counts are `final`, a factor that `.` made of identifiers."""
    seldom_repeats = final and (count == rows > 4 or count > max(20, rows / 2))
    if variable.unnamed and (seldom_repeats or count > limits.FACTOR_LEVELS):
        name = spelled(variable.label)
        raise DataError(
            f"'.' takes in the text column {quoted(variable.label)}, which looks like an identifier: it has "
            f"{count:,} different values in {rows:,.0f} rows. Write '. - {name}' to leave it out, or "
            f"'. + {name}' to use it as a factor."
        )
    what = f"The number of levels found in {quoted(variable.label)}"
    limits.require_within(count, limits.FACTOR_LEVELS, what, "Group them, or leave the column out.")


def _find_level(node: Node, by_name: dict[str, str]) -> str | None:
    if isinstance(node, Name) and node.name in by_name:
        return by_name[node.name]
    value = literal(node)
    if isinstance(value, bool):
        return by_name.get(TRUTH[value])
    return by_name.get(value if isinstance(value, str) else number_name(value))


def _require_distinct_spellings(variable: Variable, levels: list[str]) -> None:
    first: dict[str, str] = {}
    for level in levels:
        if (other := first.setdefault(level.casefold(), level)) != level:
            text = variable.step.node.brief
            raise DataError(
                f"The levels {quoted(other)} and {quoted(level)} of {quoted(variable.label)} differ only in "
                f"letter case. Write tolower({text}) if they are the same, or factor({text}, match_case=TRUE) "
                "if they are not."
            )
