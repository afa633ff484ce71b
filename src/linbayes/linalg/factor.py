"""The triangular factor of [1 X y], which is all that a model with normal errors needs of the rows.

Factors of separate batches merge by one more QR (Demmel, Grigori, Hoemmen and Langou's tall-skinny QR).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from linbayes.core.arrays import FloatArray
from linbayes.core.threads import single_threaded_blas

# Below this many values Householder QR is quick enough, and it keeps every digit that can be kept.
_SMALL = 50_000
_BLOCK_VALUES = 100_000
# Limits on the condition number of the scaled factor. Cholesky's error grows with its square.
_CONDITION_FOR_ONE_PASS = 300.0
_CONDITION_FOR_TWO_PASSES = 1e5


@dataclass(frozen=True)
class TriangularFactor:
    """`r.T @ r` is the weighted cross-product of the columns of [1 X y] less their `shift`.

    The shift is a rough centre (0 for the first column), so that Unix times keep their digits. With fewer
    rows than columns `r` has only that many rows.
    """

    r: FloatArray
    shift: FloatArray

    def about(self, centre: FloatArray) -> FloatArray:
        """The factor of the columns less `centre`. Only the first row depends on it."""
        r = self.r.copy()
        r[0] += r[0, 0] * (self.shift - centre)
        return r

    def merge(self, other: "TriangularFactor") -> "TriangularFactor":
        """The factor of the rows of both."""
        return TriangularFactor(stack_triangles(self.r, other.about(self.shift)), self.shift)

    def transformed(self, change: FloatArray) -> "TriangularFactor":
        """The factor of `[1 X y] @ change`, whose first column must still be the constant 1."""
        linear = change.copy()
        linear[0, 1:] = 0.0
        return TriangularFactor(triangle(self.r @ linear), self.shift @ linear + change[0] - linear[0])

    @property
    def means(self) -> FloatArray:
        """The weighted mean of each column."""
        return self.shift + self.r[0] / self.r[0, 0]

    @property
    def centred_norms(self) -> FloatArray:
        """The root of each column's weighted sum of squares about its mean."""
        return column_norms(self.r[1:])


def fold_rows(columns: FloatArray, weights: FloatArray | None = None) -> TriangularFactor:
    """Factor [1 X y], given with shape (rows, columns) in Fortran order. The array is overwritten."""
    shift = rough_centre(columns, weights)
    shift[0] = 0.0
    columns -= shift
    if weights is not None:
        columns *= np.sqrt(weights)[:, None]
    rows, width = columns.shape
    with single_threaded_blas(width):
        r = _by_cholesky(columns) if columns.size > _SMALL and rows > 2 * width else None
        return TriangularFactor(_by_householder(columns) if r is None else r, shift)


def rough_centre(columns: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """A value from the middle of each column, so that a constant column shifts to exactly 0."""
    if weights is not None and weights.max() > 1e3 * weights.mean():
        return columns[weights.argmax()].copy()
    sample = np.sort(columns[:: max(1, len(columns) // 31)], axis=0)
    return sample[len(sample) // 2]


def triangle(matrix: FloatArray) -> FloatArray:
    """The R of a QR decomposition, with min(rows, columns) rows."""
    size = min(matrix.shape)
    if size == 0:
        return matrix[:0].copy()
    packed, _, _ = lapack.dgeqrt(min(size, 32 if size > 128 else 8), matrix)
    return np.triu(packed[:size])


def stack_triangles(upper: FloatArray, lower: FloatArray) -> FloatArray:
    """The R of two upper-triangular or trapezoidal factors, one above the other."""
    width = upper.shape[1]
    if len(upper) < width:
        return triangle(np.vstack([upper, lower]))
    return lapack.dtpqrt(len(lower), min(width, 16), upper, lower)[0]


def column_norms(matrix: FloatArray) -> FloatArray:
    """The length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def inverse_triangle(r: FloatArray) -> FloatArray:
    """The inverse of an upper triangle, which is all NaN if the triangle is singular."""
    inverse, singular = lapack.dtrtri(r) if r.size else (r, 0)
    return np.full_like(r, np.nan) if singular else inverse


def solve_triangle(r: FloatArray, right: FloatArray) -> FloatArray:
    """Solve `r @ x = right` for an upper triangle."""
    return lapack.dtrtrs(r, right)[0] if r.size and right.size else np.zeros(right.shape)


def _by_householder(columns: FloatArray) -> FloatArray:
    """QR on blocks that stay in the cache."""
    rows, width = columns.shape
    step = max(4 * width, _BLOCK_VALUES // width)
    r = triangle(columns[:step])
    for start in range(step, rows, step):
        r = stack_triangles(r, triangle(columns[start : start + step]))
    return r


def _by_cholesky(columns: FloatArray) -> FloatArray | None:
    """The same factor from cross-products, several times faster, or `None` where that would lose digits.

    Moderately dependent columns get a second pass over the nearly orthogonal columns that the first one
    gives (Cholesky QR2: Fukaya, Nakatsukasa, Yanagisawa and Yamamoto, 2014).
    """
    products = columns.T @ columns
    # A dummy that is all zero in this batch has no part in the factor.
    live = np.flatnonzero(np.diagonal(products))
    lengths = np.sqrt(np.diagonal(products)[live])
    scaled, failed = lapack.dpotrf(products[np.ix_(live, live)] / np.outer(lengths, lengths))
    if failed:
        return None
    inverse = inverse_triangle(scaled)
    # The root of the largest variance inflation factor.
    condition = column_norms(inverse.T).max()
    if not condition < _CONDITION_FOR_TWO_PASSES:
        return None
    if condition > _CONDITION_FOR_ONE_PASS:
        whiten = np.zeros((len(products), len(live)))
        whiten[live] = inverse / lengths[:, None]
        orthogonal = whiten.T @ columns.T
        scaled = lapack.dpotrf(orthogonal @ orthogonal.T)[0] @ scaled
    r = np.zeros_like(products)
    r[np.ix_(live, live)] = scaled * lengths
    return r
