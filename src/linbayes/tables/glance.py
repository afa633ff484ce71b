"""A quick look at some rows of columns that no model uses. One that cannot be read is passed over."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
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
        quick = table.load_rows
        columns = quick(chosen, rows) if quick else [_at(each, rows) for each in table.load(chosen)[0]]
        for name, column in zip(some, columns, strict=True):
            found[name] = _typed(table, name, column, rows)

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


def as_numbers(pieces: Sequence[Values]) -> FloatArray:
    """One column from its pieces. Text becomes codes, with NaN where it is missing."""
    known: dict[str, int] = {}

    def coded(cells: Labels) -> FloatArray:
        if len(pieces) == 1:
            return np.where(cells.codes < 0, np.nan, cells.codes)
        codes = [known.setdefault(level, len(known)) for level in cells.levels]
        return np.array([*codes, np.nan])[cells.codes]

    first, *others = (coded(each) if isinstance(each, Labels) else each for each in pieces)
    return np.concatenate([first, *others]) if others else first


def _at(column: Column, rows: IntArray) -> Column:
    cells = column.cells
    some = Labels(cells.codes[rows], cells.levels) if isinstance(cells, Labels) else as_doubles(cells)[rows]
    return Column(column.info, some)


def _typed(table: LoadedTable, name: str, column: Column, rows: IntArray) -> tuple[Kind, Values]:
    if isinstance(column.cells, Labels) and any(_DATE.match(str(level)) for level in column.cells.levels[:3]):
        with suppress(LinbayesError):
            column = table.settled(name, column, False, RowSpan(0, len(rows)))[0]
    return column.info.kind, column.cut(0, len(rows))
