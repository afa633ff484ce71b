"""A pass for work that takes thousands of draws to each row, so that one batch would take many seconds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from linbayes.design.chunks import cut
from linbayes.rows.scan import LocalScan
from linbayes.tables.batch import Batch, ColumnSource, InMemoryPart, Part, Scan

T = TypeVar("T")

# A design this wide is cut into as many rows.
_ROWS = 2048


def in_small_parts(scan: Scan) -> Scan:
    """On this machine, parts that keep all cores busy and progress frequent. A cluster reads its own parts."""
    return _SmallParts(scan) if isinstance(scan, LocalScan) else scan


@dataclass(frozen=True)
class _SmallParts:
    scan: Scan

    def __call__(self, column_source: ColumnSource, work: Callable[[Batch], T], /) -> Iterator[T]:
        def parts() -> Iterator[Part]:
            return (
                InMemoryPart(chunk) for part in column_source.parts() for chunk in cut(part.read(), _ROWS)
            )

        rows = column_source.estimated_rows
        count = rows and rows // _ROWS + (column_source.part_count or 1)
        return self.scan(replace(column_source, parts=parts, part_count=count), work)
