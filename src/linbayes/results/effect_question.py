"""From a question about a variable, through averaged rows of the design matrix, to a table of effects."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.checking import several
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.wording import figure, listed, quoted
from linbayes.language.names import resolve_name
from linbayes.posterior.protocol import Posterior
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.request.values import typed_values
from linbayes.results import averaged_rows
from linbayes.results.averaged_rows import Outcome, Quantity, Setting, settings
from linbayes.results.covariates import Covariates, columns_by_term, covariate_named, partners, plain_columns
from linbayes.results.effect_estimates import EffectEstimator, with_revision
from linbayes.results.effect_words import EffectWords
from linbayes.results.effects import Effect, Effects, in_percent, log_base, transformed
from linbayes.results.remarks import extrapolation, plausible_ranges
from linbayes.rows.access import RowAccess

_TITLES = {"slopes": "Average slopes of", "means": "Adjusted means of", "contrasts": "Contrasts in"}
_ROUNDINGS = "floor", "ceiling", "round", "trunc", "sign", "as.integer"
_UNDEFINED = "it is undefined in some rows, as the slope of sqrt(x) is at 0. Ask for contrasts at some values"
_MOST_UNNAMED_VALUES = 12
# An `Outcome` is worked out in every row for every draw, so many rows get fewer draws.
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
    among: Collection[str] | None = None
    """The variables that "all" stands for, if not for all."""

    def answer(self) -> Effects:
        estimators = [EffectEstimator(each, self.level, self._negligible) for each in self._posteriors]
        quantities = self._slopes() if self.kind == "slopes" else self._means()
        names = list(map(self._words.name, quantities))
        values = np.array([each.values for each in quantities])
        widths = [len(self.posterior.data.factor.shift), *(len(outcome.sample) for outcome in self._outcomes)]
        linear, *drawn = np.split(np.nan_to_num(values), np.cumsum(widths)[:-1], axis=1)
        aliases, broken = estimators[0].broken_aliases(linear)
        needed = listed(np.compress(broken.any(axis=0), aliases).tolist())
        aliased = f"it needs {needed}, which is aliased: an empty cell, or a sum of other columns"
        lacking = {aliased: broken.any(axis=1), _UNDEFINED: np.isnan(values).any(axis=1)}
        findings = []
        for why, chosen in lacking.items():
            if absent := listed(np.compress(chosen, names)):
                findings.append(
                    Finding("not_estimable", f"There is no estimate of {absent}: {why}.", serious=True)
                )
        if (unknown := np.any(list(lacking.values()), axis=0)).all():
            raise LinbayesError(findings[0].message)
        found = latent = with_revision(*(each.linear(names, linear) for each in estimators))
        if drawn:
            found = with_revision(
                *(e.drawn(names, own[:, None]) for e, own in zip(estimators, drawn, strict=True))
            )
        rows, gist = [], []
        for place, (row, before) in enumerate(zip(found, latent, strict=True)):
            which, part = divmod(place, len(found) // len(quantities))
            if unknown[which]:
                row = before = Effect(row.name, math.nan)
            rows.append(row := self._on_scales(row, before, quantities[which]))
            gist.append(self._words.sentence(row, quantities[which], self._subject(part, row)))
        title = f"{_TITLES[self.kind]} {self._subject(None, Effect('', 0))}"
        findings[:0] = (finding for finding in self.posterior.findings if finding.serious)
        findings += self._extrapolations()
        notes = list(self._notes(quantities))
        return Effects(self.kind, title, rows, self.level, gist, notes, findings, self._keywords)

    # What was asked

    @cached_property
    def _keywords(self) -> dict[str, Any]:
        """In the form that both interfaces take, where they differ from their defaults."""
        at = self.at
        if isinstance(at, Mapping):
            texts = {name: [f'"{v}"' if "," in str(v) else str(v) for v in several(at[name])] for name in at}
            at = [f"{name}={','.join(values)}" for name, values in texts.items()]
        given = {
            "variable": [str(name) for name in several(self.variable) if name != "."],
            "by": several(self.by),
            "at": several(at),
            "reference": "".join(map(str, several(self.reference))),
            "negligible": ",".join(map(str, several(self.negligible))),
            "original_units": self.original_units,
            "level": self.level != DEFAULT_LEVEL and self.level,
        }
        return {name: value for name, value in given.items() if value}

    @cached_property
    def _covariates(self) -> Covariates:
        return Covariates.of(self.posterior, self.access)

    @cached_property
    def _words(self) -> EffectWords:
        return EffectWords(self._covariates, self.kind, self.level, self.posterior.data.moments.sd[:-1])

    @property
    def _every_variable(self) -> list[str]:
        return [name for name in self._covariates.known if self.among is None or name in self.among]

    def _named(self, name: str) -> str:
        return covariate_named(self.posterior.design, str(name).strip()).name

    @cached_property
    def _at(self) -> dict[str, list[Any]]:
        typed = self.at if isinstance(self.at, Mapping) else typed_values(several(self.at))
        at = {self._named(name): several(values) for name, values in typed.items()}
        for name in (name for name in at if not at[name]):
            raise LinbayesError(f"at gives no value for {quoted(name)}.")
        return {name: list(dict.fromkeys(self._covariates.value(name, v) for v in at[name])) for name in at}

    @cached_property
    def _negligible(self) -> tuple[float, float] | None:
        if not (text := self._keywords.get("negligible")):
            return None
        base = log_base(self.posterior.design.bound_formula.response)
        if "%" in text and (not base or self.original_units):
            raise LinbayesError("A negligible range in per cent needs a log response, and no original units.")
        try:
            ends = [float(end) for end in text.replace("%", "").split(",")]
            ends = ends if len(ends) > 1 else [-ends[0], ends[0]]
            low, high = (math.log1p(end / 100) / base if "%" in text else end for end in ends)
        except ValueError:
            low = high = math.nan
        if not low < high:
            raise LinbayesError(
                f"negligible takes a size above 0, or a range such as -1,2, not {quoted(text)}."
            )
        return low, high

    def _obstacle(self, name: str) -> str | None:
        """Why a variable has no effect of this kind."""
        design, covariates = self.posterior.design, self._covariates
        if any(name in design.groupings[key].columns for key in design.absorbed):
            return f"The effects of {quoted(name)} are absorbed."
        if not any(name in names for names in columns_by_term(design)):
            return f"{quoted(name)} is in no term of the mean."
        if self.kind != "slopes" or averaged_rows.compared_levels(covariates, name):
            return None
        if not any(name in names for names in columns_by_term(design)[:-1]) and not covariates.following(
            [name]
        ):
            return f"{quoted(name)} is only in an offset, so its slope is not estimated."
        for sources in (each.sources for each in covariates.relations(name) if each.column == name):
            return f"{quoted(name)} is a function of {listed(map(quoted, sources))}, so it has no slope of its own."
        users = [each for each in design.bound_formula.variables if name in each.step.columns()]
        in_steps = all(each.is_factor or each.step.setting in _ROUNDINGS for each in users)
        if users and in_steps and not covariates.following([name]):
            return f"{quoted(name)} enters in steps, so it has no slope. Ask for contrasts at some of its values."
        return None

    def _usable(self, name: str) -> str:
        if reason := self._obstacle(name := self._named(name)):
            raise LinbayesError(reason)
        return name

    # Averaged rows

    def _slopes(self) -> list[Quantity]:
        covariates = self._covariates
        every = self._every_variable
        names = list(dict.fromkeys(map(self._usable, self._keywords.get("variable", ()))))
        if not (names := names or [name for name in every if not self._obstacle(name)]):
            raise LinbayesError(
                " ".join(filter(None, ["No variable has a slope.", *map(self._obstacle, every)]))
            )
        by = [name for name in map(self._named, several(self.by)) if name not in self._at]
        self._require_known(names, names)
        if by and not self.access.open:
            raise self.access.absence
        groups = {name: covariates.distinct.get(name) or self._values_of(name) for name in by}
        return averaged_rows.AverageSlopes(covariates, groups, self._at, self._outcomes).of(
            names, self.access
        )

    def _means(self) -> list[Quantity]:
        covariates, data, found = self._covariates, self.posterior.data, list[Quantity]()
        if "variable" not in self._keywords:
            raise LinbayesError(
                f"Say which variable's {self.kind} to give: {listed(covariates.known, last='or')}."
            )
        for typed in self._keywords["variable"]:
            crossed = [typed] if resolve_name(typed, covariates.known) else typed.split(":")
            names = tuple(dict.fromkeys(map(self._usable, crossed)))
            others = [name for name in (*map(self._usable, several(self.by)), *self._at) if name not in names]
            held = (
                covariates.known
                if self.kind == "means" or self._outcomes
                else partners(covariates.design, (), names)
            )
            self._require_known([*others, *names], held)
            levels, cells = (
                settings({n: self._values_of(n) for n in own}) for own in (names, (*others, *names))
            )
            weight = math.exp(data.log_weights / data.observations)
            values = iter(averaged_rows.adjusted_means(covariates, cells, self._outcomes, weight))
            for cell in cells[:: len(levels)]:
                own = [Quantity(names, {n: cell[n] for n in others}, next(values), level) for level in levels]
                found += own if self.kind == "means" else averaged_rows.differences(own, self._base(levels))
        return found

    def _values_of(self, name: str) -> list[Any]:
        values = self._at.get(name) or self._covariates.levels(name)
        if (
            not values
            and not 0 < len(values := self._covariates.distinct.get(name, [])) <= _MOST_UNNAMED_VALUES
        ):
            raise LinbayesError(
                f'{quoted(name)} is a number, not a factor. Choose its values with at, as in "{name}=1,2".'
            )
        return values

    def _base(self, levels: Sequence[Setting]) -> Setting | None:
        if len(levels) < 2:
            raise LinbayesError(f"A contrast needs two values of {listed(map(quoted, levels[0]))}.")
        if not (typed := self._keywords.get("reference")):
            return None
        parts = zip(levels[0], typed.split(":", len(levels[0]) - 1), strict=False)
        if (base := {name: self._covariates.value(name, text) for name, text in parts}) not in levels:
            raise LinbayesError(
                f"The reference {quoted(typed)} is none of {listed(map(self._words.cell, levels))}."
            )
        return base

    def _require_known(self, changed: Sequence[str], held: Collection[str]) -> None:
        """Without the rows, refuse what depends on a mean that was not kept, or on a precomputed square or product."""
        if self.access.open:
            return
        covariates, factor = self._covariates, self.posterior.data.factor
        plain = plain_columns(covariates.design)
        if any(not covariates.levels(name) for name in {*held, *changed} - {*self._at, *plain}):
            raise self.access.absence
        raw = factor.about(0 * factor.shift)
        for name in plain.keys() & {*changed, *self._at}:
            # The sum of a product is among the cross-products of its factors.
            sums = raw[:, 0] @ raw[:, [column for other, column in plain.items() if other != name]]
            if np.isclose(sums[:, None], raw[:, plain[name]] @ raw[:, list(plain.values())], 1e-9, 0).any():
                raise self.access.absence

    # Scales

    @property
    def _posteriors(self) -> list[Posterior]:
        return [self.posterior, *filter(None, [self.posterior.revised])]

    @property
    def _is_censored(self) -> bool:
        return not self.posterior.request.given().keys().isdisjoint(("censored_below", "censored_above"))

    @cached_property
    def _in_units(self) -> bool:
        design = self.posterior.design
        if self.original_units and design.response_scale.column is None:
            raise LinbayesError(
                f"{quoted(design.response)} has no original units: it is not monotone in one column."
            )
        return self.original_units and bool(design.response_scale.stages)

    @cached_property
    def _outcomes(self) -> list[Outcome]:
        """A mean in original units needs none, since its quantiles carry over."""
        scale = self.posterior.design.response_scale if self._in_units and self.kind != "means" else None
        if not scale and not self._is_censored:
            return []
        if self.posterior.design.absorbed and (reason := self._posteriors[-1].withheld.get("groups")):
            raise LinbayesError(f"There are no {self.kind} in original units: {reason}.")
        count = max(
            _FEWEST_DRAWS, _DRAWN_VALUES // (self.posterior.data.rows if self.kind == "slopes" else 1)
        )
        # The revision may have group effects that the fit's own rows know nothing of.
        keys = [term.key for term in self.posterior.design.group_terms]
        return [
            Outcome(p.thinned(min(count, _MOST_DRAWS)).with_groups(keys), scale) for p in self._posteriors
        ]

    def _on_scales(self, row: Effect, latent: Effect, quantity: Quantity) -> Effect:
        design, more = self.posterior.design, dict[str, Any]()
        if self.kind == "means" and design.response_scale.stages:
            more["original"] = transformed(row, design.response_scale.inverse)
            row = Effect(**vars(more.pop("original"))) if self._in_units else row
        elif self.kind != "means" and log_base(design.bound_formula.response) and not self._in_units:
            more["percent"] = in_percent(row, design)
        if self._is_censored and not self._in_units:
            more["latent"] = latent
        given = {name: self._covariates.label(name, value) for name, value in quantity.given.items()}
        return replace(row, variables=quantity.variables, given=given, **more)

    # Words

    def _subject(self, part: int | None, row: Effect) -> str:
        """What the effects are on, for a title, or for a sentence on one of the `part`s of several quantiles."""
        posterior, design = self.posterior, self.posterior.design
        in_units = self._in_units or row.original
        response = design.response_scale.column if in_units else design.response
        response = design.bound_formula.response.operands[0].title if row.percent else response
        if len(labels := posterior.names_for("")) > 1 and part is not None:
            return f"the {labels[part].strip('q:')} quantile of {response}"
        if not posterior.estimand.endswith("mean"):
            return f"the {posterior.estimand} of {response}"
        is_typical = row.percent or (in_units and not design.response_scale.is_linear)
        centre = "the typical " if is_typical else "the mean of " * (part is not None)
        return f"{centre}{'observed ' * self._is_censored}{response}"

    def _extrapolations(self) -> Iterator[Finding]:
        for name, (low, high) in plausible_ranges(self.posterior).items():
            for value in [value for value in self._at.get(name, ()) if not low <= value <= high][:1]:
                yield extrapolation(self.posterior, name, f"set to {value:.7g}")

    def _notes(self, quantities: Sequence[Quantity]) -> Iterator[str]:
        covariates, asked = self._covariates, dict.fromkeys(each.variables for each in quantities)
        moving = {r.column: r.sources for names in asked for r in covariates.following([*names, *self._at])}
        if self.kind == "slopes":
            yield "Each is averaged over the rows. That of a factor or a 0/1 variable is a difference between levels."
            left_out = (
                () if "variable" in self._keywords else (n for n in self._every_variable if n not in moving)
            )
            yield from filter(None, map(self._obstacle, left_out))
        else:
            fixed = {*set.intersection(*map(set, asked)), *quantities[0].given, *moving}
            others = [name for name in covariates.known if name not in fixed and not self._obstacle(name)]
            if factors := [name for name in others if covariates.levels(name)]:
                yield f"Averaged equally over the levels of {listed(factors)}."
            # The mean of a centred column is 0, and not its rounding error.
            means = {
                n: mean * (abs(mean) > 1e-9 * covariates.sds[n]) + 0 for n, mean in covariates.means.items()
            }
            if held := {name: means[name] for name in others if name in means and name not in factors}:
                yield f"Held at their means: {listed(self._words.clauses(held))}."
            if covariates.design.absorbed or covariates.design.group_terms:
                yield "They are for the average group."
        for column, sources in moving.items():
            yield f"{column} moves with {listed(sources)}, of which it is a function."
        if not self.access.open and len(covariates.means) > 1:
            yield "Without the fit's rows, no column is taken to be a function of another."
        scale = covariates.design.response_scale
        if (self._in_units or self.kind == "means") and scale.column and not scale.is_linear:
            yield (
                f"In original units they are of the typical {scale.column}, which is transformed back from "
                f"{covariates.design.response}. That is not the mean of {scale.column}."
            )
        if self._negligible:
            yield f"Negligible is from {figure(self._negligible[0])} to {figure(self._negligible[1])}."
        if self.posterior.revised:
            yield "Revised: the interval to go by, which allows for the first warning about the errors."
