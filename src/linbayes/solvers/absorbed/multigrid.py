"""A preconditioner for levels that few rows link, as firms are when workers seldom move.

Such levels pass a correction along one link at a time. So strongly linked ones are merged, again and again, and
the corrections of all those scales are added (Bramble, Pasciak and Xu, 1990).
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from linbayes.core.arrays import FloatArray, IntArray

_COARSEST = 600
# The equations are singular. Any preconditioner gives the same answer, so a ridge here changes none.
_RIDGE = 1e-6


class Preconditioner:
    """Without the `matrix`, it divides by the diagonal. Only levels of the same one of `factors` are merged."""

    def __init__(self, diagonal: FloatArray, matrix: Any, factors: IntArray) -> None:
        self.scales, self.merges, self.coarsest = [reciprocals(diagonal)[:, None]], [], None
        mass = diagonal
        while matrix is not None and len(mass) > _COARSEST:
            merge = _merge(matrix, diagonal > 0, factors)
            if not 0 < merge.shape[0] < len(mass):
                return
            matrix, mass = merge @ matrix @ merge.T, merge @ mass
            factors = factors[merge.indices[merge.indptr[:-1]]]
            diagonal = np.where(matrix.diagonal() > _RIDGE * mass, matrix.diagonal(), 0.0)
            self.merges.append((merge, merge.T))
            self.scales.append(reciprocals(diagonal)[:, None])
        if self.merges:
            self.coarsest = cho_factor(matrix.toarray() + np.diag(_RIDGE * mass))

    def __call__(self, residual: FloatArray, depth: int = 0) -> FloatArray:
        if depth == len(self.merges) and self.coarsest:
            return cho_solve(self.coarsest, residual, check_finite=False)
        correction = residual * self.scales[depth]
        if depth < len(self.merges):
            merge, spread = self.merges[depth]
            correction += spread @ self(merge @ residual, depth + 1)
        return correction


def _merge(matrix: Any, is_used: np.ndarray, factors: IntArray) -> Any:
    """Of shape (merged level, level), with each level joined to its most strongly linked neighbour."""
    from scipy.sparse.csgraph import connected_components

    links = matrix.tocoo()
    is_alike = factors[links.row] == factors[links.col]
    kept = (links.data < 0) & is_alike & is_used[links.row] & is_used[links.col]
    rows, columns = links.row[kept], links.col[kept]
    strengths = -links.data[kept] / matrix.diagonal()[columns]
    strongest, neighbours = np.zeros(len(factors)), np.arange(len(factors))
    np.maximum.at(strongest, rows, strengths)
    best = strengths == strongest[rows]
    neighbours[rows[best]] = columns[best]
    graph = sparse.csr_array(
        (np.ones(len(factors)), neighbours, np.arange(len(factors) + 1)), shape=matrix.shape
    )
    found, merged = np.unique(connected_components(graph, directed=False)[1][is_used], return_inverse=True)
    return sparse.csr_array(
        (np.ones(len(merged)), (merged, np.flatnonzero(is_used))), shape=(len(found), len(factors))
    )


def reciprocals(values: FloatArray) -> FloatArray:
    """1 over each positive value, and 0 for the others."""
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)
