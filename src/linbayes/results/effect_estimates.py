"""From a question about a variable, through averaged rows of the design matrix, to a table of effects."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.core.checking import several
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.wording import figure, listed, quoted
from linbayes.design.design import DesignRows, RowCounts
from linbayes.language.names import resolve_name
from linbayes.posterior.estimates import Estimate, exact_estimates
from linbayes.posterior.protocol import Posterior
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.results.averaged_rows import (
    Outcome,
    Quantity,
    Setting,
    adjusted_means,
    average_slopes,
    compared_levels,
    differences,
    in_average_group,
    partners,
    settings,
)
from linbayes.results.covariates import Covariates, columns_by_term, covariate_named, plain_columns
from linbayes.results.effects import Effect, Effects, sentence, transformed
from linbayes.rows.access import RowAccess

_TITLES = {"slopes": "Average slopes", "means": "Adjusted means", "contrasts": "Contrasts"}
_LOG_BASES = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}
# An outcome that is not linear is worked out in each row for each of these draws.
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWN_VALUES = 400, 8000, 3_000_000


@dataclass(frozen=True)
class Question:
    """The arguments of `Fit.slopes`, `means` or `contrasts`, which `kind` names."""

    posterior: Posterior
    access: RowAccess
    level: float
    kind: str
    variable: Any = ()
    by: Any = ()
    at: Any = None
    reference: Any = None
    negligible: Any = None
    original_units: bool = False

    def answer(self) -> Effects:
        negligible, posterior = self._negligible_range(), self.posterior
        quantities = self._slopes() if self.kind == "slopes" else self._means()
        if not quantities:
            raise LinbayesError(f"There are no {self.kind} to give. {' '.join(self._notes([]))}".strip())
        values, labels = np.array([each.values for each in quantities]), list(map(self._name, quantities))
        linear, *drawn = np.split(
            values, np.cumsum([self._width, *(len(o.sample) for o in self._outcomes)]), 1
        )
        unknown, findings = self._not_estimable(linear, labels)
        each = [_linear(one, labels, linear, self.level, negligible) for one in self._posteriors]
        latent = _revised(each)
        if self._outcomes:
            each = [
                _drawn(one, labels, own[:, None], self.level, negligible)
                for one, own in zip(self._posteriors, drawn, strict=False)
            ]
        rows, gist, parts = [], [], len(latent) // len(quantities)
        for place, (row, before) in enumerate(zip(_revised(each), latent, strict=True)):
            if unknown[place // parts]:
                row = before = Effect(row.name, math.nan)
            rows.append(self._on_scales(row, before, quantity := quantities[place // parts]))
            gist.append(self._sentence(rows[-1], quantity, place % parts))
        options = "variable", "by", "at", "reference", "negligible", "original_units"
        given = {name: getattr(self, name) for name in options} | {"variable": self._typed_variables}
        given |= {
            "by": several(self.by),
            "at": self._typed_at,
            "level": self.level != DEFAULT_LEVEL and self.level,
        }
        return Effects(
            self.kind,
            f"{_TITLES[self.kind]} of {self._subject(None, self._in_units)}",
            rows,
            self.level,
            gist,
            list(self._notes(quantities)),
            [*(finding for finding in posterior.findings if finding.serious), *findings],
            {name: value for name, value in given.items() if value is not False and value not in (None, [])},
        )

    # What was asked

    @cached_property
    def covariates(self) -> Covariates:
        return Covariates.of(self.posterior, self.access)

    def _named(self, name: str) -> str:
        return covariate_named(self.posterior.design, str(name).strip()).name

    @property
    def _typed_variables(self) -> list[str]:
        return [name for name in several(self.variable) if name != "."]

    @cached_property
    def _typed_at(self) -> list[str]:
        if isinstance(self.at, Mapping):
            return [f"{name}={','.join(map(str, several(values)))}" for name, values in self.at.items()]
        return several(self.at)

    @cached_property
    def _at(self) -> dict[str, list[Any]]:
        at: dict[str, list[Any]] = {}
        for typed in self._typed_at:
            name, equals, text = str(typed).partition("=")
            if not equals or not text.strip():
                raise LinbayesError(f"at takes a variable and its values, as in x=1,2, not {quoted(typed)}.")
            name, pieces = self._named(name), text.split(",")
            levels = self.covariates.known[name].levels or ()
            while pieces:  # The name of a level may hold commas.
                count = next((n for n in range(len(pieces), 1, -1) if ",".join(pieces[:n]) in levels), 1)
                at.setdefault(name, []).append(self.covariates.value(name, ",".join(pieces[:count])))
                del pieces[:count]
        return {name: list(dict.fromkeys(values)) for name, values in at.items()}

    def _negligible_range(self) -> tuple[float, float] | None:
        if self.negligible is None:
            return None
        text = ",".join(map(str, several(self.negligible)))
        if "%" in text and (not self._log_base or self.original_units):
            raise LinbayesError(
                "A negligible range in per cent needs a log response, without original units."
            )
        try:
            ends = [float(end) for end in text.replace("%", "").split(",")]
            low, high = ends if len(ends) > 1 else (-ends[0], ends[0])
            if "%" in text:
                low, high = (math.log1p(end / 100) / self._log_base for end in (low, high))
        except ValueError:
            low = high = math.nan
        if not low < high:
            raise LinbayesError(
                f"negligible takes a size above 0, or a range such as -1,2, not {quoted(text)}."
            )
        return low, high

    def _obstacle(self, name: str) -> str | None:
        """Why a variable has no effect of this kind."""
        design, covariates = self.posterior.design, self.covariates
        if any(name in design.groupings[key].columns for key in design.absorbed):
            return f"The effects of {quoted(name)} are absorbed."
        if not any(name in names for names in columns_by_term(design)):
            return f"{quoted(name)} is in no term of the mean."
        if self.kind != "slopes" or compared_levels(covariates, name):
            return None
        for relation in (each for each in covariates.relations(name) if each.column == name):
            return f"{quoted(name)} is a function of {listed(map(quoted, relation.sources))}, and has no slope."
        users = [v for v in design.bound_formula.variables if name in v.step.columns()]
        if users and all(variable.is_factor for variable in users) and not covariates.following([name]):
            return f"{quoted(name)} enters in steps, so it has no slope. Ask for contrasts at some of its values."
        return None

    def _usable(self, name: str) -> str:
        if reason := self._obstacle(name := self._named(name)):
            raise LinbayesError(reason)
        return name

    # Averaged rows

    def _slopes(self) -> list[Quantity]:
        names = list(dict.fromkeys(map(self._usable, self._typed_variables)))
        names = names or [name for name in self.covariates.known if not self._obstacle(name)]
        by = [name for name in dict.fromkeys(map(self._named, several(self.by))) if name not in self._at]
        self._require_known(names, [])
        return average_slopes(self.covariates, self.access, names, by, self._at, self._outcomes)

    def _means(self) -> list[Quantity]:
        covariates, data, found = self.covariates, self.posterior.data, list[Quantity]()
        if not self._typed_variables:
            raise LinbayesError(
                f"Say which variable's {self.kind} to give: {listed(map(quoted, covariates.known), last='or')}."
            )
        for typed in self._typed_variables:
            crossed = [typed] if resolve_name(str(typed), covariates.known) else str(typed).split(":")
            names = list(dict.fromkeys(map(self._usable, crossed)))
            others = [
                n for n in dict.fromkeys([*map(self._usable, several(self.by)), *self._at]) if n not in names
            ]
            everything = self.kind == "means" or self._outcomes
            self._require_known(
                [*others, *names], covariates.known if everything else partners(covariates, names)
            )
            levels = settings({name: self._values_of(name) for name in names})
            cells = settings({name: self._values_of(name) for name in (*others, *names)})
            values = adjusted_means(
                covariates, cells, self._outcomes, math.exp(data.log_weights / data.observations)
            )
            for start in range(0, len(cells), len(levels)):
                given = {name: cells[start][name] for name in others}
                own = [
                    Quantity(":".join(names), given, values[start + k], level)
                    for k, level in enumerate(levels)
                ]
                found += own if self.kind == "means" else differences(own, self._base(names, levels))
        return found

    def _values_of(self, name: str) -> list[Any]:
        if values := self._at.get(name) or self.covariates.levels(name):
            return values
        if 0 < len(values := self.covariates.distinct.get(name, [])) <= 12:
            return values
        raise LinbayesError(
            f'{quoted(name)} is a number. Choose its values with at, as in "{name}=1,2", or ask for its slope.'
        )

    def _base(self, names: Sequence[str], levels: Sequence[Setting]) -> Setting | None:
        if len(levels) < 2:
            raise LinbayesError(f"A contrast needs two values of {listed(map(quoted, names))}.")
        if self.reference is None:
            return None
        typed = str(self.reference).split(":", len(names) - 1)
        base = {name: self.covariates.value(name, text) for name, text in zip(names, typed, strict=False)}
        if base not in levels:
            raise LinbayesError(
                f"The reference {quoted(self.reference)} is not one of {listed(map(self._cell, levels))}."
            )
        return base

    def _require_known(self, names: Sequence[str], held: Any) -> None:
        """Without the rows, refuse what depends on a mean that was not kept, or on a square or product."""
        covariates, factor = self.covariates, self.posterior.data.factor
        if covariates.sample is not None:
            return
        needed = {*held, *names} - set(self._at)
        lacking = any(name not in covariates.means and not covariates.levels(name) for name in needed)
        plain, raw = plain_columns(self.posterior.design), factor.about(0 * factor.shift)
        for name in set(plain).intersection([*names, *self._at]):
            # The sum of a product is among the cross-products of its two factors.
            sums, products = (raw[:, column] @ raw[:, list(plain.values())] for column in (0, plain[name]))
            same = np.isclose(sums[:, None], products, 1e-9, 0)
            lacking |= bool(np.delete(same, list(plain).index(name), 0).any())
        if lacking:
            _ = self.access.source

    # Scales

    @property
    def _width(self) -> int:
        return len(self.posterior.data.factor.shift)

    @property
    def _posteriors(self) -> list[Posterior]:
        return [self.posterior, *filter(None, [self.posterior.revised])]

    @property
    def _is_censored(self) -> bool:
        request = self.posterior.request
        return request.censored_below is not None or request.censored_above is not None

    @cached_property
    def _in_units(self) -> bool:
        design = self.posterior.design
        if self.original_units and design.response_scale.column is None:
            raise LinbayesError(
                f"The response {quoted(design.response)} has no original units: it is no monotone function of a column."
            )
        return self.original_units and bool(design.response_scale.stages)

    @cached_property
    def _log_base(self) -> float:
        """The natural log of the base of a log response, and otherwise 0."""
        step = self.posterior.design.bound_formula.response
        return (
            _LOG_BASES.get(step.setting, 0.0)
            if step.operation == "function" and len(step.operands) == 1
            else 0.0
        )

    @cached_property
    def _outcomes(self) -> list[Outcome]:
        """A mean in original units needs no draws, since its quantiles carry over."""
        scale = self.posterior.design.response_scale if self._in_units and self.kind != "means" else None
        if not scale and not self._is_censored:
            return []
        for posterior in self._posteriors:
            if posterior.design.absorbed and (reason := posterior.withheld.get("groups")):
                raise LinbayesError(f"There are no {self.kind} in original units: {reason}.")
        count = max(
            _FEWEST_DRAWS, _DRAWN_VALUES // (self.posterior.data.rows if self.kind == "slopes" else 1)
        )
        return [Outcome(posterior.thinned(min(count, _MOST_DRAWS)), scale) for posterior in self._posteriors]

    def _on_scales(self, row: Effect, latent: Effect, quantity: Quantity) -> Effect:
        scale, more = self.posterior.design.response_scale, dict[str, Any]()
        if self.kind == "means" and scale.stages:
            more["original"] = transformed(row, scale.inverse)
            row = Effect(**vars(more.pop("original"))) if self._in_units else row
        elif self._log_base and not self._in_units and self.kind != "means":
            more["percent"] = self._in_percent(row, 1.0)
        given = {name: self.covariates.label(name, value) for name, value in quantity.given.items()}
        latent_row = latent if self._is_censored and not self._in_units else None
        return replace(row, variable=quantity.variable, given=given, latent=latent_row, **more)

    def _in_percent(self, row: Estimate, step: float) -> Estimate:
        return transformed(row, lambda values: 100 * np.expm1(self._log_base * step * values))

    def _not_estimable(self, values: FloatArray, names: Sequence[str]) -> tuple[BoolArray, list[Finding]]:
        """A difference is estimable if the average row still is with the difference added."""
        posterior, matrix = self.posterior, values[:, :-1]
        if not (estimability := posterior.estimability()):
            return np.zeros(len(values), bool), []
        if self.kind != "means":
            sd = posterior.data.moments.sd[:-1]
            sizes = np.max(np.abs(matrix) / np.where(sd > 0, sd, 1), axis=1, keepdims=True)
            matrix = posterior.data.factor.means[:-1] + matrix / np.where(sizes > 0, sizes, 1)
        broken = estimability.broken(_as_rows(posterior, np.column_stack([matrix, values[:, -1]])))
        if not (unknown := np.asarray(broken.any(axis=1))).any():
            return unknown, []
        message = (
            f"The data do not determine {listed(np.compress(unknown, names).tolist())}. That needs "
            f"{listed(np.compress(broken.any(axis=0), estimability.names).tolist())}, which the model left out as "
            "aliased: an empty cell, or a column that others add up to."
        )
        if unknown.all():
            raise LinbayesError(message)
        return unknown, [Finding("not_estimable", message, serious=True)]

    # Words

    def _cell(self, setting: Setting | None) -> str:
        return ":".join(
            f"{name}[{self.covariates.label(name, value)}]" for name, value in (setting or {}).items()
        )

    def _name(self, quantity: Quantity) -> str:
        name = " - ".join(filter(None, map(self._cell, (quantity.level, quantity.base))))
        if not name or (self.kind == "slopes" and quantity.variable in self._binary):
            name = quantity.variable
        return " | ".join(filter(None, [name, ", ".join(self._equal(quantity.given, "="))]))

    @cached_property
    def _binary(self) -> list[str]:
        known = self.covariates.known.values()
        return [
            c.name
            for c in known
            if c.kind == "number" and not c.levels and self.covariates.levels(c.name) == [0, 1]
        ]

    def _equal(self, setting: Setting, verb: str) -> list[str]:
        return [f"{name} {verb} {self.covariates.label(name, value)}" for name, value in setting.items()]

    def _subject(self, part: int | None, in_units: bool) -> str:
        """What the effects are on. A transformed response's mean is a typical value in its own units."""
        posterior, design = self.posterior, self.posterior.design
        response = design.response_scale.column if in_units else design.response
        if in_units and not self._in_units and self.kind != "means":
            response = design.bound_formula.response.operands[0].title
        if len(labels := posterior.names_for("")) > 1 and part is not None:
            return f"the {labels[part].strip('q:')} quantile of {response}"
        if not posterior.estimand.endswith("mean"):
            return f"the {posterior.estimand} of {response}"
        curved = in_units and not design.response_scale.is_linear
        centre = "the typical " if curved else "the mean " * (part is not None)
        return f"{centre}{'observed ' * self._is_censored}{response}"

    def _sentence(self, row: Effect, quantity: Quantity, part: int) -> str:
        step, name = 1.0, quantity.variable
        if quantity.level:
            where = listed(self._equal(quantity.level, "is"))
            if base := quantity.base:
                where += f" rather than {listed(self.covariates.label(*each) for each in base.items())}"
        else:
            # A round step, of about the size by which the variable differs between rows.
            sd, is_date = self.covariates.sds[name], self.covariates.known[name].kind == "date"
            step = 10.0 ** math.floor(math.log10(2 * sd or 1))
            where = (
                f"{name} is {figure(step)} {('day' + 's' * (step != 1) + ' later') if is_date else 'higher'}"
            )
        where = f"Where {where}" + f" (at {listed(self._equal(quantity.given, '='))})" * bool(quantity.given)
        shown: Estimate = row.original or row
        if row.percent:
            shown = self._in_percent(row, step)
        elif step != 1:
            shown = replace(transformed(row, lambda values: step * values), mean=step * row.mean)
        subject = self._subject(part, self._in_units or bool(row.percent or row.original))
        return sentence(
            where, subject, shown, self.level, None if self.kind == "means" else "%" * bool(row.percent)
        )

    def _notes(self, quantities: Sequence[Quantity]) -> Iterator[str]:
        covariates, posterior = self.covariates, self.posterior
        asked = list(dict.fromkeys(name for each in quantities for name in each.level or [each.variable]))
        moving = {r.column: r.sources for name in (*asked, *self._at) for r in covariates.following([name])}
        if self.kind == "slopes":
            yield "Each is averaged over the rows. That of a factor or a 0/1 variable is a difference between levels."
            if not self._typed_variables:
                yield from filter(
                    None, (self._obstacle(name) for name in covariates.known if name not in moving)
                )
        else:
            fixed = {*asked * (len(self._typed_variables) == 1), *quantities[0].given, *moving}
            others = [name for name in covariates.known if name not in fixed and not self._obstacle(name)]
            held = {
                name: covariates.means[name]
                for name in others
                if name in covariates.means and not covariates.levels(name)
            }
            if held:
                yield f"Held at their means: {listed(self._equal(held, '='))}."
            if factors := [name for name in others if covariates.levels(name)]:
                yield f"Averaged equally over the levels of {listed(factors)}."
        for column, sources in moving.items():
            yield f"{column} moves with {listed(sources)}, of which it is a function."
        if covariates.sample is None and len(covariates.means) > 1:
            yield "Without the fit's rows, no column is taken to be a function of another."
        if (
            posterior.design.groupings
            and posterior.design.structure & {"groups", "absorbed"}
            and self.kind == "means"
        ):
            yield "They are for the average group."
        if negligible := self._negligible_range():
            yield f"Negligible is from {figure(negligible[0])} to {figure(negligible[1])}."
        if posterior.revised:
            yield "Revised: the interval to go by, which allows for the first warning about the errors."


def _as_rows(posterior: Posterior, values: FloatArray) -> DesignRows:
    """Rows of [1 X offset] with no errors, so that a forecast's SD is that of the mean."""
    like = DesignRows(values, None, np.full(len(values), np.inf), None, None, RowCounts())
    return in_average_group(posterior.design, values, like)


def _linear(
    posterior: Posterior, names: Sequence[str], values: FloatArray, level: float, negligible: Any
) -> list[Effect]:
    """Rows for weights on [1 X] and a constant: one each, or one for each of several quantiles."""
    if posterior.design.absorbed and values[:, 0].any():
        return _forecast(posterior, names, values, level)
    parts, found = len(posterior.names_for("")), dict[tuple[int, int], Effect]()
    coefficients = [
        (place, each.column) for place, each in enumerate(posterior.parameters) if each.column is not None
    ]
    for part in range(parts):
        weights = np.zeros((len(values), len(posterior.names)))
        for place, column in coefficients[part::parts]:
            weights[:, place] = values[:, column]
        for constant in np.unique(values[:, -1]).tolist():
            chosen = np.flatnonzero(values[:, -1] == constant)
            labels = [posterior.names_for(names[place])[part] for place in chosen]
            if exact := posterior.reported_marginals(weights[chosen], constant):
                inside = (
                    np.diff(exact.cdf(np.array([negligible])))[:, 0]
                    if negligible
                    else np.full(len(chosen), np.nan)
                )
                rows = [
                    Effect(**vars(row), probability_negligible=p)
                    for row, p in zip(exact_estimates(labels, exact, level), inside.tolist(), strict=True)
                ]
            else:
                rows = _drawn(
                    posterior,
                    labels,
                    posterior.draws_of_combinations(weights[chosen]) + constant,
                    level,
                    negligible,
                )
            found |= {(place, part): row for place, row in zip(chosen.tolist(), rows, strict=True)}
    return [found[key] for key in sorted(found)]


def _drawn(
    posterior: Posterior, names: Sequence[str], draws: FloatArray, level: float, negligible: Any
) -> list[Effect]:
    """Rows for draws of shape (name, chain, draw)."""
    low, high = negligible or (np.nan, np.nan)
    inside = np.mean((low <= draws) & (draws <= high), axis=(1, 2)) + (0.0 if negligible else np.nan)
    rows = zip(posterior.summarize(names, draws, level), inside.tolist(), strict=True)
    return [Effect(**vars(row), probability_negligible=share) for row, share in rows]


def _forecast(posterior: Posterior, names: Sequence[str], values: FloatArray, level: float) -> list[Effect]:
    """Means that include the average of the absorbed effects, which is no parameter, and which a predictor knows."""
    rows = _as_rows(posterior, values)
    own, inner, outer = (posterior.predictor(share, True)(rows) for share in (level, 0.5, 0.95))
    columns = (
        own.mean,
        own.mean_low,
        own.mean_high,
        outer.mean_low,
        inner.mean_low,
        own.median,
        inner.mean_high,
        outer.mean_high,
    )
    table = (np.array(columns) + values[:, -1]).T.tolist()
    return [
        Effect(name, row[0], sd, row[3:], *row[1:3])
        for name, sd, row in zip(names, own.sd.tolist(), table, strict=True)
    ]


def _revised(each: Sequence[Sequence[Effect]]) -> list[Effect]:
    """The rows of a posterior, with the intervals and chances of its revision if it has one.

    What then has no interval could be anything.
    """
    return [
        row
        if row is other
        else replace(
            row,
            revised_low=-math.inf if math.isnan(other.low) else other.low,
            revised_high=math.inf if math.isnan(other.high) else other.high,
            probability_negligible=other.probability_negligible,
        )
        for row, other in zip(each[0], each[-1], strict=True)
    ]
