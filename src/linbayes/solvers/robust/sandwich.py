"""The CR2 sandwich (Bell and McCaffrey 2002; Pustejovsky and Tipton 2018), from arrays to a small record.

Z is the design in coordinates where Z'WZ = I. Were the errors independent and of equal variance, a cluster's
residuals e would have covariance B = I - U C U'. Without weights U = Z and C = I; with them U = [WZ Z] and
C = [[0, I], [I, -Z'WWZ]]. The covariance of the estimate is the sum of s s' for the scores s = Z'W B^(-1/2) e.
Only the cross-products of a cluster's [U e] matter, so any rows that have the same ones can stand for it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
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
"""Among more than these, a cluster of leverage below `_LIGHT` takes two terms of a series and no cross terms."""
WIDEST_FORM = 32
"""The most coefficients for which the quartic form is made. Its size grows as the fourth power."""
_LIGHT, _NEAR_ONE = 5e-4, 1e-3
_FORM_SIDE, _FORM_WORK, _KEPT_VALUES, _PROBE_VALUES = 2500, 2e11, 10_000_000, 60_000_000


class Clusters(NamedTuple):
    """Rows of [U e] with shape (cluster, row, column), or each cluster's upper triangle of cross-products."""

    values: FloatArray
    copies: FloatArray | None = None


@dataclass(frozen=True)
class Sandwich:
    """Contrasts have shape (coefficient, any), in the coordinates of Z, as have the quadratic forms here."""

    clusters: int
    covariance: FloatArray
    blind: FloatArray
    """The directions in which one cluster moves the estimate and leaves no residual."""
    expected: FloatArray
    """The sum of p_g'p_g."""
    metric: FloatArray
    quartic: FloatArray | None = None
    blocks: tuple[Block, ...] = ()
    """In place of `quartic`, where that is too large and they are not."""
    probes: FloatArray | None = None
    """With neither: contrasts that form a basis."""
    norms: FloatArray | None = None
    """The fourth roots of the denominators of the probes, and then of the axes of Z."""

    @property
    def is_exact(self) -> bool:
        """Whether `degrees` is exact for every contrast, and not only for the probes."""
        return self.quartic is not None or bool(self.blocks)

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
            width = len(self.metric)
            for run in runs(len(below), width * max(width, self.clusters) // 8 + 1):
                below[run] = denominator((np.zeros(1), 0.0), self.blocks, self.metric, units[:, run])
        else:
            assert self.probes is not None and self.norms is not None
            first, second = np.split(self.norms, 2)
            below = (
                np.minimum(first @ np.abs(np.linalg.solve(self.probes, units)), second @ np.abs(units)) ** 4
            )
        with np.errstate(all="ignore"):
            return np.fmax(np.where(below > 0, _form(self.expected, units) ** 2 / below, 1.0), 1.0)


def cr2(
    batches: Iterable[Clusters], metric: FloatArray, probes: FloatArray, clusters: int, rows: int
) -> Sandwich:
    """The sandwich of the first `len(probes)` columns of Z, from about so many clusters and rows in all."""
    size, width = len(probes), len(metric)
    work = min(clusters, MANY_CLUSTERS * width) * (size * width) ** 2
    as_form = size <= WIDEST_FORM and size * width <= _FORM_SIDE and work <= _FORM_WORK
    keep = not as_form and min(rows, clusters * width) * width <= _KEPT_VALUES
    if not (as_form or keep) and 2 * size * width**2 > _PROBE_VALUES:
        raise LinbayesError(
            f"Robust intervals for {size:,} coefficients on {rows:,} rows would take too much memory. "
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
        totals: list[Any] = [0.0] * 6 + [[]]
        for sums in map_in_order(summing, pieces):
            totals = [total + more for total, more in zip(totals, sums, strict=True)]
        count, covariance, blind, expected, own, outer, blocks = totals
        sandwich = Sandwich(round(count), covariance, blind, expected, metric)
        if as_form:
            return replace(sandwich, quartic=denominator((own, outer), blocks, metric, None))
        if keep:
            sandwich = replace(sandwich, blocks=tuple(blocks))
            below = _form(expected, contrasts) ** 2 / sandwich.degrees(contrasts)  # type: ignore[arg-type]
        else:
            below = denominator((own, outer), blocks, metric, contrasts)
    return replace(sandwich, probes=probes, norms=np.maximum(below, 0.0) ** 0.25)


def by_cluster(rows: FloatArray, codes: IntArray) -> Iterator[Clusters]:
    """Rows of [U e] in stacks of clusters of about one size."""
    sizes, order = (
        np.bincount(codes),
        np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable"),
    )
    starts, classes = np.cumsum(sizes) - sizes, np.ceil(2 * np.log2(np.maximum(sizes, 1)))
    for size_class in np.unique(classes[sizes > 0]):
        members = np.flatnonzero((classes == size_class) & (sizes > 0))
        steps = np.arange(sizes[members].max())
        for run in runs(len(members), min(len(steps) * rows.shape[1], 1 << 18)):
            inside = steps < sizes[members[run], None]
            stack = rows.take(order[starts[members[run], None] + steps * inside], axis=0)
            stack[~inside] = 0.0
            yield Clusters(np.linalg.qr(stack, mode="r") if len(steps) > rows.shape[1] else stack)


def _sums(
    metric: FloatArray, size: int, contrasts: FloatArray | None, many: bool, keep: bool, batch: Clusters
) -> list[Any]:
    """The count, the three quadratic forms, the two `Moments`, and the blocks that are left out of those."""
    values, width = batch.values, len(metric)
    if values.ndim == 2:
        i, j = np.triu_indices(width + 1)
        products = np.ascontiguousarray(values.T)
        leverage = products[(i == j) & (j < width)].sum(axis=0).max() * np.linalg.norm(metric, 2)
        place = np.zeros((width + 1, width + 1), np.intp)
        place[i, j] = place[j, i] = np.arange(len(i))
        if many and contrasts is None and leverage < _LIGHT:
            plain = products[place[:-1, -1]]
            scores = plain[:size] + np.einsum("ijg,jg->ig", products[place[:size, :-1]], metric / 2 @ plain)
            own, twice = products[j < size], np.where(i == j, 1.0, 2.0)[j < size]
            expected, quartic = (
                products.sum(axis=1)[place[:size, :size]],
                own @ own.T * np.outer(twice, twice),
            )
            return [len(values), scores @ scores.T, 0 * expected, expected, quartic, 0.0, []]
        eigenvalues, vectors = np.linalg.eigh(values[:, place])
        values = np.sqrt(np.maximum(eigenvalues, 0.0))[..., None] * vectors.swapaxes(1, 2)
    copies = np.ones(len(values)) if batch.copies is None else batch.copies
    columns, targets = values[..., :-1], values[..., :size]
    hat = times(columns, metric) @ columns.swapaxes(1, 2)
    light = many & (np.einsum("gij,gij->g", hat, hat) < _LIGHT**2)
    adjusted, visible = targets + hat / 2 @ targets, targets.copy()

    heavy, alone = np.flatnonzero(~light), np.zeros(len(values), bool)
    slack, vectors = np.linalg.eigh(np.eye(hat.shape[1]) - hat[heavy])
    seen, turned = slack > ROUNDING, vectors.swapaxes(1, 2) @ targets[heavy]
    adjusted[heavy] = vectors @ (turned * (seen / np.sqrt(np.maximum(slack, ROUNDING)))[..., None])
    visible[heavy] = vectors @ (turned * seen[..., None])
    alone[heavy] = (seen & (slack < _NEAR_ONE)).any(axis=1)
    # A null vector of B is WZb for coefficients b that touch this cluster alone, so Z' takes it back to b.
    first = 0 if metric[0, 0] else width // 2
    clusters, nulls = np.nonzero(~seen)
    lost = np.einsum(
        "gr,grk->gk", vectors[clusters, :, nulls], values[heavy[clusters], :, first : first + size]
    )

    root, usual = np.sqrt(copies)[:, None], ~light & ~alone
    scores, flat = (
        root * np.einsum("grk,gr->gk", adjusted, values[..., -1]),
        (root[..., None] * visible).reshape(-1, size),
    )
    blocks = [
        Block(columns[[g]], adjusted[[g]], visible[[g]], copies[[g]], True) for g in np.flatnonzero(alone)
    ]
    summed = [
        Block(columns[chosen, :, :used], adjusted[chosen], visible[chosen], copies[chosen])
        for chosen, used in ((usual, width), (light, 0))
        if chosen.any()
    ]
    moments = [(0.0, 0.0), *(block.moments(metric, contrasts) for block in summed if not keep)]
    forms = scores.T @ scores, lost.T @ lost, flat.T @ flat
    return [copies.sum(), *forms, *map(sum, zip(*moments, strict=True)), blocks + summed * keep]


def _form(matrix: FloatArray, vectors: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->j", vectors, matrix @ vectors)
