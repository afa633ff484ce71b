"""A methods paragraph that a paper could start from."""

from linbayes.analysis.statements import prior_statements
from linbayes.core.request import Request
from linbayes.core.version import __version__
from linbayes.core.wording import counted, listed
from linbayes.engine.result import Provenance
from linbayes.model.data import DataSummary
from linbayes.render.numbers import percent
from linbayes.results.summary import Summary

_SAMPLERS = {"gibbs": "a Gibbs sampler", "metropolis": "a block random-walk Metropolis sampler"}


def methods_paragraph(summary: Summary) -> str:
    """The model, the priors, the computation and its checks."""
    result = summary.result
    request, model = result.request, result.model
    errors = "normal errors"
    if model.errors:
        df = f"{model.errors.df:g}" if model.errors.df else "estimated"
        errors = f"Student-t errors ({df} degrees of freedom)"
    sentences = [
        f"We fitted the Bayesian linear regression {request.formula}, with {errors}, to "
        + rows_in_a_paper(request, model.data, result.provenance)
    ]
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
            f"We ran {counted(len(chains.reports), 'chain')} of {sampler} for "
            f"{counted(chains.iterations, 'iteration')} after a burn-in of {chains.burn_in:,}{thinned}, and judged "
            "convergence by rank-normalised split R-hat and effective sample size (Vehtari and others, 2021)."
        )
        if summary.verdict and not summary.verdict.converged:
            sentences.append("Those checks failed, so the results should not be relied on.")
    else:
        sentences.append(
            "The posterior was computed without simulation, by integrating the coefficients analytically and the "
            "error variance by numerical quadrature."
        )
    return " ".join([*sentences, closing_sentences(request, summary.level)])


def rows_in_a_paper(request: Request, data: DataSummary, provenance: Provenance) -> str:
    """The end of a sentence that says what was fitted, and another on any weights."""
    text = counted(round(data.observations), "observation")
    if request.subset:
        text += f" for which {request.subset}"
    if missing := provenance.tally.missing:
        text += f", after leaving out {counted(missing, 'row')} with missing values"
    if request.weights:
        text += f". Each row's error variance was taken as inversely proportional to {request.weights}"
    return f"{text}."


def closing_sentences(request: Request, level: float) -> str:
    """The kind of interval, and the software."""
    return (
        f"Intervals are equal-tail {percent(level)} credible intervals. The software was linbayes "
        f"{__version__}, with seed {request.sampling.seed}."
    )
