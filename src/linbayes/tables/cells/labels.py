"""Text cells as labels."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from linbayes.tables.batch import Labels
from linbayes.tables.cells.numbers import Stored


def labels_of(cells: Iterable[str | None]) -> Labels:
    """Code cells by their distinct values. `None` is missing."""
    known: dict[str, int] = {}
    codes = [-1 if cell is None else known.setdefault(cell, len(known)) for cell in cells]
    return Labels(np.array(codes, dtype=np.int32), tuple(known))


def tidy(cell: str) -> str:
    """A cell without its padding, and with accents composed, so that what looks the same is the same."""
    if type(cell) is Stored:
        return cell
    trimmed = cell.strip().strip("\0\ufeff").strip()
    return trimmed if trimmed.isascii() else unicodedata.normalize("NFC", trimmed).replace("\xa0", " ")


def tidy_levels(levels: Sequence[str]) -> Sequence[str]:
    """`levels` itself if they are tidy and distinct, which is quick to see even for millions."""
    joined = "".join(levels)
    is_tidy = joined.isascii() and "\0" not in joined and sum(map(len, map(str.strip, levels))) == len(joined)
    return levels if is_tidy and len(set(levels)) == len(levels) else list(map(tidy, levels))


def row_counts(labels: Labels) -> dict[str, int]:
    """How often each cell occurs."""
    shifted = np.add(labels.codes, 1, dtype=np.intp)
    counts = np.bincount(shifted, minlength=len(labels.levels) + 1)[1:].tolist()
    levels = tidy_levels(labels.levels)
    if levels is labels.levels and all(counts):
        return dict(zip(levels, counts, strict=True))
    found: Counter[str] = Counter()
    for level, count in zip(levels, counts, strict=True):
        found[level] += count
    return +found
