"""A model's formula, subset, weights and counts, checked against the columns but with nothing learned."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from linbayes.core.errors import DataError, FormulaError
from linbayes.core.wording import quoted, suggestion
from linbayes.design.binding import (
    Schema,
    bind,
    bind_condition,
    bind_number,
    columns_in,
    compared_as_codes,
    respelling,
)
from linbayes.design.response import range_steps
from linbayes.design.row_filter import RowFilter
from linbayes.design.steps import SUMMARIES, Step
from linbayes.design.variables import Variable, bind_variable, factor_column
from linbayes.language.formulas import Formula, parse_formula
from linbayes.language.names import resolve_name
from linbayes.language.parser import parse
from linbayes.language.tree import Name, Node


@dataclass(frozen=True)
class Recipe:
    """What the user typed. The formulas after the first only say which rows are complete."""

    formulas: tuple[str, ...]
    subset: str | None
    weights: str | None
    counts: str | None
    row_names: str | None = None
    """The column that only names the rows, which `.` leaves out."""


@dataclass(frozen=True)
class BoundFormula:
    """`terms` holds, for each term, the places in `variables` of those that it multiplies."""

    recipe: Recipe
    names: tuple[str, ...]
    """The names of the data that the recipe mentions, by `.` or otherwise, in the data's order."""
    columns: Schema
    """The columns that are read."""
    factors: frozenset[str]
    response: Step
    response_text: str
    variables: tuple[Variable, ...]
    terms: tuple[tuple[int, ...], ...]
    has_intercept: bool
    offsets: tuple[Step, ...]
    row_filter: RowFilter

    @property
    def right_side(self) -> list[Step]:
        """All that a prediction must work out."""
        return [*(variable.step for variable in self.variables), *self.offsets]

    @property
    def with_constants(self) -> list[Step]:
        """All that may have constants to learn from the rows used."""
        return [self.response, *self.right_side, *range_steps(self.response)]


def bind_formula(
    recipe: Recipe, names: Sequence[str], title: str, select: Callable[[list[str], frozenset[str]], Schema]
) -> BoundFormula:
    """Check a recipe against a table's names. `select` gives the types of the columns that it needs."""
    known = dict.fromkeys(names)
    weights = _column_named(recipe.weights, "weights", known, title)
    counts = _column_named(recipe.counts, "counts", known, title)
    free = [name for name in known if name not in (weights, counts, recipe.row_names)]
    respell = respelling(known)
    formulas = [parse_formula(text, free, respell) for text in recipe.formulas]
    subset = None if recipe.subset is None else parse(recipe.subset, respell=respell)
    used = [_used_variables(formula) for formula in formulas]

    nodes: list[Node] = []
    for formula, variables in zip(formulas, used, strict=True):
        nodes += [formula.response, *variables.values(), *formula.offsets]
    trees = [*nodes, *filter(None, [subset])]
    needed = columns_in(trees, known, title)
    needed += [name for name in dict.fromkeys((weights, counts)) if name and name not in needed]
    mentioned = {*needed, *columns_in((v for f in formulas for v in f.variables), known, title)}
    plain = {node.name for node in nodes if isinstance(node, Name)}
    factors = frozenset(needed).intersection([*map(factor_column, nodes), *compared_as_codes(trees)]) - plain
    columns = select(needed, factors)

    for role, name in ("weights", weights), ("counts", counts):
        if name and columns[name].kind in ("text", "date"):
            raise DataError(
                f"The {role} must be numbers, but {quoted(name)} is a {columns[name].kind} column."
            )
    models = [_bind_sides(*pair, columns) for pair in zip(formulas, used, strict=True)]
    steps = [s for y, variables, offsets in models for s in (y, *(v.step for v in variables), *offsets)]
    row_filter = RowFilter(bind_condition(subset, columns) if subset else None, weights, counts).needing(
        steps
    )
    response, bound, offsets = models[0]
    place = {original: index for index, original in enumerate(used[0])}
    terms = tuple(tuple(place[member] for member in term) for term in formulas[0].terms)
    return BoundFormula(
        recipe,
        tuple(name for name in known if name in mentioned),
        columns,
        factors,
        response,
        formulas[0].response.span.text,
        bound,
        terms,
        formulas[0].has_intercept,
        offsets,
        row_filter,
    )


def _column_named(text: str | None, role: str, names: Collection[str], title: str) -> str | None:
    if text is None:
        return None
    if not isinstance(text, str):
        raise FormulaError(f"The {role} are given as the name of a column, not as {quoted(text)}.")
    if not (name := resolve_name(text, names)):
        raise FormulaError(
            f"There is no column {quoted(text)} in {title} for the {role}. {suggestion(text, names)}"
        )
    return name


def _used_variables(formula: Formula) -> dict[int, Node]:
    return {place: formula.variables[place] for place in sorted({v for term in formula.terms for v in term})}


def _bind_sides(
    formula: Formula, variables: dict[int, Node], columns: Schema
) -> tuple[Step, tuple[Variable, ...], tuple[Step, ...]]:
    response = bind(formula.response, columns)
    if not response.columns(SUMMARIES):
        raise formula.response.span.error(
            "The response must use a column. A name with spaces or signs goes in backticks, not quotes."
        )
    if response.kind == "text":
        raise DataError(
            f"The response {quoted(response.title)} is text, and a linear model needs numbers. To model the "
            f'share of one value, write ({response.node.brief} == "value") before the ~.'
        )
    return (
        response,
        tuple(bind_variable(node, columns, place in formula.unnamed) for place, node in variables.items()),
        tuple(bind_number(offset, columns) for offset in formula.offsets),
    )
