"""The mean response against one variable, through every term that it is in, with the others held still."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbayes.analysis.glance import Glance, as_array, as_values
from linbayes.analysis.prediction import Forecaster, predictor_for
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import figure, quoted, suggestion
from linbayes.design.design import Covariate, Design
from linbayes.design.frame import Frame
from linbayes.design.labels import number_name
from linbayes.design.steps import SUMMARIES
from linbayes.engine.result import Result
from linbayes.language.names import resolve_name
from linbayes.model.rowwise import Estimability
from linbayes.tables.batch import Batch, Labels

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


@dataclass(frozen=True)
class Effect:
    """There is a curve for each of some values of a variable that this one interacts with, or else just one."""

    variable: Covariate
    x: FloatArray
    levels: Sequence[str] | None
    """For categories, whose x is their place."""
    curves: Sequence[EffectCurve]
    held: Sequence[str]


def chosen_covariate(design: Design, name: str | None) -> Covariate:
    """The column that the user means."""
    known = {covariate.name: covariate for covariate in design.covariates}
    if name is None and len(known) == 1:
        return design.covariates[0]
    if name is None:
        raise LinbayesError(f"Say which variable to plot, as in variable={quoted(next(iter(known)))}.")
    if not (found := resolve_name(str(name), known)):
        raise LinbayesError(f"The model has no variable {quoted(name)}. {suggestion(str(name), known)}")
    return known[found]


def effect(result: Result, glance: Glance, variable: Covariate, level: float) -> Effect:
    """Other numbers are held at their medians and other categories at their commonest: values that occur."""
    design, model, seen = result.design, result.model, glance.covariates
    forecaster = Forecaster(
        design, predictor_for(result, level), Estimability.of(model) if model.aliases else None
    )
    usual = {each.name: _usual(each, seen[each.name]) for each in design.covariates}
    partner = _partner(design, variable)

    def predicted(values: np.ndarray, setting: dict[str, Any]) -> FloatArray:
        columns = {name: np.full(len(values), setting[name], dtype=seen[name].dtype) for name in setting}
        batch = {name: as_values(column) for name, column in (columns | {variable.name: values}).items()}
        return np.hstack([piece.values for piece in forecaster(Batch(batch, len(values), _Grid()))])

    own, residuals = seen[variable.name], glance.typical["observed"] - glance.typical["fitted"]
    levels = _categories(design, variable, own, _MOST_LEVELS)
    grid = np.array(list(levels.values()), dtype=own.dtype) if levels else _grid(design, variable, own)
    x = _places(own, grid) if levels else own
    shown = np.arange(len(own))[:: -(-len(own) // _MOST_PARTIALS)]
    shown = shown[np.isfinite(x[shown])]

    settings, groups = {"": usual}, np.zeros(len(own))
    if partner:
        values, groups = _strata(design, partner, seen[partner.name])
        settings = {f"{partner.name} = {name}": usual | {partner.name: v} for name, v in values.items()}
    curves = []
    for place, (label, setting) in enumerate(settings.items()):
        rows = shown[groups[shown] == place]
        values_at = predicted(np.concatenate([grid, own[rows]]), setting)
        mean, low, high = values_at[:3, : len(grid)]
        curves.append(
            EffectCurve(label, mean, low, high, x[rows], values_at[0, len(grid) :] + residuals[rows])
        )
    others = [each for each in design.covariates if each not in (variable, partner)]
    held = [f"{each.name} = {_name(design, each, usual[each.name])}" for each in others]
    return Effect(
        variable, np.arange(len(grid), dtype=float) if levels else grid, list(levels) or None, curves, held
    )


class _Grid:
    """Where the made-up rows come from, for an error in one of them."""

    def row_numbers(self) -> IntArray:
        return np.zeros(0, int)

    def place(self, index: int) -> str:
        return "a row of the effect plot, which holds the other variables at their usual values"


def _is_categorical(covariate: Covariate) -> bool:
    return covariate.levels is not None or covariate.kind in ("text", "boolean")


def _present(values: np.ndarray) -> np.ndarray:
    return values[np.not_equal(values, None) if values.dtype == object else np.isfinite(values)]  # type: ignore[call-overload]


def _usual(covariate: Covariate, values: np.ndarray) -> Any:
    if not (present := _present(values)).size:
        return values[0]
    if _is_categorical(covariate):
        return Counter(present.tolist()).most_common(1)[0][0]
    return np.quantile(present, 0.5, method="lower")


def _level_values(design: Design, covariate: Covariate) -> dict[Any, str]:
    """The name of each level of a factor, by the value that stands for it in the data."""
    if not (names := covariate.levels):
        return {}
    batch = Batch({covariate.name: Labels(np.arange(len(names)), names)}, len(names), _Grid())
    values = as_array(Frame(batch, design.outline.columns, {}).column(covariate.name))
    return dict(zip(values.tolist(), names, strict=True))


def _name(design: Design, covariate: Covariate, value: Any) -> str:
    if value in (names := _level_values(design, covariate)):
        return names[value]
    if value is None or value != value:
        return "missing"
    if covariate.kind == "text":
        return value
    return (
        figure(value, 5 if value % 1 else 15)
        if covariate.kind == "number"
        else number_name(float(value), covariate.kind)
    )


def _categories(design: Design, covariate: Covariate, values: np.ndarray, most: int) -> dict[str, Any]:
    """The commonest values by name, in the factor's order. A number has none, unless it takes just two."""
    counts = Counter(_present(values).tolist())
    if not _is_categorical(covariate) and len(counts) != 2:
        return {}
    names = _level_values(design, covariate) or {v: _name(design, covariate, v) for v in sorted(counts)}
    commonest = set(sorted(names, key=lambda value: -counts[value])[:most])
    return {name: value for value, name in names.items() if value in commonest}


def _places(values: np.ndarray, among: np.ndarray) -> FloatArray:
    places = {value: place for place, value in enumerate(among.tolist())}
    return np.array([places.get(value, np.nan) for value in values.tolist()], dtype=float)


def _grid(design: Design, covariate: Covariate, values: FloatArray) -> FloatArray:
    """Even steps, unless a factor is made from it, which knows only those that occur."""
    distinct = np.unique(_present(values))
    factors = [v for v in design.outline.variables if v.is_factor and not v.is_plain_condition]
    if len(distinct) == 1 or any(covariate.name in v.step.columns(SUMMARIES) for v in factors):
        return distinct[
            np.unique(np.linspace(0, len(distinct) - 1, min(_GRID, len(distinct))).round().astype(int))
        ]
    return np.linspace(distinct[0], distinct[-1], _GRID)


def _partner(design: Design, covariate: Covariate) -> Covariate | None:
    """The first variable that shares a term with this one, preferring categories."""
    outline, sharing = design.outline, set()
    for term in outline.terms:
        columns = {name for place in term for name in outline.variables[place].step.columns(SUMMARIES)}
        if covariate.name in columns:
            sharing |= columns
    partners = [each for each in design.covariates if each.name in sharing and each != covariate]
    return max(partners, key=_is_categorical, default=None)


def _strata(design: Design, covariate: Covariate, values: np.ndarray) -> tuple[dict[str, Any], FloatArray]:
    """Some values to draw a curve at, by name, and the place among them that each row belongs to."""
    if levels := _categories(design, covariate, values, _MOST_CURVES):
        return levels, _places(values, np.array(list(levels.values()), dtype=values.dtype))
    chosen = np.unique(np.quantile(_present(values), [0.1, 0.5, 0.9], method="lower"))
    nearest = np.abs(values[:, None] - chosen).argmin(axis=1)
    return {_name(design, covariate, value): value for value in chosen.tolist()}, nearest.astype(float)
