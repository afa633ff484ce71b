"""The least-squares estimate with its sandwich, from rows in memory or in passes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import fdtrc, stdtrit

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.compiled import compiled
from linbayes.core.errors import LinbayesError
from linbayes.posterior.joint import ZeroTail
from linbayes.solvers.robust.sandwich import Clusters, Sandwich, by_cluster, cr2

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
T = TypeVar("T")


@dataclass(frozen=True)
class RobustEstimate:
    """Weights have shape (any, coefficient), and give one linear combination to a row."""

    coefficients: FloatArray
    basis: FloatArray
    """Takes the coefficients of Z to these."""
    sandwiches: tuple[Sandwich, ...]
    """One, or with two-way clustering one for each way and one for their cells."""
    stand_ins: tuple[str, ...] = ()
    """In words, what replaces the parts of CR2 that were out of reach."""

    def without_rows(self) -> "RobustEstimate":
        """The same without blocks from which a row of the data could be read."""
        return replace(self, sandwiches=tuple(way.without_rows() for way in self.sandwiches))

    def spread(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Standard errors and degrees of freedom, which are NaN where the residuals cannot show them.

        Two ways add their variances less that of the cells (Cameron, Gelbach and Miller 2011), unless either alone
        gives more (MacKinnon, Nielsen and Webb 2024), and have the fewer degrees of freedom.
        """
        contrasts, ways = (weights @ self.basis).T, self.sandwiches[:2]
        variances = [sandwich.variances(contrasts) for sandwich in self.sandwiches]
        if len(variances) > 1:
            variances[2] = variances[0] + variances[1] - variances[2]
        error = np.sqrt(np.max(variances, axis=0, initial=0.0))
        known, degrees = ~np.any([way.misses(contrasts) for way in ways], axis=0), np.full(len(error), np.nan)
        degrees[known] = np.min([way.degrees(contrasts[:, known]) for way in ways], axis=0)
        return np.where(known, error, np.nan), degrees

    def zero_tail(self, weights: FloatArray) -> ZeroTail:
        """Hotelling's test that the combinations are all zero. Two ways are put together as in `covariance_root`."""
        contrasts, count, ways = (weights @ self.basis).T, len(weights), self.sandwiches[:2]
        axes, r = np.linalg.qr(contrasts)
        *own, cells = (axes.T @ way.covariance @ axes for way in self.sandwiches)
        covariance = cells + sum(_square(_root(each - cells)) for each in own)
        is_blind = any(way.misses(axes @ np.linalg.eigh(covariance)[1]).any() for way in ways)
        wishart = 0.0 if is_blind else min(way.joint_degrees(axes) for way in ways)
        if (degrees := wishart - count + 1) <= 0:
            raise LinbayesError(
                "Too few clusters or rows bear on these coefficients for the residuals to show how they vary "
                "together. Test fewer of them, or derive their average."
            )
        estimate = np.linalg.solve(r.T, weights @ self.coefficients)
        f = float(estimate @ np.linalg.solve(covariance, estimate)) * degrees / (wishart * count)
        return ZeroTail(
            float(fdtrc(count, degrees, f)), "Hotelling's test on CR2, without any prior", f, degrees
        )

    def intervals(self, weights: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
        """The lower and the upper ends."""
        (error, degrees), centre = self.spread(weights), weights @ self.coefficients
        reach = error * stdtrit(degrees, (1 + level) / 2)
        return centre - reach, centre + reach

    def blind_directions(self) -> FloatArray:
        """Of shape (coefficient, any): the moves of the estimate that leave no residual, of length 1 in Z."""
        values, vectors = np.linalg.eigh(sum((way.blind for way in self.sandwiches[:2]), 0 * self.basis))
        directions = self.basis @ vectors[:, values > 1e-8]
        return directions * (abs(directions) > 1e-5 * np.linalg.norm(self.basis, axis=1, keepdims=True))

    def covariance_root(self, variance: float) -> FloatArray:
        """For joint statements. Where a sandwich is blind, errors of the given variance fill in."""
        cells = self.sandwiches[-1].covariance
        total = cells + sum(
            _square(_root(way.covariance - cells)) + variance * way.blind for way in self.sandwiches[:2]
        )
        return self.basis @ _root(total)


def ways_of(clusterings: Sequence[T]) -> list[Sequence[T]]:
    """What each of an estimate's sandwiches clusters by."""
    return [clusterings[:1], clusterings[1:], clusterings] if len(clusterings) > 1 else [clusterings]


def sandwich(
    read: Reader, probes: FloatArray, columns: int, sizes: Sequence[int], rows: int, weighted: bool
) -> Sandwich:
    """`read` makes a pass over so many rows. Any `columns` of Z beyond those of `probes` are only controls."""
    metric = np.eye(columns)
    if weighted:
        squares = sum(_square(_counted(chunk)[:, :columns].T) for chunk in read())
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
    """[U e]."""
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


def _root(form: FloatArray) -> FloatArray:
    """A square root of the positive part."""
    eigenvalues, vectors = np.linalg.eigh(form)
    return vectors * np.sqrt(np.maximum(eigenvalues, 0.0))


def _square(root: FloatArray) -> FloatArray:
    return root @ root.T
