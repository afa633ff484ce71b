"""One pass over the rows, on this machine's cores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from linbayes.core.progress import Progress, silent
from linbayes.core.threads import map_in_order
from linbayes.tables.batch import Batch, ColumnSource

T = TypeVar("T")


@dataclass(frozen=True)
class LocalScan:
    """A `Scan` that reads parts and works on them in threads, with only a few in memory at once."""

    progress: Progress = silent

    def __call__(self, column_source: ColumnSource, work: Callable[[Batch], T], /) -> Iterator[T]:
        outcomes = map_in_order(lambda part: work(part.read()), column_source.parts())
        return with_progress(outcomes, column_source, self.progress)


def with_progress(outcomes: Iterator[T], column_source: ColumnSource, progress: Progress) -> Iterator[T]:
    """Pass on the outcome of each part, and report it."""
    for done, outcome in enumerate(outcomes, 1):
        progress("Reading", done / max(column_source.part_count or done + 20, done))
        yield outcome
