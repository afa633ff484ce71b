"""Normal priors on sets of coefficients, each as a mean and a triangular root of the precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import PriorError
from linbayes.core.priors import Gaussian
from linbayes.core.wording import counted, listed, printable
from linbayes.linalg.factor import inverse_triangle

# As a difference of correlations. A matrix that was printed to seven digits passes.
_ROUNDING_ASYMMETRY = 1e-6


@dataclass(frozen=True)
class NormalBlock:
    """`root @ (coefficients[columns] - mean)` is standard normal, and `root` is upper triangular."""

    columns: IntArray
    mean: FloatArray
    root: FloatArray

    @cached_property
    def spread(self) -> FloatArray:
        """The inverse of `root`: `spread @ spread.T` is the covariance."""
        return inverse_triangle(self.root)

    def squares(self, coefficients: FloatArray) -> FloatArray:
        """The squared distance from the mean in prior SDs, for coefficients of shape (coefficient, draw)."""
        return np.sum((self.root @ (coefficients[self.columns] - self.mean[:, None])) ** 2, axis=0)

    @property
    def log_determinant(self) -> float:
        """That of `root`."""
        return float(np.log(np.abs(np.diagonal(self.root))).sum())


def join_blocks(blocks: Sequence[NormalBlock], places: IntArray) -> NormalBlock:
    """Independent blocks as one, with column j renumbered as `places[j]`."""
    columns = np.concatenate([np.zeros(0, np.intp), *(block.columns for block in blocks)])
    mean, root = np.zeros(len(columns)), np.zeros((len(columns), len(columns)))
    start = 0
    for block in blocks:
        span = slice(start, start + len(block.columns))
        mean[span], root[span, span], start = block.mean, block.root, span.stop
    return NormalBlock(places[columns], mean, root)


def declared_block(prior: Gaussian, columns: IntArray, names: Sequence[str]) -> NormalBlock:
    """The block of a declared prior, without the coefficients whose precision is 0: those are flat."""
    mean, spread = (_sized(prior, setting, columns, names) for setting in ("mean", prior.spread))
    if spread.ndim == 2:
        informed = spread.any(axis=0) | spread.any(axis=1) | (prior.spread != "precision")
        root = _matrix_root(prior, spread[np.ix_(informed, informed)])
    else:
        informed = spread > 0
        root = np.diag(spread[informed] ** {"sd": -1.0, "precision": 0.5}.get(prior.spread, -0.5))
    return NormalBlock(columns[informed], mean[informed], root)


def _sized(prior: Gaussian, setting: str, columns: IntArray, names: Sequence[str]) -> FloatArray:
    value, size = np.array(getattr(prior, setting), dtype=float), len(columns)
    if not value.ndim:
        return np.full(size, value)
    if set(value.shape) != {size}:
        given = (
            f"has {counted(len(value), 'value')}" if value.ndim == 1 else "is {} by {}".format(*value.shape)
        )
        raise PriorError(
            f"In {prior.name}, {setting} {given}, but the prior covers {counted(size, 'coefficient')}: "
            f"{listed((printable(names[column]) for column in columns), most=20)}."
        )
    return value


def _matrix_root(prior: Gaussian, matrix: FloatArray) -> FloatArray:
    if not matrix.size:
        return matrix
    what = f"In {prior.name}, the {'precision' if prior.spread == 'precision' else 'covariance'} matrix"
    diagonal = np.diagonal(matrix)
    if diagonal.min() <= 0:
        raise PriorError(
            f"{what} is not positive definite: row {diagonal.argmin() + 1} has {diagonal.min():g} on the diagonal."
        )
    scale = np.sqrt(diagonal)
    unit = matrix / scale / scale[:, None]
    row, column = np.unravel_index(np.abs(unit - unit.T).argmax(), unit.shape)
    if abs(unit[row, column] - unit[column, row]) > _ROUNDING_ASYMMETRY:
        raise PriorError(
            f"{what} is not symmetric: row {row + 1}, column {column + 1} is {matrix[row, column]:g}, "
            f"but row {column + 1}, column {row + 1} is {matrix[column, row]:g}."
        )
    # Factoring a covariance from its last row up makes the inverse of the factor an upper triangle.
    order = slice(None, None, 1 if prior.spread == "precision" else -1)
    upper, failed = lapack.dpotrf(((unit + unit.T) / 2)[order, order])
    if failed or np.diagonal(upper).min() < 1e-7:
        raise PriorError(f"{what} is not positive definite: its correlations are impossible or perfect.")
    return upper * scale if prior.spread == "precision" else inverse_triangle(upper.T[order, order]) / scale
