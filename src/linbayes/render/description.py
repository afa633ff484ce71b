"""A description of data as blocks."""

import math

from linbayes.core import limits
from linbayes.core.findings import Finding
from linbayes.core.wording import counted, listed
from linbayes.design.labels import number_name
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid
from linbayes.results.description import ColumnDescription, Description

_MOST_LEVELS = 12


def description_blocks(description: Description, digits: int | None = None) -> list[Block]:
    """A row for each column, and then their labels, and the levels of the factors. `digits` shortens the numbers."""
    columns, note = description.columns, description.note
    readable = [column for column in columns if not column.problem]
    headers = ["Column", "Type", "N", "Missing", "Mean", "SD", "Min", "Max"]
    rows = [[c.name, c.kind, f"{c.n:,}", f"{c.missing:,}", *_statistics(c, digits)] for c in readable]
    blocks: list[Block] = [
        Facts(
            [
                ("Data", f"{description.title}: {counted(description.rows, 'row')}"),
                *([("", note)] if note else []),
            ]
        ),
        Grid(headers, rows, labels=2),
    ]
    if labels := [[column.name, column.label] for column in columns if column.label]:
        blocks.append(Grid(["Column", "Label"], labels, labels=2))
    if factors := [
        (column.name, _levels(column)) for column in readable if column.kind in ("text", "boolean")
    ]:
        blocks.append(Facts(factors))
    return blocks + [
        Finding("unreadable", column.problem, column.name) for column in columns if column.problem
    ]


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
    return (
        f"{value:.0f}"
        if value.is_integer()
        else f"{value:.{max(0, min(7, 9 - int(math.log10(abs(value)))))}f}"
    )


def _levels(column: ColumnDescription) -> str:
    if column.levels is None:
        return f"more than {limits.FACTOR_LEVELS:,} different values"
    counts = (f"{level} ({count:,})" for level, count in column.levels.items())
    return f"{counted(len(column.levels), 'level')}: {listed(counts, most=_MOST_LEVELS)}"
