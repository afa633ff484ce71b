"""The regression quantile of Koenker and Bassett (1978), by induced smoothing (Brown and Wang 2005).

The check loss is the log of an asymmetric Laplace likelihood, which is only a working one. Here it is averaged over a
normal window about each row's fitted value, about as wide as that value is uncertain. Its curvature H then estimates
the sum of f x x', where f is the row's own density at the quantile, and the estimate has the covariance
q (1 - q) H^-1 X'X H^-1. That is the adjustment of Yang, Wang and He (2016), with no chain needed to find H.

Beside a pile of equal responses, such as earnings of 0, the quantile moves freely one way and not at all the other,
and a window that touches the pile shrinks onto it. There f is instead a difference quotient of the fits at the ends of
the quantile's own interval (Hendricks and Koenker 1992), on the side where they move more.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.core.errors import DataError
from linbayes.core.progress import Progress
from linbayes.model.rowwise import runs

_MOST_STEPS = 200
# Windows widen as the sixth root of the rows behind a fitted value, past this many, which gives Hall and Sheather's
# (1988) rate.
_WIDENING_FROM = 3.0
_NARROWEST = 1e-12
# A pile matters if it holds this share of the rows within so many half-widths of the quantile's interval.
_PILED_SHARE, _PILE_REACH = 0.05, 3
# Within a pile, this keeps the estimate's rounding error from passing for an effect.
_LEAST_SPARSITY = 1e-6


@dataclass(frozen=True)
class WhitenedRows:
    """Rows [z y] times the roots of their weights, where the counted cross-product of z is the identity."""

    values: FloatArray
    counts: FloatArray
    resolution: FloatArray | float
    """The step to which y is rounded, or 0."""
    piled: BoolArray | bool = False
    """Which rows have a y that is far more common than the values next to it."""
    sparse: Any = None
    """Where the design is mostly zeros: a sparse matrix whose product with `transform` is z."""
    transform: Any = None

    def times(self, matrix: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
        """z @ matrix, for one run of rows after another."""
        z, right = (
            (self.values[:, :-1], matrix) if self.sparse is None else (self.sparse, self.transform @ matrix)
        )
        return ((run, z[run] @ right) for run in runs(len(self.counts), len(matrix)))

    @cached_property
    def leverages(self) -> FloatArray:
        """With a floor that lets them divide."""
        return np.maximum(self.squares(np.eye(self.values.shape[1] - 1)), 1e-300)

    def squares(self, matrix: FloatArray) -> FloatArray:
        """The squared length of each z @ matrix."""
        return np.concatenate([np.einsum("ij,ij->i", part, part) for _, part in self.times(matrix)])

    def curvature(self, weights: FloatArray) -> FloatArray:
        """The weighted cross-product of z. Most rows of a large table are outside their windows."""
        if self.sparse is not None:
            return self.transform.T @ (((self.sparse.T * weights) @ self.sparse) @ self.transform)
        near, size = np.flatnonzero(weights), self.values.shape[1] - 1
        total = np.zeros((size, size))
        for part in (near[run] for run in runs(len(near), min(size + 1, 256))):
            rows = self.values[part, :-1] * np.sqrt(weights[part, None])
            total += rows.T @ rows
        return total


@dataclass(frozen=True)
class QuantileEstimate:
    """The coefficients, less their true values, are about `root` times a standard t with `degrees` of freedom."""

    quantile: float
    coefficients: FloatArray
    root: FloatArray
    degrees: float
    loss: float
    """The mean check loss, which is the scale of the working likelihood."""
    loss_degrees: float
    """Those of an estimate of variance that is as precise as the square of `loss`."""
    tied: bool
    """Whether the step to which the response is rounded set the windows."""
    piled: bool
    """Whether a pile of equal responses is near enough to set the spread."""


class _Minimum(NamedTuple):
    """Of the smoothed loss. `heights` are the rows' parts in its curvature, which `inverse` inverts."""

    theta: FloatArray
    residuals: FloatArray
    windows: FloatArray
    heights: FloatArray
    inverse: FloatArray


def check_loss(residuals: FloatArray, quantile: float) -> FloatArray:
    return residuals * (quantile - (residuals < 0))


def estimate_quantile(rows: WhitenedRows, quantile: float, progress: Progress) -> QuantileEstimate:
    """The estimate of the whitened coefficients, with its sandwich."""
    theta, residuals, windows, heights, inverse = _minimum(rows, quantile, progress)
    counts, total, spread = rows.counts, rows.counts.sum(), quantile * (1 - quantile)
    losses = check_loss(residuals, quantile)
    if not (mean := float(counts @ losses / total)) > 10 * _NARROWEST * _scale(rows.values[:, -1]):
        raise DataError("The columns give the response exactly, so all its quantiles are the same.")
    # In probability: half the width of the 95% interval for the quantile of a row of average leverage.
    reach = min(1.96 * math.sqrt(spread * len(theta) / total), quantile / 2, (1 - quantile) / 2)
    if piled := _is_near_pile(rows, residuals / windows, quantile, _PILE_REACH * reach):
        ends = (_minimum(rows, quantile + step, progress).residuals for step in (-reach, reach))
        sparsities = np.max([np.abs(end - residuals) for end in ends], axis=0) / reach
        # Fitted lines may cross, so no row's 1 / f is taken to be less than the windows make it.
        sparsities = np.maximum(sparsities, np.sqrt(rows.squares(inverse) / rows.leverages))
        densities = 1 / np.maximum(sparsities, _LEAST_SPARSITY * mean)
        inverse = np.linalg.inv(rows.curvature(counts * densities)).astype(float)
    # The curvature is as precise as a count of the rows within their windows.
    shares = heights * windows
    return QuantileEstimate(
        quantile,
        theta,
        root=inverse * math.sqrt(spread),
        degrees=max(float(shares.sum() ** 2 / (shares @ (shares / counts))), 3.0),
        loss=mean,
        loss_degrees=max(float(total**2 / (2 * counts @ np.square(losses / mean - 1) + 1)), 5.0),
        tied=bool(np.any((windows < 0.52 * rows.resolution) & (rows.leverages > 1e-300))),
        piled=piled,
    )


def _is_near_pile(rows: WhitenedRows, scores: FloatArray, quantile: float, reach: float) -> bool:
    """Nearness is by the ranks of the residuals' `scores`, since a gap may part the pile from the other rows."""
    if not np.any(rows.piled):
        return False
    ends = np.clip([quantile - reach, quantile + reach], 0, 1)
    low, high = np.quantile(scores, ends, weights=rows.counts, method="inverted_cdf")
    near = rows.counts * ((low <= scores) & (scores <= high))
    return bool(np.sum(near * rows.piled) > _PILED_SHARE * near.sum())


def _minimum(rows: WhitenedRows, quantile: float, progress: Progress) -> _Minimum:
    """Newton's steps alternate with changes of the windows, which start wide."""
    size, counts, spread = rows.values.shape[1] - 1, rows.counts, quantile * (1 - quantile)
    theta, residuals = np.zeros(size), rows.values[:, -1]
    widening = np.sqrt(spread) * np.maximum(1, spread / _WIDENING_FROM / rows.leverages) ** (1 / 6)
    # Where so few rows decide a fitted value that its window would grow without end, it is the residuals' own spread.
    lone = rows.leverages * spread > 0.5 * _normal_density(ndtri(quantile)) ** 2
    scale = _scale(residuals)
    windows, rate, last = np.full(len(counts), scale), 1.0, np.zeros(len(counts))
    least = np.maximum(rows.resolution / 2, _NARROWEST * scale)
    for step in range(_MOST_STEPS):
        progress("Fitting the quantile", step / (step + 8))
        loss, pulls, heights = _smoothed(residuals, windows, counts, quantile)
        gradient = pulls @ rows.values[:, :-1]
        inverse = np.linalg.inv(rows.curvature(heights) + np.eye(size) * 1e-7 / windows.max())
        move, distance = inverse @ gradient, float(gradient @ gradient) / spread
        shifts = rows.values[:, :-1] @ move
        for share in 0.5 ** np.arange(50):
            if distance < 1e-6 or _smoothed(residuals - share * shifts, windows, counts, quantile)[0] < loss:
                theta, residuals = theta + share * move, residuals - share * shifts
                break
        else:
            distance = 0.0
        if distance > (0.1 if rate < 1 else 1.0 * size):
            continue
        wanted = widening * np.sqrt(rows.squares(inverse))
        if lone.any():
            wanted[lone] = _scale(residuals)
        change = np.log(np.maximum(wanted, least) / windows).clip(-1.5, 1.5)
        if rate * np.abs(change).max() < 0.01 and distance < 1e-3:
            break
        rate /= 1 + (change @ last < -0.3 * last @ last)  # They are swinging to and fro.
        windows, last = windows * np.exp(rate * change), change
    # Smoothing moves the quantile outwards by the slope of the density, which this step takes back.
    move = inverse @ ((heights * residuals / 2) @ rows.values[:, :-1])
    return _Minimum(theta + move, residuals - rows.values[:, :-1] @ move, windows, heights, inverse)


def _smoothed(
    residuals: FloatArray, windows: FloatArray, counts: FloatArray, quantile: float
) -> tuple[float, FloatArray, FloatArray]:
    """The smoothed loss, and each row's part in its first and second derivatives."""
    pulls, heights = np.where(residuals < 0, quantile - 1, quantile), np.zeros(len(counts))
    near = np.flatnonzero(np.abs(residuals) < 7 * windows)
    scores = residuals[near] / windows[near]
    pulls[near], heights[near] = quantile - ndtr(-scores), counts[near] * _normal_density(scores)
    pulls *= counts
    return float(pulls @ residuals + heights @ windows), pulls, heights / windows


def _normal_density(z: FloatArray) -> FloatArray:
    return np.exp(-np.square(z) / 2) / math.sqrt(2 * math.pi)


def _scale(residuals: FloatArray) -> float:
    """An SD that wild rows cannot inflate, unless most rows are tied."""
    gaps = np.abs(residuals - np.median(residuals))
    return float(1.48 * np.median(gaps) or gaps.mean() or np.abs(residuals).max())
