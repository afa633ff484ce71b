"""Algebra on many small matrices at once. The matrix's axes come first, so that each step is one long vector operation.

A matrix that is not positive definite gives NaN, and leaves the others unharmed.
"""

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray


def product(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("ab...,bc...->ac...", left, right)


def cholesky(matrix: FloatArray) -> FloatArray:
    """The lower triangle L with L L' = matrix. Rows below a square matrix are multiplied by the inverse of L'."""
    lower = np.zeros_like(matrix)
    for j in range(matrix.shape[1]):
        column = (
            matrix[j:, j] - np.einsum("ik...,k...->i...", lower[j:, :j], lower[j, :j]) if j else matrix[:, 0]
        )
        np.divide(column, np.sqrt(column[0]), out=lower[j:, j])
    return lower


def root_beyond_identity(matrix: FloatArray) -> FloatArray:
    """The Cholesky factor of I + matrix matrix'."""
    square = product(matrix, matrix.swapaxes(0, 1))
    for j in range(len(square)):
        square[j, j] += 1.0
    return cholesky(square)


def solve_lower(lower: FloatArray, right: FloatArray) -> FloatArray:
    """The inverse of `lower` times `right`, of shape (row, column, ...)."""
    solution = np.empty(right.shape[:2] + np.broadcast_shapes(lower.shape[2:], right.shape[2:]))
    for j, row in enumerate(solution):
        if j:
            np.einsum("k...,kc...->c...", lower[j, :j], solution[:j], out=row)
        np.multiply(np.subtract(right[j], row, out=row) if j else right[j], 1 / lower[j, j], out=row)
    return solution


def solve_transposed(lower: FloatArray, right: FloatArray) -> FloatArray:
    """The inverse of the transpose of `lower` times `right`."""
    return solve_lower(lower.swapaxes(0, 1)[::-1, ::-1], right[::-1])[::-1]


def log_determinant(lower: FloatArray) -> FloatArray:
    return np.log(np.einsum("jj...->j...", lower[: lower.shape[1]])).sum(axis=0)


def sweep_groups(columns: FloatArray, count: int, sizes: IntArray) -> FloatArray:
    """The first `count` rows of the QR factor of each run of `sizes` rows, of shape (row, column, ..., run).

    `columns` has shape (column, ..., row), and its later columns are left holding the residuals.
    """
    starts = np.cumsum(sizes) - sizes
    top = np.zeros((count, *columns.shape[:-1], len(sizes)))
    for j, unit in enumerate(columns[:count]):
        top[j, j] = lengths = np.sqrt(np.add.reduceat(unit * unit, starts, axis=-1))
        unit /= np.where(lengths > 0, lengths, 1.0).repeat(sizes, axis=-1)
        top[j, j + 1 :] = np.add.reduceat(unit * columns[j + 1 :], starts, axis=-1)
        columns[j + 1 :] -= unit * top[j, j + 1 :].repeat(sizes, axis=-1)
    return top


def conditional_effects(
    z: FloatArray, residuals: FloatArray, root: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mean of b and a root of its covariance, where residuals ~ N(z b, I) and b ~ N(0, root root').

    The residuals and the mean are matrices of one column.
    """
    loadings = product(z, root).swapaxes(0, 1)
    lower = root_beyond_identity(loadings)
    spread = solve_lower(lower, root.swapaxes(0, 1)).swapaxes(0, 1)
    return product(spread, solve_lower(lower, product(loadings, residuals))), spread
