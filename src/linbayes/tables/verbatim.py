"""A table's columns as their source has them, to be copied into output beside what was computed from them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from linbayes.core.errors import DataError
from linbayes.tables.batch import Labels, Table
from linbayes.tables.floats import as_doubles
from linbayes.tables.held import Column, HeldTable
from linbayes.tables.streamed import StreamedTable

Cells = list[str | float | None]


def verbatim_columns(table: Table) -> dict[str, Cells]:
    """Every column that can be read, row for row with the parts of any selection from the same table.

    Text is as it was typed, stored dates are ISO 8601 text, and an empty cell is `None`. A repeated name "x"
    becomes "x.1", as in R.
    """
    header = table.header if isinstance(table, HeldTable) else table.names
    names: dict[int, str] = {}
    for position, name in enumerate(header):
        if name is not None:
            while name in names.values():
                name += ".1"
            names[position] = name
    read = _reader(table)
    with suppress(DataError):
        return dict(zip(names.values(), read(list(names)), strict=True))
    columns = {}
    for position, name in names.items():
        with suppress(DataError):
            columns[name] = read([position])[0]
    return columns


def _reader(table: Table) -> Callable[[list[int]], Sequence[Cells]]:
    if isinstance(table, HeldTable):
        return lambda chosen: [_cells(column) for column in table.cells(chosen, chosen)[0]]

    def read(chosen: list[int]) -> list[Cells]:
        names = [table.names[position] for position in chosen]
        if isinstance(table, StreamedTable):
            infos, parts = table.store.plan(names).columns, table.store.pieces(names, {})
        else:
            selection = table.select(names, names)
            infos, parts = selection.columns, selection.parts()
        columns: list[Cells] = [[] for _ in names]
        for batch in (part.read() for part in parts):
            for name, cells in zip(names, columns, strict=True):
                cells += _cells(Column(infos[name], batch.columns[name]))
        return columns

    return read


def _cells(column: Column) -> Cells:
    if isinstance(column.cells, Labels):
        levels = [*(str(level) or None for level in column.cells.levels), None]
        return [levels[code] for code in column.cells.codes.tolist()]
    doubles = as_doubles(column.cells)
    values: Any = doubles.tolist()
    if column.info.kind == "date":
        moments = np.nan_to_num(doubles * 86_400e3, posinf=0, neginf=0).round().astype("datetime64[ms]")
        values = [
            text.removesuffix(".000").removesuffix("T00:00:00") for text in moments.astype(str).tolist()
        ]
    elif column.info.kind == "boolean":
        values = [str(value == 1).lower() for value in values]
    elif (
        "int" in str(getattr(column.cells, "dtype", "")).lower()
        or getattr(column.cells, "dtype", None) == "O"
    ):
        values = column.cells.to_list() if hasattr(column.cells, "to_list") else column.cells.tolist()
    return [
        None if absent else value for value, absent in zip(values, np.isnan(doubles).tolist(), strict=True)
    ]
