"""From a request and a table to a frozen design."""

from collections.abc import Sequence
from dataclasses import replace

from linbayes.design.binding import Schema
from linbayes.design.bound_formula import Recipe, bind_formula
from linbayes.design.design import Design
from linbayes.design.survey import learn, learn_subset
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
    recipe = Recipe(formulas, request.subset, request.weights, request.counts, table.detected.row_names)
    bound_formula = bind_formula(recipe, table.names, table.title, select)
    column_source = selections[0]
    if bound_formula.row_filter.subset:
        bound_formula = replace(
            bound_formula, row_filter=learn_subset(bound_formula.row_filter, column_source, scan)
        )
    factors = [v for v in bound_formula.variables if v.is_factor and not v.is_plain_condition]
    learned = learn(bound_formula.with_constants, factors, bound_formula.row_filter, column_source, scan)
    return Design.assemble(bound_formula, *learned), column_source
