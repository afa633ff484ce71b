"""Counts of a column's distinct values in bounded memory, and its exact quantiles by radix selection.

Each float has an integer key in the same order. Where there are too many keys, their last bits are dropped,
so that each stands for a bin. A further pass then counts only the values in the bins that hold a quantile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray, IntArray

MOST_KEYS = 1 << 18


def _flipped(bits: IntArray) -> IntArray:
    """From a float's bits to its key, or back. The bits of negative floats run in reverse order."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def _keys(values: FloatArray) -> IntArray:
    return _flipped((values + 0.0).view(np.int64))


@dataclass(frozen=True)
class Tally:
    """The sorted keys, less their last `dropped_bits`, and how many values have each."""

    keys: IntArray
    counts: FloatArray
    dropped_bits: int

    @classmethod
    def of(cls, values: FloatArray, counts: FloatArray | None) -> "Tally":
        """The tally of at least one finite value."""
        if counts is None:
            return cls._of_sorted(_keys(np.sort(values)), np.ones(len(values)), 0)
        order = values.argsort()
        return cls._of_sorted(_keys(values[order]), counts[order], 0)

    @classmethod
    def _of_sorted(cls, keys: IntArray, counts: FloatArray, dropped_bits: int) -> "Tally":
        changed_bits, more = (keys[1:] ^ keys[:-1]).view(np.uint64), 0
        while np.count_nonzero(is_new := changed_bits >= 1 << more) >= MOST_KEYS:
            more += 1
        starts = np.flatnonzero(np.append(True, is_new))
        return cls(keys[starts] >> more, np.add.reduceat(counts, starts), dropped_bits + more)

    def merge(self, other: "Tally") -> "Tally":
        """The tally of the values of both, which does not depend on how they were split."""
        dropped_bits = max(self.dropped_bits, other.dropped_bits)
        keys = np.concatenate([each.keys >> (dropped_bits - each.dropped_bits) for each in (self, other)])
        order = keys.argsort(kind="stable")
        return self._of_sorted(keys[order], np.append(self.counts, other.counts)[order], dropped_bits)

    @property
    def values(self) -> FloatArray:
        """The distinct values, or the lower edges of the bins."""
        return _flipped(self.keys << self.dropped_bits).view(np.float64)

    def holds(self, values: FloatArray) -> BoolArray:
        """Which of these values lie in its bins."""
        keys = _keys(values) >> self.dropped_bits
        return self.keys.take(self.keys.searchsorted(keys), mode="clip") == keys

    def quantiles(
        self, probabilities: Sequence[float], recount: Callable[["Tally"], "Tally"]
    ) -> tuple[float, ...]:
        """As R's quantile() gives them by default. `recount` tallies anew the values that some bins hold."""
        positions = 1 + (self.counts.sum() - 1) * np.array(probabilities)
        tally, ranks = self, np.array([np.floor(positions), np.ceil(positions)])
        while True:
            cumulative = tally.counts.cumsum()
            places = cumulative.searchsorted(ranks)
            if not tally.dropped_bits:
                break
            kept = np.unique(places)
            ranks += tally.counts[kept].cumsum()[kept.searchsorted(places)] - cumulative[places]
            tally = recount(Tally(tally.keys[kept], tally.counts[kept], tally.dropped_bits))
        (below, above), share = tally.values[places], positions % 1
        return tuple(np.where(below == above, below, (1 - share) * below + share * above).tolist())
