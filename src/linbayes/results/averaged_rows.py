"""Slopes, adjusted means and contrasts as averages of rows of the design matrix.

Each is then a linear combination of the coefficients. Slopes are those of marginaleffects' `avg_slopes`
(Arel-Bundock, Greifer and Heiss 2024), and means those of emmeans' default grid (Searle, Speed and Milliken 1980).
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed, quoted
from linbayes.design.design import Design, DesignRows
from linbayes.design.response import ResponseScale
from linbayes.design.steps import SUMMARIES
from linbayes.model.rowwise import runs
from linbayes.model.sample import Sample
from linbayes.results.covariates import (
    MOST_VALUES,
    Covariates,
    columns_by_term,
    covariates_in,
    is_categorical,
    picked,
    places_among,
)
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch, Labels, Values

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


class Quantity(NamedTuple):
    """A slope has no `levels`, a mean has a `level`, and a difference has a `base` too."""

    variable: str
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


def partners(covariates: Covariates, names: Sequence[str]) -> set[str]:
    """The covariates that share a term or a relation with one of these, or with a column that follows them."""
    relations = covariates.following(names)
    moving = {*names, *(relation.column for relation in relations)}
    groups = [*columns_by_term(covariates.design), *(set(relation.sources) for relation in relations)]
    return {name for group in groups if group & moving for name in group} - moving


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
            np.add.at(averaged, np.ix_(codes[0], own), _with_offset(grid(factors, codes))[:, own])
        averaged[:, own] /= size / len(cells)
    rows = in_average_group(design, averaged, replace(first, weights=np.full(len(cells), weight)))
    return np.hstack([averaged, *(outcome(outcome.sample.means(rows), rows) for outcome in outcomes)])


def in_average_group(design: Design, values: FloatArray, like: DesignRows) -> DesignRows:
    """Rows of [1 X offset] in no particular group or absorbed level."""
    side = {name: np.full(len(values), -1) for name in design.groupings}
    side |= {term.key: np.zeros((len(values), len(term.columns))) for term in design.group_terms}
    return replace(like, matrix=values[:, :-1], offset=values[:, -1], side={**like.side, **side})


def average_slopes(
    covariates: Covariates,
    access: RowAccess,
    names: Sequence[str],
    by: Sequence[str],
    at: Mapping[str, Sequence[Any]],
    outcomes: Sequence[Outcome],
) -> list[Quantity]:
    """Over the rows in each group of `by`, with every row given the values `at`.

    The slope of a factor or a 0/1 variable is the difference that each level makes from the first.
    """
    streamed = [name for name in names if by or outcomes or not _is_constant(covariates, name, at)]
    if streamed:
        source = access.source
    for name in (name for name in by if name not in covariates.distinct):
        raise LinbayesError(
            f"{quoted(name)} has over {MOST_VALUES} values to group rows by. Choose some with at."
        )
    groups, sums = settings({name: covariates.distinct[name] for name in by}), dict[str, Any]()
    levels = {name: at.get(name, own) for name in names if (own := compared_levels(covariates, name))}
    held = {name: {other: at[other] for other in at if other != name or name not in levels} for name in names}

    def totals(chosen: Sequence[str], columns: dict[str, Values], rows: DesignRows, codes: IntArray) -> Any:
        """By name, with shape (setting, level, group, value). The last value is the number of rows."""
        counts = np.ones(len(codes)) if rows.counts is None else rows.counts
        members = csc_array(
            (counts * (codes >= 0), codes.clip(0), np.arange(len(codes) + 1)), (len(groups), len(codes))
        )
        changes = partial(_changes, covariates, columns, rows, outcomes)
        return {
            name: np.array(
                [
                    [members @ each for each in changes(name, levels.get(name), setting)]
                    for setting in settings(held[name])
                ]
            )
            for name in chosen
        }

    def add(more: Mapping[str, FloatArray]) -> None:
        sums.update({name: sums.get(name, 0.0) + values for name, values in more.items()})

    def in_batch(batch: Batch, rows: DesignRows) -> list[Any]:
        columns, size = covariates_in(covariates.design, batch, rows), len(rows.matrix)
        codes = np.zeros(size, int)
        for name in by:
            own = places_among(columns[name], covariates.distinct[name])
            codes = np.where((own < 0) | (codes < 0), -1, codes * len(covariates.distinct[name]) + own)
        return [
            totals(streamed, {name: _part(v, run) for name, v in columns.items()}, rows.at(run), codes[run])
            for run in runs(size, 1 + sum(len(outcome.sample) for outcome in outcomes) // 4)
        ]

    if constant := [name for name in names if name not in streamed]:
        usual = _usual_columns(covariates, 1)
        add(totals(constant, usual, covariates.rows(usual, (), 1), np.zeros(1, int)))
    for parts in source.map(in_batch, access.scan) if streamed else ():
        for part in parts:
            add(part)
    found: list[Quantity] = []
    for name in names:
        for (s, setting), (g, group) in product(enumerate(settings(held[name])), enumerate(groups)):
            if count := sums[name][s, 0, g, -1]:
                own = [Quantity(name, group | setting, values[:-1] / count) for values in sums[name][s, :, g]]
                if name in levels:
                    own = [each._replace(level={name: v}) for each, v in zip(own, levels[name], strict=True)]
                found += differences(own, own[0].level) if name in levels else own
    return found


def compared_levels(covariates: Covariates, name: str) -> list[Any]:
    """The levels whose differences stand for a variable's slope. A number has none, unless it is 0 or 1."""
    levels = covariates.levels(name)
    return levels if is_categorical(covariates.known[name]) or levels == [0, 1] else []


def _is_constant(covariates: Covariates, name: str, at: Mapping[str, Any]) -> bool:
    """Whether a slope is the same in every row, so that one row will do."""
    formula = covariates.design.bound_formula
    steps = [*(variable.step for variable in formula.variables), *formula.offsets]
    is_straight = all(step.operation == "column" for step in steps if name in step.columns(SUMMARIES))
    is_fixed = (
        name in at or compared_levels(covariates, name) or (is_straight and not covariates.following([name]))
    )
    return bool(is_fixed) and partners(covariates, [name]) <= set(at)


def _changes(
    covariates: Covariates,
    columns: dict[str, Values],
    fitted: DesignRows,
    outcomes: Sequence[Outcome],
    name: str,
    levels: Sequence[Any] | None,
    setting: Setting,
) -> Iterator[FloatArray]:
    """For each row, the change in `Quantity.values` on taking each level, or else their derivative, and then a 1."""
    size, relations = len(fitted.matrix), covariates.following([*setting, name])
    first = np.zeros(size, int)
    columns = columns | {other: picked([value], first) for other, value in setting.items()}

    def with_values(values: Values) -> DesignRows:
        return covariates.rows(columns | {name: values}, relations, size)

    if levels:
        base, share = with_values(picked(levels, first)), 1.0
        changes = (
            _with_offset(with_values(picked(levels, first + k))) - _with_offset(base)
            for k in range(len(levels))
        )
    else:
        x, sd = columns[name], covariates.sds[name] or 1.0
        assert not isinstance(x, Labels)
        step = _STEP * np.abs(np.nan_to_num(x)).clip(_STEP * sd, sd)
        inner, outer = (
            _with_offset(with_values(x + reach)) - _with_offset(with_values(x - reach))
            for reach in (step, 2 * step)
        )
        # A jump, as in I(x > 5), is no slope. It lies in only one of these two stretches, which otherwise agree.
        outer -= inner
        width = np.nan_to_num((x + step) - (x - step), nan=1.0)[:, None]
        changes = iter([np.where(np.abs(inner) > 2 * np.abs(outer), outer, inner) / width])
        base, share = with_values(x) if outcomes else fitted, _STEP**1.5 * sd
    groups = {key: fitted.side[key] for key in covariates.design.groupings}
    base = replace(base, weights=fitted.weights, side={**base.side, **groups}) if outcomes else base
    means = [outcome.sample.means(base) for outcome in outcomes]
    before = [outcome(mean, base) for outcome, mean in zip(outcomes, means, strict=True)]
    for change in changes:
        drawn = [
            (
                outcome(
                    mean + share * (change[:, :-1] @ outcome.sample.coefficients.T + change[:, -1:]), base
                )
                - own
            )
            / share
            for outcome, mean, own in zip(outcomes, means, before, strict=True)
        ]
        yield np.hstack([change, *drawn, np.ones((size, 1))])


def _usual_columns(covariates: Covariates, size: int) -> dict[str, Values]:
    """Each covariate at its first level or its mean. Where neither is known, the result must not depend on it."""
    first = np.zeros(size, int)
    return {
        name: picked(covariates.levels(name)[:1] or [covariates.means.get(name, 1.0)], first)
        for name in covariates.known
    }


def _with_offset(rows: DesignRows) -> FloatArray:
    return np.column_stack([rows.matrix, np.zeros(len(rows.matrix)) if rows.offset is None else rows.offset])


def _part(values: Values, run: slice) -> Values:
    return replace(values, codes=values.codes[run]) if isinstance(values, Labels) else values[run]
