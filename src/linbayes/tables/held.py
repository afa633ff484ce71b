"""Tables whose selected columns are held in memory, and handed out in parts that suit the cache."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat, Notation
from linbayes.core.wording import counted, printable, quoted, suggestion
from linbayes.tables.batch import (
    Batch,
    ColumnInfo,
    ColumnSource,
    Detected,
    InMemoryPart,
    Labels,
    Part,
    Table,
    Values,
)
from linbayes.tables.conversion import as_fitted, convert, labels_of, tidy_order, without_codes
from linbayes.tables.floats import as_doubles
from linbayes.tables.numbers import stored
from linbayes.tables.origins import RowSpan
from linbayes.tables.spelling import (
    AS_TEXT,
    EXACT_BELOW,
    Conventions,
    infer_format,
    refuse_other_sign,
    row_counts,
)
from linbayes.tables.totals import refuse_sums

PART_VALUES = 1 << 20
FEWEST_PART_ROWS = 4096
NUMBER, TEXT = ColumnInfo("number"), ColumnInfo("text")


@dataclass(frozen=True)
class Column:
    """A column as its source has it."""

    info: ColumnInfo
    cells: Any
    """`Labels`, or numbers of any type in something that can be sliced. They become floats part by part."""
    declared: bool = False
    """Its source calls it categorical. Other text may yet turn out to be numbers or dates."""

    def cut(self, start: int, stop: int) -> Values:
        if isinstance(self.cells, Labels):
            return Labels(self.cells.codes[start:stop], self.cells.levels)
        return as_doubles(self.cells[start:stop])


def part_rows(width: int, times: int = 1) -> int:
    """Rows for one part: enough that folding it in outweighs merging its factor, whatever the width."""
    return max(times * PART_VALUES // max(width, 1), FEWEST_PART_ROWS, 4 * width)


def distinct(header: Iterable[str | None]) -> tuple[str, ...]:
    """The names in a header, once each. `None` marks a column that is not data."""
    return tuple(dict.fromkeys(name for name in header if name is not None))


def positions(header: Sequence[str | None], names: Iterable[str], title: str) -> list[int]:
    """Where each name is in a header. A repeated name is refused only here, when it is used."""
    places: dict[str | None, list[int]] = {}
    for position, known in enumerate(header):
        places.setdefault(known, []).append(position)
    found = []
    for name in names:
        if name not in places:
            hint = suggestion(name, distinct(header))
            raise DataError(f"There is no column {quoted(name)} in {printable(title)}. {hint}")
        if len(places[name]) > 1:
            first, second = places[name][:2]
            raise DataError(
                f"The name {quoted(name)} is repeated in {printable(title)}, as columns {first + 1} and "
                f"{second + 1}, so it is not clear which is meant. Rename one of them."
            )
        found.append(places[name][0])
    return found


def note_on(title: str, remarks: Iterable[str | None]) -> str | None:
    """The one line on how a source was read."""
    said = [remark for remark in remarks if remark]
    if len(said) > 8:
        said[7:] = [f"and the like in {counted(len(said) - 7, 'more column')}"]
    return f"Read {printable(title)} with {'; '.join(said)}." if said else None


@dataclass(frozen=True)
class InMemoryTable:
    """A frame, or a file that is small or cannot be read in pieces."""

    title: str
    header: Sequence[str | None]
    load: Callable[[list[int]], tuple[list[Column], RowSpan]]
    """Gives the columns at some positions in the header."""
    conventions: Conventions
    detected: Detected = field(default_factory=Detected)
    paths: tuple[Path, ...] = ()
    remarks: tuple[str, ...] = ()
    load_verbatim: Callable[[list[int], Collection[int]], tuple[list[Column], RowSpan]] | None = None
    """For text: like `load`, but the columns at the second list of positions are left as they were typed."""
    with_empty_rows: Callable[[], Table | None] | None = None
    """Gives the table with the empty rows that this one skips, if there are any."""

    @property
    def names(self) -> tuple[str, ...]:
        return distinct(self.header)

    def cells(self, chosen: list[int], verbatim: Collection[int]) -> tuple[list[Column], RowSpan]:
        return self.load_verbatim(chosen, verbatim) if self.load_verbatim else self.load(chosen)

    def select(self, names: Sequence[str], factors: Collection[str] = ()) -> ColumnSource:
        names = list(dict.fromkeys(names))
        loaded, rows = self._load_named(names, factors)
        columns: dict[str, Column] = {}
        formats: dict[str, ColumnFormat] = {}
        for name, column in zip(names, loaded, strict=True):
            settled, formats[name] = self._settled(name, column, name in factors, rows)
            if settled.info.kind != "text" and not formats[name].sign and self.conventions.may_differ(name):
                cells = as_fitted(name, as_doubles(settled.cells), settled.info, self.conventions)
                settled = replace(settled, cells=cells)
            columns[name] = settled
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
        note = note_on(self.title, [*self.remarks, *(each.remark for each in formats.values())])
        return ColumnSource(infos, parts, count, rows.size, note, Notation(self.detected.encoding, formats))

    def _load_named(self, names: list[str], factors: Collection[str]) -> tuple[list[Column], RowSpan]:
        """Columns that may be codes or long identifiers are left as they were typed."""
        conventions, chosen = self.conventions, positions(self.header, names, self.title)
        categories = {i for name, i in zip(names, chosen, strict=True) if name in factors}
        codes = {i for name, i in zip(names, chosen, strict=True) if conventions.earlier(name) == AS_TEXT}
        codes |= categories if conventions.marks_text else set()
        loaded, rows = self.cells(chosen, codes)
        if self.load_verbatim and any(
            i in categories and _is_long(c) for i, c in zip(chosen, loaded, strict=True)
        ):
            return self.cells(chosen, codes | categories)
        return loaded, rows

    def _settled(
        self, name: str, column: Column, as_factor: bool, rows: RowSpan
    ) -> tuple[Column, ColumnFormat]:
        conventions = self.conventions
        if column.info.kind == "number":
            column = _numbers_or_cells(column, conventions, as_factor)
        if isinstance(column.cells, Labels):
            found = (
                AS_TEXT
                if column.declared
                else infer_format(name, row_counts(column.cells), conventions, as_factor)
            )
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


def _is_long(column: Column) -> bool:
    """Whether it has numbers so large that floats skip whole numbers."""
    return column.info.kind == "number" and bool(np.any(np.abs(as_doubles(column.cells)) >= EXACT_BELOW))


def _numbers_or_cells(column: Column, conventions: Conventions, as_factor: bool) -> Column:
    """Numbers without the user's missing codes, or as cells if they may be identifiers or dates."""
    if as_factor and _is_long(column):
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
