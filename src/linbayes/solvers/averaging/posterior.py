"""The summary of an average over models."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.findings import Finding
from linbayes.core.progress import Progress
from linbayes.core.request import probabilities_for
from linbayes.core.wording import listed, printable
from linbayes.posterior.alias_findings import on_rows
from linbayes.posterior.estimates import Estimate, finite_or_none
from linbayes.results.summary import rows_record
from linbayes.solvers.averaging.marginals import StudentMixture, spiked_quantiles, variance_marginal
from linbayes.solvers.averaging.solver import Averaged
from linbayes.solvers.averaging.space import log_bayes_factor

MOST_MCSE = 0.01
"""Chains whose inclusion probabilities are rougher than this have not converged."""
_LEAST_ITERATIONS = 100


@dataclass(frozen=True)
class TermRow:
    """`bayes_factor` is the posterior odds of the term's being in, over the prior odds."""

    name: str
    inclusion_probability: float
    prior_probability: float
    bayes_factor: float
    mcse: float
    forced: bool


@dataclass(frozen=True)
class AveragedEstimate(Estimate):
    """A coefficient counts as 0 in the models without it. The last two fields average over the others alone."""

    inclusion_probability: float = 1.0
    mean_if_included: float = math.nan
    sd_if_included: float = math.nan


@dataclass(frozen=True)
class ModelRow:
    """The Bayes factor is against the model with no terms, and `r_squared` is that of least squares."""

    terms: list[str]
    probability: float
    log_bayes_factor: float
    r_squared: float


@dataclass(frozen=True)
class SelectionSummary:
    """`slabs` holds each coefficient's posterior given that it is in, unless no model that stands in has it."""

    result: Averaged
    level: float
    terms: tuple[TermRow, ...]
    parameters: tuple[AveragedEstimate, ...]
    models: tuple[ModelRow, ...]
    slabs: tuple[StudentMixture | None, ...]
    converged: bool | None
    verdict: str | None
    findings: tuple[Finding, ...]

    @property
    def median_model(self) -> list[str]:
        """The terms that are more likely in than out."""
        return [term.name for term in self.terms if term.inclusion_probability > 0.5]

    @property
    def mean_size(self) -> float:
        """The posterior mean of the number of terms."""
        return sum(term.inclusion_probability for term in self.terms)

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON holds it."""
        result, search = self.result, self.result.posterior.search
        return {
            "formula": result.request.formula,
            **rows_record(result.data, result.provenance),
            "g": result.posterior.space.g,
            "model_prior": str(result.candidates.model_prior),
            "sampler": "gibbs" if search.sampled else "exact",
            "seed": result.request.sampling.seed,
            **{
                key: search.sampled and getattr(search.sampled, key)
                for key in ("chains", "iterations", "burn_in")
            },
            "models_enumerated": search.count,
            "converged": self.converged,
            "verdict": self.verdict,
            "level": self.level,
            "terms": [_plain(row) for row in self.terms],
            "parameters": [row.to_dict() for row in self.parameters],
            "models": [_plain(row) for row in self.models],
            "median_model": self.median_model,
            "mean_size": self.mean_size,
            "findings": [asdict(finding) for finding in self.findings],
        }


def summarize_selection(result: Averaged, level: float, progress: Progress) -> SelectionSummary:
    """Inclusion probabilities, averaged coefficients with intervals that hold `level`, and the best models."""
    terms, (parameters, slabs) = _terms(result), _parameters(result, level, progress)
    converged, verdict = _verdict(result, terms)
    findings = [*on_rows(result.provenance.tally), *_on_rank(result)]
    if verdict and not converged:
        findings.insert(
            0, Finding("not_converged", verdict, max(terms, key=lambda t: t.mcse).name, serious=True)
        )
    return SelectionSummary(
        result, level, terms, parameters, _models(result), slabs, converged, verdict, tuple(findings)
    )


def _plain(row: TermRow | ModelRow) -> dict[str, Any]:
    return {key: finite_or_none(value) for key, value in vars(row).items()}


def _terms(result: Averaged) -> tuple[TermRow, ...]:
    search, forced = result.posterior.search, result.posterior.space.forced
    after, before = search.inclusion, search.prior_inclusion
    with np.errstate(divide="ignore", invalid="ignore"):
        # Nearer to 1 than this, what is left of a probability is rounding error.
        factors = after / np.where(after > 1 - 1e-12, 0.0, 1 - after) * (1 - before) / before
    mcse = search.sampled.mcse if search.sampled else np.full(len(after), np.nan)
    columns = after, before, np.where(forced, np.nan, factors), mcse, forced
    rows = zip(result.design.terms, *(column.tolist() for column in columns), strict=True)
    return tuple(TermRow(term.label, *values) for term, *values in rows)


def _parameters(
    result: Averaged, level: float, progress: Progress
) -> tuple[tuple[AveragedEstimate, ...], tuple[StudentMixture | None, ...]]:
    posterior, names, probabilities = result.posterior, result.design.columns, probabilities_for(level)
    weights, df = posterior.search.weights, posterior.space.df
    centres, scales, variances = posterior.components(progress)
    rows, slabs = [], []
    for j, name in enumerate(names):
        progress("Averaging", (1 + j / len(names)) / 2)
        share, mean, sd = float(posterior.inclusion[j]), float(posterior.mean[j]), float(posterior.sd[j])
        has = np.flatnonzero(scales[j] * weights)
        slab = StudentMixture.of(centres[j, has], scales[j, has], weights[has], df) if has.size else None
        quantiles, positive = spiked_quantiles(slab, share, probabilities)
        if_in = math.nan, math.nan
        if share > 1e-100:
            if_in = mean / share, math.sqrt(max(0.0, (sd**2 - mean**2 * (1 - share) / share) / share))
        row = _estimate(name, mean, sd, quantiles, positive)
        rows.append(
            replace(row, inclusion_probability=share, mean_if_included=if_in[0], sd_if_included=if_in[1])
        )
        slabs.append(slab)
    sd, quantiles = variance_marginal(variances, weights, df, probabilities)
    return (*rows, _estimate("sigma2", posterior.mean_variance, sd, quantiles, 1.0)), tuple(slabs)


def _estimate(name: str, mean: float, sd: float, quantiles: FloatArray, positive: float) -> AveragedEstimate:
    *standard, low, high = quantiles.tolist()
    return AveragedEstimate(name, mean + 0.0, sd, standard, low, high, probability_positive=positive)


def _models(result: Averaged) -> tuple[ModelRow, ...]:
    space, search = result.posterior.space, result.posterior.search
    rss = result.posterior.least_squares(search.best)[0]
    evidence = log_bayes_factor(rss, search.best @ space.widths, space.g, space.df)
    labels = np.array([term.label for term in result.design.terms], dtype=object)
    numbers = np.column_stack([search.best_probabilities, evidence, np.maximum(1 - rss, 0.0)]).tolist()
    return tuple(
        ModelRow(labels[model].tolist(), *row) for model, row in zip(search.best, numbers, strict=True)
    )


def _verdict(result: Averaged, terms: tuple[TermRow, ...]) -> tuple[bool | None, str | None]:
    run = result.posterior.search.sampled
    if run is None:
        return None, None
    subject = "The chain" if run.chains == 1 else "The chains"
    advice = "Set more iterations" + ("." if run.capped else ", or none, to run until the chains converge.")
    if run.capped and len(result.design.columns) > result.data.observations:
        advice += f" Or expect few terms, as with the model prior binomial(p={min(5 / len(terms), 0.1):.1g})."
    if run.iterations < _LEAST_ITERATIONS:
        return (
            False,
            f"{subject} cannot be trusted: under {_LEAST_ITERATIONS} iterations are too few to judge. {advice}",
        )
    if rough := sorted((term for term in terms if term.mcse > MOST_MCSE), key=lambda term: -term.mcse):
        each = listed((f"{printable(term.name)} ({term.mcse:.2g})" for term in rough), most=6)
        return False, (
            f"{subject} cannot be trusted: the Monte Carlo error of the inclusion probability is above {MOST_MCSE} "
            f"for {each}. {'The run reached its cap. ' * run.capped}{advice}"
        )
    names = result.design.columns
    errors = zip(names, run.sd_errors[-len(names) :], strict=True)
    if rough_sds := [printable(name) for name, error in errors if error > 0.1]:
        return False, (
            f"{subject} cannot be trusted for the SDs of {listed(rough_sds, most=6)}, which rest on rare or nearly "
            f"singular models. The inclusion probabilities are sound. {advice}"
        )
    worst = math.ceil(1e4 * run.mcse.max()) / 1e4
    return True, f"{subject} converged: no inclusion probability has a Monte Carlo error above {worst:.4f}."


def _on_rank(result: Averaged) -> Iterator[Finding]:
    space, terms = result.posterior.space, result.design.terms
    if not space.least_pivot:
        return
    barred = []
    for term in np.flatnonzero(result.posterior.search.inclusion == 0):
        smallest = space.forced.copy()
        smallest[[int(term), *space.needs[term]]] = True
        if space.factor_of(smallest) is None:
            barred.append(terms[term].label)
    for name in barred:
        message = (
            f"{printable(name)} is in no model: one of its columns is constant, or follows from the other columns "
            "that must be in with it."
        )
        yield Finding("aliased", message, name)
    rest = np.array([term.label not in barred for term in terms])
    if space.factor_of(rest) is None:
        cause = "There are more columns than rows"
        if space.widths @ rest <= space.df:
            cause = "Some columns are combinations of others"
        yield Finding(
            "rank_deficient", f"{cause}, so some models are rank-deficient. Those have probability 0."
        )
