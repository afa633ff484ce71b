"""Holding all the rows in memory, for the models that no summary of them can serve."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LimitError
from linbayes.core.memory import free_memory
from linbayes.design.design import Design, DesignRows
from linbayes.linalg.factor import column_norms
from linbayes.model.whitening import Whitening
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch

# Beside the columns: the response, the counts, and each chain's residuals and weights.
_OTHER_VALUES_A_ROW = 12
# Sparse products are quicker where at most one value in so many is filled.
_SPARSE = 20


class HeldRows(NamedTuple):
    values: FloatArray
    """Rows [z y], whitened and times the roots of their weights."""
    counts: FloatArray
    weights: FloatArray
    responses: FloatArray
    """As they were recorded."""
    sparse: Any
    """Where the design is mostly zeros: a sparse matrix whose product with `Whitening.transform` is `values`."""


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


def whitened_rows(whitening: Whitening, access: RowAccess) -> HeldRows:
    """Read the rows again, and keep them."""
    is_sparse, pieces = _is_sparse(whitening, access.source.design), []

    def batches() -> Iterator[Sequence[FloatArray]]:
        for *arrays, piece in access.source.map(partial(_whitened, whitening, is_sparse), access.scan):
            pieces.append(piece)
            yield arrays

    values, counts, weights, responses = gathered(batches(), whitening.model.data.rows)
    return HeldRows(values, counts, weights, responses, vstack(pieces, format="csr") if is_sparse else None)


def _is_sparse(whitening: Whitening, design: Design) -> bool:
    """Whether most columns are levels of factors, and none so collinear that raw cross-products would lose it."""
    model, filled = whitening.model, sum(len(term.columns) / term.cells for term in design.terms)
    if _SPARSE * (filled + 2) >= len(model.names):
        return False
    return bool(np.abs(column_norms(model.data.factor.r)[:, None] * whitening.transform[:, :-1]).max() < 1e4)


def _whitened(whitening: Whitening, is_sparse: bool, batch: Batch, rows: DesignRows) -> HeldRows:
    responses, ones = rows.response, np.ones(len(rows.matrix))
    shifted = whitening.shifted(rows.matrix, rows.weights)
    piece = csr_array(shifted) if is_sparse else None
    values = (shifted if piece is None else piece) @ whitening.transform
    return HeldRows(
        values, ones if rows.counts is None else rows.counts, ones * rows.precisions, responses, piece
    )
