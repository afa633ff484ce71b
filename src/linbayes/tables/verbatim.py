"""A table's columns as their source has them, to be copied into output beside what was computed from them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from linbayes.core.polars import pl
from linbayes.core.threads import map_in_order
from linbayes.tables.batch import ColumnInfo, Labels, Table
from linbayes.tables.column import Column, as_doubles
from linbayes.tables.glance import usable
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.opened import part_rows
from linbayes.tables.streamed import StreamedTable
from linbayes.tables.text.file import TextFile
from linbayes.tables.text.regular import Wanted
from linbayes.tables.text.store import TextStore


def verbatim_chunks(table: Table) -> Iterator["pl.DataFrame"]:
    """Every column that can be read, in frames that have one schema and, in all, the rows of any selection.

    Text is as it was typed, stored dates are ISO 8601 text, and a repeated name "x" becomes "x.1", as in R.
    """
    if isinstance(table, LoadedTable):
        yield from _loaded_chunks(table)
    elif isinstance(table, StreamedTable) and isinstance(table.store, TextStore):
        pieces = ((file, index) for file in table.store.files for index in range(file.piece_count))
        names = list(_unique_names(table.header))
        yield from map_in_order(lambda piece: _text_chunk(*piece, names), pieces)
    else:
        names = usable(table.names, lambda some: table.select(some, some))
        column_source = table.select(names, names)
        for batch in (part.read() for part in column_source.parts()):
            yield pl.DataFrame(
                {name: _series(info, batch.columns[name]) for name, info in column_source.columns.items()}
            )


def _unique_names(header: Sequence[str | None]) -> Mapping[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(header):
        if name is not None:
            while name in positions:
                name += ".1"
            positions[name] = position
    return positions


def _loaded_chunks(table: LoadedTable) -> Iterator["pl.DataFrame"]:
    positions = _unique_names(table.header)
    columns: dict[str, Column] = {}

    def load(names: list[str]) -> None:
        chosen = [positions[name] for name in names]
        columns.update(zip(names, table.cells(chosen, chosen)[0], strict=True))

    usable(list(positions), load)
    frame = pl.DataFrame({name: _series(column.info, column.cells) for name, column in columns.items()})
    yield from frame.iter_slices(part_rows(frame.width))


def _text_chunk(file: TextFile, index: int, names: list[str]) -> "pl.DataFrame":
    positions = _unique_names(file.layout.header.names)
    columns, lines = file.read_piece(index, Wanted(tuple(positions.values()), in_bulk=True, as_series=True))
    found = {name: _series(ColumnInfo("text"), cells) for name, cells in zip(positions, columns, strict=True)}
    absent = pl.repeat(None, len(lines), dtype=pl.String, eager=True)
    return pl.DataFrame({name: found.get(name, absent) for name in names})


def _series(info: ColumnInfo, cells: Any) -> "pl.Series":
    if isinstance(cells, Labels):
        levels = pl.Series([*(str(level) or None for level in cells.levels), None], dtype=pl.String)
        return levels.gather(cells.codes.astype("int64"))
    if info.kind == "text":
        return pl.Series(cells).replace("", None)
    if info.kind == "number" and "int" in str(getattr(cells, "dtype", "")).lower():
        return pl.Series(cells)
    numbers = pl.Series(as_doubles(cells), nan_to_null=True)
    if info.kind == "date":
        moments = (numbers * 86_400e3).round().cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
        return moments.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    return numbers == 1 if info.kind == "boolean" else numbers
