"""Slopes, adjusted means and contrasts as averages of rows of the design matrix.

Each is then a linear combination of the coefficients. Slopes are those of marginaleffects' `avg_slopes`
(Arel-Bundock, Greifer and Heiss 2024), and means those of emmeans' default grid (Searle, Speed and Milliken 1980).
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.sparse import csc_array

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed
from linbayes.design.design import Design, DesignRows
from linbayes.design.response import ResponseScale, monotone_stages
from linbayes.design.steps import SUMMARIES, Step
from linbayes.model.rowwise import runs
from linbayes.model.sample import Sample
from linbayes.results.covariates import (
    Covariates,
    columns_by_term,
    covariates_in,
    is_categorical,
    partners,
    picked,
    places_among,
)
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch, Values

Setting = Mapping[str, Any]
"""A value for each of some covariates."""

_MOST_QUANTITIES, _MOST_CELLS = 5000, 1_000_000
_STEP = 1e-4
"""Of a central difference, as a share of the variable's SD, or of its value where that is smaller."""


@dataclass(frozen=True)
class Outcome:
    """The response on a scale that is not linear in the coefficients: as it is recorded, or in its own units."""

    sample: Sample
    scale: ResponseScale | None

    def __call__(self, means: FloatArray, rows: DesignRows) -> FloatArray:
        """From x'beta, both with shape (row, draw)."""
        values = self.sample.recorded(means, rows) + (0.0 if rows.offset is None else rows.offset[:, None])
        return self.scale.inverse(values) if self.scale else values

    def change(self, rows: DesignRows, change: FloatArray, share: float) -> FloatArray:
        """What a change in [1 X offset] adds to each row, from a share of that change. A tiny one gives a slope."""
        means, shift = self.sample.means(rows), change[:, :-1] @ self.sample.coefficients.T + change[:, -1:]
        return (self(means + share * shift, rows) - self(means, rows)) / share


class Quantity(NamedTuple):
    """A slope has no `levels`, a mean has a `level`, and a difference has a `base` too."""

    variables: tuple[str, ...]
    given: Setting
    values: FloatArray
    """Weights on the columns of [1 X], then the offset, and then the draws of each `Outcome`."""
    level: Setting | None = None
    base: Setting | None = None


def settings(values: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every combination, the last variable changing fastest."""
    if math.prod(map(len, values.values())) > _MOST_QUANTITIES:
        raise LinbayesError(
            f"{listed(values)} make over {_MOST_QUANTITIES:,} combinations. Choose some with at."
        )
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def differences(means: Sequence[Quantity], base: Setting | None) -> list[Quantity]:
    """Each level less the base, or with none, less each level before it."""
    if not base and math.comb(len(means), 2) > _MOST_QUANTITIES:
        raise LinbayesError(
            f"{len(means):,} levels make too many pairs. Give a reference, or choose some with at."
        )
    pairs = [(a, b) for a in means if a.level == base for b in means if b is not a]
    return [
        b._replace(values=b.values - a.values, base=a.level)
        for a, b in (pairs if base else combinations(means, 2))
    ]


def adjusted_means(
    covariates: Covariates, cells: Sequence[Setting], outcomes: Sequence[Outcome], weight: float
) -> FloatArray:
    """`Quantity.values` for each cell, with other numbers at their means and other levels weighted equally.

    A term's columns depend on its own factors alone, so the grid of all the factors is never made.
    """
    design, relations = covariates.design, covariates.following(list(cells[0]))
    free = {name: covariates.levels(name) for name in covariates.known if name not in cells[0]}
    places = [np.add(term.columns, not design.has_intercept, dtype=int) for term in design.terms] + [[-1]]
    by_factors: dict[tuple[str, ...], list[int]] = {}
    for names, own in zip(columns_by_term(design), places, strict=True):
        for relation in reversed(relations):
            names |= set(relation.sources) if relation.column in names else set()
        by_factors.setdefault(tuple(name for name in free if name in names and free[name]), []).extend(own)

    def grid(factors: Sequence[str], codes: Sequence[IntArray]) -> DesignRows:
        columns = _usual_columns(covariates, len(codes[0]))
        columns |= {name: picked([cell[name] for cell in cells], codes[0]) for name in cells[0]}
        columns |= {name: picked(free[name], own) for name, own in zip(factors, codes[1:], strict=True)}
        return covariates.rows(columns, relations, len(codes[0]))

    first = grid((), [np.arange(len(cells))])
    averaged = _with_offset(first)
    for factors, own in by_factors.items():
        shape = len(cells), *(len(free[name]) for name in factors)
        if (size := math.prod(shape)) > _MOST_CELLS:
            raise LinbayesError(
                f"{listed(factors)} have too many levels to average over. Choose some with at."
            )
        averaged[:, own] = 0.0
        for run in runs(size, averaged.shape[1] // 8 + 1):
            codes = np.unravel_index(np.arange(*run.indices(size)), shape)
            np.add.at(
                averaged, (codes[0][:, None], np.array(own, int)), _with_offset(grid(factors, codes))[:, own]
            )
        averaged[:, own] /= size / len(cells)
    moving = {*cells[0], *(relation.column for relation in relations)}
    if covariates.offset is not None and moving.isdisjoint(columns_by_term(design)[-1]):
        averaged[:, -1] = covariates.offset
    rows = in_average_group(design, averaged, replace(first, weights=np.full(len(cells), weight)))
    return np.hstack([averaged, *(outcome(outcome.sample.means(rows), rows) for outcome in outcomes)])


def in_average_group(design: Design, values: FloatArray, like: DesignRows) -> DesignRows:
    """Rows of [1 X offset] in no particular group or absorbed level."""
    side = {name: np.full(len(values), -1) for name in design.groupings}
    side |= {term.key: np.zeros((len(values), len(term.columns))) for term in design.group_terms}
    return replace(like, matrix=values[:, :-1], offset=values[:, -1], side={**like.side, **side})


def compared_levels(covariates: Covariates, name: str) -> list[Any]:
    """The levels whose differences stand for a variable's slope. A number has none, unless it is 0 or 1."""
    levels = covariates.levels(name)
    return levels if is_categorical(covariates.known[name]) or levels == [0, 1] else []


def modifiers(covariates: Covariates, name: str) -> list[str]:
    """The covariates that a variable's slope depends on, which include itself if it enters as a curve."""
    formula, relations = covariates.design.bound_formula, covariates.following([name])
    found = partners(covariates.design, relations, [name])
    steps = [*(variable.step for variable in formula.variables), *formula.offsets]
    is_curved = not all(
        _is_straight(step, covariates.design) for step in steps if name in step.columns(SUMMARIES)
    )
    is_curved |= any(relation.sources == (name,) for relation in relations)
    found |= {name} if is_curved and not compared_levels(covariates, name) else set()
    return [other for other in covariates.known if other in found]


def _is_straight(step: Step, design: Design) -> bool:
    """Whether it only changes a column's origin and unit."""
    arithmetic = "column", "constant", "scale", "unary", "infix", *SUMMARIES
    if any(each.operation not in arithmetic for each in step.walk(SUMMARIES)):
        return False
    found = monotone_stages(step, design.constants, lambda inner: inner.operation == "column")
    return found is not None and all(rule in ("add", "multiply") for rule, _ in found[1])


@dataclass(frozen=True)
class AverageSlopes:
    """Over the rows in each group of `by`, with every row given the values `at`.

    The slopes of a factor or a 0/1 variable are the differences of its levels from the first.
    """

    covariates: Covariates
    by: Mapping[str, Sequence[Any]]
    at: Mapping[str, Sequence[Any]]
    outcomes: Sequence[Outcome]

    def of(self, names: Sequence[str], access: RowAccess) -> list[Quantity]:
        covariates, groups = self.covariates, settings(self.by)
        varying = [
            n for n in names if self.by or self.outcomes or set(modifiers(covariates, n)) - set(self.at)
        ]
        # A slope that is the same in every row needs only one.
        usual = _usual_columns(covariates, 1)
        sums = self._sums(
            [name for name in names if name not in varying], usual, covariates.rows(usual, (), 1)
        )
        for parts in access.source.map(partial(self._in_batch, varying), access.scan) if varying else ():
            for part in parts:
                sums |= {name: sums.get(name, 0.0) + values for name, values in part.items()}
        found = []
        for name in names:
            levels = [{name: level} for level in self._levels(name)] or [{}, {}]
            for setting, by_level in zip(self._settings(name), sums[name], strict=True):
                for (g, group), (k, level) in product(enumerate(groups), enumerate(levels[1:])):
                    if count := by_level[k, g, -1]:
                        found.append(
                            Quantity((name,), group | setting, by_level[k, g, :-1] / count, level, levels[0])
                        )
        return found

    def _levels(self, name: str) -> Sequence[Any]:
        levels = compared_levels(self.covariates, name)
        return self.at[name] if levels and len(self.at.get(name, ())) > 1 else levels

    def _settings(self, name: str) -> list[dict[str, Any]]:
        return settings(
            {other: self.at[other] for other in self.at if other != name or not self._levels(name)}
        )

    def _in_batch(self, names: Sequence[str], batch: Batch, rows: DesignRows) -> list[dict[str, FloatArray]]:
        draws = sum(len(outcome.sample) for outcome in self.outcomes)
        parts = (rows.at(run) for run in runs(len(rows.matrix), 1 + draws // 4))
        return [self._sums(names, covariates_in(self.covariates.design, batch, part), part) for part in parts]

    def _sums(
        self, names: Sequence[str], columns: dict[str, Values], rows: DesignRows
    ) -> dict[str, FloatArray]:
        """By name, with shape (setting, level, group, value): the sums of `Quantity.values`, and of the counts."""
        size = len(rows.matrix)
        groups, counts = np.zeros(size, int), np.ones(size) if rows.counts is None else rows.counts
        for name, values in self.by.items():
            places = places_among(columns[name], values)
            groups, counts = groups * len(values) + places.clip(0), counts * (places >= 0)
        shape = math.prod(map(len, self.by.values())), size
        members = csc_array((counts, groups, np.arange(size + 1)), shape)

        def summed(name: str, setting: Setting) -> Iterator[FloatArray]:
            for values in self._changes(name, setting, columns, rows):
                sums = (
                    members @ each if self.by else np.einsum("i,ij", counts, each)[None] for each in values
                )
                yield np.column_stack([*sums, members.sum(axis=1)])

        return {name: np.array([list(summed(name, each)) for each in self._settings(name)]) for name in names}

    def _changes(
        self, name: str, setting: Setting, columns: dict[str, Values], fitted: DesignRows
    ) -> Iterator[list[FloatArray]]:
        """In each row, the derivative of [1 X offset] and of each outcome, or else their change to each level."""
        covariates, first = self.covariates, np.zeros(len(fitted.matrix), int)
        columns = columns | {other: picked([value], first) for other, value in setting.items()}
        relations = covariates.following([*setting, name])

        def rows_at(values: Values) -> DesignRows:
            return covariates.rows(columns | {name: values}, relations, len(first))

        if levels := self._levels(name):
            base, share = rows_at(picked(levels, first)), 1.0
            changes = (_difference(rows_at(picked(levels, first + k)), base) for k in range(1, len(levels)))
        else:
            x, sd = cast(FloatArray, columns[name]), covariates.sds[name] or 1.0
            base, share = rows_at(x) if self.outcomes else fitted, _STEP**1.5 * sd
            changes = (each for each in [_derivative(rows_at, x, sd)])
        groups = {key: fitted.side[key] for key in covariates.design.groupings if self.outcomes}
        base = replace(base, weights=fitted.weights, side={**base.side, **groups})
        for change in changes:
            yield [change, *(outcome.change(base, change, share) for outcome in self.outcomes)]


def _derivative(rows_at: Callable[[FloatArray], DesignRows], x: FloatArray, sd: float) -> FloatArray:
    """Of [1 X offset] in each row, by central differences. NaN if a term has none, as with sqrt(x) at 0."""
    step = _STEP * np.abs(np.nan_to_num(x)).clip(_STEP * sd, sd)

    def across(steps: int) -> FloatArray:
        return _difference(rows_at(x + steps * step), rows_at(x - steps * step))

    try:
        change, beside = across(1), across(2)
        beside -= change
        # A jump, as in I(x > 5), is no slope. It lies in only one of these two stretches, which otherwise agree.
        if (jumps := np.abs(change) > 2 * np.abs(beside)).any():
            # Beside a pole, as in ifelse(x > 0, log(x), 0), a third stretch disagrees too.
            beyond, rounding = (
                across(3) - beside - change,
                1e-9 * np.abs(_with_offset(rows_at(x))).max(axis=0),
            )
            change[jumps] = np.where(np.abs(beside) > 1.1 * np.abs(beyond) + rounding, np.nan, beside)[jumps]
    except LinbayesError:
        return np.nan * _with_offset(rows_at(x))
    change /= np.nan_to_num((x + step) - (x - step), nan=1.0)[:, None]
    return change


def _difference(after: DesignRows, before: DesignRows) -> FloatArray:
    change = np.zeros((len(after.matrix), after.matrix.shape[1] + 1), order="F")
    np.subtract(after.matrix, before.matrix, out=change[:, :-1])
    if after.offset is not None and before.offset is not None:
        change[:, -1] = after.offset - before.offset
    return change


def _usual_columns(covariates: Covariates, size: int) -> dict[str, Values]:
    """Each covariate at its first level or its mean. Where neither is known, the result must not depend on it."""
    first = np.zeros(size, int)
    return {
        name: picked(covariates.levels(name)[:1] or [covariates.means.get(name, 1.0)], first)
        for name in covariates.known
    }


def _with_offset(rows: DesignRows) -> FloatArray:
    return np.column_stack([rows.matrix, np.zeros(len(rows.matrix)) if rows.offset is None else rows.offset])
