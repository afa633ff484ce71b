"""The CR2 sandwich (Bell and McCaffrey 2002; Pustejovsky and Tipton 2018), from arrays to a small record.

Z is the design in coordinates where Z'WZ = I. Were the errors independent and of equal variance, a cluster's
residuals e would have covariance B = I - U C U'. Without weights U = Z and C = I; with them U = [WZ Z] and
C = [[0, I], [I, -Z'WWZ]]. The covariance of the estimate is the sum of s s' for the scores s = Z'W B^(-1/2) e.
Only the cross-products of a cluster's [U e] matter, so any rows that have the same ones can stand for it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.core.threads import map_in_order, single_threaded_blas
from linbayes.linalg.factor import column_norms
from linbayes.model.rowwise import column_squares, runs
from linbayes.posterior.scoring import ROUNDING
from linbayes.solvers.robust.degrees import Block, denominator, times

MANY_CLUSTERS = 50_000
"""Among more than these, a cluster of leverage below `_LIGHT` has no cross terms, and may take a shorter series."""
WIDEST_FORM = 32
"""The most coefficients for which the quartic form is made. Its size grows as the fourth power."""
_LIGHT, _SERIES, _NEAR_ONE = 5e-4, 0.05, 1e-3
_FORM_SIDE, _FORM_WORK, _KEPT_VALUES, _PROBE_VALUES, _MOST_WORK = 2500, 2e11, 1e7, 3e7, 2e12


class Clusters(NamedTuple):
    """Rows of [U e] with shape (cluster, row, column), or each cluster's upper triangle of cross-products."""

    values: FloatArray
    copies: FloatArray | None = None


class _Sums(NamedTuple):
    """Sums over some clusters. `own` and `outer` are the `Moments` of those that are not among the `blocks`."""

    clusters: Any = 0.0
    covariance: Any = 0.0
    blind: Any = 0.0
    expected: Any = 0.0
    own: Any = 0.0
    outer: Any = 0.0
    blocks: tuple[Block, ...] = ()

    def plus(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(add, self, other))


@dataclass(frozen=True)
class Sandwich:
    """Contrasts have shape (coefficient, any), in the coordinates of Z, as have the quadratic forms here."""

    clusters: int
    covariance: FloatArray
    blind: FloatArray
    """The directions in which one cluster moves the estimate and leaves no residual."""
    expected: FloatArray
    """The sum of p_g'p_g: the mean of `covariance` under independent errors of variance 1."""
    metric: FloatArray
    """The matrix C."""
    probes: FloatArray
    """The contrasts that are the coefficients themselves."""
    quartic: FloatArray | None = None
    """The denominator of the degrees of freedom, on the products of two coefficients."""
    blocks: tuple[Block, ...] = ()
    """The clusters themselves, from which the denominator is worked out where `quartic` would be too large."""
    probed: FloatArray | None = None
    """Where both would be too large: the denominator at the probes, and then at the axes of Z."""

    @property
    def is_exact(self) -> bool:
        """Whether `degrees` is exact for every contrast, and not only for the probes."""
        return self.quartic is not None or bool(self.blocks)

    def without_rows(self) -> "Sandwich":
        """The same without its blocks, if a row of the data could be read from them."""
        if all(block.columns.shape[1] > 1 for block in self.blocks):
            return self
        probed = self._from_blocks(np.hstack([self.probes, np.eye(len(self.probes))]))
        return replace(self, blocks=(), probed=probed)

    def variances(self, contrasts: FloatArray) -> FloatArray:
        return _form(self.covariance, contrasts)

    def misses(self, contrasts: FloatArray) -> BoolArray:
        """Which contrasts have a variance that the residuals cannot show."""
        squares = column_squares(contrasts)
        silent = self.variances(contrasts) < 1e-14 * np.trace(self.covariance) * squares
        return silent | (_form(self.blind, contrasts) > 1e-10 * squares)

    def degrees(self, contrasts: FloatArray) -> FloatArray:
        """The degrees of freedom. Unless `is_exact`, a lower bound: the denominator's fourth root is a norm."""
        lengths = column_norms(contrasts)
        units, below = contrasts / np.where(lengths > 0, lengths, 1.0), np.empty(len(lengths))
        if self.quartic is not None:
            i, j = np.triu_indices(len(units))
            for run in runs(len(below), len(i)):
                below[run] = _form(self.quartic, units[i, run] * units[j, run])
        elif self.blocks:
            below = self._from_blocks(units)
        else:
            assert self.probed is not None
            first, second = np.split(self.probed.clip(0.0) ** 0.25, 2)
            below = np.minimum(first @ abs(np.linalg.solve(self.probes, units)), second @ abs(units)) ** 4
        with np.errstate(all="ignore"):
            # Rounded, so that a balanced design has whole numbers, and 2 of them never give an SD.
            return np.where(below > 0, _form(self.expected, units) ** 2 / below, 1.0).clip(1.0).round(10)

    def joint_degrees(self, contrasts: FloatArray) -> float:
        """The degrees of freedom of the Wishart that varies as much as their sandwich (Tipton and Pustejovsky 2015).

        Without the form or the blocks, the fewest that any of their orthogonal axes has.
        """
        count = contrasts.shape[1]
        units = np.linalg.solve(np.linalg.cholesky(contrasts.T @ self.expected @ contrasts), contrasts.T).T
        if self.quartic is not None:
            i, j = np.triu_indices(len(units))
            products = units[i, :, None] * units[j, None] + units[j, :, None] * units[i, None]
            total = _form(self.quartic, products.reshape(len(i), -1) / 2).sum()
        elif self.blocks and count * len(self.metric) <= 2 * _FORM_SIDE and count <= 2 * WIDEST_FORM:
            blocks = (replace(b, adjusted=b.adjusted @ units, visible=b.visible @ units) for b in self.blocks)
            i, j = np.triu_indices(count)
            form = denominator((np.zeros(1), 0.0), blocks, self.metric, None)
            total = form.diagonal() @ np.where(i == j, 1.0, 0.5)
        else:
            return float(self.degrees(units).min())
        return float(count * (count + 1) / (2 * total))

    def _from_blocks(self, contrasts: FloatArray) -> FloatArray:
        below = np.empty(contrasts.shape[1])
        with single_threaded_blas():
            for run in runs(len(below), 1 << 13):
                below[run] = denominator((np.zeros(1), 0.0), self.blocks, self.metric, contrasts[:, run])
        return below


def cr2(
    batches: Iterable[Clusters], metric: FloatArray, probes: FloatArray, clusters: int, rows: int
) -> Sandwich:
    """The sandwich of the first `len(probes)` columns of Z, from about so many clusters and rows in all."""
    size, width = len(probes), len(metric)
    work = min(clusters, MANY_CLUSTERS * width) * (size * width) ** 2
    as_form = size <= WIDEST_FORM and size * width <= _FORM_SIDE and work <= _FORM_WORK
    keep = not as_form and min(rows, clusters * width) * width <= _KEPT_VALUES
    values = size * width**2
    if not as_form and (
        values * min(clusters, MANY_CLUSTERS) > _MOST_WORK or (values > _PROBE_VALUES and not keep)
    ):
        raise LinbayesError(
            f"Robust intervals for {size:,} coefficients on {rows:,} rows would take too much time or memory. "
            "Absorb the long factors, as in y ~ x | firm."
        )
    contrasts = None if as_form else np.hstack([probes, np.eye(size)])
    per_cluster = width * (size + width) // (4 if as_form else 1) + 1
    pieces = (
        Clusters(values[run], None if copies is None else copies[run])
        for values, copies in batches
        for run in runs(len(values), min(per_cluster, 1024))
    )
    summing = partial(_sums, metric, size, contrasts, clusters > MANY_CLUSTERS, keep)
    with single_threaded_blas():
        count, covariance, blind, expected, own, outer, blocks = reduce(
            _Sums.plus, map_in_order(summing, pieces)
        )
        sandwich = Sandwich(round(count), covariance, blind, expected, metric, probes)
        if keep:
            return replace(sandwich, blocks=blocks)
        below = denominator((own, outer), blocks, metric, contrasts)
    return replace(sandwich, quartic=below) if as_form else replace(sandwich, probed=below)


def by_cluster(rows: FloatArray, codes: IntArray) -> Iterator[Clusters]:
    """Rows of [U e] in stacks of clusters of about one size."""
    sizes = np.bincount(codes)
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    starts, classes = np.cumsum(sizes) - sizes, np.ceil(2 * np.log2(np.maximum(sizes, 1)))
    for size_class in np.unique(classes[sizes > 0]):
        members = np.flatnonzero((classes == size_class) & (sizes > 0))
        steps = np.arange(sizes[members].max())
        for run in runs(len(members), min(len(steps) * rows.shape[1], 1 << 18)):
            inside = steps < sizes[members[run], None]
            stack = rows.take(order[starts[members[run], None] + steps * inside], axis=0)
            stack[~inside] = 0.0
            yield Clusters(np.asarray(np.linalg.qr(stack, mode="r")) if len(steps) > rows.shape[1] else stack)


def _sums(
    metric: FloatArray, size: int, contrasts: FloatArray | None, many: bool, keep: bool, batch: Clusters
) -> _Sums:
    values, width = batch.values, len(metric)
    if values.ndim == 3:
        return _sums_of_rows(metric, size, contrasts, many, keep, batch)
    i, j = np.triu_indices(width + 1)
    place, products = np.zeros((width + 1, width + 1), np.intp), np.ascontiguousarray(values.T)
    place[i, j] = place[j, i] = np.arange(len(i))
    leverages = products[place.diagonal()[:-1]].sum(axis=0) * np.linalg.norm(metric, 2)
    heavy = np.flatnonzero((leverages > _LIGHT) | (not many or contrasts is not None))
    rows = _roots(values[heavy][:, place])
    sums = _sums_of_rows(metric, size, contrasts, many, keep, Clusters(rows)) if heavy.size else _Sums()
    if heavy.size == len(values):
        return sums
    products[:, heavy] = 0.0
    plain, own, twice = products[place[:-1, -1]], products[j < size], np.where(i == j, 1.0, 2.0)[j < size]
    scores = plain[:size] + np.einsum("ijg,jg->ig", products[place[:size, :-1]], metric / 2 @ plain)
    expected, quartic = products.sum(axis=1)[place[:size, :size]], own @ own.T * np.outer(twice, twice)
    return sums.plus(_Sums(len(values) - heavy.size, scores @ scores.T, 0 * expected, expected, quartic))


def _sums_of_rows(
    metric: FloatArray, size: int, contrasts: FloatArray | None, many: bool, keep: bool, batch: Clusters
) -> _Sums:
    values, width = batch.values, len(metric)
    copies = np.ones(len(values)) if batch.copies is None else batch.copies
    columns, targets = values[..., :-1], values[..., :size]
    hat = times(columns, metric) @ columns.swapaxes(1, 2)
    leverages = np.sqrt(np.einsum("gij,gij->g", hat, hat))
    light, heavy = many & (leverages < _LIGHT), np.flatnonzero(leverages > _SERIES)
    # The binomial series of (I - hat)^(-1/2), to 12 digits, is much quicker than the eigenvalues.
    adjusted, visible, alone = targets, targets.copy(), np.zeros(len(values), bool)
    for power in range(int(-12 / np.log10(leverages.max(where=leverages <= _SERIES, initial=1e-9))), 0, -1):
        adjusted = targets + (1 - 0.5 / power) * (hat @ adjusted)
    slack, vectors = np.linalg.eigh(np.eye(hat.shape[1]) - hat[heavy])
    seen, turned = slack > ROUNDING, vectors.swapaxes(1, 2) @ targets[heavy]
    adjusted[heavy] = vectors @ (turned * (seen / np.sqrt(np.maximum(slack, ROUNDING)))[..., None])
    visible[heavy] = vectors @ (turned * seen[..., None])
    alone[heavy] = (seen & (slack < _NEAR_ONE)).any(axis=1)
    # A null vector of B is WZb for coefficients b that touch this cluster alone, so Z' takes it back to b.
    z = columns[..., 0 if metric[0, 0] else width // 2 :][heavy, :, :size]
    lost = (vectors.swapaxes(1, 2) @ z)[~seen]

    root = np.sqrt(copies)[:, None]
    scores = root * np.einsum("grk,gr->gk", adjusted, values[..., -1])
    flat = (root[..., None] * visible).reshape(-1, size)
    sums = _Sums(copies.sum(), scores.T @ scores, lost.T @ lost, flat.T @ flat)
    for chosen in np.flatnonzero(alone)[:, None]:
        block = Block(columns[chosen], adjusted[chosen], visible[chosen], copies[chosen], alone=True)
        sums = sums.plus(_Sums(blocks=(block,)))
    for chosen, used in (~light & ~alone, width), (light, 0):
        if chosen.any():
            block = Block(columns[chosen, :, :used], adjusted[chosen], visible[chosen], copies[chosen])
            sums = sums.plus(
                _Sums(blocks=(block,)) if keep else _Sums(0, 0, 0, 0, *block.moments(metric, contrasts))
            )
    return sums


def _roots(products: FloatArray) -> FloatArray:
    """Rows with these cross-products. Those of a small cluster are singular, so the diagonal gains a rounding error."""
    try:
        one = np.eye(products.shape[1])
        lower = np.linalg.cholesky(products * (1 + 1e-13 * one) + 1e-300 * one)
        return np.asarray(lower, float).swapaxes(1, 2)
    except np.linalg.LinAlgError:
        eigenvalues, vectors = np.linalg.eigh(products)
        return np.sqrt(eigenvalues.clip(0.0))[..., None] * vectors.swapaxes(1, 2)


def _form(matrix: FloatArray, vectors: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->j", vectors, matrix @ vectors)
