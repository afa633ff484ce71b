"""A methods paragraph that a paper could start from."""

from linbayes.analysis.statements import prior_statements
from linbayes.analysis.summary import Summary
from linbayes.core.version import __version__
from linbayes.core.wording import counted, listed
from linbayes.render.numbers import percent

_SAMPLERS = {"gibbs": "a Gibbs sampler", "metropolis": "a block random-walk Metropolis sampler"}


def methods_paragraph(summary: Summary) -> str:
    """The model, the priors, the computation and its checks."""
    result = summary.result
    request, model, tally = result.request, result.model, result.provenance.tally
    errors = "normal errors"
    if model.errors:
        df = f"{model.errors.df:g}" if model.errors.df else "estimated"
        errors = f"Student-t errors ({df} degrees of freedom)"
    sentences = [
        f"We fitted the Bayesian linear regression {request.formula}, with {errors}, to "
        f"{counted(round(model.data.observations), 'observation')}"
        + (f" for which {request.subset}" if request.subset else "")
        + (
            f", after leaving out {counted(tally.missing, 'row')} with missing values."
            if tally.missing
            else "."
        )
    ]
    if request.weights:
        sentences.append(
            f"Each row's error variance was taken as inversely proportional to {request.weights}."
        )
    priors = listed((f"{prior} for {on}" for on, prior in prior_statements(result)), most=12)
    sentences.append(f"The priors were {priors}.")
    if request.standardize:
        sentences.append("They apply to the standardized covariates; results are on the original scale.")
    if chains := result.chains:
        sampler = _SAMPLERS.get(chains.sampler, f"the {chains.sampler} sampler")
        if model.errors and chains.sampler == "metropolis":
            sampler = "an independence Metropolis sampler"
        thinned = f", keeping one draw in {chains.thin:,}" if chains.thin > 1 else ""
        sentences.append(
            f"We ran {counted(len(chains.reports), 'chain')} of {sampler} for {counted(chains.iterations, 'iteration')} "
            f"after a burn-in of {chains.burn_in:,}{thinned}, and judged convergence by rank-normalised split R-hat "
            "and effective sample size (Vehtari and others, 2021)."
        )
        if summary.verdict and not summary.verdict.converged:
            sentences.append("Those checks failed, so the results should not be relied on.")
    else:
        sentences.append(
            "The posterior was computed without simulation, by integrating the coefficients analytically and the "
            "error variance by numerical quadrature."
        )
    sentences.append(
        f"Intervals are equal-tail {percent(summary.level)} credible intervals. The software was linbayes "
        f"{__version__}, with seed {request.sampling.seed}."
    )
    return " ".join(sentences)
