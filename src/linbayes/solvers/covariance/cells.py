"""Rows that are whitened alike, such as those of one group, need only their triangular factor."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.linalg.factor import triangle

MOST_CELLS = 16
"""A summary keeps no more cells of numbers than this, since small cells are little else than the rows."""


@dataclass(frozen=True)
class Cells:
    """`rows` has the cross-products of the weighted data within each key, and `counts` its number of observations."""

    keys: FloatArray
    rows: FloatArray
    counts: FloatArray

    @classmethod
    def joined(cls, parts: list["Cells"]) -> "Cells":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def folded(self, most: float) -> "Cells | None":
        """With the rows of each key as one triangle. `None` if there are more keys than `most`."""
        # One number for each key is sorted many times faster than the keys themselves.
        digest, rng = np.zeros(len(self.keys)), np.random.default_rng(0)
        for column in self.keys.T:
            digest += (column - column[0]) * (rng.uniform(1, 2) / (np.ptp(column) or 1.0))
        order = np.argsort(digest)
        starts = np.flatnonzero(np.diff(digest[order])) + 1
        if len(starts) >= most:
            return None
        parts = []
        for places in np.split(order, starts):
            rows = triangle(self.rows.T.take(places, axis=1).T)
            counts = np.full(len(rows), self.counts[places].sum() / len(rows))
            parts.append(Cells(self.keys[places[: len(rows)]], rows, counts))
        return Cells.joined(parts)
