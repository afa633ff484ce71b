"""What all work on single rows shares: coefficients laid out for a design matrix, and runs that fit the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.design.design import Design, DesignRows
from linbayes.model.aliases import Alias
from linbayes.model.data import DataSummary
from linbayes.model.model import Model

_RUN_VALUES = 1 << 18
# How far a row may be from keeping an alias, as a share of the column's spread and of the terms' sizes.
_OF_SPREAD = 1e-6
_OF_SIZE = 1e-11


def on_matrix(model: Model, coefficients: FloatArray) -> FloatArray:
    """Coefficients of shape (coefficient, any) as weights of shape (any, column) on the columns of [1 X]."""
    placed = np.zeros((coefficients.shape[1], len(model.data.factor.shift) - 1))
    placed[:, model.matrix_columns] = coefficients.T
    return placed


def runs(rows: int, values_per_row: int) -> Iterator[slice]:
    """Cut the rows so that what is worked out for one run stays in the cache, however much that is for each."""
    step = max(_RUN_VALUES // values_per_row, min(values_per_row // 64, 64), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def column_squares(values: FloatArray) -> FloatArray:
    """The sum of squares down each column."""
    return np.einsum("ij,ij->j", values, values)


@dataclass(frozen=True)
class Estimability:
    """A row's mean is known only if its aliased columns are the same sums of the others as in the fit."""

    names: tuple[str, ...]
    relations: FloatArray
    """Of shape (alias, column of [1 X]): each is 0 in every fitted row."""
    spreads: FloatArray

    @classmethod
    def of(cls, aliases: Sequence[Alias], data: DataSummary, design: Design) -> "Estimability":
        first, sd = int(not design.has_intercept), data.moments.sd[:-1]
        relations = np.zeros((len(aliases), len(sd)))
        for relation, alias in zip(relations, aliases, strict=True):
            for column, multiple in [*alias.multiples.items(), (alias.column, -1.0)]:
                relation[first + column] = multiple
        return cls(
            tuple(design.columns[alias.column] for alias in aliases), relations, np.abs(relations) @ sd
        )

    def broken(self, rows: DesignRows) -> BoolArray:
        """Which aliases each row of [1 X] breaks, with shape (row, alias)."""
        matrix = rows.matrix
        slack = _OF_SPREAD * self.spreads + _OF_SIZE * (np.abs(matrix) @ np.abs(self.relations).T)
        return np.abs(matrix @ self.relations.T) > slack
