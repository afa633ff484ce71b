"""Every model, at a cost for each that does not grow with the number of terms.

The models are the leaves of a tree that decides one term at each level. A node holds the triangular factor of the
undecided columns and y, less what the included ones explain. To include a term is to strike its rows and columns,
and to leave it out is to strike its columns and restore the triangle. Most nodes are near the leaves, where the
factors are tiny. On the way back up, back-substitution turns the moments of the later slopes into those of the earlier
ones, so the averages are exact too. Thousands of nodes of one level are worked on at once, along the last axis.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.progress import Progress
from linbayes.linalg.factor import triangle
from linbayes.solvers.averaging.mixture import fit_models
from linbayes.solvers.averaging.search import BEST_MODELS, Search, most_stand_ins
from linbayes.solvers.averaging.space import ModelSpace, log_bayes_factor, mean_variance

# The factors in hand at one level should stay in the cache.
_BLOCK_VALUES = 150_000
# Beside the most probable model, one this many e-folds down counts for nothing. Its exponential would be slow.
_FLOOR = -600.0
# A difference of sums that is below this share of them has fewer than four good digits.
_LEAST_REMAINDER = 1e-12


class _Nodes(NamedTuple):
    r: FloatArray
    """Of shape (column, column, node)."""
    codes: IntArray
    """A bit for each free term that is included."""
    slopes: IntArray

    def part(self, chosen: Any) -> "_Nodes":
        return _Nodes(self.r[:, :, chosen], self.codes[chosen], self.slopes[chosen])


class _Sums(NamedTuple):
    """Over the leaves under each node, weighted by exp(score - reference)."""

    reference: float
    products: FloatArray
    """Of the undecided slopes and -1, with each other. The slopes are not yet shrunk."""
    variance: FloatArray
    prior: FloatArray
    """The prior probability, unweighted."""


def seconds_to_enumerate(space: ModelSpace) -> float:
    """A rough cost, which takes no account of the models that are ruled out."""
    widths = np.sort(space.widths[space.free])[::-1]
    left = np.cumsum(widths[::-1])[::-1] + 1.0
    nodes = 2.0 ** np.minimum(np.arange(len(widths)), 99)
    return float(np.sum(nodes * left**2 * (0.9 + 0.1 * widths)) * 8e-9)


def enumerate_models(space: ModelSpace, progress: Progress) -> Search:
    """The exact averages."""
    return _Tree(space, progress).search()


class _Tree:
    def __init__(self, space: ModelSpace, progress: Progress) -> None:
        self._space, self._progress = space, progress
        # Wide terms go first, where the nodes are few.
        self._terms = space.free[np.argsort(-space.widths[space.free], kind="stable")]
        self._bits = {int(term): 1 << level for level, term in enumerate(self._terms)}
        self._prior = np.exp(space.log_prior - space.log_prior.max())
        self._reference, self._done, self._count = -math.inf, 0.0, 0
        # The first row is the posterior's, which follows the reference, and the second is the prior's.
        self._included, self._sizes = np.zeros((2, len(self._terms))), np.zeros((2, len(self._terms) + 1))
        self._best: tuple[IntArray, FloatArray] = np.zeros(0, np.int64), np.zeros(0)
        self._pool = self._best
        self._most_kept, self._rng = most_stand_ins(space), np.random.default_rng(0)

    def search(self) -> Search:
        space = self._space
        forced = np.flatnonzero(space.forced[space.owners])
        order = np.concatenate([forced, *(np.flatnonzero(space.owners == term) for term in self._terms)])
        r = np.zeros((len(order) + 1, len(order) + 1, 1))
        r[: len(space.r), :, 0] = triangle(space.r[:, np.append(order, -1)])
        skip = len(forced)
        sums = self._explore(_Nodes(r[skip:, skip:], np.zeros(1, np.int64), np.full(1, skip)), 0, 1.0)
        products = np.zeros_like(r)
        products[skip:, skip:] = sums.products
        self._substitute(r[:skip], products, sums.variance)
        total = products[-1, -1, 0]
        places = np.argsort(order)
        mean, second = -products[places, -1, 0] / total, products[:, :, 0][np.ix_(places, places)] / total
        inclusion = np.ones((2, len(space.forced)))
        inclusion[:, self._terms] = np.minimum(self._included / [[total], sums.prior], 1.0)
        kept, weights = _thinned(self._pool[1], self._most_kept, self._rng)
        models, weights = self._decoded(self._pool[0][kept]), weights / weights.sum()
        at_centre, square = space.centre @ mean, space.centre @ second @ space.centre
        if square - at_centre**2 < _LEAST_REMAINDER * (space.centre**2 @ np.diagonal(second)):
            square = at_centre**2 + _variance_at_centre(space, models, weights)
        return Search(
            inclusion=inclusion[0],
            prior_inclusion=inclusion[1],
            sizes=self._sizes[0] / total,
            prior_sizes=self._sizes[1] / sums.prior,
            moments=np.array([[at_centre, *mean], [square, *np.diagonal(second)]]),
            variance=float(sums.variance[0] / total),
            best=self._decoded(self._best[0]),
            best_probabilities=np.exp(self._best[1] - self._reference) / total,
            models=models,
            weights=weights,
            count=self._count,
            sampled=None,
        )

    def _explore(self, nodes: _Nodes, level: int, share: float) -> _Sums:
        """The sums under each node. `share` is these nodes' part of the whole work."""
        count = len(nodes.codes)
        if level == len(self._terms) or not count:
            return self._leaves(nodes, share)
        if nodes.r.size > _BLOCK_VALUES and count > 1:
            halves = slice(count // 2), slice(count // 2, None)
            first, second = (self._explore(nodes.part(half), level, share / 2) for half in halves)
            fall = math.exp(first.reference - second.reference) if first.reference < second.reference else 1.0
            return _Sums(
                second.reference,
                np.concatenate([first.products * fall, second.products], axis=2),
                np.concatenate([first.variance * fall, second.variance]),
                np.concatenate([first.prior, second.prior]),
            )
        term = int(self._terms[level])
        width = int(self._space.widths[term])
        may_enter, may_leave = self._allowed(nodes, term, width)
        entering, leaving = nodes.part(may_enter), nodes.part(may_leave)
        split = len(entering.codes)
        children = _Nodes(
            np.concatenate([entering.r[width:, width:], _without_first(leaving.r, width)], axis=2),
            np.concatenate([entering.codes | self._bits[term], leaving.codes]),
            np.concatenate([entering.slopes + width, leaving.slopes]),
        )
        below = self._explore(children, level + 1, share)
        self._included[:, level] += below.products[-1, -1, :split].sum(), below.prior[:split].sum()
        products = np.zeros(entering.r.shape)
        products[width:, width:] = below.products[:, :, :split]
        self._substitute(entering.r[:width], products, below.variance[:split])
        parts = products, below.variance[:split], below.prior[:split]
        sums = _Sums(below.reference, *(_spread(part, may_enter, count) for part in parts))
        sums.products[width:, width:, may_leave] += below.products[:, :, split:]
        sums.variance[may_leave] += below.variance[split:]
        sums.prior[may_leave] += below.prior[split:]
        return sums

    def _allowed(self, nodes: _Nodes, term: int, width: int) -> tuple[Any, Any]:
        """The nodes at which the term may enter, and those at which it may stay out."""
        needs, decided = self._space.needs, self._bits[term] - 1
        parents = decided & sum(self._bits.get(other, 0) for other in needs[term])
        children = decided & sum(bit for other, bit in self._bits.items() if term in needs[other])
        may_enter: Any = slice(None)
        if parents or self._space.least_pivot:
            pivots = np.abs(np.diagonal(nodes.r[:width, :width])).min(axis=1)
            independent = pivots > self._space.least_pivot
            may_enter = np.flatnonzero((nodes.codes & parents == parents) & independent)
        return may_enter, np.flatnonzero(nodes.codes & children == 0) if children else slice(None)

    def _substitute(self, rows: FloatArray, products: FloatArray, variance: FloatArray) -> None:
        """Fill in the first rows and columns of `products`, given the rest and the factor's first rows."""
        for j in reversed(range(len(rows))):
            inverse = -1 / rows[j, j]
            multiples = rows[j, j + 1 :] * inverse
            cross = np.einsum("ijn,jn->in", products[j + 1 :, j + 1 :], multiples)
            products[j, j + 1 :] = products[j + 1 :, j] = cross
            own = variance * inverse**2 / self._space.shrinkage
            products[j, j] = np.einsum("jn,jn->n", cross, multiples) + own

    def _leaves(self, nodes: _Nodes, share: float) -> _Sums:
        space, codes = self._space, nodes.codes
        self._done += share
        self._progress("Enumerating", self._done)
        if not len(codes):
            return _Sums(self._reference, nodes.r, np.zeros(0), np.zeros(0))
        rss, sizes = nodes.r[0, 0] ** 2, np.bitwise_count(codes).astype(np.intp)
        scores = log_bayes_factor(rss, nodes.slopes, space.g, space.df) + space.log_prior[sizes]
        if (highest := float(scores.max())) > self._reference:
            for posterior in self._included[0], self._sizes[0], self._pool[1]:
                posterior *= math.exp(self._reference - highest)
            self._reference = highest
        weights = np.exp(np.maximum(scores - self._reference, _FLOOR))
        self._sizes[0] += np.bincount(sizes, weights, len(self._prior))
        self._sizes[1] += np.bincount(sizes, minlength=len(self._prior)) * self._prior
        self._count += len(codes)
        self._keep(codes, scores, weights)
        variance = weights * mean_variance(rss, space.g, space.df)
        return _Sums(self._reference, weights[None, None], variance, self._prior[sizes])

    def _keep(self, codes: IntArray, scores: FloatArray, weights: FloatArray) -> None:
        """Add to the best models, and to the pool from which those that stand in for all are taken."""
        bar = self._best[1][-1] if len(self._best[1]) == BEST_MODELS else -math.inf
        better = np.flatnonzero(scores > bar)
        if len(better) > BEST_MODELS:
            better = better[np.argpartition(-scores[better], BEST_MODELS)[:BEST_MODELS]]
        candidates = np.append(self._best[0], codes[better]), np.append(self._best[1], scores[better])
        order = np.argsort(-candidates[1], kind="stable")[:BEST_MODELS]
        self._best = candidates[0][order], candidates[1][order]

        kept: IntArray = np.arange(len(codes))
        if self._count > self._most_kept:
            kept, weights = _stratified(weights, self._sizes[0].sum() / (8 * self._most_kept), self._rng)
        self._pool = np.append(self._pool[0], codes[kept]), np.append(self._pool[1], weights)
        if len(self._pool[0]) > 32 * self._most_kept:
            kept, weights = _thinned(self._pool[1], 8 * self._most_kept, self._rng)
            self._pool = self._pool[0][kept], weights

    def _decoded(self, codes: IntArray) -> BoolArray:
        models = np.ones((len(codes), len(self._space.forced)), dtype=bool)
        models[:, self._terms] = codes[:, None] >> np.arange(len(self._terms)) & 1
        return models


def _variance_at_centre(space: ModelSpace, models: BoolArray, weights: FloatArray) -> float:
    """The variance of `space.centre @ slopes`, model by model, which keeps its digits where huge slopes cancel."""
    means, variances = np.empty((2, len(models)))
    for fits in fit_models(space, models):
        means[fits.places], spreads = fits.combination(space.centre)
        variances[fits.places] = spreads * mean_variance(fits.rss, space.g, space.df) / space.shrinkage
    return float(weights @ (variances + (means - weights @ means) ** 2))


def _without_first(r: FloatArray, width: int) -> FloatArray:
    """The factors of all but the first columns: by Givens rotations for many, and by LAPACK for few."""
    if r.shape[2] < 24 * width:
        return np.asarray(np.linalg.qr(r[:, width:].transpose(2, 0, 1), mode="r")).transpose(1, 2, 0)
    for _ in range(width):
        row, out = r[0, 1:], np.zeros((len(r) - 1, len(r) - 1, r.shape[2]))
        for j in range(len(out)):
            lower = r[j + 1, j + 1 :]
            # The nudge makes two zeros give no rotation.
            first = row[0] + 1e-150
            out[j, j] = length = np.sqrt(first * first + lower[0] * lower[0])
            if j + 1 < len(out):
                cosine, sine = first / length, lower[0] / length
                out[j, j + 1 :] = cosine * row[1:] + sine * lower[1:]
                row = cosine * lower[1:] - sine * row[1:]
        r = out
    return r


def _spread(values: FloatArray, places: Any, count: int) -> FloatArray:
    """The values of some nodes among zeros for the others."""
    if isinstance(places, slice):
        return values
    full = np.zeros((*values.shape[:-1], count))
    full[..., places] = values
    return full


def _thinned(weights: FloatArray, most: int, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
    """At most about `most` places and new weights, with the least error (Fearnhead and Clifford, 2003)."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    rising = np.sort(weights)
    bars = np.cumsum(rising)[-most:] / np.arange(1, most + 1)
    return _stratified(weights, float(bars.min()), rng)


def _stratified(weights: FloatArray, bar: float, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
    """Keep the weights above the bar as they are, and let one model stand for each bar's worth of the others."""
    heavy = weights > bar
    running = np.cumsum(weights * ~heavy)
    count = math.ceil(running[-1] / bar) if running[-1] else 0
    step = running[-1] / max(count, 1)
    strata = (np.arange(count) + rng.random(count)) * step
    light = np.minimum(np.searchsorted(running, strata), len(weights) - 1)
    return np.append(np.flatnonzero(heavy), light), np.append(weights[heavy], np.full(count, step))
