"""A singular value decomposition that keeps small singular values beside huge ones."""

import numpy as np
from scipy.linalg import lapack

from linbayes.core.arrays import FloatArray

_ORDINARY_RANGE = 1e6


def graded_svd(matrix: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """U (m, m), s (m,) and V (n, n) of a matrix of shape (m, n) and rank m.

    The ordinary SVD has errors relative to the largest singular value. Where that would swamp the smallest,
    the slower Jacobi method of Drmač and Veselić (2008) is used, which is blind to the scales of columns.
    """
    rows, columns = matrix.shape
    if not rows:
        return np.zeros((0, 0)), np.zeros(0), np.eye(columns)
    left, singular, right = np.linalg.svd(matrix)
    if singular[0] < _ORDINARY_RANGE * singular[-1]:
        return left, singular, right.T
    # LAPACK wants a tall matrix, so it gets the transpose. The options are: scaled rows and columns, all
    # left vectors, the right vectors, no cut-off for small values, no transposing and no perturbing.
    singular, right, left, scaling, _, failed = lapack.dgejsv(
        matrix.T, joba=2, jobu=1, jobv=0, jobr=0, jobt=0, jobp=0
    )
    if failed:
        raise np.linalg.LinAlgError("The Jacobi SVD did not converge.")
    return left, singular * scaling[0] / scaling[1], right
