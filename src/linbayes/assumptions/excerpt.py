"""The rows that the checks look at, with the data's other columns beside them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.columns import Columns, joined, taken
from linbayes.core.errors import LinbayesError
from linbayes.design.chunks import stretch
from linbayes.design.design import Design, DesignRows
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.protocol import Posterior
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, ColumnSource, Kind, Labels, Scan, Values
from linbayes.tables.streamed import spread

_FEWEST_ROWS, _MOST_ROWS, _SHARE = 10_000, 50_000, 0.01
_MOST_VALUES = 500_000
_STRETCHES, _PARTS_FOR_EACH_READ = 8, 16
MOST_OTHER_COLUMNS = 100


@dataclass(frozen=True)
class Excerpt:
    """All the rows, or some stretches of them. Text is held as numbers that stand for its values."""

    fitted: Columns
    """`DesignRows.as_columns`, with `observed`, `fitted` and each row's `place` among the `places`."""
    columns: Columns
    kinds: Mapping[str, Kind]
    places: Callable[[int], str]

    def __len__(self) -> int:
        return len(self.fitted["place"])

    def without(self, row: int) -> "Excerpt":
        others = np.delete(np.arange(len(self)), row)
        return replace(self, fitted=taken(self.fitted, others), columns=taken(self.columns, others))

    def where(self, row: int) -> str:
        """Such as "row 17 (line 18) of players.csv"."""
        return self.places(int(self.fitted["place"][row]))


def excerpt_of(posterior: Posterior, source: RowSource, scan: Scan) -> Excerpt:
    """A column that the model does not use is passed over if it cannot be read."""
    used, total = source.column_source.columns, posterior.problem.provenance.row_counts.read
    wanted = np.clip(_SHARE * posterior.data.rows, _FEWEST_ROWS, _MOST_ROWS)
    share = min(wanted, _MOST_VALUES / len(posterior.data.factor.shift)) / posterior.data.rows
    work = partial(_stretches, posterior.design, posterior.fitted())

    def read(others: Sequence[str]) -> Excerpt:
        factors = posterior.design.bound_formula.factors
        columns = source.table.select([*used, *others], factors) if others else source.column_source
        columns = columns if share >= 1 else _some_parts(columns)
        size = total if share >= 1 else round(share * total / (columns.part_count or 1))
        count = 1 if share >= 1 else _STRETCHES // (columns.part_count or 1)
        return _joined(list(chain.from_iterable(scan(columns, partial(work, size, count)))), columns)

    def readable(others: Sequence[str]) -> list[str]:
        try:
            read(others)
        except LinbayesError:
            half = len(others) // 2
            return readable(others[:half]) + readable(others[half:]) if half else []
        return list(others)

    others = [name for name in source.table.names if name not in used][:MOST_OTHER_COLUMNS]
    try:
        return read(others)
    except LinbayesError:
        return read(readable(others))


def _some_parts(columns: ColumnSource) -> ColumnSource:
    count = min((columns.part_count or 0) // _PARTS_FOR_EACH_READ, _STRETCHES)
    parts = spread(list(columns.parts()), count) if count > 1 else [next(columns.parts())]
    return replace(columns, parts=partial(iter, parts), part_count=len(parts))


_Stretch = tuple[Columns, Mapping[str, Values], Batch]


def _stretches(design: Design, fitted: Fitted, size: int, count: int, batch: Batch) -> list[_Stretch]:
    """About `size` rows of the batch, in `count` runs of neighbours."""
    pieces, length = [batch], max(size // count, 1)
    if size < batch.size:
        starts = np.linspace(0, batch.size - length, count).astype(int).tolist()
        pieces = [stretch(batch, start, start + length) for start in starts]
    return [_described(fitted, design.build(piece), piece) for piece in pieces]


def _described(fitted: Fitted, rows: DesignRows, batch: Batch) -> _Stretch:
    kept, values = rows.numbers - 1, fitted(rows)
    own = rows.as_columns() | {"observed": values["observed"], "fitted": values["fitted"], "place": kept}
    columns = {
        name: _in_use(cells, kept) if isinstance(cells, Labels) else cells[kept]
        for name, cells in batch.columns.items()
    }
    return own, columns, replace(batch, columns={})


def _in_use(cells: Labels, kept: IntArray) -> Labels:
    """Without the levels of other rows, which may be millions."""
    if len(cells.levels) <= len(kept):
        return Labels(cells.codes[kept], cells.levels)
    found, codes = np.unique(cells.codes[kept], return_inverse=True)
    return Labels(np.where(found[codes] < 0, -1, codes), tuple(cells.levels[code] for code in found))


def _joined(stretches: list[_Stretch], source: ColumnSource) -> Excerpt:
    fitted, cells, batches = zip(*stretches, strict=True)
    starts = np.cumsum([0, *(batch.size for batch in batches)])

    def places(place: int) -> str:
        index = int(np.searchsorted(starts, place, side="right")) - 1
        return str(batches[index].origin.place(int(place - starts[index])))

    own = joined(
        [each | {"place": each["place"] + start} for each, start in zip(fitted, starts, strict=False)]
    )
    columns = {name: _as_numbers([each[name] for each in cells]) for name in source.columns}
    return Excerpt(own, columns, {name: info.kind for name, info in source.columns.items()}, places)


def _as_numbers(pieces: Sequence[Values]) -> np.ndarray:
    known: dict[str, int] = {}

    def numbered(cells: Labels) -> np.ndarray:
        return np.array([*(known.setdefault(level, len(known)) for level in cells.levels), np.nan])[
            cells.codes
        ]

    return np.concatenate([numbered(each) if isinstance(each, Labels) else each for each in pieces])
