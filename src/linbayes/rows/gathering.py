"""Holding all the rows in memory, for the models that no summary of them can serve."""

from collections.abc import Iterable, Sequence

import numpy as np

from linbayes.core.errors import LimitError
from linbayes.core.memory import free_memory

# Beside the columns: the response, the counts, and each chain's residuals and weights.
_OTHER_VALUES_A_ROW = 12


def require_memory(rows: int, columns: int, what: str, copies: int = 1) -> None:
    """Refuse rows whose copies would not fit in memory. `what` names the models that need them there."""
    needed = 8 * rows * (columns * copies + _OTHER_VALUES_A_ROW)
    if (memory := free_memory()) is not None and needed > 0.9 * memory:
        raise LimitError(
            f"{what} need all the rows in memory. About {rows:,} rows of {columns:,} columns take "
            f"{needed / 1e9:,.1f} GB, and only {memory / 1e9:,.1f} GB is free. Use a subset of the rows, or "
            "plain normal errors, which take any number."
        )


def gathered(batches: Iterable[Sequence[np.ndarray]], rows: int) -> list[np.ndarray]:
    """Join each of the arrays that a pass makes of every batch, without holding them twice."""
    wholes, done = list[np.ndarray](), 0
    for parts in batches:
        wholes = wholes or [np.empty((rows, *part.shape[1:]), part.dtype) for part in parts]
        span = slice(done, done := done + len(parts[0]))
        if done <= rows:  # If not, the file has changed, and the pass will say so.
            for whole, part in zip(wholes, parts, strict=True):
                whole[span] = part
    return wholes
