"""All the diagnostics of some chains, whether a fit's or another program's."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from linbayes.analysis.verdict import Verdict, verdict_on_draws
from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.findings import Finding
from linbayes.core.request import checked_level, probabilities_for, whole_number
from linbayes.diagnostics.autocorrelation import autocorrelations
from linbayes.diagnostics.classic import Classic, classic_diagnostics
from linbayes.diagnostics.summary import summarize_chains
from linbayes.engine.result import Result
from linbayes.posterior.deviance import Deviance
from linbayes.posterior.estimates import Estimate, drawn_estimates, finite_or_none
from linbayes.samplers.protocol import ChainReport

DEFAULT_LAGS = (1, 5, 10, 50)


@dataclass(frozen=True)
class Diagnosis:
    """Arrays lead with the parameter. Lags and lengths count kept draws. The last three are a fit's alone."""

    title: str
    draws: int
    level: float
    estimates: Sequence[Estimate]
    lags: tuple[int, ...]
    autocorrelations: FloatArray
    classic: Classic
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    result: Result | None = None
    deviance: Deviance | None = None
    reports: tuple[ChainReport, ...] = ()

    @property
    def chains(self) -> int:
        return self.classic.geweke_z.shape[1]

    def to_dict(self) -> dict[str, Any]:
        """The diagnosis as JSON holds it."""
        deviance = self.deviance
        return {
            "source": self.title,
            "chains": self.chains,
            "draws": self.draws,
            "level": self.level,
            "converged": self.verdict.converged,
            "verdict": self.verdict.message,
            "failures": [asdict(failure) for failure in self.verdict.failures],
            "parameters": [row.to_dict() | self._tests(place) for place, row in enumerate(self.estimates)],
            **{key: deviance and finite_or_none(getattr(deviance, key)) for key in ("dic", "p_dic")},
            "acceptance": [dict(report.acceptance) for report in self.reports],
            "tuning": [[asdict(loop) for loop in report.tuning] for report in self.reports],
            "findings": [asdict(finding) for finding in self.findings],
        }

    def _tests(self, place: int) -> dict[str, Any]:
        def listed(values: FloatArray) -> list[float | None]:
            return [finite_or_none(value) for value in values[place].tolist()]

        by_chain = vars(self.classic) | {"dependence": self.classic.dependence}
        lags = dict(zip(map(str, self.lags), listed(self.autocorrelations), strict=True))
        return {"autocorrelation": lags} | {key: listed(values) for key, values in by_chain.items()}


def diagnose_draws(
    title: str, names: Sequence[str], draws: FloatArray, lags: Sequence[int], level: float
) -> Diagnosis:
    """Of draws of shape (parameter, chain, draw)."""
    level, lags = (
        checked_level(level),
        tuple(sorted({whole_number("A lag", lag, 0) for lag in lags or DEFAULT_LAGS})),
    )
    limits.require_within(len(lags), limits.LAGS, "The number of lags")
    marginals, mixing = summarize_chains(draws, probabilities_for(level), level)
    verdict = verdict_on_draws(names, draws, mixing)
    estimates = drawn_estimates(names, marginals, mixing)
    curves, classic = autocorrelations(draws, lags), classic_diagnostics(draws)
    return Diagnosis(title, draws.shape[2], level, estimates, lags, curves, classic, verdict)


def diagnose_fit(
    result: Result,
    verdict: Verdict | None,
    deviance: Deviance | None,
    names: Sequence[str],
    lags: Sequence[int],
    level: float,
) -> Diagnosis:
    """Of the named parameters. The verdict is the fit's own, which covers all of them."""
    draws = result.draws if len(names) == len(result.names) else result.draws[np.isin(result.names, names)]
    return replace(
        diagnose_draws(result.request.formula, names, draws, lags, level),
        verdict=verdict
        or Verdict((), "The draws are independent and exact, so there is no chain to converge."),
        result=result,
        deviance=deviance,
        reports=result.chains.reports if result.chains else (),
    )
