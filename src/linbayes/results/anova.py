"""A Bayes factor for each term, with its strength in words and its sensitivity to the prior's scale."""

import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from linbayes.core.checking import require_choice
from linbayes.core.columns import by_column
from linbayes.core.findings import Finding
from linbayes.core.records import as_json
from linbayes.core.wording import counted, listed
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid
from linbayes.results.comparison import from_log
from linbayes.results.output import Output

SCALE_MULTIPLES = 0.5, 2.0
_STRENGTHS = "weak", "moderate", "strong", "very strong", "extreme"
_LOG_THRESHOLDS = [math.log(threshold) for threshold in (3, 10, 30, 100)]


@dataclass(frozen=True)
class TermEvidence:
    """The evidence for one term. `error` is the numerical standard error of `log_bayes_factor`."""

    name: str
    log_bayes_factor: float
    error: float
    sensitivity: tuple[float, ...]
    """The log Bayes factor at half the prior's scale, and at twice."""

    @property
    def bayes_factor(self) -> float:
        return math.exp(self.log_bayes_factor) if self.log_bayes_factor < 709 else math.inf

    @property
    def evidence(self) -> str:
        """Such as "moderate, against"."""
        strength = _STRENGTHS[bisect(_LOG_THRESHOLDS, abs(self.log_bayes_factor))]
        return f"{strength}, {'for' if self.log_bayes_factor > 0 else 'against'}"

    def to_dict(self) -> dict[str, Any]:
        names = "name", "log_bayes_factor", "bayes_factor", "evidence", "error"
        others = zip(("log_at_half_scale", "log_at_double_scale"), self.sensitivity, strict=True)
        return as_json({name: getattr(self, name) for name in names} | dict(others))


@dataclass(frozen=True, repr=False)
class Anova(Output):
    """`result["a:b"]` is one term, with `.bayes_factor`, `.log_bayes_factor` and `.evidence`."""

    formula: str
    observations: int
    reading: str | None
    scale: float
    priors: Mapping[str, float]
    """The Cauchy scale for each kind of effect in the model."""
    terms: tuple[TermEvidence, ...]
    findings: tuple[Finding, ...]

    def __getitem__(self, name: str) -> TermEvidence:
        terms = {term.name: term for term in self.terms}
        require_choice("term", name, terms)
        return terms[name]

    def to_dict(self) -> dict[str, Any]:
        return as_json(vars(self) | {"terms": [term.to_dict() for term in self.terms]})

    def columns(self) -> Mapping[str, Any]:
        return by_column([term.to_dict() for term in self.terms])

    def blocks(self) -> list[Block]:
        scales = listed(f"{scale:.3g} for {kind}" for kind, scale in self.priors.items())
        facts = [
            ("Model", self.formula),
            ("Data", "; ".join(filter(None, [counted(self.observations, "row"), self.reading]))),
            ("Priors", f"Cauchy on effects in units of sigma, with scale {scales}"),
            ("Assumes", "normal errors of equal variance, independent but for any group effects"),
        ]
        headers = ["Term", "Evidence", "Bayes factor", "At half the scale", "At twice the scale"]
        rows = [
            [term.name, term.evidence, *map(from_log, (term.log_bayes_factor, *term.sensitivity))]
            for term in self.terms
        ]
        error = max(3 * max(term.error for term in self.terms), 0.005)
        notes = [
            "Each Bayes factor says how many times better the data are predicted with the term than without it, "
            "beside all the terms that do not contain it. One between 1/3 and 3 settles little. They are accurate "
            f"to {numbers.percent(round(error, 3))}."
        ]
        return [Facts(facts), Grid(headers, rows, "Evidence for each term", notes, labels=2), *self.findings]
