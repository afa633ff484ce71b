"""The names of effects, and what each says in a sentence that claims no cause."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.wording import figure, listed
from linbayes.posterior.estimates import Estimate
from linbayes.render.numbers import percent
from linbayes.results.averaged_rows import Quantity, Setting, modifiers
from linbayes.results.covariates import Covariates, columns_by_term, is_categorical, single_columns
from linbayes.results.effects import Effect, in_percent, log_base, transformed


@dataclass(frozen=True)
class EffectWords:
    """`kind` and `level` are those of the `Effects`."""

    covariates: Covariates
    kind: str
    level: float
    column_sds: FloatArray
    """Of the columns of [1 X]."""

    def cell(self, setting: Setting | None) -> str:
        """Such as "supp[OJ]:dose[2]"."""
        label = self.covariates.label
        return ":".join(f"{name}[{label(name, value)}]" for name, value in (setting or {}).items())

    def clauses(self, setting: Setting, verb: str = "=") -> list[str]:
        return [f"{name} {verb} {self.covariates.label(name, value)}" for name, value in setting.items()]

    def name(self, quantity: Quantity) -> str:
        """Such as "region[West] - region[East] | union = yes"."""
        name = " - ".join(filter(None, map(self.cell, (quantity.level, quantity.base))))
        if self.kind == "slopes" and not is_categorical(self.covariates.known[quantity.variables[0]]):
            name = quantity.variables[0]
        return " | ".join(filter(None, [name, ", ".join(self.clauses(quantity.given))]))

    def sentence(self, row: Effect, quantity: Quantity, subject: str) -> str:
        if math.isnan(row.mean) and math.isnan(row.median):
            return f"There is no estimate of {row.name}."
        covariates, name = self.covariates, quantity.variables[0]
        varies = [n for n in modifiers(covariates, name) if n not in quantity.given] * (self.kind == "slopes")
        if quantity.level:
            step, where = 1.0, listed(self.clauses(quantity.level, "is"))
        elif step := self._tenth(quantity):
            where, varies = f"{name} is 10% higher", [other for other in varies if other != name]
        else:
            step = self._round_step(quantity, is_curve=name in varies)
            days = f"day{'s' * (step != 1)} later"
            where = f"{name} is {figure(step)} {days if covariates.known[name].kind == 'date' else 'higher'}"
        if quantity.base:
            where += f" rather than {listed(covariates.label(*each) for each in quantity.base.items())}"
        where += f" (for {listed(self.clauses(quantity.given))})" * bool(quantity.given)
        shown = row.original or replace(transformed(row, lambda values: step * values), mean=step * row.mean)
        if row.percent:
            shown = in_percent(shown, covariates.design)
        caution = f" That is an average: it may vary with {listed(varies)}." * bool(varies)
        return f"Where {where}, {self._claim(subject, shown, '%' * bool(row.percent))}.{caution}"

    def _tenth(self, quantity: Quantity) -> float:
        """For a number that enters only by its log, the multiple of its slope that a rise of 10% brings. Else 0."""
        design, (name,) = self.covariates.design, quantity.variables
        users = [each.step for each in design.bound_formula.variables if name in each.step.columns()]
        if len(users) != 1 or name in columns_by_term(design)[-1] or self.covariates.following([name]):
            return 0.0
        base, place = log_base(users[0]), single_columns(design).get(users[0].text)
        is_plain_log = base and users[0].operands[0].operation == "column"
        return math.log(1.1) / base / quantity.values.item(place) if place and is_plain_log else 0.0

    def _round_step(self, quantity: Quantity, is_curve: bool) -> float:
        """A power of 10, of about the size by which the variable differs between rows."""
        name = quantity.variables[0]
        size = 2 * self.covariates.sds[name]
        if is_curve:
            # A slope holds only over a step that moves no column of the curve by much of its SD.
            rates = np.abs(quantity.values[: len(self.column_sds)])
            moving = (rates > 0) & (self.column_sds > 0)
            size = np.min(self.column_sds[moving] / rates[moving], initial=size / 2) / 2
        is_count = all(value % 1 == 0 for value in self.covariates.distinct.get(name, [0.5]))
        return max(10.0 ** math.floor(math.log10(size or 1)), float(is_count))

    def _claim(self, subject: str, row: Estimate, unit: str) -> str:
        centre, (low, high) = row.median if math.isnan(row.mean) else row.mean, row.interval
        interval = f"{'revised ' * (not math.isnan(row.revised_low))}{percent(self.level)} interval"
        # Enough digits to tell the ends of the interval apart.
        digits = max(3, 2 + int(math.log10(1 + abs(centre) / (high - low)))) if high > low else 3

        def size(value: float) -> str:
            if self.kind == "means":
                return figure(value, digits)
            return (
                f"{figure(abs(value), digits)}{unit} {'lower' if value < 0 else 'higher'}"
                if value
                else "the same"
            )

        if not math.isfinite(high - low):
            return f"{subject} is {size(centre)}, but that has no {interval}"
        if self.kind != "means" and low <= 0 <= high and low < high:
            return f"the direction is uncertain: {subject} is from {size(low)} to {size(high)} ({interval})"
        ends = (low, high) if self.kind == "means" else sorted(map(abs, (low, high)))
        return f"{subject} is {size(centre)} ({interval}: {' to '.join(figure(end, digits) + unit for end in ends)})"
