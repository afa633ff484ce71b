"""The normal equations D'WD t = D'Wz for the dummies D of some factors, from tables of their weights alone.

The largest factor is eliminated by its group means. What that leaves of the others, the Schur complement, is
factored if it is small and else solved by conjugate gradients (Abowd, Creecy and Kramarz, 2002).
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import DataError
from linbayes.core.threads import map_in_order
from linbayes.linalg.factor import inverse_triangle
from linbayes.solvers.absorbed.multigrid import Preconditioner, reciprocals

Cross = Any
"""The weight of each pair of levels of two factors, as an array or a `csr_array`."""

MOST_FACTORED = 6000
"""Up to so many levels outside the largest factor, the effects' covariance can be worked out."""
_MOST_SOLVED_DIRECTLY = 1500
# A level is redundant if the others leave less than this share of its weight.
_REDUNDANT = 1e-11
_TOLERANCE, _MOST_STEPS = 1e-10, 100_000
# Of random effects of size 1, the solver loses far less than this, and a redundancy far more.
_LOST = 0.003
_PROBES = (2, 12, 48, 192)
_CACHED_VALUES = 1 << 16


class _Link(NamedTuple):
    """The sets into which shared rows join the levels of a factor and of a larger one, its partner.

    Within each set, a constant can move from one factor to the other.
    """

    partner: int
    partner_sets: IntArray
    sets: IntArray
    references: IntArray
    """The factor's first level in each set."""


class NormalEquations:
    """A factor is known by its place in `weights`. A level may have no weight, and its effect is then 0."""

    def __init__(self, weights: Sequence[FloatArray], crosses: Mapping[tuple[int, int], Cross]) -> None:
        self.weights = weights
        self.crosses = {pair: _densest(cross) for pair, cross in crosses.items()}
        self.first, *self.rest = sorted(range(len(weights)), key=lambda k: -len(weights[k]))
        ends = [0, *accumulate(len(weights[k]) for k in self.rest)]
        self.spans = {k: slice(*span) for k, span in zip(self.rest, pairwise(ends), strict=True)}
        self.size = ends[-1]
        self.is_direct = self.size <= _MOST_SOLVED_DIRECTLY
        self.inverse_weights = reciprocals(weights[self.first])

    def cross(self, one: int, other: int) -> Cross:
        if one == other:
            return sparse.diags_array(self.weights[one])
        return self.crosses[one, other] if (one, other) in self.crosses else self.crosses[other, one].T

    def among(self, factors: Sequence[int]) -> "NormalEquations":
        """The equations of these factors alone."""
        pairs = {
            (factors.index(j), factors.index(k)): cross
            for (j, k), cross in self.crosses.items()
            if {j, k} <= {*factors}
        }
        return NormalEquations([self.weights[k] for k in factors], pairs)

    def times(self, tables: Sequence[FloatArray]) -> list[Any]:
        """D'WD t, where t is a table of shape (level, column) for each factor."""
        return [sum(self.cross(j, k) @ table for k, table in enumerate(tables)) for j in range(len(tables))]

    def solve(self, sums: Sequence[FloatArray], squares: FloatArray) -> list[FloatArray]:
        """The tables t for the `sums` D'Wz of columns whose z'Wz are `squares`. Reference levels get 0."""
        means = sums[self.first] * self.inverse_weights[:, None]
        if not self.rest:
            return [means]
        right = np.vstack([sums[k] - (means.T @ self.cross(self.first, k)).T for k in self.rest])
        found = self.root @ (self.root.T @ right) if self.is_direct else self._iterate(right, squares)
        tables = {k: found[span] for k, span in self.spans.items()}
        for k, table in tables.items():
            part = (table.T @ self.cross(k, self.first)).T
            means -= np.multiply(part, self.inverse_weights[:, None], out=part)
        return [(tables | {self.first: means})[k] for k in range(len(sums))]

    def solve_and_rank(self, sums: Sequence[FloatArray], squares: FloatArray) -> tuple[Any, ...]:
        """What `solve` and `rank` give, side by side where both iterate."""
        jobs: list[Any] = [partial(self.solve, sums, squares), self.rank]
        if self.is_direct:
            return tuple(job() for job in jobs)
        _ = self._preconditioner
        return tuple(map_in_order(lambda job: job(), jobs))

    def rank(self) -> tuple[int, bool]:
        """The rank of D, and whether that is certain. If not, it is an upper limit."""
        largest = int(np.count_nonzero(self.weights[self.first]))
        if self.is_direct:
            return largest + self.root.shape[1], True
        rank = largest + self.size - sum(len(link.references) for link in self._links.values())
        if len(self.rest) == 1:
            return rank, True
        # What solving does not give back of random effects lies in the null space, and spans it if there are enough.
        weights = np.concatenate([self.weights[k] for k in self.rest])
        rng, lengths = np.random.default_rng(0), np.sqrt(np.where(self._diagonal, self._diagonal, weights))
        for count in _PROBES:
            probes = rng.standard_normal((self.size, count)) * reciprocals(lengths)[:, None]
            found = self._iterate(self._schur_times(probes), np.full(count, self.size))
            lost = (self._from_references(probes) - found) * lengths[:, None]
            redundant = int(np.sum(np.linalg.svd(lost, compute_uv=False) > _LOST))
            if redundant <= count - 2:
                return rank - redundant, True
        return rank - redundant, False

    def loads(self, codes: Mapping[int, IntArray]) -> FloatArray:
        """The spread, over sigma, of the sum of these levels' effects, apart from the largest factor's means."""
        loads = np.zeros((len(next(iter(codes.values()))), self.root.shape[1]))
        for k, span in self.spans.items():
            if k in codes:
                loads += self.root[span][codes[k]]
            if (groups := codes.get(self.first)) is not None:
                loads -= (
                    self.cross(self.first, k)[groups] @ self.root[span] * self.inverse_weights[groups, None]
                )
        return loads

    @cached_property
    def root(self) -> FloatArray:
        """K such that KK' inverts the Schur complement. It has a column for each effect that is not redundant."""
        if not self.rest:
            return np.zeros((0, 0))
        is_free = np.ones(self.size, bool)
        for k, link in self._links.items():
            is_free[self.spans[k]][link.references] = False
        free = np.flatnonzero(is_free)
        lengths = np.sqrt(np.concatenate([self.weights[k] for k in self.rest]))[free]
        scaled = self._schur(set()).toarray()[np.ix_(free, free)] / lengths / lengths[:, None]
        if not scaled.diagonal().max(initial=0.0) > _REDUNDANT:
            return np.zeros((self.size, 0))
        triangle, pivots, rank, _ = lapack.dpstrf(scaled, tol=_REDUNDANT)
        root, kept = np.zeros((self.size, rank)), pivots[:rank] - 1
        root[free[kept]] = inverse_triangle(np.triu(triangle[:rank, :rank])) / lengths[kept, None]
        return root

    def _schur(self, postponed: set[int]) -> Any:
        """The Schur complement, but for what the largest factor takes from pairs of the `postponed` factors."""
        blocks: dict[tuple[int, int], Any] = {}
        for place, j in enumerate(self.rest):
            for k in self.rest[place:]:
                block = self.cross(j, k)
                if not {j, k} <= postponed:
                    block = block - self._through_first(j, k)
                blocks[j, k] = sparse.csr_array(block)
                blocks[k, j] = blocks[j, k].T
        return sparse.block_array([[blocks[j, k] for k in self.rest] for j in self.rest], format="csr")

    def _through_first(self, j: int, k: int) -> Cross:
        left, right = self.cross(self.first, j), self.cross(self.first, k)
        if sparse.issparse(right):
            return left.T @ (sparse.diags_array(self.inverse_weights) @ right)
        step = len(right) if sparse.issparse(left) else _CACHED_VALUES // right.shape[1] + 1000
        parts = (slice(start, start + step) for start in range(0, len(right), step))
        return sum(left[part].T @ (right[part] * self.inverse_weights[part, None]) for part in parts)

    @cached_property
    def _parts(self) -> tuple[Any, dict[int, Any]]:
        """The Schur complement as a sparse matrix, and the crosses whose part in it is left to each product.

        Where few groups meet several levels, as when workers seldom move, the whole is sparse and none is left.
        """
        crosses = {k: c.tocsr() for k in self.rest if sparse.issparse(c := self.cross(self.first, k))}
        met = sum((np.diff(cross.indptr) for cross in crosses.values()), np.zeros(len(self.inverse_weights)))
        postponed = crosses if np.sum(met**2) > 4 * met.sum() else {}
        return self._schur(set(postponed)), postponed

    def _schur_times(self, values: FloatArray) -> FloatArray:
        formed, postponed = self._parts
        product = formed @ values
        if postponed:
            first, *others = (cross @ values[self.spans[k]] for k, cross in postponed.items())
            means = sum(others, first)
            means *= self.inverse_weights[:, None]
            for k, cross in postponed.items():
                product[self.spans[k]] -= cross.T @ means
        return product

    @cached_property
    def _diagonal(self) -> FloatArray:
        """The diagonal of the Schur complement, with 0 for a level that its partner's effects hold already."""
        formed, postponed = self._parts
        diagonal = formed.diagonal()
        for k, link in self._links.items():
            own = diagonal[self.spans[k]]
            if k in postponed:
                own -= postponed[k].power(2).T @ self.inverse_weights
            own[(np.bincount(link.sets)[link.sets] == 1) | (own < _REDUNDANT * self.weights[k])] = 0.0
        return diagonal

    @cached_property
    def _preconditioner(self) -> Preconditioner:
        formed, postponed = self._parts
        factors = np.repeat(self.rest, [len(self.weights[k]) for k in self.rest])
        return Preconditioner(self._diagonal, None if postponed else formed, factors)

    def _iterate(self, right: FloatArray, squares: FloatArray) -> FloatArray:
        """Conjugate gradients, for all columns at once."""
        precondition = self._preconditioner
        found, residual, direction = np.zeros_like(right), right.copy(), precondition(right)
        left = np.einsum("ij,ij->j", residual, direction)
        for _ in range(_MOST_STEPS):
            if not (is_open := left > _TOLERANCE**2 * squares).any():
                return self._from_references(found)
            product = self._schur_times(direction)
            step = is_open * left * reciprocals(np.einsum("ij,ij->j", direction, product))
            found += step * direction
            residual -= step * product
            scaled = precondition(residual)
            before, left = left, np.einsum("ij,ij->j", residual, scaled)
            direction *= is_open * left * reciprocals(before)
            direction += scaled
        raise DataError(
            f"The absorbed effects were not found in {_MOST_STEPS:,} steps: too few rows link the factors' levels, "
            "or the weights are too unequal. Absorb fewer factors, or their combination, as in | worker^firm."
        )

    def _from_references(self, values: FloatArray) -> FloatArray:
        """Move constants between the factors, in place, until each reference level has 0."""
        for k, link in reversed(self._links.items()):
            own = values[self.spans[k]]
            constants = own[link.references]
            own -= constants[link.sets]
            if link.partner != self.first:
                values[self.spans[link.partner]] += constants[link.partner_sets]
        return values

    @cached_property
    def _links(self) -> dict[int, _Link]:
        """For each factor but the largest, the partner with which it has the most sets."""
        return {
            k: max(
                (_link(j, self.cross(j, k)) for j in (self.first, *self.rest[:place])),
                key=lambda link: len(link.references),
            )
            for place, k in enumerate(self.rest)
        }


def _link(partner: int, cross: Cross) -> _Link:
    """The connected components. Usually a few of the partner's levels join all the others already."""
    from scipy.sparse.csgraph import connected_components

    count, size = cross.shape
    for some in (cross[: 4 * size], cross) if count > 8 * size else (cross,):
        some = sparse.csr_array(some)
        starts = np.append(np.zeros(size, some.indptr.dtype), some.indptr)
        graph = sparse.csr_array((some.data, some.indices, starts), shape=(len(starts) - 1,) * 2)
        labels = connected_components(graph, directed=False)[1]
        _, references, sets = np.unique(labels[:size], return_index=True, return_inverse=True)
        if len(references) == 1:
            return _Link(partner, np.zeros(count, np.intp), sets, references)
    places = np.zeros(len(labels), np.intp)
    places[labels[:size]] = sets
    return _Link(partner, places[labels[size:]], sets, references)


def _densest(cross: Cross) -> Cross:
    is_full = sparse.issparse(cross) and cross.nnz > 0.1 * cross.shape[0] * cross.shape[1]
    return cross.toarray() if is_full else cross
