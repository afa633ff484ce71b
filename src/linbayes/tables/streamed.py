"""Tables that are read in pieces. Types are settled from a sample of the whole, and every piece is held to them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from linbayes.core.errors import DataError
from linbayes.core.limits import FACTOR_LEVELS
from linbayes.core.notation import ColumnFormat, Notation
from linbayes.core.threads import map_in_order
from linbayes.core.wording import printable, quoted
from linbayes.tables.batch import Batch, ColumnInfo, ColumnSource, Detected, Labels, Part, Table, Values
from linbayes.tables.conversion import as_fitted, convert, tidy_order, without_codes
from linbayes.tables.held import distinct, note_on, positions
from linbayes.tables.spelling import AS_TEXT, Conventions, infer_format, row_counts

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
    has_long_integers: Callable[[str], bool] = lambda name: False
    """Whether a column has whole numbers that floats would merge."""


class Store(Protocol):
    """A format that can be read in pieces."""

    @property
    def conventions(self) -> Conventions: ...

    def plan(self, names: Sequence[str]) -> Plan:
        """Check that every file has these columns, and look at them."""

    def pieces(self, names: Sequence[str], spellings: Mapping[str, ColumnFormat]) -> Iterator[Part]:
        """Parts whose text is not yet converted, though what is spelt as bare numbers may come as floats."""


def spread(items: Sequence[T], most: int) -> list[T]:
    """A few items, evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[(len(items) - 1) * index // (most - 1)] for index in range(most)]


def text_columns(spellings: Mapping[str, ColumnFormat]) -> frozenset[str]:
    return frozenset(name for name, spelling in spellings.items() if spelling.kind == "text")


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
    piece: Part
    spellings: Mapping[str, ColumnFormat]
    infos: Mapping[str, ColumnInfo]
    conventions: Conventions

    def read(self) -> Batch:
        batch = self.piece.read()
        columns: dict[str, Values] = {}
        for name, values in batch.columns.items():
            spelling = self.spellings[name]
            if isinstance(values, Labels):
                values = convert(name, values, spelling, self.conventions, batch.origin)
            elif spelling.kind == "number":
                values = without_codes(values, self.conventions)
            if not isinstance(values, Labels) and not spelling.sign and self.conventions.may_differ(name):
                values = as_fitted(name, values, self.infos[name], self.conventions)
            columns[name] = values
        return replace(batch, columns=columns)


@dataclass(frozen=True)
class StreamedTable:
    title: str
    header: Sequence[str | None]
    store: Store
    detected: Detected
    paths: tuple[Path, ...] = ()
    remarks: tuple[str, ...] = ()
    with_empty_rows: Callable[[], Table | None] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return distinct(self.header)

    def select(self, names: Sequence[str], factors: Collection[str] = ()) -> ColumnSource:
        names = list(dict.fromkeys(names))
        positions(self.header, names, self.title)
        conventions = self.store.conventions
        plan = self.store.plan(names)
        spellings = {name: ColumnFormat(info.kind) for name, info in plan.columns.items()}
        spellings |= self._settle(plan, factors)
        spellings |= {name: AS_TEXT for name in names if name in factors and plan.has_long_integers(name)}

        def parts() -> Iterator[Part]:
            for piece in self.store.pieces(names, spellings):
                yield _ConvertedPart(piece, spellings, infos, conventions)

        infos = {
            name: replace(info, kind=spellings[name].kind, level_order=tidy_order(info, conventions))
            for name, info in plan.columns.items()
        }
        notation = Notation(self.detected.encoding, spellings)
        note = note_on(self.title, [*self.remarks, *(spelling.remark for spelling in spellings.values())])
        return ColumnSource(infos, parts, plan.part_count, plan.estimated_rows, note, notation)

    def _settle(self, plan: Plan, factors: Collection[str]) -> dict[str, ColumnFormat]:
        """Settle from the sample, and read on through the columns for which it is not enough."""
        conventions = self.store.conventions
        seen = {name: row_counts(sample) for name, sample in plan.samples.items()}
        spellings = {
            name: infer_format(name, cells, conventions, name in factors) for name, cells in seen.items()
        }
        searched = factors if (plan.estimated_rows or 0) <= CHECKED_FACTOR_ROWS else ()

        def is_open(name: str) -> bool:
            may_be_mixed = (
                name in searched and spellings[name] != AS_TEXT and len(seen[name]) <= FACTOR_LEVELS
            )
            return spellings[name].in_doubt or may_be_mixed

        open_names = list(filter(is_open, seen))
        if not open_names:
            return spellings
        for batch in map_in_order(lambda piece: piece.read(), self.store.pieces(open_names, {})):
            for name in filter(is_open, open_names):
                values = batch.columns[name]
                found = row_counts(values) if isinstance(values, Labels) else {}
                if any(cell not in seen[name] for cell in found):
                    seen[name].update(found)
                    spellings[name] = infer_format(name, seen[name], conventions, name in factors)
            if not any(is_open(name) and len(seen[name]) < 200_000 for name in open_names):
                break
        return spellings
