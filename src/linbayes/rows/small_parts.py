"""A pass for work that takes thousands of draws to each row, so that one batch would take many seconds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from linbayes.design.pieces import cut
from linbayes.rows.scan import LocalScan
from linbayes.tables.batch import Batch, Part, Scan, Selection
from linbayes.tables.held import HeldPart

T = TypeVar("T")

# A design this wide is cut into as many rows.
_ROWS = 2048


def in_small_parts(scan: Scan) -> Scan:
    """On this machine, parts that keep all cores busy and progress frequent. A cluster reads its own parts."""
    return _SmallParts(scan) if isinstance(scan, LocalScan) else scan


@dataclass(frozen=True)
class _SmallParts:
    scan: Scan

    def __call__(self, selection: Selection, work: Callable[[Batch], T], /) -> Iterator[T]:
        def parts() -> Iterator[Part]:
            return (HeldPart(piece) for part in selection.parts() for piece in cut(part.read(), _ROWS))

        rows = selection.estimated_rows
        count = rows and rows // _ROWS + (selection.part_count or 1)
        return self.scan(replace(selection, parts=parts, part_count=count), work)
