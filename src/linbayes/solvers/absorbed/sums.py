"""Sums over the rows of each level, and of each pair of levels, gathered batch by batch."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.compiled import compiled
from linbayes.solvers.absorbed.equations import Cross, NormalEquations

# A table of pairs is an array if one factor has few levels or the array is small, and else sparse.
_FEW_LEVELS, _SMALL_TABLE = 16, 1 << 20
_PENDING_PAIRS = 1 << 23
# NumPy adds this many values in about the time that Numba takes to load. Both give the same sums.
_WORTH_COMPILING = 30_000_000
_scattered = Counter[str]()


class Addends(NamedTuple):
    """Values of shape (column, item), to be added at some places of a table."""

    places: IntArray | slice
    values: FloatArray

    @classmethod
    def of(cls, codes: IntArray, values: FloatArray) -> "Addends":
        """Summed at once where that leaves much less to send."""
        low, high = int(codes.min()), int(codes.max()) + 1
        if high - low > len(codes) // 2:
            return cls(codes, values)
        codes, sums = codes - low, np.zeros((len(values), high - low))
        cls(codes, values).add_to(sums)
        return cls(slice(low, high), sums)

    def add_to(self, table: FloatArray, shifts: FloatArray | None = None) -> None:
        """The table has shape (column, place). Each column first gains its shift times the first column."""
        places, values = self
        shifts = np.zeros(len(values)) if shifts is None else shifts
        _scattered["values"] += values.size
        if isinstance(places, slice):
            table[:, places] += values + np.outer(shifts, values[0])
        elif _scattered["values"] > _WORTH_COMPILING:
            compiled(_scatter)(table, places, np.ascontiguousarray(values), shifts)
        else:
            for target, own, shift in zip(table, values, shifts, strict=True):
                np.add.at(target, places, own + shift * values[0])


def _scatter(table: FloatArray, places: IntArray, values: FloatArray, shifts: FloatArray) -> None:
    """Unlike `np.add.at`, it lets other threads run."""
    for column in range(len(shifts)):
        target, own, first, shift = table[column], values[column], values[0], shifts[column]
        for item in range(len(places)):
            target[np.uintp(places[item])] += own[item] + shift * first[item]


class BatchSums(NamedTuple):
    levels: list[Addends]
    pairs: list[Addends]
    """For a sparse table, the places are the two factors' codes."""

    @classmethod
    def of(cls, weighted: FloatArray, codes: Sequence[IntArray], sizes: Sequence[int]) -> "BatchSums":
        """`weighted` has shape (column, row): the weights, and then any columns times the weights."""
        pairs = [
            Addends.of(codes[j] * sizes[k] + codes[k], weighted[:1])
            if _is_dense(sizes[j], sizes[k])
            else Addends(np.array([codes[j], codes[k]], np.int32), weighted[:1].copy())
            for j, k in _pairs(sizes)
        ]
        return cls([Addends.of(each, weighted) for each in codes], pairs)


class LevelSums:
    """Its memory grows with the levels, and with the pairs of them that occur."""

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        self.levels = [np.zeros((width, size)) for size in sizes]
        self._crosses: dict[tuple[int, int], Cross] = {
            (j, k): (np.zeros if _is_dense(sizes[j], sizes[k]) else sparse.csr_array)((sizes[j], sizes[k]))
            for j, k in _pairs(sizes)
        }
        self._pending: dict[tuple[int, int], list[Addends]] = {pair: [] for pair in self._crosses}

    def add(self, batch: BatchSums, shifts: FloatArray) -> None:
        for table, addends in zip(self.levels, batch.levels, strict=True):
            addends.add_to(table, shifts)
        for (pair, cross), addends in zip(self._crosses.items(), batch.pairs, strict=True):
            if not sparse.issparse(cross):
                addends.add_to(cross.reshape(1, -1))
                continue
            self._pending[pair].append(addends)
            if sum(each.values.size for each in self._pending[pair]) > max(_PENDING_PAIRS, cross.nnz):
                self._settle(pair)

    def equations(self) -> NormalEquations:
        for pair in self._crosses:
            self._settle(pair)
        return NormalEquations([table[0].copy() for table in self.levels], self._crosses)

    def _settle(self, pair: tuple[int, int]) -> None:
        if pending := self._pending[pair]:
            places, values = map(np.hstack, zip(*pending, strict=True))
            pending.clear()
            cross = self._crosses[pair]
            more = sparse.csr_array((values[0], tuple(places)), shape=cross.shape)
            self._crosses[pair] = cross + more if cross.nnz else more


def _pairs(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """The larger factor of each comes first."""
    return list(combinations(sorted(range(len(sizes)), key=lambda k: -sizes[k]), 2))


def _is_dense(larger: int, smaller: int) -> bool:
    return smaller <= _FEW_LEVELS or larger * smaller <= _SMALL_TABLE
