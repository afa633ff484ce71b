"""The cross-products of an ANOVA's columns, which are all that it needs of the rows. They add across batches.

Factors are coded by orthonormal sum-to-zero contrasts, and covariates are centred before they are multiplied, so no
level is a reference and no origin matters. A group effect has a column for each group, times the contrasts of any
factor of the formula that it names. The grouping with the most groups, here "subjects", is kept in blocks.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, pairwise

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import DataError, FormulaError
from linbayes.core.wording import quoted
from linbayes.design.design import Design, DesignRows
from linbayes.design.layout import TermColumns
from linbayes.model.data import DataSummary
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, Scan

_MOST_COLUMNS, _VALUES_AT_ONCE = 1000, 2_000_000
_TOO_WIDE = "Use fewer levels, and write a factor such as the subject as (1 | subject)."


@dataclass(frozen=True)
class GroupEffect:
    """A term such as `(1 | subject:a)`. `units[group]` is the subject of each group, and `factors` holds a."""

    grouping: str
    columns: frozenset[str]
    units: IntArray
    factors: tuple[int, ...]

    @property
    def size(self) -> int:
        return int(self.units.max()) + 1


@dataclass(frozen=True)
class Sums:
    """W is [1, the crossed group effects, the terms, y], and Z holds the columns of one subject's effects."""

    products: FloatArray
    """W'W."""
    by_subject: FloatArray
    """Z'[Z W], of shape (subject, column of Z, column of [Z W])."""
    distinct: list[FloatArray]
    """The lowest few values of each variable."""

    def merge(self, other: "Sums") -> "Sums":
        distinct = [_lowest(np.append(*pair)) for pair in zip(self.distinct, other.distinct, strict=True)]
        return Sums(self.products + other.products, self.by_subject + other.by_subject, distinct)


class Coding:
    """Makes an ANOVA's columns from the main effects, whose design `main_effects` has given."""

    def __init__(self, design: Design, main: DataSummary) -> None:
        self.terms, self.variables = design.bound_formula.terms, design.bound_formula.variables
        self.places = [slice(1 + b.start, 1 + b.start + b.width) for b in design.layout.blocks]
        self.means, self.spreads = main.factor.means, main.factor.centred_norms / math.sqrt(main.observations)
        if not self.spreads[-1]:
            raise DataError(f"{quoted(design.response)} is the same in every row.")
        effects = [_group_effect(design, term.grouping) for term in design.group_terms]
        subjects = max(effects, key=lambda effect: effect.size, default=None)
        self.within = [effect for effect in effects if subjects and effect.columns == subjects.columns]
        self.crossed = [effect for effect in effects if subjects and effect.columns != subjects.columns]
        free = [b.width - v.is_factor for b, v in zip(design.layout.blocks, self.variables, strict=True)]
        self.within_widths = [math.prod(free[v] for v in effect.factors) for effect in self.within]
        widths = [effect.size * math.prod(free[v] for v in effect.factors) for effect in self.crossed]
        widths += [math.prod(free[v] for v in term) for term in self.terms]
        limits.require_within(sum(widths), _MOST_COLUMNS, "The number of columns in anova", _TOO_WIDE)
        self.columns = [np.arange(*ends) for ends in pairwise(accumulate(widths, initial=1))]
        """The places in W of each crossed effect, and then of each term."""
        self.shape = sum(self.within_widths), sum(self.within_widths) + sum(widths) + 2
        self.subjects = subjects.size if subjects else 0
        limits.require_within(
            self.subjects * math.prod(self.shape), limits.STORED_VALUES // 4, "The number of sums", _TOO_WIDE
        )

    def sums(self, source: RowSource, scan: Scan) -> Sums:
        return reduce(Sums.merge, source.map(self._of_batch, scan))

    def rank(self, sums: Sums, terms: Iterable[int]) -> int:
        """How many independent columns the intercept and the terms at those places have."""
        columns = np.concatenate([[0], *(self.columns[len(self.crossed) + term] for term in terms)])
        return int(np.linalg.matrix_rank(sums.products[np.ix_(columns, columns)], hermitian=True, rtol=1e-12))

    def _of_batch(self, _: Batch, rows: DesignRows) -> Sums:
        step = _VALUES_AT_ONCE // self.shape[1]
        parts = (rows.at(slice(start, start + step)) for start in range(0, len(rows.matrix) or 1, step))
        return reduce(Sums.merge, map(self._of_rows, parts))

    def _of_rows(self, rows: DesignRows) -> Sums:
        count = len(rows.matrix)
        standardized = (rows.matrix - self.means) / np.where(self.spreads > 0, self.spreads, 1.0)
        coded = [
            rows.matrix[:, place] @ _contrasts(place.stop - place.start)
            if variable.is_factor
            else standardized[:, place]
            for variable, place in zip(self.variables, self.places, strict=True)
        ]
        roots = np.ones((count, 1)) if rows.counts is None else np.sqrt(rows.counts)[:, None]
        product = partial(reduce, _row_products)
        z = [product([roots, *(coded[v] for v in effect.factors)]) for effect in self.within]
        w = [roots]
        for effect in self.crossed:
            indicators = effect.units[rows.side[effect.grouping], None] == np.arange(effect.size)
            w.append(product([roots, indicators, *(coded[v] for v in effect.factors)]))
        w += [product([roots, *(coded[v] for v in term)]) for term in self.terms]
        both = np.hstack([*z, *w, roots * standardized[:, -1:]])
        by_subject, q = np.zeros((self.subjects, *self.shape)), self.shape[0]
        if q:
            subject = self.within[0].units[rows.side[self.within[0].grouping]]
            for left, right in np.ndindex(self.shape):
                by_subject[:, left, right] = np.bincount(
                    subject, both[:, left] * both[:, right], self.subjects
                )
        distinct = [_lowest(rows.matrix[:, place.start]) for place in self.places]
        return Sums(both[:, q:].T @ both[:, q:], by_subject, distinct)


def main_effects(design: Design) -> Design:
    """The design whose matrix has each variable once, with a column for every level of a factor."""
    parts = design.layout.parts
    starts = list(accumulate(map(len, parts), initial=0))
    blocks = tuple(TermColumns((v,), (0,), (len(names),), starts[v]) for v, names in enumerate(parts))
    return replace(design, layout=replace(design.layout, blocks=blocks, slopes=sum(parts, ())))


def _group_effect(design: Design, name: str) -> GroupEffect:
    grouping, variables = design.groupings[name], design.bound_formula.variables
    factors = {v.step.title: place for place, v in enumerate(variables) if v.is_factor}
    titles = [step.title for step in grouping.steps]
    random = [place for place, title in enumerate(titles) if title not in factors]
    if not random:
        raise FormulaError(f"{quoted(name)} cannot be both a term to test and a group effect. Keep one.")
    units = np.unique(grouping.keys[random], axis=1, return_inverse=True)[1].ravel()
    fixed = tuple(factors[title] for title in titles if title in factors)
    return GroupEffect(name, frozenset(titles[place] for place in random), units, fixed)


def _contrasts(levels: int) -> FloatArray:
    """Helmert's contrasts, scaled to length 1, of shape (level, contrast)."""
    steps = np.arange(1, levels)
    return (np.tri(levels - 1, levels) - steps[:, None] * np.eye(levels)[1:]).T / np.sqrt(steps * (steps + 1))


def _row_products(left: FloatArray, right: FloatArray) -> FloatArray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _lowest(values: FloatArray) -> FloatArray:
    return np.unique(values)[:10]
