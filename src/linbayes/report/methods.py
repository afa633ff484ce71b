"""A methods paragraph that a paper could start from."""

from linbayes.core.version import __version__
from linbayes.core.wording import counted, listed
from linbayes.posterior.assumptions import TROUBLES
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers


def methods_paragraph(posterior: Posterior, level: float) -> str:
    """The model, the priors, the computation and its checks."""
    request, rows = posterior.request, counted(round(posterior.data.observations), "observation")
    if request.subset:
        rows += f" for which {request.subset}"
    if missing := posterior.problem.provenance.row_counts.missing:
        rows += f", after leaving out {counted(missing, 'row')} with missing values"
    sentences = [f"{posterior.model_in_words()} {rows}."]
    if request.weights:
        sentences.append(
            f"Each row's error variance was taken as inversely proportional to {request.weights}."
        )
    priors = listed((f"{prior} for {on}" for on, prior in posterior.priors_in_words()), most=12)
    sentences.append(f"The priors were {priors}.")
    if request.standardize:
        sentences.append("They apply to the standardized covariates; results are on the original scale.")
    sentences.append(posterior.run.methods)
    if posterior.verdict and not posterior.verdict.converged:
        sentences.append("Those checks failed, so the results should not be relied on.")
    sentences.append(posterior.assumptions.in_words())
    if found := [TROUBLES[finding.code] for finding in posterior.assumptions.findings]:
        sentences.append(f"The data showed {listed(found)}, which the model does not allow for.")
    sentences.append(f"Intervals are equal-tail {numbers.percent(level)} credible intervals.")
    return " ".join(
        [*sentences, f"The software was linbayes {__version__}, with seed {request.sampling.seed}."]
    )
