"""Columns and expressions on the rows of a subset, without a formula: what `describe` reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linbayes.design.batch_view import BatchView, naming_rows
from linbayes.design.binding import Schema, bind, bind_condition, info_of
from linbayes.design.mentions import columns_in, compared_as_codes, respelling
from linbayes.design.row_filter import RowCounts, RowFilter
from linbayes.design.steps import Constants, Step
from linbayes.design.survey import learn, learn_subset
from linbayes.design.variables import bind_variable, factor_column
from linbayes.language.groups import FACTOR_FUNCTIONS
from linbayes.language.names import in_any_case
from linbayes.language.parser import parse
from linbayes.language.tree import Call, Name, Span
from linbayes.tables.batch import Batch, ColumnInfo, ColumnSource, Scan, Table, Values


@dataclass(frozen=True)
class Expressions:
    """Some expressions with their constants learned. It can be pickled, and used on several threads."""

    names: tuple[str, ...]
    """Each as typed; a column by its plain name."""
    infos: tuple[ColumnInfo, ...]
    steps: tuple[Step, ...]
    columns: Schema
    row_filter: RowFilter
    constants: Constants

    def evaluate(self, batch: Batch) -> tuple[list[Values], RowCounts]:
        """The values in the rows that meet the subset, missing ones included. Never write to them.

        A column comes as it is. An expression that is infinite or undefined in some row is an error.
        """
        with naming_rows(batch):
            view, row_counts = self.row_filter.apply(BatchView(batch, self.columns, self.constants))
            return list(map(partial(_values, view), self.steps, self.infos)), row_counts


def _values(view: BatchView, step: Step, info: ColumnInfo) -> Values:
    if info.kind == "text":
        return view.labels(step)
    values = view.numbers(step)
    if step.operation == "column":
        return values
    absent = view.absent(step)
    view.require_finite(step, np.where(absent, 0.0, values))
    return np.where(absent, np.nan, values)


def learn_expressions(
    texts: Sequence[str], table: Table, scan: Scan, subset: str | None = None
) -> tuple[Expressions, ColumnSource]:
    """Each text is a column's name, with or without backticks, or an expression such as "log(wage)" or "factor(x)"."""
    known = dict.fromkeys(table.names)
    respell = respelling(known)
    nodes = [
        Name(Span(text, 0, len(text)), name)
        if (name := in_any_case(text, known))
        else parse(text, respell=respell)
        for text in texts
    ]
    condition = None if subset is None else parse(subset, respell=respell)
    trees = [*nodes, *filter(None, [condition])]
    needed = columns_in(trees, known, table.title)
    column_source = table.select(
        needed, set(needed) & {*map(factor_column, nodes), *compared_as_codes(trees)}
    )
    columns = column_source.columns
    factors = [isinstance(node, Call) and node.function in FACTOR_FUNCTIONS for node in nodes]
    steps = tuple(
        bind_variable(node, columns, False).step if is_factor else bind(node, columns)
        for node, is_factor in zip(nodes, factors, strict=True)
    )
    row_filter = learn_subset(
        RowFilter(bind_condition(condition, columns) if condition else None), column_source, scan
    )
    constants, _ = learn(steps, [], row_filter, column_source, scan)
    names = tuple(node.name if isinstance(node, Name) else node.span.text for node in nodes)
    infos = tuple(
        replace(info_of(step, columns), kind="text" if is_factor else step.kind)
        for step, is_factor in zip(steps, factors, strict=True)
    )
    return Expressions(names, infos, steps, columns, row_filter, constants), column_source
