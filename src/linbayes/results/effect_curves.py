"""The mean response against one variable, through every term that it is in, with the others held still."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted
from linbayes.design.design import Covariate, Design
from linbayes.design.steps import SUMMARIES
from linbayes.posterior.protocol import Posterior
from linbayes.results.covariates import (
    MadeUp,
    covariate_named,
    is_categorical,
    level_names,
    partners,
    places_among,
    value_name,
)
from linbayes.results.effect_estimates import EffectEstimator
from linbayes.results.forecaster import Forecaster
from linbayes.results.relations import Relation, dependents, find_relations, follow
from linbayes.results.residual_sample import ResidualSample, as_values
from linbayes.tables.batch import Batch

_GRID = 200
_MOST_LEVELS, _MOST_CURVES, _MOST_PARTIALS = 40, 6, 1500


@dataclass(frozen=True)
class EffectCurve:
    """NaN where the mean is not estimable. A partial residual is the curve at a row's value, plus its residual."""

    label: str
    mean: FloatArray
    low: FloatArray
    high: FloatArray
    partial_x: FloatArray
    partial_y: FloatArray
    revised: FloatArray | None
    """The ends of the revised interval, with shape (2, point)."""


@dataclass(frozen=True)
class EffectCurves:
    """There is a curve for each of some values of a variable that this one interacts with, or else just one."""

    variable: Covariate
    x: FloatArray
    levels: Sequence[str] | None
    """For categories, whose x is their place."""
    curves: Sequence[EffectCurve]
    held: Sequence[str]
    moving: Sequence[str]
    """The other columns that change along the curves, since they and the variable are functions of each other."""
    origin: str
    """If the curve's level has no interval, the value from which the change has one. Otherwise empty."""


def chosen_covariate(design: Design, name: str | None) -> Covariate:
    """The column that the user means, who need not name the only one."""
    first = design.covariates[0].name
    if name is None and len(design.covariates) > 1:
        raise LinbayesError(f"Say which variable to plot, as in variable={quoted(first)}.")
    return covariate_named(design, first if name is None else name)


def effect_curves(
    posterior: Posterior, row_sample: ResidualSample, variable: Covariate, level: float
) -> EffectCurves:
    """Other numbers are held at their medians and other categories at their commonest: values that occur.

    A column that is a function of others moves with them.
    """
    design, seen = posterior.design, row_sample.covariates
    relations, swept = _relations(design, seen, variable)
    # A product with a dummy varies only in some rows, so the others are held at what is usual there.
    varying = seen[variable.name] != 0 if swept != variable else slice(None)
    usual = {each.name: _usual(each, seen[each.name][varying]) for each in design.covariates}
    partner = _partner(design, swept, relations) if swept == variable else None

    def made_up(values: np.ndarray, setting: dict[str, Any]) -> dict[str, np.ndarray]:
        columns = {name: np.full(len(values), setting[name], dtype=seen[name].dtype) for name in setting}
        return follow(relations, columns | {swept.name: values})

    def batch_of(values: np.ndarray, setting: dict[str, Any]) -> Batch:
        columns = {name: as_values(column) for name, column in made_up(values, setting).items()}
        return Batch(columns, len(values), MadeUp())

    def predicted(by: Posterior, values: np.ndarray, setting: dict[str, Any]) -> FloatArray:
        """The mean and the ends of its interval, at values that begin with the grid."""
        batch = batch_of(values, setting)
        found = np.hstack([chunk.values for chunk in Forecaster.of(by, level, average_group=True)(batch)])[:3]
        if _lacks_level(by):
            origin = batch_of(np.full(1, usual[swept.name], values.dtype), setting)
            found[1:, : len(grid)] = found[0, : len(grid)] + _reach_of_change(
                by, batch_of(grid, setting), origin, level
            )
        return found

    own, residuals = seen[swept.name], row_sample.typical["observed"] - row_sample.typical["fitted"]
    levels = _categories(design, swept, own, _MOST_LEVELS)
    grid = np.array(list(levels.values()), dtype=own.dtype) if levels else _grid(design, swept, own)
    along = made_up(grid, usual)
    x = _places(own, levels.values()) if levels else made_up(own, usual)[variable.name]
    shown = np.arange(len(own))[:: -(-len(own) // _MOST_PARTIALS)]
    shown = shown[np.isfinite(x[shown])]

    settings, groups = {"": usual}, np.zeros(len(own))
    if partner:
        values, groups = _strata(design, partner, seen[partner.name])
        settings = {f"{partner.name} = {name}": usual | {partner.name: v} for name, v in values.items()}
    curves = []
    for place, (label, setting) in enumerate(settings.items()):
        rows = shown[groups[shown] == place]
        values_at = predicted(posterior, np.concatenate([grid, own[rows]]), setting)
        mean, low, high = values_at[:, : len(grid)]
        partial_y = values_at[0, len(grid) :] + residuals[rows]
        revised = predicted(posterior.revised, grid, setting)[1:] if posterior.revised else None
        curves.append(EffectCurve(label, mean, low, high, x[rows], partial_y, revised))
    moving = {swept.name} | dependents(relations, swept.name)
    derived = {relation.column for relation in relations}
    others = [each for each in design.covariates if each != partner and each.name not in moving | derived]
    return EffectCurves(
        variable,
        np.arange(len(grid), dtype=float) if levels else along[variable.name],
        list(levels) or None,
        curves,
        [f"{each.name} = {_name(design, each, usual[each.name])}" for each in others],
        [each.name for each in design.covariates if each.name in moving and each != variable],
        f"{swept.name} = {_name(design, swept, usual[swept.name])}"
        * _lacks_level(posterior.revised or posterior),
    )


def _lacks_level(posterior: Posterior) -> bool:
    """Whether the average absorbed effect has no interval, as in a robust fit."""
    return bool(posterior.design.absorbed and posterior.withheld.get("groups"))


def _reach_of_change(posterior: Posterior, batch: Batch, origin: Batch, level: float) -> FloatArray:
    """How far the interval of each row's difference from the origin reaches, with shape (2, row)."""
    rows, start = (posterior.design.ungrouped.build_new(each) for each in (batch, origin))
    changes, reach = rows.matrix - start.matrix, np.zeros((2, batch.size))
    moved = changes.any(axis=1)
    values = np.pad(changes[moved], ((0, 0), (0, 1)))
    found = EffectEstimator(posterior, level, None).linear([""] * len(values), values)
    reach[:, rows.numbers[moved] - 1] = np.reshape(
        [[e.low - e.mean, e.high - e.mean] for e in found], (-1, 2)
    ).T
    return reach


def _relations(
    design: Design, seen: Mapping[str, np.ndarray], variable: Covariate
) -> tuple[list[Relation], Covariate]:
    """The relations to keep, and the column to sweep: the variable, or the number that it is made from."""
    known = {each.name: each for each in design.covariates}
    factors = [name for name, each in known.items() if is_categorical(each)]
    relations = find_relations(seen, factors, variable.name)
    sources = {relation.column: relation.sources for relation in relations}

    def is_number(name: str) -> bool:
        return not _categories(design, known[name], seen[name], 1)

    swept = variable.name
    while is_number(swept) and (source := next(filter(is_number, sources.get(swept, ())), None)):
        swept = source
    return [relation for relation in relations if relation.column != swept], known[swept]


def _present(values: np.ndarray) -> np.ndarray:
    return values[np.not_equal(values, None) if values.dtype == object else np.isfinite(values)]  # type: ignore[call-overload]


def _usual(covariate: Covariate, values: np.ndarray) -> Any:
    if not (present := _present(values)).size:
        return values[0]
    if is_categorical(covariate):
        return Counter(present.tolist()).most_common(1)[0][0]
    return np.quantile(present, 0.5, method="lower")


def _name(design: Design, covariate: Covariate, value: Any) -> str:
    return value_name(covariate, value, level_names(design, covariate))


def _categories(design: Design, covariate: Covariate, values: np.ndarray, most: int) -> dict[str, Any]:
    """The commonest values by name, in the factor's order. A number has none, unless it takes just two."""
    counts = Counter(_present(values).tolist())
    if not is_categorical(covariate) and len(counts) != 2:
        return {}
    names = level_names(design, covariate) or {v: _name(design, covariate, v) for v in sorted(counts)}
    commonest = set(sorted(names, key=lambda value: -counts[value])[:most])
    return {name: value for value, name in names.items() if value in commonest}


def _places(values: np.ndarray, among: Iterable[Any]) -> FloatArray:
    places = places_among(as_values(values), list(among))
    return np.where(places < 0, np.nan, places)


def _grid(design: Design, covariate: Covariate, values: FloatArray) -> FloatArray:
    """Even steps, unless a factor is made from it, which knows only those that occur."""
    distinct = np.unique(_present(values))
    factors = [v for v in design.bound_formula.variables if v.is_factor and not v.is_plain_condition]
    if len(distinct) == 1 or any(covariate.name in v.step.columns(SUMMARIES) for v in factors):
        places = np.linspace(0, len(distinct) - 1, min(_GRID, len(distinct)))
        return distinct[np.unique(places.round().astype(int))]
    return np.linspace(distinct[0], distinct[-1], _GRID)


def _partner(design: Design, covariate: Covariate, relations: Sequence[Relation]) -> Covariate | None:
    """The first variable that shares a term or a product column with this one, preferring categories."""
    sharing = partners(design, relations, [covariate.name]) - {relation.column for relation in relations}
    candidates = [each for each in design.covariates if each.name in sharing]
    return max(candidates, key=is_categorical, default=None)


def _strata(design: Design, covariate: Covariate, values: np.ndarray) -> tuple[dict[str, Any], FloatArray]:
    """Some values to draw a curve at, by name, and the place among them that each row belongs to."""
    if levels := _categories(design, covariate, values, _MOST_CURVES):
        return levels, _places(values, levels.values())
    chosen = np.unique(np.quantile(_present(values), [0.1, 0.5, 0.9], method="lower"))
    nearest = np.abs(values[:, None] - chosen).argmin(axis=1)
    return {_name(design, covariate, value): value for value in chosen.tolist()}, nearest.astype(float)
