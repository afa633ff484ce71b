"""Counts, means, SDs and ranges of columns or expressions, in one pass over any number of rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.errors import DataError
from linbayes.design.expressions import Expressions, learn_expressions
from linbayes.design.labels import in_order
from linbayes.linalg.moments import Moments
from linbayes.posterior.estimates import finite_or_none
from linbayes.tables.batch import Batch, ColumnInfo, Labels, Scan, Table, Values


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

    def to_dict(self) -> dict[str, Any]:
        return {key: finite_or_none(value) for key, value in vars(self).items()}


@dataclass(frozen=True)
class Description:
    """`rows` counts those that meet the subset."""

    title: str
    rows: int
    columns: tuple[ColumnDescription, ...]
    note: str | None


def describe(
    table: Table, scan: Scan, expressions: Sequence[str] = (), subset: str | None = None
) -> Description:
    """Describe the expressions, or else every column, in which case one that cannot be read is only noted."""
    names = list(expressions or dict.fromkeys(table.names))
    try:
        return _describe(table, scan, names, subset)
    except DataError as error:
        if expressions:
            raise
        if len(names) > 1:
            _describe(table, scan, [], subset)  # Trouble with the file as a whole is still an error.
        return _around_trouble(table, scan, names, subset, error)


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
    return replace(max(halves, key=lambda half: half.rows), columns=halves[0].columns + halves[1].columns)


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
    expressions, selection = learn_expressions(names, table, scan, subset)
    rows, totals = 0, [_Totals(Moments.of(np.zeros((0, 1))))] * len(names)
    for size, more in scan(selection, partial(_batch_totals, expressions)):
        rows, totals = rows + size, list(map(_Totals.merge, totals, more))
    columns = map(partial(_column, rows), expressions.names, expressions.infos, totals)
    return Description(table.title, rows, tuple(columns), selection.note)


def _batch_totals(expressions: Expressions, batch: Batch) -> tuple[int, list[_Totals]]:
    columns, tally = expressions.evaluate(batch)
    return tally.used, list(map(_totals, columns))


def _totals(values: Values) -> _Totals:
    if isinstance(values, Labels):
        counts = np.bincount(values.codes + 1, minlength=len(values.levels) + 1)[1:]
        few = np.count_nonzero(counts) <= limits.FACTOR_LEVELS
        levels = (
            Counter({values.levels[code]: int(counts[code]) for code in np.flatnonzero(counts)})
            if few
            else None
        )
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
        levels = totals.levels
        return replace(
            column, levels=levels and {level: levels[level] for level in in_order(levels, info.level_order)}
        )
    if not count:
        return column
    mean, sd = float(totals.moments.mean[0]), float(totals.moments.sd[0]) if count > 1 else math.nan
    truths = (
        {"FALSE": count - round(mean * count), "TRUE": round(mean * count)}
        if info.kind == "boolean"
        else None
    )
    return replace(column, mean=mean, sd=sd, min=totals.low, max=totals.high, levels=truths)
