"""Blocks as aligned text for a terminal."""

import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from linbayes.core.findings import Finding
from linbayes.core.wording import printable
from linbayes.render.blocks import Block, Facts, Grid

WIDTH = 100
_GAP = "  "
# A longer label gets a line to itself.
_LONGEST_LABEL = 44


def as_text(blocks: Iterable[Block], styled: bool = False) -> str:
    """Lines of at most `WIDTH` columns. `styled` adds bold and colour."""
    return "\n\n".join("\n".join(line.rstrip() for line in _lines(block, styled)) for block in blocks)


def _lines(block: Block, styled: bool) -> Iterator[str]:
    def style(text: str, code: str = "1") -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if styled else text

    if isinstance(block, Facts):
        indent = max(len(label) for label, _ in block.lines) + len(_GAP)
        for label, text in block.lines:
            yield from _hanging(style(label) + " " * (indent - len(label)), text, indent)
    elif isinstance(block, Grid):
        yield from map(style, _wrapped(block.title))
        for index, (header, *rows) in enumerate(_panels(block)):
            if block.footer:
                rows.insert(len(block.rows), "-" * _width(header.rpartition("\n")[2]))
            yield from [*[""] * bool(index), style(header.rstrip()), *rows]
        for note in block.notes:
            yield from (style(line, "2") for line in _wrapped(note))
    elif isinstance(block, Finding):
        label = "Warning:" if block.serious else "Note:"
        yield from _hanging(
            style(label, "1;33" if block.serious else "1") + " ", block.message, len(label) + 1
        )
    else:
        yield from _wrapped(block.text)


def _wrapped(text: str, width: int = WIDTH) -> list[str]:
    return textwrap.wrap(printable(text), width, break_on_hyphens=False)


def _hanging(lead: str, text: str, indent: int) -> Iterator[str]:
    for index, line in enumerate(_wrapped(text, WIDTH - indent)):
        yield (" " * indent if index else lead) + line


def _panels(grid: Grid) -> Iterator[list[str]]:
    """The table, cut between columns into as many panels as it takes to fit."""
    lines = grid.headers, *grid.rows, *grid.padded_footer()
    columns = [[printable(cell) for cell in column] for column in zip(*lines, strict=True)]
    numbers = columns[grid.labels :]
    label_columns = [_left_aligned(column) for column in columns[: grid.labels]]
    labels = [_GAP.join(cells) for cells in zip(*label_columns, strict=True)] or [""] * len(columns[0])
    room = WIDTH - _width(labels[0].rpartition("\n")[2])
    aligned = [_right_aligned([header, *_points_aligned(cells)]) for header, *cells in numbers]
    if grid.centred:
        aligned = [_right_aligned(_centred(column)) for column in numbers]
    elif sum(_width(column[0]) for column in aligned) > room:
        aligned = [_right_aligned(column) for column in numbers]
    panel, left = labels, room
    for column in aligned:
        if _width(column[0]) > left and left < room:
            yield panel
            panel, left = labels, room
        panel = [line + cell for line, cell in zip(panel, column, strict=True)]
        left -= _width(column[0])
    yield panel


def _left_aligned(cells: Sequence[str]) -> list[str]:
    width = max((size for size in map(_width, cells) if size <= _LONGEST_LABEL), default=0)
    return [
        cell + " " * (width - _width(cell))
        if _width(cell) <= width
        else "\n".join([*_wrapped(cell), " " * width])
        for cell in cells
    ]


def _right_aligned(cells: Sequence[str]) -> list[str]:
    width = max(map(_width, cells))
    return [_GAP + " " * (width - _width(cell)) + cell for cell in cells]


def _centred(cells: Sequence[str]) -> list[str]:
    width = max(map(_width, cells))
    return [cell + " " * ((width - _width(cell)) // 2) for cell in cells]


def _points_aligned(cells: Sequence[str]) -> list[str]:
    tails = [len(cell) - cell.find(".") if "." in cell else 0 for cell in cells]
    longest = max(tails, default=0)
    return [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
