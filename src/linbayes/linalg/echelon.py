"""Finding the columns that are combinations of earlier ones, to rounding."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.factor import TriangularFactor, column_norms, inverse_triangle, solve_triangle, triangle

# What the factoring may lose of a column's spread, and what a file of 15 digits may lose of its size.
_OF_SPREAD = 1e-12
_OF_SIZE = 1e-14


@dataclass(frozen=True)
class Echelon:
    """A factor of full row rank: `r[:, pivots]` is a triangle, and every other column is exactly a
    combination of the pivot columns before it."""

    r: FloatArray
    pivots: IntArray

    def combination(self, column: int) -> FloatArray:
        """The multiples of the pivot columns that add up to a dependent column."""
        return solve_triangle(self.r[:, self.pivots], self.r[:, column])


def rounding_errors(factor: TriangularFactor) -> FloatArray:
    """How much of each column's length may be rounding error."""
    sizes = np.abs(factor.means * factor.r[0, 0])
    return _OF_SPREAD * factor.centred_norms + _OF_SIZE * sizes


def reduce_to_echelon(matrix: FloatArray, rounding: FloatArray) -> Echelon:
    """Triangularise, passing over each column that the earlier ones explain.

    A column is dependent if what is left of it could be rounding error: its own, or that of the columns
    which make it up. So the answer does not depend on units, nor on which of two twins has a large offset.
    """
    r = matrix.copy() if _is_triangular(matrix) else triangle(matrix)
    rank = _leading_independent(r, rounding)
    pivots = list(range(rank))
    inverse = np.zeros((len(r), len(r)))
    if rank < r.shape[1]:
        inverse[:rank, :rank] = inverse_triangle(r[:rank, :rank])
    for column in range(rank, r.shape[1]):
        if rank == len(r):
            break
        left = r[rank : column + 1, column]
        multiples = inverse[:rank, :rank] @ r[:rank, column]
        if np.linalg.norm(left) > rounding[column] + np.abs(multiples) @ rounding[pivots]:
            _reflect(r[rank : column + 1, column:])
            inverse[: rank + 1, rank] = np.append(-multiples, 1.0) / r[rank, column]
            pivots.append(column)
            rank += 1
        r[rank:, column] = 0.0
    return Echelon(r[:rank], np.array(pivots, dtype=np.intp))


def _is_triangular(matrix: FloatArray) -> bool:
    return len(matrix) <= matrix.shape[1] and not np.tril(matrix, -1).any()


def _leading_independent(r: FloatArray, rounding: FloatArray) -> int:
    """How many columns come before the first dependent one. Column j of the inverse holds its multiples."""
    doubtful = np.flatnonzero(np.abs(np.diagonal(r)) <= rounding[: len(r)])
    size = int(doubtful[0]) if doubtful.size else len(r)
    with np.errstate(over="ignore", invalid="ignore"):
        independent = rounding[:size] @ np.abs(inverse_triangle(r[:size, :size])) < 1
    return size if independent.all() else int(independent.argmin())


def _reflect(block: FloatArray) -> None:
    """Apply in place the Householder reflection that gathers the first column into its first row."""
    if len(block) > 1:
        normal = block[:, 0] / column_norms(block[:, :1])
        normal[0] += np.copysign(1.0, normal[0])
        block -= np.outer(normal, normal @ block / abs(normal[0]))
