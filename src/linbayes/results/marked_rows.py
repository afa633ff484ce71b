"""Counting the rows that have some fault, batch by batch."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import BoolArray
from linbayes.core.wording import listed

_NAMED_ROWS = 5


@dataclass(frozen=True)
class Marked:
    """How many rows have some fault, and the rows of the first few."""

    count: int = 0
    first: tuple[int, ...] = ()

    @classmethod
    def of(cls, marks: BoolArray, rows: np.ndarray) -> "Marked":
        return cls(int(np.count_nonzero(marks)), tuple(rows[marks][:_NAMED_ROWS].tolist()))

    def merge(self, later: "Marked", start: int) -> "Marked":
        first = (*self.first, *(start + row for row in later.first))
        return Marked(self.count + later.count, first[:_NAMED_ROWS])

    def __str__(self) -> str:
        """For example "row 3", or "rows 3, 8 and 12 more"."""
        more = [f"{self.count - len(self.first):,} more"] * (self.count > len(self.first))
        return f"{'row' if self.count == 1 else 'rows'} {listed([*map(str, self.first), *more])}"
