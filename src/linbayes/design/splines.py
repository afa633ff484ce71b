"""Spline bases as piecewise polynomials.

B-splines come from the Cox-de Boor recursion (de Boor, 1978), and smooths are thin-plate regression splines
(Wood, 2003) in their mixed-model form.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.design.tally import Tally

SMOOTH_KNOTS = 200


@dataclass(frozen=True)
class Spline:
    """Columns that are polynomials below the first knot, between each two, and from the last one on.

    `coefficients` is (power, column, piece), in the distance from the piece's origin over the knots' range.
    """

    knots: FloatArray
    coefficients: FloatArray

    def __call__(self, values: FloatArray) -> list[FloatArray]:
        piece = self.knots.searchsorted(values, "right")
        distance = (values - _origins(self.knots)[piece]) / np.ptp(self.knots)
        columns = []
        for highest, *lower in self.coefficients[::-1].swapaxes(0, 1):
            columns.append(column := highest.take(piece))
            for coefficient in lower:
                column *= distance
                column += coefficient.take(piece)
        return columns


def _origins(knots: FloatArray) -> FloatArray:
    return np.append(knots[0], knots)


@lru_cache(maxsize=64)
def b_spline(knots: tuple[float, ...], degree: int, intercept: bool, natural: bool) -> Spline:
    """The columns of R's bs() or, if `natural`, ns(). `knots` are in order, with the boundary's at the ends."""
    distinct, padded = np.unique(knots), np.pad(knots, degree, "edge")[:, None]
    offsets = (_origins(distinct) - padded) / np.ptp(distinct)
    # The two outer pieces carry on the polynomials of their neighbours.
    starts = np.pad(distinct[:-1], 1, "edge")
    basis = np.zeros((degree + 1, len(padded) - 1, len(starts)))
    basis[0] = (padded[:-1] <= starts) & (starts < padded[1:])
    for order in range(1, degree + 1):
        widths = (padded[order:] - padded[:-order]) / np.ptp(distinct)
        rising = (offsets[:-order] * basis + np.roll(basis, 1, axis=0)) / np.where(widths, widths, 1)
        basis = rising[:, :-1] + (basis - rising)[:, 1:]
    basis = basis[:, int(not intercept) :]
    if natural:
        without_end_curvature = np.linalg.qr(basis[2][:, [0, -1]], "complete").Q[:, 2:]
        basis = without_end_curvature.T @ basis
        basis[2:, :, [0, -1]] = 0.0
    return Spline(distinct, basis)


def learn_smooth(tally: Tally, size: int) -> tuple[float, ...]:
    """The constants for `smooth`: a straight line, and up to `size` - 2 curves that are orthogonal to it.

    The penalty on curvature is a multiple of the identity in the curves' coefficients, and the curves' squares
    sum to 1 in the average row. There must be at least two values.
    """
    values, shares = tally.values, tally.counts / tally.counts.sum()
    knots, masses = _smooth_knots(values, tally.counts if tally.dropped_bits else np.ones(len(values)))
    places = (knots - knots[0]) / np.ptp(knots)
    kernel = np.abs(places[:, None] - places) ** 3
    roots, vectors = np.linalg.eigh(kernel * np.sqrt(np.outer(masses, masses)))
    leading = np.sqrt(masses[:, None]) * vectors[:, np.argsort(-np.abs(roots))[:size]]
    radial = leading @ np.linalg.qr(leading.T @ np.vander(places, 2), "complete").Q[:, 2:]
    penalties, rotation = np.linalg.eigh(radial.T @ kernel @ radial)
    kept = np.flatnonzero(penalties > 1e-14 * roots[-1])[::-1]  # The others are lost in rounding.
    radial = radial @ rotation[:, kept] / np.sqrt(penalties[kept])

    weights = np.zeros((len(kept) + 1, len(knots) + 2))
    weights[0, 1], weights[1:, 2:] = 1.0, radial.T
    columns = np.array(_thin_plate(knots, weights)(values))
    weights[:, 0] = -(means := columns @ shares)
    columns -= means[:, None]
    variance = columns[0] ** 2 @ shares
    slopes = columns[1:] @ (columns[0] * shares) / variance
    weights[1:] -= np.outer(slopes, weights[0])
    curves = columns[1:] - np.outer(slopes, columns[0])
    weights[0] /= np.sqrt(variance)
    # An eigenvector's sign is arbitrary, so each curve is made to end above 0.
    weights[1:] *= np.copysign(1.0, curves[:, -1:]) / np.sqrt((curves**2 @ shares).sum())
    return (float(len(knots)), *knots.tolist(), *weights.ravel().tolist())


def _smooth_knots(values: FloatArray, counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A few of the sorted values that stand for them all, and how many each stands for (Nyström's method)."""
    if len(values) <= SMOOTH_KNOTS:
        return values, counts
    ranks = counts.cumsum()
    # Even steps in rank and distance together leave neither the bulk nor the tails short of knots.
    path = ranks / ranks[-1] + (values - values[0]) / np.ptp(values)
    knots = values[np.unique(path.searchsorted(np.linspace(path[0], path[-1], SMOOTH_KNOTS)))]
    below, share = np.divmod(np.interp(values, knots, np.arange(len(knots))), 1)
    to_below, to_above = (np.bincount(below.astype(int), counts * part) for part in (1 - share, share))
    return knots, np.add(to_below, np.roll(to_above, 1), dtype=float)


@lru_cache(maxsize=64)
def smooth(constants: tuple[float, ...]) -> Spline:
    """The columns of s(), the line first. The constants are the number of knots, the knots and the weights."""
    count = int(constants[0])
    knots, weights = np.split(np.array(constants[1:]), [count])
    return _thin_plate(knots, weights.reshape(-1, count + 2))


def _thin_plate(knots: FloatArray, weights: FloatArray) -> Spline:
    """Each row of `weights` multiplies 1, x and each |x - knot|³, where the knots run from 0 to 1."""
    offsets = (_origins(knots) - knots[:, None]) / np.ptp(knots)
    signs = np.where(np.arange(len(knots) + 1) > np.arange(len(knots))[:, None], 1.0, -1.0)
    basis = weights[:, 2:] @ (signs * np.array([offsets**3, 3 * offsets**2, 3 * offsets, offsets**0]))
    basis[0] += weights[:, :1] + weights[:, 1:2] * offsets[0]
    basis[1] += weights[:, 1:2]
    basis[2:, :, [0, -1]] = 0.0
    return Spline(knots, basis)
