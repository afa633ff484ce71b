"""How far a fit with Student-t errors trusts each row: the posterior mean of its latent weight.

Given the parameters that mean is known exactly, so it is averaged over draws and no weight is ever stored.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import Rows
from linbayes.engine.result import Result
from linbayes.model.student import expected_weight
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, Scan

DISTRUSTED_BELOW = 0.5
MOST_LISTED = 10

# Rows times draws. The more rows there are, the less any weight varies from draw to draw.
_WORK = 1e8
_FEWEST_DRAWS, _MOST_DRAWS = 100, 4000
_BLOCK_VALUES = 50_000


@dataclass(frozen=True)
class RowWeights:
    """One entry for each row used, in the order of the data."""

    rows: IntArray
    """Its number in its file or frame, from 1."""
    files: np.ndarray | None
    """The name of its file, where there are several."""
    responses: FloatArray
    residuals: FloatArray
    """From the posterior mean of the fit."""
    scaled: FloatArray
    """The posterior mean of the residual over the row's scale."""
    weights: FloatArray

    @cached_property
    def distrusted(self) -> IntArray:
        """The places of the rows with a low weight, the lowest first."""
        places = np.flatnonzero(self.weights < DISTRUSTED_BELOW)
        return places[np.argsort(self.weights[places], kind="stable")]

    def columns(self, places: IntArray | slice = slice(None)) -> dict[str, Any]:
        """The table for some of the rows, or all."""
        return ({} if self.files is None else {"file": self.files[places].tolist()}) | {
            "row": self.rows[places],
            "response": self.responses[places],
            "fitted": self.responses[places] - self.residuals[places],
            "scaled_residual": self.scaled[places],
            "weight": self.weights[places],
        }


def require_student(result: Result) -> None:
    """Refuse a fit whose rows have no latent weights."""
    if not result.model.errors:
        raise LinbayesError(
            'Normal errors trust every row alike. For the weight of each row, fit with errors="t" in Python, or '
            "--errors t on the command line."
        )


def row_weights(result: Result, source: RowSource, scan: Scan) -> RowWeights:
    """One pass over the rows, in memory that does not depend on the number of draws."""
    model, size = result.model, len(result.model.names)
    assert model.errors is not None
    draws = result.draws.reshape(len(result.names), -1)
    mean = _contrasts(result, draws[:size].mean(axis=1, keepdims=True))[:, 0]
    count = min(draws.shape[1], int(np.clip(_WORK / model.data.rows, _FEWEST_DRAWS, _MOST_DRAWS)))
    draws = draws[:, np.linspace(0, draws.shape[1] - 1, count).astype(int)]
    contrasts = _contrasts(result, draws[:size]) / np.sqrt(draws[size])
    several = len(source.table.paths) > 1
    work = partial(_weigh, mean, contrasts, model.errors.df or draws[-1], several)
    with single_threaded_blas():
        files, *parts = zip(*source.map(work, scan), strict=True)
    names = np.repeat(np.array(files, dtype=object), list(map(len, parts[0]))) if several else None
    numbers, *values = map(np.concatenate, parts)
    return RowWeights(numbers, names, *values)


def _contrasts(result: Result, coefficients: FloatArray) -> FloatArray:
    """Columns whose products with a row of [1 X y] are its residuals."""
    contrasts = np.zeros((len(result.model.data.factor.shift), coefficients.shape[1]))
    contrasts[result.model.matrix_columns], contrasts[-1] = -coefficients, 1.0
    return contrasts


def _weigh(
    mean: FloatArray, contrasts: FloatArray, nu: FloatArray | float, named: bool, batch: Batch, rows: Rows
) -> tuple[str, IntArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    matrix, numbers = rows.matrix, batch.origin.row_numbers()
    responses, residuals = matrix[:, -1] + (0.0 if rows.offset is None else rows.offset), matrix @ mean
    if rows.weights is not None:
        matrix *= np.sqrt(rows.weights)[:, None]
    weights, step = np.empty(len(matrix)), _BLOCK_VALUES // contrasts.shape[1]
    for start in range(0, len(matrix), step):
        scaled = matrix[start : start + step] @ contrasts
        weights[start : start + step] = expected_weight(np.square(scaled, out=scaled), nu).mean(axis=1)
    file = batch.origin.place(0).partition(" of ")[2] if named and batch.size else ""
    numbers = numbers if rows.kept is None else numbers[rows.kept]
    return file, numbers, responses, residuals, matrix @ contrasts.mean(axis=1), weights
