"""Tables whose selected columns are loaded into memory whole, and handed out in parts that suit the cache."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.notation import ColumnFormat
from linbayes.tables.batch import Batch, ColumnSource, InMemoryPart, Labels, Part
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.conversion import as_fitted, convert, tidy_order, without_codes
from linbayes.tables.cells.labels import labels_of, row_counts
from linbayes.tables.cells.numbers import stored
from linbayes.tables.cells.recognition import AS_TEXT, infer_format, refuse_other_sign
from linbayes.tables.column import Column, as_doubles, has_long_numbers
from linbayes.tables.finding.totals import refuse_sums
from linbayes.tables.opened import OpenedTable, part_rows, positions
from linbayes.tables.origins import RowSpan


@dataclass(frozen=True, kw_only=True)
class LoadedTable(OpenedTable):
    """A frame, or a file that is small or cannot be read in pieces."""

    load: Callable[[list[int]], tuple[list[Column], RowSpan]]
    """Gives the columns at some positions in the header."""
    load_verbatim: Callable[[list[int], Collection[int]], tuple[list[Column], RowSpan]] | None = None
    """For text: like `load`, but the columns at the second list of positions are left as they were typed."""
    load_rows: Callable[[list[int], IntArray], list[Column]] | None = None
    """Like `load` for some rows alone, where that is quicker."""
    has_leading_zeros: Callable[[], bool] = lambda: False
    """For text: whether any cell starts as 01 does."""

    def cells(self, chosen: list[int], verbatim: Collection[int]) -> tuple[list[Column], RowSpan]:
        return self.load_verbatim(chosen, verbatim) if self.load_verbatim else self.load(chosen)

    def select(self, names: Sequence[str], factors: Collection[str] = ()) -> ColumnSource:
        names = list(dict.fromkeys(names))
        loaded, rows = self._load_named(names, factors)
        columns: dict[str, Column] = {}
        formats: dict[str, ColumnFormat] = {}
        for name, column in zip(names, loaded, strict=True):
            settled, formats[name] = self.settled(name, column, name in factors, rows)
            cells = as_fitted(name, settled.cells, settled.info, formats[name], self.conventions)
            columns[name] = replace(settled, cells=cells)
        if not self.conventions.typed and self.conventions.reading.skip_footer != 0:
            refuse_sums([column.cells for column in columns.values() if column.info.kind == "number"], rows)

        # Most parts are views, which take no memory, so they can be larger than those of a file.
        count = max(1, -(-rows.size // part_rows(len(names), times=2)))

        def parts() -> Iterator[Part]:
            for index in range(count):
                start, stop = rows.size * index // count, rows.size * (index + 1) // count
                values = {name: column.cut(start, stop) for name, column in columns.items()}
                yield InMemoryPart(Batch(values, stop - start, rows.cut(start, stop)))

        infos = {name: column.info for name, column in columns.items()}
        return ColumnSource(infos, parts, count, rows.size, *self.note_and_notation(formats))

    def _load_named(self, names: list[str], factors: Collection[str]) -> tuple[list[Column], RowSpan]:
        """Load some columns, leaving as typed those that may be codes or long identifiers."""
        place = dict(zip(names, positions(self.header, names, self.title), strict=True))
        texts = {place[name] for name in names if self.conventions.earlier(name) == AS_TEXT}
        codes = {place[name] for name in names if name in factors}
        chosen = list(place.values())
        if self.load_verbatim and codes and not (self.conventions.marks_text or self.has_leading_zeros()):
            loaded, rows = self.cells(chosen, texts)
            if not any(at in codes and _may_merge(column) for at, column in zip(chosen, loaded, strict=True)):
                return loaded, rows
        return self.cells(chosen, texts | codes)

    def settled(
        self, name: str, column: Column, as_factor: bool, rows: RowSpan
    ) -> tuple[Column, ColumnFormat]:
        conventions = self.conventions
        if column.info.kind == "number":
            column = _numbers_or_cells(column, conventions, as_factor)
        if isinstance(column.cells, Labels):
            found = AS_TEXT
            if not (column.declared or _is_plainly_text(name, column.cells, conventions, as_factor)):
                found = infer_format(name, row_counts(column.cells), conventions, as_factor)
            values = convert(name, column.cells, found, conventions, rows)
            info = replace(column.info, kind=found.kind, level_order=tidy_order(column.info, conventions))
            return Column(info, values), found
        if conventions.typed:
            return column, ColumnFormat(column.info.kind)
        if conventions.earlier(name) and np.nan_to_num(column.cells).any():
            refuse_other_sign(name, "", conventions)
        shows_mark = self.load_verbatim and any(
            np.any(some > np.floor(some)) for some in (column.cells[:64], column.cells)
        )
        mark = conventions.plain_mark if shows_mark else conventions.reading.decimal or conventions.decimal
        return column, ColumnFormat("number", mark)


def _may_merge(column: Column) -> bool:
    """Whether different codes may have become one number, as 1.1 and 1.10 or long identifiers do."""
    cells = column.cells
    return column.info.kind == "number" and (has_long_numbers(cells) or bool(np.any(cells > np.floor(cells))))


def _is_plainly_text(name: str, cells: Labels, conventions: Conventions, as_factor: bool) -> bool:
    """Whether a sample shows that a column of very many levels, such as identifiers, is text."""
    if len(cells.levels) < 50_000:
        return False
    sample = labels_of(
        cells.levels[code] for code in cells.codes[:: 1 + len(cells.codes) // 5000] if code >= 0
    )
    found = infer_format(name, row_counts(sample), conventions, as_factor)
    return found == AS_TEXT and not found.in_doubt


def _numbers_or_cells(column: Column, conventions: Conventions, as_factor: bool) -> Column:
    """Numbers without the user's missing codes, or as cells if they may be identifiers or dates."""
    if as_factor and has_long_numbers(column.cells):
        numbers = column.cells.to_list() if hasattr(column.cells, "to_list") else column.cells.tolist()
        # A float has already lost its last digits, which writing it out in full would hide.
        if not any(isinstance(number, float) and number == number for number in numbers):
            digits = (None if number is None or number != number else str(number) for number in numbers)
            return Column(replace(column.info, kind="text"), labels_of(digits), declared=True)
    if conventions.missing_numbers:
        column = replace(column, cells=without_codes(as_doubles(column.cells), conventions))
    if not conventions.typed and _may_be_dates(column.cells):
        found, codes = np.unique(column.cells, return_inverse=True)
        cells = tuple(stored(value) if value == value else "" for value in found.tolist())
        column = replace(column, cells=Labels(codes, cells))
    return column


def _may_be_dates(values: FloatArray) -> bool:
    """Whether all the numbers lie where dates such as 20240131 do. Most columns fail at once."""
    return not any(np.any((some < 19e6) | (some > 21e6)) for some in (values[:8], values))
