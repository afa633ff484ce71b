"""Means and sums of squares of columns, which merge across batches (Chan, Golub and LeVeque, 1983)."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray


@dataclass(frozen=True)
class Moments:
    """`squares` holds each column's sum of squares about its mean."""

    count: float
    mean: FloatArray
    squares: FloatArray

    @classmethod
    def of(cls, columns: FloatArray, counts: FloatArray | None = None) -> "Moments":
        """The moments of columns of shape (rows, columns), where row i stands for `counts[i]` rows."""
        counts = np.ones(len(columns)) if counts is None else counts
        count = float(counts.sum())
        if not count:
            return cls(0.0, np.zeros(columns.shape[1]), np.zeros(columns.shape[1]))
        # Working from the first row makes the sum of squares of a constant column exactly 0.
        deviations = columns - columns[0]
        mean = counts @ deviations / count
        deviations -= mean
        return cls(count, columns[0] + mean, counts @ np.square(deviations, out=deviations))

    def merge(self, other: "Moments") -> "Moments":
        """The moments of the rows of both."""
        if not self.count or not other.count:
            return self if self.count else other
        count = self.count + other.count
        gap = other.mean - self.mean
        share = other.count / count
        return Moments(
            count, self.mean + gap * share, self.squares + other.squares + gap**2 * self.count * share
        )

    @property
    def sd(self) -> FloatArray:
        """The sample standard deviation, which is 0 for a single row."""
        return np.sqrt(self.squares / max(self.count - 1, 1))
