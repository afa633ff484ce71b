"""Bell and McCaffrey's (2002) degrees of freedom for any linear contrast c.

With p_g the weights that cluster g's score puts on the errors, they are (sum of p_g'p_g)^2 over the sum of
(p_g'p_h)^2 for all pairs. Between clusters p_g'p_h = -t_g'C t_h, where t_g is linear in c and as short as a row, so
the denominator is a quartic form in c whose size does not depend on the number of clusters.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray

Moments = tuple[FloatArray, FloatArray | float]
"""The sum of (p_g'p_g)^2 - (t_g'C t_g)^2, and the sum of t t' with shape (term, column, column)."""


@dataclass(frozen=True)
class Block:
    """Some clusters, each as rows with the cross-products of its own. Arrays have shape (cluster, row, column)."""

    columns: FloatArray
    """U, where the residuals of a cluster have covariance B = I - U C U'. Empty if the cross terms are negligible."""
    adjusted: FloatArray
    """The estimator's weights on the rows, times B^(-1/2)."""
    visible: FloatArray
    """The same weights, less their part in the null space of B."""
    copies: FloatArray
    alone: bool = False
    """One cluster of leverage near 1, whose huge product with itself must never be added and taken away again."""

    def moments(self, metric: FloatArray, contrasts: FloatArray | None) -> Moments:
        """For contrasts of shape (coefficient, any), or with `None` for every product of two coefficients."""
        left, root = self.columns.swapaxes(1, 2), np.sqrt(self.copies)[:, None]
        if contrasts is None:
            own = root * packed(self.visible.swapaxes(1, 2) @ self.visible)
        else:
            own = root * np.sum(times(self.visible, contrasts) ** 2, axis=1)
        if not left.size:
            return _inner(own, own, contrasts), 0.0
        if contrasts is None:
            t = left @ self.adjusted
            itself, flat = packed(t.swapaxes(1, 2) @ (metric @ t)), root * t.reshape(len(t), -1)
            outer = packed((flat.T @ flat).reshape(2 * t.shape[1:]).swapaxes(1, 2)).transpose(2, 0, 1)
        else:
            t = np.ascontiguousarray((left @ times(self.adjusted, contrasts)).transpose(2, 0, 1))
            itself = np.einsum("cgm,cgm->gc", t, t if metric[0, 0] else times(t, metric))
            t *= root
            outer = t.swapaxes(1, 2) @ t
        itself *= root * (not self.alone)
        return _inner(own, own, contrasts) - _inner(itself, itself, contrasts), outer


def denominator(
    summed: Moments, blocks: Iterable[Block], metric: FloatArray, contrasts: FloatArray | None
) -> FloatArray:
    """The sum of (p_g'p_h)^2 over the clusters of `summed` and of the blocks: for each contrast, or as a form."""

    def cross(first: FloatArray | float, second: FloatArray | float) -> FloatArray | float:
        if isinstance(first, float) or isinstance(second, float):
            return 0.0
        pair = (side.reshape(len(side), -1).T for side in (metric @ first @ metric, second))
        return _inner(*pair, contrasts)  # type: ignore[call-arg, arg-type]

    (own, outer), apart, between = summed, 0.0, 0.0
    for block in sorted(blocks, key=lambda block: block.alone, reverse=True):
        more, its = block.moments(metric, contrasts)
        if block.alone:
            own, between, apart = own + more, between + 2 * cross(apart, its), apart + its  # type: ignore[assignment]
        else:
            own, outer = own + more, outer + its
    return (own if contrasts is not None else _crosswise(own)) + between + cross(outer + 2 * apart, outer)


def _crosswise(form: FloatArray) -> FloatArray:
    """The sum of A[i, k] A[j, l] from that of A[i, j] A[k, l], both packed. One contrast cannot tell them apart.

    The terms between clusters are paired in that way, and a joint test needs all the terms alike.
    """
    size = math.isqrt(2 * len(form))
    i, j = np.triu_indices(size)
    place, copies = np.zeros((size, size), np.intp), np.outer(2 - (i == j), 2 - (i == j))
    place[i, j] = place[j, i] = np.arange(len(i))
    plain = form / copies
    return copies * (plain[place[i][:, i], place[j][:, j]] + plain[place[i][:, j], place[j][:, i]]) / 2


def packed(forms: FloatArray) -> FloatArray:
    """Quadratic forms of shape (..., k, k) as their coefficients on the products c[i] c[j] with i <= j."""
    i, j = np.triu_indices(forms.shape[-1])
    return (forms[..., i, j] + forms[..., j, i]) * np.where(i == j, 0.5, 1.0)


def times(stack: FloatArray, matrix: FloatArray) -> FloatArray:
    """`stack @ matrix` by one product of matrices, not one for each cluster."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], matrix.shape[1])


def _inner(first: FloatArray, second: FloatArray, contrasts: FloatArray | None) -> FloatArray:
    return first.T @ second if contrasts is None else np.einsum("ij,ij->j", first, second)
