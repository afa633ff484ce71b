"""The names of effects, and what each says in a sentence that claims no cause."""

import math
from dataclasses import dataclass, replace

from linbayes.core.wording import figure, listed
from linbayes.posterior.estimates import Estimate
from linbayes.render.numbers import percent
from linbayes.results.averaged_rows import Quantity, Setting, modifiers
from linbayes.results.covariates import Covariates, is_categorical
from linbayes.results.effects import Effect, in_percent, transformed


@dataclass(frozen=True)
class EffectWords:
    """`kind` and `level` are those of the `Effects`."""

    covariates: Covariates
    kind: str
    level: float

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
        covariates, step, name = self.covariates, 1.0, quantity.variables[0]
        where = listed(self.clauses(quantity.level or {}, "is"))
        if quantity.base:
            where += f" rather than {listed(covariates.label(*each) for each in quantity.base.items())}"
        varies = [n for n in modifiers(covariates, name) if n not in quantity.given] * (self.kind == "slopes")
        if not where:
            # A round step, of about the size by which the variable differs between rows. A curve needs a small one.
            step = 10.0 ** math.floor(math.log10((0.5 if name in varies else 2) * covariates.sds[name] or 1))
            is_date = covariates.known[name].kind == "date"
            where = f"{name} is {figure(step)} " + (
                "day" + "s" * (step != 1) + " later" if is_date else "higher"
            )
        where += f" (for {listed(self.clauses(quantity.given))})" * bool(quantity.given)
        shown = row.original or replace(transformed(row, lambda values: step * values), mean=step * row.mean)
        if row.percent:
            shown = in_percent(shown, covariates.design)
        claim = self._claim(subject, shown, "%" * bool(row.percent))
        return f"Where {where}, {claim}." + f" That is an average: it may vary with {listed(varies)}." * bool(
            varies
        )

    def _claim(self, subject: str, row: Estimate, unit: str) -> str:
        centre, (low, high) = row.median if math.isnan(row.mean) else row.mean, row.interval
        interval = f"{'revised ' * (not math.isnan(row.revised_low))}{percent(self.level)} interval"
        if math.isnan(centre):
            return f"{subject} cannot be estimated"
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
