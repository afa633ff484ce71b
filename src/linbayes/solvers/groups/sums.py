"""All that a multilevel model with normal errors needs of the rows: a small block for each group. They merge.

A block is the top of the QR factor of the group's rows of [Z 1 X y], where Z holds the effects' columns. It is found
for all groups at once by modified Gram-Schmidt, whose factor is as accurate as Householder's.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.design import Design, DesignRows
from linbayes.linalg.factor import TriangularFactor, rough_centre, stack_triangles, triangle
from linbayes.linalg.moments import Moments
from linbayes.model.data import DataSummary
from linbayes.model.rowwise import runs


@dataclass(frozen=True)
class GroupBlocks:
    """For one grouping. Rows are multiplied by the roots of their weights and counts."""

    top: FloatArray
    """Of shape (effect, column of [Z 1 X y], group), and upper triangular in Z. X and y are less `within.shift`."""
    within: TriangularFactor
    """Of what is left of [1 X y] once each group's own Z is swept out, pooled over the groups."""
    observations: FloatArray
    """The rows of each group, with their counts."""

    @classmethod
    def of(cls, codes: IntArray, size: int, effects: list[FloatArray], rows: DesignRows) -> "GroupBlocks":
        amounts = [each for each in (rows.weights, rows.counts) if each is not None]
        weights = np.prod(amounts, axis=0) if amounts else None
        shift = rough_centre(rows.matrix, weights)
        shift[0] = 0.0
        columns = np.empty((len(effects) + len(shift), len(codes)))
        columns[: len(effects)] = effects
        np.subtract(rows.matrix.T, shift[:, None], out=columns[len(effects) :])
        if weights is not None:
            columns *= np.sqrt(weights)
        top = np.zeros((len(effects), len(columns), size))
        for place, unit in enumerate(columns[: len(effects)]):
            top[place, place] = lengths = np.sqrt(np.bincount(codes, unit * unit, size))
            unit /= np.where(lengths > 0, lengths, 1.0).take(codes)
            for later in range(place + 1, len(columns)):
                top[place, later] = np.bincount(codes, unit * columns[later], size)
                columns[later] -= unit * top[place, later].take(codes)
        within = TriangularFactor(_factor(columns[len(effects) :]), shift)
        return cls(top, within, np.bincount(codes, rows.counts, size).astype(float))

    def merge(self, other: "GroupBlocks") -> "GroupBlocks":
        """The blocks of the rows of both, by Givens rotations. Either may know fewer groups."""
        count, shift = len(self.top), self.within.shift
        size = max(len(self.observations), len(other.observations))
        top, rows = _padded(self.top, size), _padded(other.top, size)
        rows[:, count:] += rows[:, count, None] * (other.within.shift - shift)[:, None]
        for first, row in enumerate(rows):
            for place in range(first, count):
                length = np.hypot(top[place, place], row[place])
                cosine = np.divide(top[place, place], length, out=np.ones(size), where=length > 0)
                sine = np.divide(row[place], length, out=np.zeros(size), where=length > 0)
                for upper, lower in zip(top[place, place:], row[place:], strict=True):
                    upper[:], lower[:] = cosine * upper + sine * lower, cosine * lower - sine * upper
        rest = stack_triangles(self.within.merge(other.within).r, _factor(np.hstack(list(rows[:, count:]))))
        observations = _padded(self.observations, size) + _padded(other.observations, size)
        return GroupBlocks(top, TriangularFactor(rest, shift), observations)


@dataclass(frozen=True, kw_only=True)
class GroupSums(DataSummary):
    """The plain summary, and blocks for each grouping over the columns `effect_columns(design)`."""

    blocks: Mapping[str, GroupBlocks]
    effect_moments: Moments
    parents: Mapping[str, Mapping[str, IntArray]]
    """`parents[a][b]` is the group of b that holds each group of a. It is there only if a is nested in b."""

    def merge(self, other: DataSummary) -> "GroupSums":
        assert isinstance(other, GroupSums)
        parents: dict[str, dict[str, IntArray]] = {inner: {} for inner in self.parents}
        for inner, outers in self.parents.items():
            for outer in outers.keys() & other.parents[inner].keys():
                both = outers[outer], other.parents[inner][outer]
                codes = np.concatenate([np.flatnonzero(each >= 0) for each in both])
                known = np.concatenate([each[each >= 0] for each in both])
                parents[inner] |= _nesting(outer, codes, known, max(map(len, both)))
        return GroupSums(
            **vars(super().merge(other)),
            blocks={name: blocks.merge(other.blocks[name]) for name, blocks in self.blocks.items()},
            effect_moments=self.effect_moments.merge(other.effect_moments),
            parents=parents,
        )


def effect_columns(design: Design) -> list[str]:
    """The columns of Z: each that any group term has, once, with "Intercept" first if it is there."""
    names = dict.fromkeys(column for term in design.group_terms for column in term.columns)
    return sorted(names, key=lambda name: name != "Intercept")


def effects_of(design: Design, rows: DesignRows) -> list[FloatArray]:
    """Those columns in some rows."""
    terms = design.group_terms
    by_name = {name: z for term in terms for name, z in zip(term.columns, rows.side[term.key].T, strict=True)}
    return [by_name[name] for name in effect_columns(design)]


def group_sums(design: Design, rows: DesignRows) -> GroupSums:
    """The summary of one or more rows. Their matrix is overwritten."""
    terms, effects = design.group_terms, effects_of(design, rows)
    sizes = {term.grouping: design.groupings[term.grouping].size for term in terms}
    blocks = {name: GroupBlocks.of(rows.side[name], size, effects, rows) for name, size in sizes.items()}
    parents: dict[str, dict[str, IntArray]] = {name: {} for name in sizes}
    for pair in combinations(sizes, 2):
        for inner, outer in pair, pair[::-1]:
            parents[inner] |= _nesting(outer, rows.side[inner], rows.side[outer], sizes[inner])
    moments = Moments.of(np.array(effects).T, rows.counts)
    plain = DataSummary.of(rows.matrix, rows.weights, rows.counts)
    return GroupSums(**vars(plain), blocks=blocks, effect_moments=moments, parents=parents)


def _factor(columns: FloatArray) -> FloatArray:
    """The triangular factor of an array of shape (column, row), in runs that stay in the cache."""
    parts = (triangle(columns[:, run].T) for run in runs(columns.shape[1], 4 * min(len(columns), 32)))
    return reduce(stack_triangles, parts)


def _nesting(name: str, inner: IntArray, outer: IntArray, size: int) -> dict[str, IntArray]:
    """The outer group of each inner one (-1 if it has no rows here), or nothing if any lies in two."""
    parents = np.full(size, -1)
    parents[inner] = outer
    return {name: parents} if np.array_equal(parents[inner], outer) else {}


def _padded(values: FloatArray, size: int) -> FloatArray:
    """A copy with zeros for the groups that it lacks, which lie along the last axis."""
    padded = np.zeros((*values.shape[:-1], size))
    padded[..., : values.shape[-1]] = values
    return padded
