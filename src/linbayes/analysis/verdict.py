"""The verdict on a fit's chains, with the checks and the causes that only its model can supply."""

import numpy as np

from linbayes.core.request import QUANTILES
from linbayes.core.wording import figure, listed, printable
from linbayes.diagnostics.verdict import ExactQuantiles
from linbayes.engine.result import Result
from linbayes.samplers.verdict import Verdict, likely_cause, verdict_on_chains, verdict_on_draws
from linbayes.solvers.normal.exact import ExactPosterior

__all__ = ["Verdict", "verdict_on", "verdict_on_draws"]

# Tuning from an identity proposal copes with posterior SDs that differ by less than this.
_AWKWARD_SCALE_RATIO = 300


def verdict_on(result: Result) -> Verdict | None:
    """Judge the chains, against the exact posterior too where there is one. `None` if no chain ran."""
    chains, exact, request = result.chains, result.exact, result.request
    if chains is None:
        return None
    cause = likely_cause(chains, bool(request.sampling.start))
    if exact is None:
        return verdict_on_chains(chains, cause=cause)
    modes = [mode.parameters[chains.names.index("sigma2")] for mode in chains.reports[0].modes]
    if exact.rule and len(modes := modes or list(np.exp(exact.rule.modes()))) > 1:
        cause = (
            f"The posterior has separate modes, near sigma2 = {listed(map(figure, modes))}, and a "
            "chain seldom crosses between them: the prior and the data conflict. Use the exact sampler, and "
            "check the prior."
        )
    elif request.sampling.proposal == "identity" and (scales := _awkward_scales(exact)):
        other = "" if request.standardize else ", or standardize the covariates"
        cause = (
            f"The likely cause is {scales}, which one step size cannot suit. Use the hessian proposal{other}."
        )
    else:
        cause += " The exact sampler needs no chain."
    return verdict_on_chains(chains, ExactQuantiles(np.array(QUANTILES), exact.quantiles), cause)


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
