"""Where rows came from, for messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.wording import printable


@dataclass(frozen=True)
class RowSpan:
    """Consecutive rows of one frame or file. `first` counts the rows before them."""

    first: int
    size: int
    file: str | None = None
    lines: Sequence[int] | IntArray | None = None
    """Where an editor or a spreadsheet shows each row."""
    line_word: str = "line"
    footer: int = 0
    """Rows of the file that were left out below these."""

    def row_numbers(self) -> IntArray:
        return np.arange(self.first + 1, self.first + self.size + 1)

    def place(self, index: int) -> str:
        line = "" if self.lines is None else f" ({self.line_word} {self.lines[index]})"
        file = "" if self.file is None else f" of {printable(self.file)}"
        return f"row {self.first + index + 1}{line}{file}"

    def rest_from(self, index: int) -> int:
        """How many rows end the file, if they may be a second table or notes that take in `index`. Otherwise 0."""
        if self.lines is None:
            return 0
        gaps = np.flatnonzero(np.diff(self.lines[max(0, index - 4) : index + 1])[::-1] > 1)
        rest = self.size - index + (int(gaps[0]) if gaps.size else 0)
        return rest + self.footer if gaps.size or rest <= 3 else 0

    def cut(self, start: int, stop: int) -> "RowSpan":
        lines = None if self.lines is None else self.lines[start:stop]
        return RowSpan(self.first + start, stop - start, self.file, lines, self.line_word)


def footer_advice(rows: int) -> str:
    """A sentence to add to a message, on leaving out the last rows of a file. 0 is an unknown number."""
    option = f"--skip-footer {rows or 'N'} (skip_footer= in Python)"
    return f" If the table ends above that, leave out the rest with {option}."
