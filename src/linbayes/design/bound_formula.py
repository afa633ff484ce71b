"""A model's formula, subset, weights and counts, checked against the columns but with nothing learned."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from linbayes.core.errors import DataError, FormulaError
from linbayes.core.wording import quoted, suggestion
from linbayes.design.binding import Schema, bind, bind_condition, bind_number
from linbayes.design.mentions import columns_in, compared_as_codes, respelling
from linbayes.design.response import range_steps
from linbayes.design.row_filter import RowFilter
from linbayes.design.steps import SUMMARIES, Step
from linbayes.design.variables import Variable, bind_variable, factor_column
from linbayes.language.formulas import Formula, GroupEffects, parse_formula
from linbayes.language.groups import GroupingNodes, one_grouping
from linbayes.language.names import resolve_name
from linbayes.language.parser import parse
from linbayes.language.tree import Infix, Name, Node, Span


@dataclass(frozen=True)
class Recipe:
    """What the user typed. The formulas after the first only say which rows are complete."""

    formulas: tuple[str, ...]
    subset: str | None
    weights: str | None
    counts: str | None
    row_names: str | None = None
    """The column that only names the rows, which `.` leaves out."""
    clusters: tuple[str, ...] = ()
    sides: tuple[tuple[str, str], ...] = ()
    """Pairs of a key in `DesignRows.side` and the terms of its matrix, as on the right of a formula."""
    grouped_by: tuple[str, ...] = ()
    """Further groupings, which come last in `BoundFormula.groupings`."""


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
    sides: Mapping[str, "BoundFormula"] = field(default_factory=dict)
    """Further matrices of terms, by their keys in `DesignRows.side`."""
    groupings: Mapping[str, tuple[Step, ...]] = field(default_factory=dict)
    """The steps whose combinations make the groups of each grouping."""
    absorbed: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    group_effects: tuple[GroupEffects, ...] = ()

    @property
    def all_variables(self) -> list[Variable]:
        """The variables of the design matrix, and then those of the side matrices."""
        return [variable for each in (self, *self.sides.values()) for variable in each.variables]

    @property
    def learned_factors(self) -> list[Variable]:
        """The factors whose levels come from the data."""
        return [v for v in self.all_variables if v.is_factor and not v.is_plain_condition]

    @property
    def right_side(self) -> list[Step]:
        """All that a prediction must work out."""
        return [*(variable.step for variable in self.all_variables), *self.offsets]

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
    clusters = [_cluster(text, known, respell) for text in recipe.clusters]
    further = [*clusters, *(_cluster(text, known, respell) for text in recipe.grouped_by)]
    groupings = [[*f.absorbed, *(each.grouping for each in f.group_effects), *further] for f in formulas]
    grouped = [part for own in groupings for grouping in own for part in grouping.parts]
    main = formulas[0]
    sides = {each.key: each.effects for each in main.group_effects}
    for key, terms in recipe.sides:
        sides[key] = side = parse_formula(f"{main.response.span.text} ~ {terms}", free, respell)
        if side.absorbed or side.group_effects or side.offsets:
            raise FormulaError(f"{key} takes plain terms, with no bar or offset, not {quoted(terms)}.")
    formulas[1:] = [
        *sides.values(),
        *formulas[1:],
        *(e.effects for f in formulas[1:] for e in f.group_effects),
    ]
    used = [_used_variables(formula) for formula in formulas]

    nodes: list[Node] = []
    for formula, variables in zip(formulas, used, strict=True):
        nodes += [formula.response, *variables.values(), *formula.offsets]
    trees = [*nodes, *grouped, *filter(None, [subset])]
    needed = columns_in(trees, known, title)
    needed += [name for name in dict.fromkeys((weights, counts)) if name and name not in needed]
    mentioned = {*needed, *columns_in((v for f in formulas for v in f.variables), known, title)}
    plain = {node.name for node in nodes if isinstance(node, Name)}
    codes = [part.name for part in grouped if isinstance(part, Name)]
    codes += [*filter(None, map(factor_column, nodes)), *compared_as_codes(trees)]
    factors = frozenset(needed).intersection(codes) - plain
    columns = select(needed, factors)

    for role, name in ("weights", weights), ("counts", counts):
        if name and columns[name].kind in ("text", "date"):
            raise DataError(
                f"The {role} must be numbers, but {quoted(name)} is a {columns[name].kind} column."
            )
    models = [_bind_sides(*pair, columns) for pair in zip(formulas, used, strict=True)]
    steps = [s for y, variables, offsets in models for s in (y, *(v.step for v in variables), *offsets)]
    parts = {node: _bind_part(node, columns) for node in grouped}
    steps += parts.values()
    row_filter = RowFilter(bind_condition(subset, columns) if subset else None, weights, counts).needing(
        steps
    )
    response, bound, offsets = models[0]
    for key, (_, own, _) in zip(sides, models[1:], strict=False):
        if smooth := next((variable.step for variable in own if variable.is_smooth), None):
            raise smooth.node.span.error(f"s() cannot stand in {key}. ns(x, 3) is a spline that can.")
    bare = BoundFormula(
        recipe,
        tuple(name for name in known if name in mentioned),
        columns,
        factors,
        response,
        main.response.span.text,
        bound,
        _terms(main, bound),
        main.has_intercept and not main.absorbed,
        offsets,
        row_filter,
    )
    return replace(
        bare,
        sides={
            key: replace(
                bare, variables=own, terms=_terms(side, own), has_intercept=side.has_intercept, offsets=()
            )
            for (key, side), (_, own, _) in zip(sides.items(), models[1:], strict=False)
        },
        groupings={name: tuple(parts[node] for node in own) for name, own in groupings[0]},
        absorbed=tuple(grouping.name for grouping in main.absorbed),
        clusters=tuple(dict.fromkeys(grouping.name for grouping in clusters)),
        group_effects=main.group_effects,
    )


def _terms(formula: Formula, variables: Sequence[Variable]) -> tuple[tuple[int, ...], ...]:
    """A smooth comes first in its term, so that its columns are adjacent for each level of a factor."""
    place = {original: index for index, original in enumerate(_used_variables(formula))}
    terms = []
    for members in formula.terms:
        term = tuple(sorted((place[member] for member in members), key=lambda v: not variables[v].is_smooth))
        first, *others = (variables[v] for v in term)
        if others and others[0].is_smooth:
            raise others[0].step.node.span.error(
                "Two smooths cannot be multiplied. ns(x, 3):ns(z, 3) is a surface."
            )
        if first.is_smooth and others and not any(other.is_factor for other in others):
            terms.append(term[1:])  # The smooth is centred, and this gives it back its constant.
        terms.append(term)
    levelled = {
        c
        for term in terms
        if not variables[term[0]].is_smooth
        for v in term
        for c in variables[v].step.columns()
    }
    for by in (variables[v] for term in terms if variables[term[0]].is_smooth for v in term[1:]):
        if (
            by.is_factor
            and levelled.isdisjoint(by.step.columns())
            and not (formula.absorbed or formula.group_effects)
        ):
            raise by.step.node.span.error(
                f"Each curve averages 0, so the levels of {by.text} would be given one mean. Add the term {by.text}."
            )
    return tuple(sorted(dict.fromkeys(terms), key=len))


def _cluster(text: str, names: Collection[str], respell: Callable[[str], str]) -> GroupingNodes:
    name = resolve_name(text, names)
    node = Name(Span(text, 0, len(text)), name) if name else parse(text, respell=respell)
    if isinstance(node, Infix) and "+" in node.operators:
        raise node.span.error(
            'Give each by itself: --cluster a --cluster b, or cluster=["a", "b"] in Python.'
        )
    return one_grouping(node)


def _bind_part(node: Node, columns: Schema) -> Step:
    step = bind(node, columns)
    if not step.columns() or step.unlearned({}):
        raise node.span.error(
            "Groups must come from each row's own values. Add them to the data as a column."
        )
    return step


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
