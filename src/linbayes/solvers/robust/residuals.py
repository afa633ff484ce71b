"""The pass over the rows that turns [1 X y] into orthonormal columns Z and residuals e, and sums them by cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.compiled import compiled
from linbayes.core.wording import listed
from linbayes.design.design import DesignRows
from linbayes.solvers.robust.sandwich import Clusters, Sandwich, by_cluster, cr2
from linbayes.tables.batch import Batch

# Up to this many values, the rows are held, which spares loading Numba.
_HELD_VALUES = 2_000_000


class Residuals(NamedTuple):
    """Some rows of [Z e], where Z'WZ = I over all the rows and the weights average about 1."""

    rows: FloatArray
    weights: FloatArray | None
    counts: FloatArray | None
    codes: Sequence[IntArray]
    """A cluster is the rows that agree in all of these. With none, each row is one."""


Reader = Callable[[], Iterable[Residuals]]


@dataclass(frozen=True)
class Residualizer:
    """[Z e] is `(matrix - centre) @ loadings`, less a row of each table of `effects`. It can be sent to a cluster."""

    centre: FloatArray
    loadings: FloatArray
    mean_weight: float
    clusters: Sequence[str]
    effects: Mapping[str, FloatArray] = field(default_factory=dict)
    """By absorbed factor, of shape (level, column of [Z e])."""
    crossing: Mapping[str, FloatArray] = field(default_factory=dict)
    """1 over the weight of each level, for the absorbed factors that cross the clusters and are not columns of Z."""
    as_precisions: bool = False
    """Whether the rows are multiplied by the roots of their weights, and then count as unweighted."""
    controls: Sequence[str] = ()
    """The absorbed factors that are columns of Z."""
    kept_share: float = 1.0
    """The share of the observations that the `crossing` factors leave."""

    def __call__(self, batch: Batch, rows: DesignRows) -> Residuals:
        values = np.subtract(rows.matrix, self.centre, out=rows.matrix) @ self.loadings
        for name, table in self.effects.items():
            values -= table.take(rows.side[name], axis=0)
        # Dividing z by the root of 1 - d makes z / sqrt(1 - z'z) into z / sqrt(1 - d - z'z), as CR2 has it.
        for name, inverses in self.crossing.items():
            left = 1 - rows.precisions * inverses.take(rows.side[name])
            values[:, :-1] /= np.sqrt(np.where(left > 1e-9, left, np.inf))[:, None]
        weights = None if rows.weights is None else rows.weights / self.mean_weight
        if weights is not None and self.as_precisions:
            values, weights = values * np.sqrt(weights)[:, None], None
        return Residuals(values, weights, rows.counts, [rows.side[name] for name in self.clusters])

    def discounted(self, sandwich: Sandwich) -> Sandwich:
        """The sandwich with its degrees of freedom times `kept_share`."""
        return replace(sandwich, expected=sandwich.expected * self.kept_share**0.5)

    def stand_ins(self) -> Iterator[str]:
        """What is not exactly CR2, in words."""
        if self.crossing:
            yield (
                f"The effects of {listed(self.crossing)} are too many for exact CR2 here. In its place each row's "
                "leverage includes its share of its own level, and the degrees of freedom are cut in proportion."
            )
        if self.as_precisions:
            yield "With so many absorbed effects, CR2 corrects for leverage as if the weights were inverse variances."


def sandwich(
    read: Reader, probes: FloatArray, columns: int, sizes: Sequence[int], rows: int, weighted: bool
) -> Sandwich:
    """The CR2 sandwich, for clusterings of these `sizes`.

    `read` makes a pass over so many rows. Any `columns` of Z beyond those of `probes` are only controls.
    """
    metric = np.eye(columns)
    if weighted:
        squares = sum(z.T @ z for z in (_counted(chunk)[:, :columns] for chunk in read()))
        metric = np.block([[0 * metric, metric], [metric, -squares]])
    width = len(metric) + 1
    if not sizes:
        batches = (Clusters(_with_weights(chunk)[:, None], chunk.counts) for chunk in read())
        return cr2(batches, metric, probes, rows, rows)
    if len(sizes) == 1 and rows * width > _HELD_VALUES and sizes[0] * width < 2 * rows:
        pairs, add = np.array(np.triu_indices(width), np.uintp), compiled(_add_products, tight=True)
        sums = np.zeros((sizes[0], pairs.shape[1]))
        for chunk in read():
            add(sums, np.ascontiguousarray(_counted(chunk)), chunk.codes[0].astype(np.uintp), pairs)
        return cr2([Clusters(sums)], metric, probes, sizes[0], rows)
    held, codes, *second = map(np.concatenate, zip(*((_counted(c), *c.codes) for c in read()), strict=True))
    if second:
        codes = np.unique(codes * np.int64(sizes[1]) + second[0], return_inverse=True)[1]
    return cr2(by_cluster(held, codes), metric, probes, int(codes.max()) + 1, rows)


def _with_weights(chunk: Residuals) -> FloatArray:
    """The rows of [U e], where U is Z, or [WZ Z] with weights."""
    rows, weights = chunk.rows, chunk.weights
    return rows if weights is None else np.hstack([rows[:, :-1] * weights[:, None], rows])


def _counted(chunk: Residuals) -> FloatArray:
    """One row with the cross-products of all its copies."""
    rows = _with_weights(chunk)
    return rows if chunk.counts is None else rows * np.sqrt(chunk.counts)[:, None]


def _add_products(sums: FloatArray, rows: FloatArray, codes: np.ndarray, pairs: np.ndarray) -> float:
    """Reading the sums of 64 rows ahead lets their cache misses overlap, which makes this five times as fast."""
    read, size = 0.0, sums.shape[1]
    for start in range(0, len(rows), 64):
        stop = min(start + 64, len(rows))
        for place in range(0, size + 7, 8):
            for row in range(start, stop):
                read += sums[codes[row], min(place, size - 1)]
        for row in range(start, stop):
            cluster = codes[row]
            for place in range(size):
                sums[cluster, place] += rows[row, pairs[0, place]] * rows[row, pairs[1, place]]
    return read
