"""How each estimate changes as the scale of a prior is multiplied by a range of factors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError, PriorError
from linbayes.core.progress import Progress
from linbayes.core.request import checked_level, require_choice
from linbayes.engine.result import Result
from linbayes.linalg.factor import column_norms
from linbayes.model.model import Model
from linbayes.model.rescaling import (
    posterior_with_coefficient_scale,
    with_coefficient_scale,
    with_noise_scale,
)
from linbayes.posterior.estimates import finite_or_none
from linbayes.results.summary import chosen_names
from linbayes.solvers.normal.exact import ExactPosterior, exact_posterior

PARTS = ("coefficients", "noise")
_EXACT_STEPS_A_DECADE = 6
_MOST_DECADES = 8
_MOST_SCALES = 1000


@dataclass(frozen=True)
class Crossing:
    """At `scale` a coefficient's interval starts or stops including 0. `includes_below` says which side does."""

    name: str
    scale: float
    includes_below: bool


@dataclass(frozen=True)
class Sensitivity:
    """`values` has shape (parameter, scale, 3): the low end, the median and the high end."""

    on: str
    level: float
    scales: FloatArray
    names: tuple[str, ...]
    coefficients: tuple[str, ...]
    values: FloatArray
    crossings: tuple[Crossing, ...]
    exact: bool

    def to_dict(self) -> dict[str, Any]:
        """The analysis as JSON holds it."""
        parameters = [
            {"name": name}
            | {
                key: list(map(finite_or_none, row))
                for key, row in zip(("low", "median", "high"), values.T.tolist(), strict=True)
            }
            | {
                "crossings": [
                    {"scale": c.scale, "includes_zero_below": c.includes_below}
                    for c in self.crossings
                    if c.name == name
                ]
            }
            for name, values in zip(self.names, self.values, strict=True)
        ]
        return {
            "on": self.on,
            "level": self.level,
            "exact": self.exact,
            "scales": self.scales.tolist(),
            "parameters": parameters,
        }


def scalable_parts(model: Model) -> list[str]:
    """The priors that have a scale to vary."""
    has_scale = (
        model.prior.conjugate.columns.size or model.prior.independent.columns.size,
        model.noise.log_constant is not None,
    )
    return [part for part, present in zip(PARTS, has_scale, strict=True) if present]


def sensitivity(
    result: Result,
    draws_for: Callable[[Model], FloatArray],
    progress: Progress,
    on: str | None,
    scales: Sequence[float],
    level: float,
    show: Sequence[str],
) -> Sensitivity:
    """Exactly where there is an exact posterior. Otherwise `draws_for` runs chains at each scale."""
    on, level, names = _part(result.model, on), checked_level(level), chosen_names(result, show)
    factors = _checked(scales) if len(scales) else default_scales(result, on)
    places, probabilities = (
        [result.names.index(name) for name in names],
        np.array([1 - level, 1, 1 + level]) / 2,
    )
    values = np.empty((len(names), len(factors), 3))
    for step, factor in enumerate(factors.tolist()):
        progress("Varying the prior", step / len(factors))
        if result.exact:
            marginals = _exact_at(result.exact, on, factor).marginals()
            values[:, step] = np.vstack([marginal.quantiles(probabilities) for marginal in marginals])[places]
        else:
            rescale = with_noise_scale if on == "noise" else with_coefficient_scale
            draws = result.draws if factor == 1 else draws_for(rescale(result.model, factor))
            values[:, step] = np.quantile(draws[places], probabilities, axis=(1, 2)).T
    coefficients = tuple(name for name in names if name in result.model.names)
    crossings = (
        c for name, rows in zip(coefficients, values, strict=False) for c in _crossings(name, factors, rows)
    )
    return Sensitivity(
        on, level, factors, tuple(names), coefficients, values, tuple(crossings), bool(result.exact)
    )


def default_scales(result: Result, on: str) -> FloatArray:
    """Whole decades, from where the prior overrules the data to where it no longer matters."""
    model, low, high = result.model, -2, 2
    if on == "coefficients":
        sigma, lengths = math.sqrt(result.quantiles[len(model.names), 2]), column_norms(model.r)
        # How far one prior SD of each coefficient moves the fitted values.
        reach = np.concatenate(
            [
                unit * column_norms(block.spread.T) * lengths[block.columns]
                for block, unit in ((model.prior.conjugate, sigma), (model.prior.independent, 1.0))
            ]
        )
        if (reach := reach[reach > 0]).size:
            low = min(low, math.floor(math.log10(0.3 * sigma / np.median(reach))))
            high = max(high, math.ceil(math.log10(3 * (lengths[-1] + sigma) / np.median(reach))))
    low, high, steps = (
        max(low, -_MOST_DECADES),
        min(high, _MOST_DECADES),
        _EXACT_STEPS_A_DECADE if result.exact else 2,
    )
    return 10.0 ** (np.arange(low * steps, high * steps + 1) / steps)


def _part(model: Model, on: str | None) -> str:
    parts = scalable_parts(model)
    if on is not None:
        require_choice("prior", on, PARTS)
    if on in parts or (parts and on is None):
        return on or parts[0]
    coefficients = (
        "its shrinkage is learned from the data"
        if model.prior.shrinkage
        else "the coefficients' prior is flat"
    )
    reasons = {"coefficients": coefficients, "noise": f"the noise prior {model.noise.declared} has no scale"}
    why = reasons[on] if on else " and ".join(reasons.values())
    raise PriorError(f"This fit has no prior scale to vary: {why}.")


def _checked(scales: Sequence[float]) -> FloatArray:
    if len(scales) > _MOST_SCALES or not all(
        isinstance(s, int | float | np.number) and 1e-15 <= s <= 1e15 for s in scales
    ):
        raise LinbayesError(f"scales must be at most {_MOST_SCALES:,} numbers between 1e-15 and 1e15.")
    return np.unique(np.array(scales, dtype=float))


def _exact_at(posterior: ExactPosterior, on: str, factor: float) -> ExactPosterior:
    if on == "noise":
        return exact_posterior(with_noise_scale(posterior.model, factor), posterior.rotation)
    return posterior_with_coefficient_scale(posterior, factor)


def _crossings(name: str, scales: FloatArray, values: FloatArray) -> list[Crossing]:
    """Each end of the interval, in widths of it, is smooth in log(scale), so a local cubic finds its zero."""
    x, found = np.log(scales), []
    for end, includes_if_positive in (0, False), (2, True):
        y = values[:, end] / (values[:, 2] - values[:, 0])
        for step in np.flatnonzero((y[:-1] > 0) != (y[1:] > 0)):
            near, between = slice(max(step - 1, 0), step + 3), np.linspace(x[step], x[step + 1], 1001)
            curve = np.polynomial.Polynomial.fit(x[near], y[near], len(x[near]) - 1)
            scale = math.exp(between[np.abs(curve(between)).argmin()])
            found.append(Crossing(name, scale, bool(y[step] > 0) == includes_if_positive))
    return sorted(found, key=lambda crossing: crossing.scale)
