"""A few numbers that stand for a column's values, for mean(), scale() and poly().

A Gauss quadrature rule with d + 1 nodes has the same moments as the data up to order 2d + 1 (Golub and
Welsch, 1969), so it has the same orthogonal polynomials up to degree d. Unlike sums of powers it is well
conditioned, and two rules merge by pooling their nodes.
"""

import math
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray


@dataclass(frozen=True)
class Distribution:
    """`nodes` and `offset_sum` are measured from one of the values, so Unix times keep their digits."""

    degree: int
    origin: float
    nodes: FloatArray
    weights: FloatArray
    total: float
    offset_sum: float
    low: float
    high: float
    distinct: FloatArray
    """Up to degree + 1 different values."""

    @classmethod
    def of(cls, values: FloatArray, counts: FloatArray | None, degree: int) -> "Distribution":
        """The distribution of at least one finite value."""
        distinct = np.unique(values[:64])
        if len(distinct) <= degree:
            distinct = np.unique(values)
        distinct = distinct[: degree + 1].copy()
        weights = np.ones(len(values)) if counts is None else counts
        sample = np.sort(values[:: max(1, len(values) // 15)])
        origin = float(sample[len(sample) // 2])
        offsets = values - origin
        rule = _gauss_rule(offsets, weights, len(distinct))
        sums = float(weights.sum()), float((weights * offsets).sum())
        return cls(degree, origin, *rule, *sums, float(values.min()), float(values.max()), distinct)

    @classmethod
    def from_moments(cls, mean: float, deviation: float, total: float) -> "Distribution":
        """Two values, `deviation` either side of the mean, that stand for `total` rows."""
        nodes = np.unique([-deviation, deviation])
        return cls._from_rule(1, mean, nodes, np.full(len(nodes), total / len(nodes)))

    @classmethod
    def from_polynomials(cls, constants: tuple[float, ...]) -> "Distribution":
        """The reverse of `polynomials`, up to the one moment that they do not depend on."""
        origin, total, *rest = constants
        degree = len(rest) // 2
        centres, lengths = rest[:degree], rest[degree:]
        nodes, vectors = np.linalg.eigh(np.diag([*centres, centres[-1]]) + np.diag(lengths, -1))
        return cls._from_rule(degree, origin, nodes, total * vectors[0] ** 2)

    @classmethod
    def _from_rule(cls, degree: int, origin: float, nodes: FloatArray, weights: FloatArray) -> "Distribution":
        values, sums = origin + nodes, (float(weights.sum()), float(weights @ nodes))
        return cls(degree, origin, nodes, weights, *sums, float(values[0]), float(values[-1]), values)

    def merge(self, other: "Distribution") -> "Distribution":
        """The distribution of the values of both."""
        if other.total > self.total:
            return other.merge(self)
        shift = other.origin - self.origin
        distinct = np.union1d(self.distinct, other.distinct)[: self.degree + 1]
        nodes = np.concatenate([self.nodes, other.nodes + shift])
        return Distribution(
            self.degree,
            self.origin,
            *_gauss_rule(nodes, np.concatenate([self.weights, other.weights]), len(distinct)),
            self.total + other.total,
            self.offset_sum + other.offset_sum + other.total * shift,
            min(self.low, other.low),
            max(self.high, other.high),
            distinct,
        )

    @property
    def mean(self) -> float:
        """The mean."""
        return self.origin + self.offset_sum / self.total

    def spread(self, centre: float | None = None) -> float:
        """The root mean square about a centre, over n - 1. About the mean, that is the sample SD."""
        offset = self.offset_sum / self.total if centre is None else centre - self.origin
        norm = math.hypot(*(np.sqrt(self.weights) * (self.nodes - offset)).tolist())
        return norm / math.sqrt(max(1.0, self.total - 1))

    def polynomials(self) -> tuple[float, ...] | None:
        """The constants for `orthogonal_polynomials`, or `None` if the values are too few for the degree."""
        centres, lengths = _recurrence(self.nodes, self.weights, len(self.nodes))
        if len(lengths) < self.degree:
            return None
        return (self.origin, self.total, *centres[: self.degree], *lengths)


def orthogonal_polynomials(
    values: FloatArray, constants: tuple[float, ...], start: float = 0.0
) -> list[FloatArray]:
    """The columns of R's poly(), by their three-term recurrence. Each has length 1 over the fitted rows.

    `values` are measured from `start`.
    """
    origin, total, *rest = constants
    degree = len(rest) // 2
    offsets = values - (origin - start)
    columns = [np.zeros(1), np.full(1, total**-0.5)]
    for centre, before, length in zip(rest[:degree], [0.0, *rest[degree:]], rest[degree:], strict=False):
        columns.append(((offsets - centre) * columns[-1] - before * columns[-2]) / length)
    return columns[2:]


def _recurrence(nodes: FloatArray, weights: FloatArray, size: int) -> tuple[list[float], list[float]]:
    """The diagonal and off-diagonal of the Jacobi matrix, by Lanczos's method with reorthogonalisation."""
    unit = float(np.abs(nodes).max()) or 1.0
    nodes = nodes / unit
    basis = np.empty((size, len(nodes)))
    basis[0] = np.sqrt(weights / weights.sum())
    centres: list[float] = []
    lengths: list[float] = []
    for k in range(size):
        step = nodes * basis[k]
        centres.append(unit * float(np.einsum("i,i", step, basis[k])))
        if k + 1 == size:
            break
        for _ in range(2):
            step -= np.einsum("k,ki", np.einsum("ki,i", basis[: k + 1], step), basis[: k + 1])
        length = math.sqrt(np.einsum("i,i", step, step))
        if length < 1e-15:  # The remaining values differ only by rounding.
            break
        lengths.append(unit * length)
        basis[k + 1] = step / length
    return centres, lengths


def _gauss_rule(nodes: FloatArray, weights: FloatArray, size: int) -> tuple[FloatArray, FloatArray]:
    if len(nodes) <= size:
        return nodes, weights
    centres, lengths = _recurrence(nodes, weights, size)
    roots, vectors = np.linalg.eigh(np.diag(centres) + np.diag(lengths, -1))
    return roots, weights.sum() * vectors[0] ** 2
