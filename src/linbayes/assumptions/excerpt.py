"""The rows that the checks look at, with the data's other columns beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.columns import Columns, joined, taken
from linbayes.design.chunks import rows_of
from linbayes.design.design import Design
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.protocol import Posterior
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, ColumnSource, Kind, Labels, Origin, Scan, Values
from linbayes.tables.glance import glance, usable
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.streamed import spread

_FEWEST_ROWS, _MOST_ROWS, _SHARE = 4000, 50_000, 0.002
_MOST_VALUES = 200_000
_STRETCHES, _MOST_PARTS, _PARTS_FOR_EACH_READ = 8, 4, 16
MOST_OTHER_COLUMNS = 100


@dataclass(frozen=True)
class Excerpt:
    """All the rows, or some stretches of them. Text is held as numbers that stand for its values."""

    fitted: Columns
    """`DesignRows.as_columns`, with `observed`, `fitted` and each row's `piece` and `place` in it."""
    columns: Columns
    kinds: Mapping[str, Kind]
    origins: Sequence[Origin]

    def __len__(self) -> int:
        return len(self.fitted["place"])

    def without(self, row: int) -> "Excerpt":
        others = np.delete(np.arange(len(self)), row)
        return replace(self, fitted=taken(self.fitted, others), columns=taken(self.columns, others))

    def where(self, row: int) -> str:
        """Such as "row 17 (line 18) of players.csv"."""
        return self.origins[self.fitted["piece"][row]].place(int(self.fitted["place"][row]))


class _Piece(NamedTuple):
    fitted: Columns
    cells: Mapping[str, Values]
    origin: Origin
    """Of the rows that were taken, which `fitted["place"]` counts."""
    rows: IntArray
    """Those that were used, by their places in a table that is in memory."""


def excerpt_of(posterior: Posterior, source: RowSource, scan: Scan) -> Excerpt:
    """A column that the model does not use is passed over if it cannot be read."""
    table, columns, data = source.table, source.column_source, posterior.data
    others = [name for name in table.names if name not in columns.columns][:MOST_OTHER_COLUMNS]
    wanted = min(np.clip(_SHARE * data.rows, _FEWEST_ROWS, _MOST_ROWS), _MOST_VALUES / len(data.factor.shift))
    size = (
        None if data.rows <= 2 * wanted else wanted * posterior.problem.provenance.row_counts.read / data.rows
    )

    def read(columns: ColumnSource, parts: int) -> list[_Piece]:
        if size:
            chosen = spread(list(columns.parts()), parts) if parts > 1 else [next(columns.parts())]
            columns = replace(columns, parts=partial(iter, chosen), part_count=len(chosen))
        parts = columns.part_count or 1
        work = partial(
            _piece, posterior.design, posterior.fitted(), size and int(size / parts), _STRETCHES // parts
        )
        return list(scan(columns, work))

    if isinstance(table, LoadedTable):
        pieces = read(columns, _MOST_PARTS)
        return _joined(
            pieces, columns, glance(table, others, np.concatenate([piece.rows for piece in pieces]))
        )

    def with_others(names: Sequence[str]) -> ColumnSource:
        return (
            table.select([*columns.columns, *names], posterior.design.bound_formula.factors)
            if names
            else columns
        )

    parts = min((columns.part_count or 0) // _PARTS_FOR_EACH_READ, _MOST_PARTS)
    pieces, wider = [], columns

    def read_with(names: Sequence[str]) -> None:
        nonlocal pieces, wider
        pieces, wider = read(selected := with_others(names), parts), selected

    if (readable := usable(others, read_with)) != others or not others:
        read_with(readable)
    return _joined(pieces, wider, {})


def _piece(design: Design, fitted: Fitted, size: int | None, runs: int, batch: Batch) -> _Piece:
    """About `size` rows of the batch, in so many runs of neighbours."""
    taken = np.arange(min(size or batch.size, batch.size))
    first = getattr(batch.origin, "first", 0)
    if len(taken) < batch.size:
        taken += taken * runs // len(taken) * ((batch.size - len(taken)) // max(runs - 1, 1))
        batch = rows_of(batch, taken)
    rows = design.build(batch)
    kept, values = rows.numbers - 1, fitted(rows)
    own = rows.as_columns() | {"observed": values["observed"], "fitted": values["fitted"], "place": kept}
    cells = batch.columns if rows.kept is None else rows_of(batch, kept).columns
    return _Piece(
        own, {name: _in_use(each) for name, each in cells.items()}, batch.origin, first + taken[kept]
    )


def _in_use(cells: Values) -> Values:
    """Without the levels of other rows, which may be millions."""
    if not isinstance(cells, Labels) or len(cells.levels) <= len(cells.codes):
        return cells
    found, codes = np.unique(cells.codes, return_inverse=True)
    return Labels(np.where(cells.codes < 0, -1, codes), tuple(cells.levels[code] for code in found))


def _joined(pieces: list[_Piece], source: ColumnSource, others: Mapping[str, tuple[Kind, Values]]) -> Excerpt:
    own = joined(
        [piece.fitted | {"piece": np.full(len(piece.rows), index)} for index, piece in enumerate(pieces)]
    )
    columns = {name: _as_numbers([piece.cells[name] for piece in pieces]) for name in source.columns}
    columns |= {name: _as_numbers([cells]) for name, (_, cells) in others.items()}
    kinds = {name: info.kind for name, info in source.columns.items()} | {
        name: each[0] for name, each in others.items()
    }
    return Excerpt(own, columns, kinds, [piece.origin for piece in pieces])


def _as_numbers(pieces: Sequence[Values]) -> np.ndarray:
    known: dict[str, int] = {}

    def numbered(cells: Labels) -> np.ndarray:
        if len(pieces) == 1:
            return np.where(cells.codes < 0, np.nan, cells.codes)
        return np.array([*(known.setdefault(level, len(known)) for level in cells.levels), np.nan])[
            cells.codes
        ]

    return np.concatenate([numbered(each) if isinstance(each, Labels) else each for each in pieces])
