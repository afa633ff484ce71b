"""From a request and a table to a frozen design."""

from collections.abc import Sequence
from dataclasses import replace

from linbayes.design.binding import Schema
from linbayes.design.bound_formula import BoundFormula, Recipe, bind_formula
from linbayes.design.design import Design
from linbayes.design.groupings import GroupCollector, Grouping
from linbayes.design.labels import readings_of
from linbayes.design.levels import level_names
from linbayes.design.survey import Levels, learn, learn_subset
from linbayes.request.request import Request
from linbayes.tables.batch import ColumnSource, Scan, Table


def learn_design(
    request: Request, table: Table, scan: Scan, also_complete: Sequence[str] = ()
) -> tuple[Design, ColumnSource]:
    """The design, and the selection to build it from. Only levels and learned constants take a scan.

    Rows that any formula in `also_complete` would drop for a missing value are dropped too.
    """
    selections = []

    def select(names: list[str], factors: frozenset[str]) -> Schema:
        selections.append(table.select(names, factors))
        return selections[0].columns

    formulas = request.formula, *also_complete
    recipe = Recipe(
        formulas,
        request.subset,
        request.weights,
        request.counts,
        table.detected.row_names,
        request.cluster,
        tuple(request.sides.items()),
        request.likelihood.grouped_by,
    )
    bound_formula = bind_formula(recipe, table.names, table.title, select)
    column_source = selections[0]
    if bound_formula.row_filter.subset:
        bound_formula = replace(
            bound_formula, row_filter=learn_subset(bound_formula.row_filter, column_source, scan)
        )
    collectors = [
        GroupCollector(Grouping.empty(name, steps, bound_formula.columns))
        for name, steps in bound_formula.groupings.items()
    ]
    steps, factors = bound_formula.with_constants, bound_formula.learned_factors
    constants, levels = learn(steps, factors, bound_formula.row_filter, column_source, scan, collectors)
    groupings = {each.known.name: each.grouping() for each in collectors}
    labelled = _with_value_labels(bound_formula, levels)
    return Design.assemble(labelled, constants, levels, groupings), column_source


def _with_value_labels(bound_formula: BoundFormula, levels: Levels) -> BoundFormula:
    """Make each `labels=` the value labels of its column, unless that has some or they could be taken for values."""
    columns = dict(bound_formula.columns)
    for factor in (
        v for v in bound_formula.learned_factors if v.level_labels and v.step.operation == "column"
    ):
        info, own = columns[factor.step.setting], levels[factor.text]
        if not info.value_labels and set(own).isdisjoint(factor.level_labels):
            codes = (readings_of(level, info)[0] for level in own)
            labels = dict(zip(codes, level_names(factor, own, columns), strict=True))
            columns[factor.step.setting] = replace(info, value_labels=labels)
    sides = {key: replace(side, columns=columns) for key, side in bound_formula.sides.items()}
    return replace(bound_formula, columns=columns, sides=sides)


def with_new_groups(design: Design, column_source: ColumnSource, scan: Scan) -> Design:
    """The design with the groups of further rows added after its own."""
    collectors = list(map(GroupCollector, design.groupings.values()))
    as_fitted = replace(column_source, columns=design.bound_formula.columns)
    learn([], [], design.bound_formula.row_filter, as_fitted, scan, collectors)
    return replace(design, groupings={each.known.name: each.grouping() for each in collectors})
