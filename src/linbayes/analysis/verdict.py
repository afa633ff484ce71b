"""Whether a run of chains can be trusted, in plain words: what failed, the likely cause, and what to do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.analysis.modes import missed_modes, modes_as_cause
from linbayes.core.arrays import FloatArray
from linbayes.core.findings import Finding
from linbayes.core.request import QUANTILES
from linbayes.core.wording import figure, listed, printable
from linbayes.diagnostics.mixing import Mixing
from linbayes.diagnostics.verdict import ExactQuantiles, Failure, judge, least_ess
from linbayes.engine.result import Result
from linbayes.model.exact import ExactPosterior
from linbayes.samplers.driver import GOAL_ESS, GOAL_RHAT
from linbayes.samplers.protocol import Chains

# Tuning from an identity proposal copes with posterior SDs that differ by less than this.
_AWKWARD_SCALE_RATIO = 300
_GENERAL_CAUSES = {
    "short": "Run the sampler for longer.",
    "stuck": "Either the sampler rejects every move, or that is a constant: leave it out with show.",
    "rhat": "Chains, or the halves of one, disagree: discard more burn-in, run for longer, and look for several modes.",
    "ess": "The draws are strongly autocorrelated, or too few: run for longer, or standardize the covariates.",
}


@dataclass(frozen=True)
class Verdict:
    """The run has converged if nothing failed."""

    failures: tuple[Failure, ...]
    message: str

    @property
    def converged(self) -> bool:
        return not self.failures

    @property
    def finding(self) -> Finding | None:
        """The warning of a run that failed."""
        failures = self.failures
        return (
            Finding("not_converged", self.message, failures[0].parameter, serious=True) if failures else None
        )


def verdict_on(result: Result) -> Verdict | None:
    """Judge the chains, against the exact posterior too where there is one. `None` if no chain ran."""
    chains, exact = result.chains, result.exact
    if chains is None:
        return None
    mixing = chains.statistics[1]
    known = ExactQuantiles(np.array(QUANTILES), exact.quantiles) if exact else None
    failures = (*missed_modes(chains), *judge(chains.names, chains.draws, mixing, known))
    if failures:
        return _verdict(failures, mixing, len(chains.reports), _cause(result, chains))
    remarks = ["The draws agree with the exact posterior."] if exact else []
    if chains.capped:
        remarks.append(
            f"The run stopped at its cap, short of the goal of ESS {GOAL_ESS:,} and R-hat {GOAL_RHAT}: "
            "set the iterations for more digits."
        )
    return _verdict((), mixing, len(chains.reports), *remarks)


def verdict_on_draws(names: Sequence[str], draws: FloatArray, mixing: Mixing) -> Verdict:
    """Judge chains whose model is not known."""
    failures = tuple(judge(names, draws, mixing))
    kinds = {failure.kind for failure in failures}
    remarks = [_GENERAL_CAUSES[kind] for kind in _GENERAL_CAUSES if kind in kinds]
    return _verdict(failures, mixing, draws.shape[1], *remarks[:1])


def _verdict(failures: tuple[Failure, ...], mixing: Mixing, chains: int, *remarks: str) -> Verdict:
    subject = "The chain" if chains == 1 else "The chains"
    if failures:
        outcome = f"cannot be trusted. {_failures_in_words(failures)}"
    else:
        ess, rhat = int(least_ess(mixing).min()), mixing.rhat.max()
        outcome = f"converged: every ESS is {ess:,} or more, and no R-hat is above {rhat:.3f}."
    return Verdict(failures, " ".join([subject, outcome, *remarks]))


def _failures_in_words(failures: Sequence[Failure]) -> str:
    """For example "The checks fail for Age (ESS 12, R-hat 1.31) and sigma2 (ESS 80)."."""
    details: dict[str, list[str]] = {}
    for failure in failures:
        details.setdefault(failure.parameter, []).append(failure.detail)
    each = (f"{printable(name)} ({', '.join(found[:2])})" for name, found in details.items())
    return f"The checks fail for {listed(each, most=10)}."


def _cause(result: Result, chains: Chains) -> str:
    exact, sampling = result.exact, result.request.sampling
    if cause := modes_as_cause(chains):
        return cause
    if exact and exact.rule and len(modes := exact.rule.modes()) > 1:
        return (
            f"The posterior has separate modes, near sigma2 = {listed(map(figure, np.exp(modes)))}, and a "
            "chain seldom crosses between them: the prior and the data conflict. Use the exact sampler, and "
            "check the prior."
        )
    if exact and sampling.proposal == "identity" and (scales := _awkward_scales(exact)):
        other = "" if result.request.standardize else ", or standardize the covariates"
        return (
            f"The likely cause is {scales}, which one step size cannot suit. Use the hessian proposal{other}."
        )
    if chains.capped:
        advice = "The run reached its cap: set more iterations, with thinning"
    elif sampling.start:
        advice = (
            "The run may be too short to leave its starting values: lengthen the burn-in and the iterations"
        )
    else:
        advice = "The run is likely too short: set more iterations, or none, to run until the chains converge"
    return f"{advice}{'. The exact sampler needs no chain' if exact else ''}."


def _awkward_scales(posterior: ExactPosterior) -> str | None:
    rotation, names = posterior.rotation, posterior.model.names
    if posterior.variance is None or not names:
        return None
    sd = np.sqrt(rotation.basis**2 @ rotation.conditional(np.exp([posterior.variance.log_mode]))[1][0])
    if sd.max() < _AWKWARD_SCALE_RATIO * sd.min():
        return None
    return (
        f"the very different scales of the coefficients (the SD of {printable(names[sd.argmax()])} is "
        f"{figure(sd.max() / sd.min(), 2)} times that of {printable(names[sd.argmin()])})"
    )
