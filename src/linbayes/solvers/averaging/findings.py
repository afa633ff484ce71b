"""Whether an average over models can be trusted."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from linbayes.core.findings import Finding
from linbayes.core.wording import listed, printable
from linbayes.design.design import Design
from linbayes.diagnostics.verdict import Failure
from linbayes.samplers.verdict import Verdict
from linbayes.solvers.averaging.mixture import ModelMixture
from linbayes.solvers.averaging.search import Sampled
from linbayes.solvers.averaging.tables import TermRow

MOST_MCSE = 0.01
"""Chains whose inclusion probabilities are rougher than this have not converged."""
_MOST_SD_ERROR = 0.1
_LEAST_ITERATIONS = 100


def verdict_on_models(run: Sampled, terms: Sequence[TermRow], names: Sequence[str], wide: bool) -> Verdict:
    """Judge the chains. `names` are the coefficients', and `wide` says that there are more columns than rows."""
    subject = "The chain" if run.chains == 1 else "The chains"
    ranked = sorted(terms, key=lambda term: -term.mcse)
    sd_errors = zip(names, run.sd_errors[-len(names) :], strict=True)
    rough = [Failure(term.name, "mcse", f"{term.mcse:.2g}") for term in ranked if term.mcse > MOST_MCSE]
    tails = [Failure(name, "tail", f"{error:.0%}") for name, error in sd_errors if error > _MOST_SD_ERROR]
    if run.iterations < _LEAST_ITERATIONS:
        failures = [Failure(ranked[0].name, "short", "too few iterations")]
        reason = f": under {_LEAST_ITERATIONS} iterations are too few to judge."
    elif failures := rough:
        each = listed((f"{printable(failure.parameter)} ({failure.detail})" for failure in failures), most=6)
        reason = f": the Monte Carlo error of the inclusion probability is above {MOST_MCSE} for {each}."
    elif failures := tails:
        reason = (
            f" for the SDs of {listed((printable(failure.parameter) for failure in failures), most=6)}, which rest "
            "on rare or nearly singular models. The inclusion probabilities are sound."
        )
    else:
        worst = math.ceil(1e4 * run.mcse.max()) / 1e4
        reason = f"no inclusion probability has a Monte Carlo error above {worst:.4f}"
        return Verdict((), f"{subject} converged: {reason}.")
    advice = "Set more iterations, or none, to run until the chains converge."
    if run.capped:
        few = f" Or expect few terms, as with the model prior binomial(p={min(5 / len(terms), 0.1):.1g})."
        advice = "The run reached its cap. Set more iterations." + few * wide
    return Verdict(tuple(failures), f"{subject} cannot be trusted{reason} {advice}")


def rank_findings(mixture: ModelMixture, design: Design) -> Iterator[Finding]:
    space, terms = mixture.space, design.terms
    if not space.least_pivot:
        return
    barred = []
    for term in np.flatnonzero(mixture.search.inclusion == 0):
        smallest = space.forced.copy()
        smallest[[int(term), *space.needs[term]]] = True
        if space.factor_of(smallest) is None:
            barred.append(name := terms[term].label)
            reason = (
                "one of its columns is constant, or follows from the other columns that must be in with it"
            )
            yield Finding("aliased", f"{printable(name)} is in no model: {reason}.", name)
    rest = np.array([term.label not in barred for term in terms])
    if space.factor_of(rest) is None:
        cause = "There are more columns than rows"
        if space.widths @ rest <= space.df:
            cause = "Some columns are combinations of others"
        message = f"{cause}, so some models are rank-deficient. Those have probability 0."
        yield Finding("rank_deficient", message)
