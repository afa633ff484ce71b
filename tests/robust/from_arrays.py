"""The sandwich straight from arrays, for tests that would be slow through a whole fit."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.solvers.robust.estimate import RobustEstimate, ways_of
from linbayes.solvers.robust.residuals import Residuals, sandwich


def robust_estimate(
    x: FloatArray,
    y: FloatArray,
    codes: Sequence[IntArray] = (),
    weights: FloatArray | None = None,
    counts: FloatArray | None = None,
) -> RobustEstimate:
    """From `x` of full rank with any intercept among its columns, and codes from 0 for no, one or two clusterings."""
    weights = None if weights is None else weights / weights.mean()
    amounts = np.ones(len(y)) * (1 if weights is None else weights) * (1 if counts is None else counts)
    r = triangle(np.column_stack([x, y]) * np.sqrt(amounts)[:, None])
    basis = inverse_triangle(r[:-1, :-1])
    z = x @ basis
    rows, found = np.column_stack([z, y - z @ r[:-1, -1]]), []
    for way in ways_of(codes):
        chunk, sizes = Residuals(rows, weights, counts, way), [int(each.max()) + 1 for each in way]
        found.append(
            sandwich(partial(list, [chunk]), basis.T, len(basis), sizes, len(y), weights is not None)
        )
    return RobustEstimate(basis @ r[:-1, -1], basis, tuple(found))
