"""Scaling the stand-in for CR2 so that it is right on average when the errors are independent.

How much of a row two large factors use up depends on how all the rows link their levels. So independent errors are
simulated and swept, and the sandwich is divided by the one that they give, whose true value is the identity.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.design import DesignRows
from linbayes.rows.access import RowAccess
from linbayes.solvers.absorbed.equations import NormalEquations
from linbayes.solvers.robust.residuals import Residualizer
from linbayes.solvers.robust.sandwich import Sandwich
from linbayes.tables.batch import Batch

# The simulation adds 1 / 32 to the variance of the sandwich. A few sets of errors at a time bound the memory.
_ROUNDS, _AT_ONCE = 4, 8


def calibrated(
    sandwich: Sandwich,
    residualizer: Residualizer,
    factors: Sequence[str],
    equations: NormalEquations,
    access: RowAccess,
) -> Sandwich:
    """`equations` are those of the `factors`, which are the absorbed ones that are not columns of Z."""
    read = partial(_rows, residualizer, factors, len(sandwich.probes))
    z, weights, counts, *codes = map(np.concatenate, zip(*access.source.map(read, access.scan), strict=True))
    levels, clusterings = codes[: len(factors)], codes[len(factors) :]
    dummies = [
        _members(each, np.sqrt(weights * counts), len(totals))
        for each, totals in zip(levels, equations.weights, strict=True)
    ]
    if clusterings:
        cells = np.ravel_multi_index(clusterings, [each.max() + 1 for each in clusterings])
        cells = np.unique(cells, return_inverse=True)[1]
        clusters = _members(cells, np.sqrt(counts), int(cells.max()) + 1)
    # The copies of a counted row that are each a cluster also differ from their mean.
    expected = z.T * (counts - 1) @ z * (not clusterings)
    rng = np.random.default_rng(0)
    for _ in range(_ROUNDS):
        errors = rng.standard_normal((len(z), _AT_ONCE))
        tables = equations.solve([each @ errors for each in dummies], np.full(_AT_ONCE, float(len(z))))
        errors -= sum(each.T @ table for each, table in zip(dummies, tables, strict=True))
        for residuals in errors.T:
            scores = clusters @ (z * residuals[:, None]) if clusterings else z * residuals[:, None]
            expected += scores.T @ scores / (_ROUNDS * _AT_ONCE)
    values, vectors = np.linalg.eigh(expected)
    scale = vectors / np.sqrt(np.where(values > 1e-9, values, np.inf)) @ vectors.T
    return replace(sandwich, covariance=scale @ sandwich.covariance @ scale)


def _rows(
    residualizer: Residualizer, factors: Sequence[str], slopes: int, batch: Batch, rows: DesignRows
) -> list[np.ndarray]:
    """The slopes' columns of Z, the weights, the counts, and the codes of the factors and then of the clusters."""
    chunk, ones = residualizer(batch, rows), np.ones(len(rows.matrix))
    counts = ones if rows.counts is None else rows.counts
    levels = [rows.side[name] for name in factors]
    return [chunk.rows[:, :slopes].copy(), ones * rows.precisions, counts, *levels, *chunk.codes]


def _members(codes: IntArray, values: FloatArray, groups: int) -> sparse.csc_array:
    """Of shape (group, row), with each row's value in its own group."""
    return sparse.csc_array((values, codes, np.arange(len(codes) + 1)), shape=(groups, len(codes)))
