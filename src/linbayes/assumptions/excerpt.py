"""The rows that the checks look at, with the data's other columns beside them."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.columns import Columns, joined, taken
from linbayes.design.chunks import rows_of
from linbayes.design.design import Design, DesignRows
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.protocol import Posterior
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, ColumnSource, Kind, Labels, Origin, Scan, Values
from linbayes.tables.glance import as_numbers, glance, usable
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.streamed import spread

_MOST_WHOLE, _MOST_VALUES = 8000, 100_000
_FEWEST_ROWS, _MOST_ROWS, _SHARE = 3000, 50_000, 0.001
_RUN, _MOST_PARTS, _PARTS_FOR_EACH_READ = 250, 4, 16
_FEWEST_SCATTERED, _SCATTERED_FOR_ROOT, _SCATTERED_VALUES, _SCATTERED_PARTS = 20_000, 30, 2_000_000, 12
_MOST_OTHER_COLUMNS, _FEWEST_GROUPS = 100, 30
_SCRAMBLE = 2654435769  # 2^32 over the golden ratio


@dataclass(frozen=True)
class Excerpt:
    """All the rows, or some stretches of them. Text is held as numbers that stand for its values."""

    fitted: Columns
    """`DesignRows.as_columns` of `Fitted.plain`, with `Fitted`'s columns, `error`, `piece` and `place` in that."""
    columns: Columns
    kinds: Mapping[str, Kind]
    origins: Sequence[Origin]

    def __len__(self) -> int:
        return len(self.fitted["place"])

    def at(self, rows: IntArray) -> "Excerpt":
        return replace(self, fitted=taken(self.fitted, rows), columns=taken(self.columns, rows))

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


def is_sampled(rows: int, design: Design) -> bool:
    return rows > min(_MOST_WHOLE, max(_FEWEST_ROWS, 2 * _MOST_VALUES / (len(design.columns) + 1)))


def swept_groupings(design: Design) -> list[str]:
    """Those whose groups have effects in the model, the one with most groups first."""
    names = dict.fromkeys([*design.absorbed, *(term.grouping for term in design.group_terms)])
    return sorted(names, key=lambda name: -design.groupings[name].size)


def codes_of(values: np.ndarray) -> IntArray:
    """From 0, in the order of the values. Each missing one has its own. Counting is quicker than sorting."""
    if values.max() - (low := values.min()) < 8 * len(values):
        steps = (values - low).astype(np.intp)
        if (steps + low == values).all():
            return ((np.bincount(steps) > 0).cumsum() - 1)[steps]
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


class Excerpts:
    """The ways to choose some of a fit's rows."""

    def __init__(self, posterior: Posterior, source: RowSource, scan: Scan) -> None:
        self.posterior, self.source, self.scan = posterior, replace(source, extremes=None), scan
        self._extremes = [each.batch for each in source.extremes or ()]
        self.rows, width = posterior.data.rows, len(posterior.data.factor.shift)
        self.is_sampled = is_sampled(self.rows, posterior.design)
        self._is_loaded = isinstance(source.table, LoadedTable)
        # A series must be read whole to find each row's neighbours, so one excerpt then serves for both.
        self._is_series = posterior.in_context(self.source) is not self.source
        most_of_wide, for_pairs = max(_MOST_VALUES / width, 10 * width), _SCATTERED_FOR_ROOT * self.rows**0.5
        self._in_runs = min(max(_SHARE * self.rows, _FEWEST_ROWS), _MOST_ROWS, most_of_wide)
        self._at_random = min(max(for_pairs, _FEWEST_SCATTERED), _SCATTERED_VALUES / width)
        copies = min(1.0, max(_MOST_WHOLE, self.rows) / posterior.data.observations)
        self._piece = partial(_piece, posterior.design, posterior.rough_fitted(), copies)

    @cached_property
    def neighbours(self) -> Excerpt:
        """All the rows if they are few. Otherwise runs, or whole groups of the model where runs would split them."""
        design, others = self.posterior.design, self._unused(self.source.table.names)
        if not self.is_sampled:
            return self._read(_all_rows, others)
        if self._is_series:
            return self._read(partial(_runs, self._at_random / self.rows), others)
        excerpt, share = self._sample(_runs, self._in_runs, others, _MOST_PARTS), self._in_runs / self.rows
        for name in swept_groupings(design)[:1]:
            expected = share * design.groupings[name].size
            if expected > _FEWEST_GROUPS and len(np.unique(excerpt.fitted[f"side {name}"])) > 1.5 * expected:
                key = next(iter(design.bound_formula.groupings[name][0].columns()))
                return self._read(partial(_whole_groups, key, share, self._is_loaded), others)
        return excerpt

    def scattered(self, names: Sequence[str]) -> Excerpt:
        """Rows at random. With a multiple of the root of their number, groups of any size give enough pairs."""
        if self._is_series:
            return self.neighbours
        return self._sample(_at_random, self._at_random, self._unused(names), _SCATTERED_PARTS)

    def extremes(self) -> Excerpt | None:
        """The rows that the fit noted as far out, with their leverages in the whole fit."""
        if not self._extremes:
            return None
        work = partial(_piece, self.posterior.design, self.posterior.fitted(), 1.0, _all_rows)
        return _joined(list(map(work, self._extremes)), self.source.column_source, {})

    def _unused(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in self.source.column_source.columns][:_MOST_OTHER_COLUMNS]

    def _sample(
        self, choose: Callable[[float, Batch], IntArray], size: float, others: list[str], most: int
    ) -> Excerpt:
        """About so many rows, from no more than `most` parts."""
        count = self.source.column_source.part_count or 1
        parts = min(max(count // (1 if self._is_loaded else _PARTS_FOR_EACH_READ), 1 + (count > 8)), most)
        return self._read(partial(choose, size / self.rows * count / parts), others, parts)

    def _read(
        self, choose: Callable[[Batch], IntArray], others: list[str], parts: int | None = None
    ) -> Excerpt:
        """A column that the model does not use is passed over if it cannot be read."""
        table, used = self.source.table, self.source.column_source
        if isinstance(table, LoadedTable):
            pieces = self._pieces(used, choose, parts)
            rows = np.concatenate([piece.rows for piece in pieces])
            return _joined(pieces, used, glance(table, others, rows) if len(rows) else {})

        @cache
        def read_with(*names: str) -> Excerpt:
            factors = self.posterior.design.bound_formula.factors
            columns = table.select([*used.columns, *names], factors) if names else used
            return _joined(self._pieces(columns, choose, parts), columns, {})

        return read_with(*usable(others, lambda names: read_with(*names)))

    def _pieces(
        self, columns: ColumnSource, choose: Callable[[Batch], IntArray], parts: int | None
    ) -> list[_Piece]:
        work = partial(self._piece, choose)
        if self._is_series:
            source = self.posterior.in_context(replace(self.source, column_source=columns))
            return list(source.map(work, self.scan))
        if parts:
            chosen = spread(list(columns.parts()), parts) if parts > 1 else [next(columns.parts())]
            columns = replace(columns, parts=partial(iter, chosen), part_count=len(chosen))
        if self._is_loaded:  # Threads would cost more than so few rows do.
            return [work(part.read()) for part in columns.parts()]
        return list(self.scan(columns, work))


def _all_rows(batch: Batch) -> IntArray:
    return np.arange(batch.size)


def _runs(share: float, batch: Batch) -> IntArray:
    taken = np.arange(size := min(int(share * batch.size), batch.size))
    count = max(size // _RUN, 2)
    return taken + taken * count // max(size, 1) * ((batch.size - size) // (count - 1))


def _at_random(share: float, batch: Batch) -> IntArray:
    """The gaps are geometric. The seed is fixed, so that a fit always has the same findings."""
    rng = np.random.default_rng(batch.size)
    places = rng.geometric(min(share, 1.0), int(min(share, 1.0) * batch.size)).cumsum() - 1
    return places[places < batch.size]


def _whole_groups(key: str, share: float, share_levels: bool, batch: Batch) -> IntArray:
    """The rows whose value of one column has a low hash. Batches that do not share their levels hash the text."""
    cells = batch.columns[key]
    if not isinstance(cells, Labels):
        with np.errstate(invalid="ignore"):
            numbers = cells.astype(np.int64).astype(np.uint32)
    elif share_levels:
        numbers = cells.codes.astype(np.uint32)
    else:
        hashes = [zlib.crc32(level.encode()) for level in cells.levels]
        numbers = np.array([*hashes, 0], np.uint32)[cells.codes]
    return np.flatnonzero(numbers * np.uint32(_SCRAMBLE) < share * 2**32)


def _piece(
    design: Design,
    fitted: Fitted,
    copies: float,
    choose: Callable[[Batch], IntArray],
    batch: Batch,
    rows: DesignRows | None = None,
) -> _Piece:
    """A row with a count comes that many times `copies`."""
    taken = choose(batch)
    if rows is None:
        batch = rows_of(batch, taken) if len(taken) < batch.size else batch
        rows = design.build(batch)
    elif len(taken) < batch.size:
        rows = rows.at(np.flatnonzero(np.isin(rows.numbers - 1, taken, kind="table")))
    if rows.counts is not None:
        repeats = np.diff((rows.counts.cumsum() * copies).round(), prepend=0).astype(int)
        rows = rows.at(np.arange(len(repeats)).repeat(repeats))
    kept, values = rows.numbers - 1, fitted(rows)
    plain, errors = fitted.plain(rows, values["fitted"])
    own = plain.as_columns() | values | {"error": errors, "place": kept}
    cells = batch.columns if rows.kept is None else rows_of(batch, kept).columns
    cells = {name: _in_use(each) for name, each in cells.items()}
    return _Piece(own, cells, batch.origin, batch.origin.row_numbers()[kept] - 1)


def _in_use(cells: Values) -> Values:
    """Without the levels of other rows, which may be millions."""
    if not isinstance(cells, Labels) or len(cells.levels) <= len(cells.codes):
        return cells
    found, codes = np.unique(cells.codes, return_inverse=True)
    return Labels(np.where(cells.codes < 0, -1, codes), tuple(cells.levels[code] for code in found))


def _joined(pieces: list[_Piece], source: ColumnSource, others: Mapping[str, tuple[Kind, Values]]) -> Excerpt:
    own = joined([piece.fitted for piece in pieces]) if pieces[1:] else pieces[0].fitted
    own["piece"] = np.arange(len(pieces)).repeat([len(piece.rows) for piece in pieces])
    columns = {name: as_numbers([piece.cells[name] for piece in pieces]) for name in source.columns}
    kinds = {name: info.kind for name, info in source.columns.items()}
    for name, (kind, cells) in others.items():
        columns[name], kinds[name] = as_numbers([cells]), kind
    return Excerpt(own, columns, kinds, [piece.origin for piece in pieces])
