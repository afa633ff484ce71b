"""Weighted least squares with the prior, for several sets of row weights at once."""

import numpy as np
from scipy.linalg import lapack

from linbayes.core.arrays import FloatArray
from linbayes.linalg.factor import stack_triangles, triangle
from linbayes.model.whitening import contrast
from linbayes.solvers.student.density import StudentDensity, spans

# A Cholesky pivot that is a smaller share of its diagonal than this has lost too many digits.
LEAST_PIVOT_SHARE = 1e-10
_BLOCK_VALUES = 100_000


def weighted_roots(density: StudentDensity, weights: FloatArray, v: FloatArray) -> FloatArray:
    """For weights of shape (set, row), upper triangles R such that R'R / v is the precision of theta."""
    z, size = density.rows[:, :-1], density.size
    independent, conjugate = density.whitening.independent[:, :-1], density.whitening.conjugate[:, :-1]
    products = v[:, None, None] * (independent.T @ independent) + conjugate.T @ conjugate
    if density.is_large:
        products += [density.products(each) for each in weights]
    else:
        for span in spans(len(z), max(256, size, _BLOCK_VALUES // (len(v) * size + 1))):
            scaled = z[span] * np.sqrt(weights[:, span, None])
            products += scaled.mT @ scaled
    try:
        roots = np.linalg.cholesky(products, upper=True).astype(float, copy=False)
    except np.linalg.LinAlgError:
        roots = np.zeros_like(products)
    pivots, diagonals = np.diagonal(roots, 0, 1, 2) ** 2, np.diagonal(products, 0, 1, 2)
    # Weights that drop a row of extreme leverage undo the whitening, and only QR keeps what is left.
    for index in np.flatnonzero((pivots <= LEAST_PIVOT_SHARE * diagonals).any(axis=1)):
        root = triangle(np.vstack([np.sqrt(v[index]) * independent, conjugate, np.zeros((size, size))]))
        for span in spans(len(z), max(256, _BLOCK_VALUES // size)):
            root = stack_triangles(root, triangle(z[span] * np.sqrt(weights[index, span, None])))
        roots[index] = root
    return roots


def reweighted_steps(
    density: StudentDensity, theta: FloatArray, residuals: FloatArray, weights: FloatArray, v: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The step from each theta to the mode given its weights and v, and the roots of `weighted_roots`."""
    independent, conjugate = density.whitening.independent, density.whitening.conjugate
    roots, contrasts = weighted_roots(density, weights, v), contrast(theta)
    pull = (weights * residuals) @ density.rows + contrasts @ conjugate.T @ conjugate
    pull += v[:, None] * (contrasts @ independent.T @ independent)
    steps = np.empty_like(theta)
    for index, root in enumerate(roots):
        steps[index] = lapack.dpotrs(root, pull[index, :-1])[0] if root.size else 0.0
    return steps, roots
