"""Where rows came from, for messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.wording import printable


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of one frame or file. `first` counts the rows before them."""

    first: int
    size: int
    file: str | None = None
    lines: Sequence[int] | IntArray | None = None
    """Where an editor or a spreadsheet shows each row."""
    line_word: str = "line"

    def row_numbers(self) -> IntArray:
        return np.arange(self.first + 1, self.first + self.size + 1)

    def place(self, index: int) -> str:
        line = "" if self.lines is None else f" ({self.line_word} {self.lines[index]})"
        file = "" if self.file is None else f" of {printable(self.file)}"
        return f"row {self.first + index + 1}{line}{file}"

    def cut(self, start: int, stop: int) -> "Rows":
        lines = None if self.lines is None else self.lines[start:stop]
        return Rows(self.first + start, stop - start, self.file, lines, self.line_word)
