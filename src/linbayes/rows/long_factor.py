"""The triangular factor of a design with a factor of many levels, found without its dummies.

The rows of a level have the same cross-products as one row of their means, which takes all their weight, and
their deviations from it, in which every dummy is 0.
"""

from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import DesignRows
from linbayes.design.layout import SET_ASIDE, TermColumns
from linbayes.linalg.factor import TriangularFactor, fold_rows, rough_centre, triangle
from linbayes.linalg.moments import Moments
from linbayes.model.data import DataSummary


@dataclass(frozen=True)
class LevelMeans:
    """A summary of [1 X y] without the dummies.

    `means` has shape (level, column), and `within` is the deviations' factor.
    """

    plain: DataSummary
    counts: FloatArray
    weights: FloatArray
    means: FloatArray
    within: FloatArray

    @classmethod
    def of(cls, term: TermColumns, rows: DesignRows) -> "LevelMeans":
        codes, size = rows.side[SET_ASIDE], term.width + term.skipped[0]
        counts = np.ones(len(codes)) if rows.counts is None else rows.counts
        reduced = _by_level(rows.matrix, counts * rows.precisions, codes, size)
        plain = DataSummary.of(rows.matrix, rows.weights, rows.counts)
        return cls(plain, np.bincount(codes, counts, size).astype(float), *reduced)

    def merge(self, other: "LevelMeans") -> "LevelMeans":
        weights, size = np.append(self.weights, other.weights), len(self.weights)
        seen = np.flatnonzero(weights)
        stacked = np.vstack([self.means, other.means])[seen]
        totals, means, between = _by_level(stacked, weights[seen], seen % size, size)
        within = triangle(np.vstack([self.within, other.within, between]))
        return LevelMeans(self.plain.merge(other.plain), self.counts + other.counts, totals, means, within)

    def summary(self, term: TermColumns) -> DataSummary:
        """What the rows with their dummies would have given."""
        places, shift, moments = [1 + term.start] * term.width, self.plain.factor.shift, self.plain.unweighted
        size = len(self.weights)
        rows = np.insert(np.vstack([self.means - shift, self.within]), places, 0.0, axis=1)
        np.fill_diagonal(rows[term.skipped[0] : size, 1 + term.start :][:, : term.width], 1.0)
        rows[:size] *= np.sqrt(self.weights)[:, None]
        with single_threaded_blas(size):
            factor = TriangularFactor(triangle(rows), np.insert(shift, places, 0.0))
        if moments:
            counts = self.counts[term.skipped[0] :]
            shares = counts / moments.count
            squares = np.insert(moments.squares, places, counts * (1 - shares))
            moments = Moments(moments.count, np.insert(moments.mean, places, shares), squares)
        return replace(self.plain, factor=factor, unweighted=moments)


def _by_level(
    matrix: FloatArray, weights: FloatArray, codes: IntArray, size: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each level's weight and means, and the factor of the deviations from those."""
    centre, totals = rough_centre(matrix, weights), np.bincount(codes, weights, size).astype(float)
    deviations, means = np.subtract(matrix, centre, order="F"), np.empty((matrix.shape[1], size))
    for column, mean in zip(deviations.T, means, strict=True):
        mean[:] = np.bincount(codes, column * weights, size) / np.where(totals > 0, totals, 1.0)
        column -= mean[codes]
    deviations[:, 0] = 1.0
    # Their means are 0, so the first row of their factor holds nothing but the ones.
    return totals, means.T + centre, fold_rows(deviations, weights).r[1:]
