"""Groups of columns that explain the response only together, such as a year and its square, or a total and its parts.

A chain that moves one column at a time cannot bring such a group in or take it out, so the samplers jump by whole
groups. They are found by backward elimination from least squares. A wrong group costs time and never accuracy.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.linalg.factor import column_norms, inverse_triangle

_MOST_COLUMNS = 600
_MOST_GROUPS, _MOST_DEPENDENCIES = 24, 8
# A column of which less than this is left, after those before it, is taken to depend on them.
_LEAST_PIVOT = 1e-9
# Elimination stops at this t statistic. It is low, since a far region of little mass can hold much of a variance.
_LEAST_T = 2.0
# In a group, the first column to leave takes at least this share of another's t statistic with it.
_LEAST_FALL = 0.5
# A column can hide among others only if they multiply its standard error by at least this.
_LEAST_INFLATION = 1.5
# A dependency is a column with the first inflation, and all whose slopes have the second correlation with its slope.
_DEPENDENT_INFLATION, _DEPENDENT_CORRELATION = 2.5, 0.7


class JointColumns(NamedTuple):
    """What least squares shows of how the columns work together."""

    kept: IntArray
    """The columns that least squares needs."""
    slopes: FloatArray
    """The standardized least-squares slopes on those, and 0 for the other columns."""
    groups: list[IntArray]
    """Sets of kept columns that matter only together, those with the largest slopes first."""
    inflation: FloatArray
    """What the others multiply each column's standard error by, or 1 if least squares was not given the column."""
    dependencies: list[IntArray]
    """Sets of columns that are nearly dependent, whether or not they explain anything. The closest come first."""


def joint_columns(x: FloatArray, y: FloatArray, residual_sum: float, observations: float) -> JointColumns:
    """For columns of at most unit length, where the sum of squares about b is `|y - x @ b|^2 + residual_sum`."""
    columns = _candidates(x, y, observations)
    q, r, order = linalg.qr(x[:, columns], mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(np.diagonal(r)) > _LEAST_PIVOT)
    columns, effects = columns[order[:rank]], q[:, :rank].T @ y
    squares = residual_sum + np.sum((y - q[:, :rank] @ effects) ** 2)
    slopes, inflation = np.zeros(x.shape[1]), np.ones(x.shape[1])
    if not (rank and squares):
        return JointColumns(columns[:0], slopes, [], inflation, [])
    effects /= np.sqrt(squares / (observations - rank))
    root = inverse_triangle(r[:rank, :rank])
    inflation[columns], dependencies = column_norms(root.T), _distinct(columns, _dependencies(root))
    kept, root = _eliminate(root, effects, np.full(rank, _LEAST_T))
    columns, root = columns[kept], root[kept]
    slopes[columns] = root @ effects
    groups = _distinct(columns, _groups(root, effects))
    return JointColumns(columns, slopes, groups[:_MOST_GROUPS], inflation, dependencies[:_MOST_DEPENDENCIES])


def _groups(root: FloatArray, effects: FloatArray) -> Iterator[BoolArray]:
    """For each column that could hide among the others, those that lose their worth when it is dropped."""
    inflated = np.flatnonzero(column_norms(root.T) > _LEAST_INFLATION)
    bars, places = (1 - _LEAST_FALL) * _t_statistics(root, effects), np.arange(len(root))
    for first in inflated[np.argsort(-np.abs(root[inflated] @ effects))][: 4 * _MOST_GROUPS]:
        yield ~_eliminate(root, effects, np.where(places == first, np.inf, bars))[0]


def _dependencies(root: FloatArray) -> Iterator[BoolArray]:
    inflation = column_norms(root.T)
    for first in np.argsort(-inflation)[: np.count_nonzero(inflation > _DEPENDENT_INFLATION)]:
        yield np.abs(root @ root[first]) > _DEPENDENT_CORRELATION * inflation * inflation[first]


def _distinct(columns: IntArray, subsets: Iterator[BoolArray]) -> list[IntArray]:
    """The different subsets of two or more columns, in their order."""
    return list({subset.tobytes(): columns[subset] for subset in subsets if subset.sum() > 1}.values())


def _candidates(x: FloatArray, y: FloatArray, observations: float) -> IntArray:
    """All columns if least squares can take them, or else those most correlated with another or with y."""
    count = x.shape[1]
    if count <= min(_MOST_COLUMNS, observations - 2):
        return np.arange(count)
    most = int(min(_MOST_COLUMNS, observations / 2))
    likeness = np.abs(x.T @ x)
    np.fill_diagonal(likeness, 0.0)
    closest = likeness.max(axis=1)
    closest[np.argsort(-np.abs(y @ x))[: most // 4]] = np.inf
    return np.argsort(-closest)[:most]


def _eliminate(root: FloatArray, effects: FloatArray, bars: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Drop the column furthest below its bar until none is below, and give those that are left and the new root.

    The slopes are `root @ effects`, with the covariance `root @ root.T`. To drop a column is to project its row out
    of `root`.
    """
    left, root = np.ones(len(root), bool), np.array(root, order="F")
    while left.any():
        shares = np.where(left, _t_statistics(root, effects) / bars, np.inf)
        if shares[weakest := shares.argmin()] >= 1:
            break
        row, left[weakest] = root[weakest].copy(), False
        linalg.blas.dger(-1 / (row @ row), root @ row, row, a=root, overwrite_a=True)
    return left, root


def _t_statistics(root: FloatArray, effects: FloatArray) -> FloatArray:
    return np.abs(root @ effects) / (column_norms(root.T) + 1e-300)
