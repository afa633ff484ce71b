"""The rows that the checks look at, with the data's other columns beside them."""

import zlib
from collections.abc import Callable, Mapping, Sequence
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
_RUNS, _MOST_PARTS, _PARTS_FOR_EACH_READ = 8, 4, 16
_MOST_OTHER_COLUMNS, _FEWEST_GROUPS = 100, 30
_SCRAMBLE = 2654435769  # 2^32 over the golden ratio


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
    """All the rows if they are few. Otherwise runs of neighbours, or whole groups where those would split them."""
    data, design, columns = posterior.data, posterior.design, source.column_source
    width, read = len(data.factor.shift), posterior.problem.provenance.row_counts.read
    if data.rows <= min(_MOST_ROWS, 2 * _MOST_VALUES / width):
        return _excerpt(posterior, source, scan, _all_rows)
    share = min(np.clip(_SHARE * data.rows, _FEWEST_ROWS, _MOST_ROWS), _MOST_VALUES / width) / data.rows
    is_loaded = isinstance(source.table, LoadedTable)
    parts = int(
        np.clip((columns.part_count or 0) // (1 if is_loaded else _PARTS_FOR_EACH_READ), 1, _MOST_PARTS)
    )
    excerpt = _excerpt(
        posterior, source, scan, partial(_runs, int(share * read / parts), _RUNS // parts), parts
    )
    if design.absorbed:
        largest = max(design.absorbed, key=lambda name: design.groupings[name].size)
        groups, seen = design.groupings[largest].size, len(np.unique(excerpt.fitted[f"side {largest}"]))
        if share * groups > _FEWEST_GROUPS and seen > 1.5 * share * groups:
            key = next(iter(design.bound_formula.groupings[largest][0].columns()))
            return _excerpt(posterior, source, scan, partial(_whole_groups, key, share, is_loaded))
    return excerpt


def _all_rows(batch: Batch) -> IntArray:
    return np.arange(batch.size)


def _runs(size: int, count: int, batch: Batch) -> IntArray:
    taken = np.arange(size := min(size, batch.size))
    return taken + taken * count // max(size, 1) * ((batch.size - size) // max(count - 1, 1))


def _whole_groups(key: str, share: float, share_levels: bool, batch: Batch) -> IntArray:
    """The rows whose value of one column has a low hash. Batches that do not share their levels hash the text."""
    cells = batch.columns[key]
    if not isinstance(cells, Labels):
        with np.errstate(invalid="ignore"):
            numbers = cells.astype(np.int64).astype(np.uint32)
    elif share_levels:
        numbers = cells.codes.astype(np.uint32)
    else:
        numbers = np.array([*(zlib.crc32(level.encode()) for level in cells.levels), 0], np.uint32)[
            cells.codes
        ]
    return np.flatnonzero(numbers * np.uint32(_SCRAMBLE) < share * 2**32)


def _excerpt(
    posterior: Posterior,
    source: RowSource,
    scan: Scan,
    choose: Callable[[Batch], IntArray],
    parts: int | None = None,
) -> Excerpt:
    """The chosen rows of so many parts. A column that the model does not use is passed over if it cannot be read."""
    table, used = source.table, source.column_source
    others = [name for name in table.names if name not in used.columns][:_MOST_OTHER_COLUMNS]
    work = partial(_piece, posterior.design, posterior.fitted(), choose)

    def read(columns: ColumnSource) -> list[_Piece]:
        if parts:
            chosen = spread(list(columns.parts()), parts) if parts > 1 else [next(columns.parts())]
            columns = replace(columns, parts=partial(iter, chosen), part_count=len(chosen))
        return list(scan(columns, work))

    if isinstance(table, LoadedTable):
        pieces = read(used)
        rows = np.concatenate([piece.rows for piece in pieces])
        return _joined(pieces, used, glance(table, others, rows) if len(rows) else {})
    excerpts = []

    def read_with(names: Sequence[str]) -> None:
        factors = posterior.design.bound_formula.factors
        columns = table.select([*used.columns, *names], factors) if names else used
        excerpts.append(_joined(read(columns), columns, {}))

    if (readable := usable(others, read_with)) != others or not others:
        read_with(readable)
    return excerpts[-1]


def _piece(design: Design, fitted: Fitted, choose: Callable[[Batch], IntArray], batch: Batch) -> _Piece:
    taken, first = choose(batch), getattr(batch.origin, "first", 0)
    batch = rows_of(batch, taken) if len(taken) < batch.size else batch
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

    first, *others = (numbered(each) if isinstance(each, Labels) else each for each in pieces)
    return np.concatenate([first, *others]) if others else first
