"""Tables that are read in pieces. Types are settled from a sample of the whole, and every piece is held to them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from linbayes.core.errors import DataError
from linbayes.core.limits import FACTOR_LEVELS
from linbayes.core.notation import ColumnFormat
from linbayes.core.threads import map_in_order
from linbayes.core.wording import printable, quoted
from linbayes.tables.batch import Batch, ColumnInfo, ColumnSource, Labels, Part, Values
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.conversion import as_fitted, convert, tidy_order, without_codes
from linbayes.tables.cells.labels import row_counts
from linbayes.tables.cells.recognition import AS_TEXT, infer_format
from linbayes.tables.opened import OpenedTable, positions

T = TypeVar("T")
CHECKED_FACTOR_ROWS = 5_000_000
"""Up to this many rows, a factor that looks like numbers is searched for text first. Past it, text is an error."""


@dataclass(frozen=True)
class Plan:
    """What a store knows of some columns before a pass over the rows."""

    columns: Mapping[str, ColumnInfo]
    samples: Mapping[str, Labels]
    """Cells from all over the source, for each column of text that may be something else."""
    part_count: int | None
    estimated_rows: int | None


class Store(Protocol):
    """A format that can be read in pieces."""

    def plan(self, names: Sequence[str], factors: Collection[str]) -> Plan:
        """Check that every file has these columns, and sample them. Long identifiers in `factors` are text."""

    def pieces(
        self, names: Sequence[str], formats: Mapping[str, ColumnFormat]
    ) -> Iterator[Callable[[], Batch]]:
        """For each piece, a function that reads it and can be pickled. Text in its batch is not yet converted."""


def spread(items: Sequence[T], most: int) -> list[T]:
    """A few items, evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[(len(items) - 1) * index // (most - 1)] for index in range(most)]


def text_columns(formats: Mapping[str, ColumnFormat]) -> frozenset[str]:
    return frozenset(name for name, form in formats.items() if form.kind == "text")


def require_columns(names: Sequence[str], header: Collection[str | None], title: str, first: str) -> None:
    known = set(header)
    for name in names:
        if name not in known:
            raise DataError(
                f"The files' columns disagree: {printable(first)} has {quoted(name)}, but {printable(title)} "
                "does not. Correct that file, or leave it out with a narrower pattern."
            )


@dataclass(frozen=True)
class _ConvertedPart:
    read_piece: Callable[[], Batch]
    formats: Mapping[str, ColumnFormat]
    infos: Mapping[str, ColumnInfo]
    conventions: Conventions

    def read(self) -> Batch:
        batch = self.read_piece()
        columns: dict[str, Values] = {}
        for name, values in batch.columns.items():
            form = self.formats[name]
            if isinstance(values, Labels):
                values = convert(name, values, form, self.conventions, batch.origin)
            elif form.kind == "number":
                values = without_codes(values, self.conventions)
            columns[name] = as_fitted(name, values, self.infos[name], form, self.conventions)
        return replace(batch, columns=columns)


@dataclass(frozen=True, kw_only=True)
class StreamedTable(OpenedTable):
    store: Store

    def select(self, names: Sequence[str], factors: Collection[str] = ()) -> ColumnSource:
        names = list(dict.fromkeys(names))
        positions(self.header, names, self.title)
        conventions = self.conventions
        plan = self.store.plan(names, factors)
        formats = {name: ColumnFormat(info.kind) for name, info in plan.columns.items()}
        formats |= self._settle(plan, factors)

        infos = {
            name: replace(info, kind=formats[name].kind, level_order=tidy_order(info, conventions))
            for name, info in plan.columns.items()
        }

        def parts() -> Iterator[Part]:
            for read_piece in self.store.pieces(names, formats):
                yield _ConvertedPart(read_piece, formats, infos, conventions)

        return ColumnSource(
            infos, parts, plan.part_count, plan.estimated_rows, *self.note_and_notation(formats)
        )

    def _settle(self, plan: Plan, factors: Collection[str]) -> dict[str, ColumnFormat]:
        """Settle from the sample, and read on through the columns for which it is not enough."""
        conventions = self.conventions
        seen = {name: Counter(row_counts(sample)) for name, sample in plan.samples.items()}
        formats = {
            name: infer_format(name, cells, conventions, name in factors) for name, cells in seen.items()
        }
        searched = factors if (plan.estimated_rows or 0) <= CHECKED_FACTOR_ROWS else ()

        def is_unsettled(name: str) -> bool:
            may_be_mixed = name in searched and formats[name] != AS_TEXT and len(seen[name]) <= FACTOR_LEVELS
            return formats[name].in_doubt or may_be_mixed

        unsettled = list(filter(is_unsettled, seen))
        if not unsettled:
            return formats
        for batch in map_in_order(lambda read: read(), self.store.pieces(unsettled, {})):
            for name in filter(is_unsettled, unsettled):
                values = batch.columns[name]
                found = row_counts(values) if isinstance(values, Labels) else {}
                if any(cell not in seen[name] for cell in found):
                    seen[name].update(found)
                    formats[name] = infer_format(name, seen[name], conventions, name in factors)
            if not any(is_unsettled(name) and len(seen[name]) < 200_000 for name in unsettled):
                break
        return formats
