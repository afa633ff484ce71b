"""Whether a run of chains can be trusted, in plain words: what failed, the likely cause, and what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from linbayes.core.arrays import FloatArray
from linbayes.core.findings import Finding
from linbayes.core.wording import listed, printable
from linbayes.diagnostics.mixing import Mixing
from linbayes.diagnostics.verdict import ExactQuantiles, Failure, judge, least_ess
from linbayes.samplers.driver import GOAL_ESS, GOAL_RHAT
from linbayes.samplers.modes import missed_modes, modes_as_cause
from linbayes.samplers.protocol import Chains

_MOST_SD_ERROR = 0.05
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
        if self.converged:
            return None
        return Finding("not_converged", self.message, self.failures[0].parameter, serious=True)


def verdict_on_chains(
    chains: Chains, exact: ExactQuantiles | None = None, cause: str | None = None
) -> Verdict:
    """Judge the run of any sampler by its draws and its reports, and against `exact` quantiles if they are known.

    `cause` explains a failure, where the caller knows more of the model than the chains do.
    """
    mixing, count = chains.statistics[1], len(chains.reports)
    unseen = (*missed_modes(chains), *_missed_tails(chains))
    if failures := (*unseen, *judge(chains.names, chains.draws, mixing, exact)):
        return _verdict(failures, mixing, count, cause or likely_cause(chains))
    remarks = ["The draws agree with the exact posterior."] if exact else []
    if chains.capped:
        remarks.append(
            f"The run stopped at its cap, short of the goal of ESS {GOAL_ESS:,} and R-hat {GOAL_RHAT}: "
            "set the iterations for more digits."
        )
    return _verdict((), mixing, count, *remarks)


def likely_cause(chains: Chains, given_start: bool = False) -> str:
    """Why the run would have failed, and what to do. `given_start` says that the user chose starting values."""
    if cause := modes_as_cause(chains):
        return cause
    if any(_missed_tails(chains)) and not any(judge(chains.names, chains.draws, chains.statistics[1])):
        return (
            "A far region of tiny probability holds much of the variance, as with nearly collinear columns. The "
            "medians and intervals do not depend on it. Centre the covariates before taking powers, or replace near "
            "twins by their mean and difference."
        )
    if chains.capped:
        return "The run reached its cap: set more iterations, with thinning."
    if given_start:
        return (
            "The run may be too short to leave its starting values: lengthen the burn-in and the iterations."
        )
    return "The run is likely too short: set more iterations, or none, to run until the chains converge."


def verdict_on_draws(names: Sequence[str], draws: FloatArray, mixing: Mixing) -> Verdict:
    """Judge chains whose model is not known."""
    failures = tuple(judge(names, draws, mixing))
    kinds = {failure.kind for failure in failures}
    remarks = [_GENERAL_CAUSES[kind] for kind in _GENERAL_CAUSES if kind in kinds]
    return _verdict(failures, mixing, draws.shape[1], *remarks[:1])


def _missed_tails(chains: Chains) -> Iterator[Failure]:
    for name, error in zip(chains.names, chains.sd_errors, strict=False):
        if error > _MOST_SD_ERROR:
            yield Failure(name, "tail", f"its SD is off by about {error:.0%}")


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
