"""A quick look at some rows of columns that no model uses. One that cannot be read is passed over."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from linbayes.core.arrays import IntArray
from linbayes.core.errors import LinbayesError
from linbayes.tables.batch import Kind, Labels, Values
from linbayes.tables.column import Column, as_doubles
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.origins import RowSpan

T = TypeVar("T")

_DATE = re.compile(r"\s*\w{1,9}[-/. ]\w{1,9}[-/., ]+\d|\s*\d{4}[-/]\d\d?$")


def glance(table: LoadedTable, names: Sequence[str], rows: IntArray) -> dict[str, tuple[Kind, Values]]:
    """Text is left as it is, unless it starts like a date."""
    places = {name: place for place, name in enumerate(table.header)}
    found: dict[str, tuple[Kind, Values]] = {}

    def load(some: list[str]) -> None:
        chosen = [places[name] for name in some]
        columns = (
            table.load_rows(chosen, rows)
            if table.load_rows
            else [_at(c, rows) for c in table.load(chosen)[0]]
        )
        found.update(
            (name, _typed(table, name, column, rows)) for name, column in zip(some, columns, strict=True)
        )

    usable(names, load)
    return found


def usable(columns: Sequence[T], read: Callable[[list[T]], object]) -> list[T]:
    """The columns that can be read without an error, found by halving."""
    with suppress(LinbayesError):
        if columns:
            read(list(columns))
        return list(columns)
    half = len(columns) // 2
    return usable(columns[:half], read) + usable(columns[half:], read) if half else []


def _at(column: Column, rows: IntArray) -> Column:
    cells = column.cells
    return Column(
        column.info,
        Labels(cells.codes[rows], cells.levels) if isinstance(cells, Labels) else as_doubles(cells)[rows],
    )


def _typed(table: LoadedTable, name: str, column: Column, rows: IntArray) -> tuple[Kind, Values]:
    if isinstance(column.cells, Labels) and any(_DATE.match(str(level)) for level in column.cells.levels[:3]):
        with suppress(LinbayesError):
            column = table.settled(name, column, False, RowSpan(0, len(rows)))[0]
    return column.info.kind, column.cut(0, len(rows))
