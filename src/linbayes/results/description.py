"""Counts, means, SDs and ranges of columns or expressions, in one pass over any number of rows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.columns import by_column
from linbayes.core.errors import DataError
from linbayes.core.findings import Finding
from linbayes.core.records import as_json
from linbayes.core.wording import counted, listed
from linbayes.design.expressions import Expressions, learn_expressions
from linbayes.design.labels import in_order, number_name
from linbayes.linalg.moments import Moments
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid
from linbayes.results.output import Output
from linbayes.tables.batch import Batch, ColumnInfo, Labels, Scan, Table, Values

_MOST_LEVELS = 12


@dataclass(frozen=True)
class ColumnDescription:
    """A date's numbers are days since 1970. `levels` is `None` for numbers, and where there are too many."""

    name: str
    kind: str
    label: str | None = None
    n: int | None = None
    missing: int | None = None
    mean: float = math.nan
    sd: float = math.nan
    min: float = math.nan
    max: float = math.nan
    levels: dict[str, int] | None = None
    problem: str | None = None
    """Why a column of kind "unreadable" could not be read."""


@dataclass(frozen=True, repr=False)
class Description(Output):
    """Counts, means, SDs and ranges, with the counts of each factor's levels."""

    title: str
    rows: int
    """The number that meet the subset."""
    entries: tuple[ColumnDescription, ...]
    note: str | None

    def to_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "reading": self.note, "columns": as_json(self.entries)}

    def columns(self) -> Mapping[str, Any]:
        keys = "name", "label", "kind", "n", "missing", "mean", "sd", "min", "max"
        return by_column([{key: row[key] for key in keys} for row in as_json(self.entries)])

    def blocks(self, digits: int | None = None) -> list[Block]:
        """A row for each column, then their labels, and the levels of the factors. `digits` shortens the numbers."""
        readable = [column for column in self.entries if not column.problem]
        headers = ["Column", "Type", "N", "Missing", "Mean", "SD", "Min", "Max"]
        rows = [[c.name, c.kind, f"{c.n:,}", f"{c.missing:,}", *_statistics(c, digits)] for c in readable]
        facts = [("Data", f"{self.title}: {counted(self.rows, 'row')}")]
        facts += [("", self.note)] if self.note else []
        blocks: list[Block] = [Facts(facts), Grid(headers, rows, labels=2)]
        if labels := [[column.name, column.label] for column in self.entries if column.label]:
            blocks.append(Grid(["Column", "Label"], labels, labels=2))
        if factors := [
            (column.name, _levels(column)) for column in readable if column.kind in ("text", "boolean")
        ]:
            blocks.append(Facts(factors))
        return blocks + [Finding("unreadable", c.problem, c.name) for c in self.entries if c.problem]


def describe_table(
    table: Table, scan: Scan, expressions: Sequence[str] = (), subset: str | None = None
) -> Description:
    """Describe the expressions, or else every column, in which case one that cannot be read is only noted."""
    names = list(expressions or dict.fromkeys(table.names))
    try:
        return _describe(table, scan, names, subset)
    except DataError as error:
        if expressions:
            raise
        description = _around_trouble(table, scan, names, subset, error)
        if all(column.problem for column in description.entries):
            raise
        return description


def _around_trouble(
    table: Table, scan: Scan, names: list[str], subset: str | None, error: DataError
) -> Description:
    """Halve the columns until the troublesome ones stand alone."""
    if len(names) == 1:
        return Description(
            table.title, 0, (ColumnDescription(names[0], "unreadable", problem=str(error)),), None
        )
    halves = []
    for half in names[: len(names) // 2], names[len(names) // 2 :]:
        try:
            halves.append(_describe(table, scan, half, subset))
        except DataError as narrower:
            halves.append(_around_trouble(table, scan, half, subset, narrower))
    return replace(max(halves, key=lambda half: half.rows), entries=halves[0].entries + halves[1].entries)


@dataclass(frozen=True)
class _Totals:
    """One column of one or more batches."""

    moments: Moments
    low: float = math.inf
    high: float = -math.inf
    levels: Counter[str] | None = field(default_factory=Counter)

    def merge(self, other: "_Totals") -> "_Totals":
        levels = None if self.levels is None or other.levels is None else self.levels + other.levels
        if levels and len(levels) > limits.FACTOR_LEVELS:
            levels = None
        return _Totals(
            self.moments.merge(other.moments), min(self.low, other.low), max(self.high, other.high), levels
        )


def _describe(table: Table, scan: Scan, names: list[str], subset: str | None) -> Description:
    expressions, column_source = learn_expressions(names, table, scan, subset)
    rows, totals = 0, [_Totals(Moments.of(np.zeros((0, 1))))] * len(names)
    for size, more in scan(column_source, partial(_batch_totals, expressions)):
        rows, totals = rows + size, list(map(_Totals.merge, totals, more))
    columns = map(partial(_column, rows), expressions.names, expressions.infos, totals)
    return Description(table.title, rows, tuple(columns), column_source.note)


def _batch_totals(expressions: Expressions, batch: Batch) -> tuple[int, list[_Totals]]:
    columns, row_counts = expressions.evaluate(batch)
    return row_counts.used, list(map(_totals, columns))


def _totals(values: Values) -> _Totals:
    if isinstance(values, Labels):
        counts = np.bincount(values.codes + 1, minlength=len(values.levels) + 1)[1:]
        used = np.flatnonzero(counts)
        few = len(used) <= limits.FACTOR_LEVELS
        levels = Counter({values.levels[code]: int(counts[code]) for code in used}) if few else None
        return _Totals(Moments(float(counts.sum()), np.zeros(1), np.zeros(1)), levels=levels)
    low = values.min(initial=math.inf)
    if math.isnan(low):
        values = values[~np.isnan(values)]
        low = values.min(initial=math.inf)
    with np.errstate(all="ignore"):  # An infinity leaves the mean undefined, and shows in the range.
        return _Totals(Moments.of(values[:, None]), float(low), float(values.max(initial=-math.inf)))


def _column(rows: int, name: str, info: ColumnInfo, totals: _Totals) -> ColumnDescription:
    count = int(totals.moments.count)
    column = ColumnDescription(name, info.kind, info.label, count, rows - count)
    if info.kind == "text":
        counts = totals.levels
        return replace(column, levels=counts and {k: counts[k] for k in in_order(counts, info.level_order)})
    if not count:
        return column
    mean, sd = float(totals.moments.mean[0]), float(totals.moments.sd[0]) if count > 1 else math.nan
    trues = round(mean * count) if info.kind == "boolean" else None
    levels = None if trues is None else {"FALSE": count - trues, "TRUE": trues}
    return replace(column, mean=mean, sd=sd, min=totals.low, max=totals.high, levels=levels)


def _statistics(column: ColumnDescription, digits: int | None) -> list[str]:
    if column.kind == "text":
        return [""] * 4
    mean, sd, low, high = (
        numbers.significant(value, digits) if digits and math.isfinite(value) else _in_full(value)
        for value in (column.mean, column.sd, column.min, column.max)
    )
    if column.kind == "date" and column.n:
        # Times of day widen the table, so they are shown only where dates alone would say little.
        with_times = column.max - column.min < 7 and (column.min % 1 or column.max % 1)
        mean, low, high = (
            number_name(day if with_times else day // 1, "date").replace("T", " ")
            for day in (column.mean, column.min, column.max)
        )
        return [mean, f"{numbers.significant(column.sd, 4)} days", low, high]
    return [mean, sd, low, high]


def _in_full(value: float) -> str:
    """As SAS prints a mean: seven decimals, or as many as ten digits leave room for."""
    if math.isinf(value):
        return str(value)
    if math.isnan(value) or not 0.01 <= abs(value) < 1e15:
        return numbers.significant(value, 7)
    places = 0 if value.is_integer() else max(0, min(7, 9 - int(math.log10(abs(value)))))
    return f"{value:.{places}f}"


def _levels(column: ColumnDescription) -> str:
    if column.levels is None:
        return f"more than {limits.FACTOR_LEVELS:,} different values"
    counts = (f"{level} ({count:,})" for level, count in column.levels.items())
    return f"{counted(len(column.levels), 'level')}: {listed(counts, most=_MOST_LEVELS)}"
