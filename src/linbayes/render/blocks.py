"""The pieces that any output is laid out from. Text, HTML, Markdown and LaTeX all start from these.

They hold plain text, which each format escapes in its own way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from linbayes.core.findings import Finding


@dataclass(frozen=True)
class Facts:
    """Labelled lines. A line with an empty label continues the one above."""

    lines: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Grid:
    """A table whose first `labels` columns are words, and whose others are numbers already formatted."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    notes: Sequence[str] = ()
    labels: int = 1
    footer: Sequence[Sequence[str]] = ()
    """Rows under a rule. The last cell of a short one is words, which span the remaining columns."""

    centred: bool = False
    """Whether the numbers are centred, as estimates over their intervals are, and not set to the right."""

    def padded_footer(self) -> list[list[str]]:
        """For formats whose cells cannot span."""
        return [[*row, *[""] * (len(self.headers) - len(row))] for row in self.footer]


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: str


Block = Facts | Grid | Paragraph | Finding
