"""Arithmetic on vectors, in place, for compiled loops that must make no arrays."""

import math

from linbayes.core.arrays import FloatArray


def dot(first: FloatArray, second: FloatArray) -> float:
    """`first @ second`, over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


def add_multiple(target: FloatArray, multiple: float, source: FloatArray) -> None:
    """`target += multiple * source`, over the length of the target."""
    for i in range(len(target)):
        target[i] += multiple * source[i]


def set_multiple(target: FloatArray, multiple: float, source: FloatArray) -> None:
    """`target[:] = multiple * source`, over the length of the target."""
    for i in range(len(target)):
        target[i] = multiple * source[i]


def rotate_in(lower: FloatArray, row: FloatArray) -> None:
    """Add `outer(row, row)` to `lower @ lower.T` by Givens rotations, which lose half as many digits as Cholesky."""
    for j in range(len(row)):
        length = math.hypot(lower[j, j], row[j])
        if length > 0:
            cosine, sine = lower[j, j] / length, row[j] / length
            for k in range(j, len(row)):
                old = lower[k, j]
                lower[k, j], row[k] = cosine * old + sine * row[k], cosine * row[k] - sine * old
