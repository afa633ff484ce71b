"""An average over models, as results see it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2, Parameters, Role
from linbayes.core.progress import Progress
from linbayes.core.quantiles import probabilities_for
from linbayes.core.records import as_json
from linbayes.core.wording import counted, listed
from linbayes.posterior.estimates import Estimate
from linbayes.posterior.g_prior import g_prior_findings
from linbayes.posterior.predictive import SIMULATED, DrawnPredictor, Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.run import Run
from linbayes.render.blocks import Grid
from linbayes.render.plot_kinds import Plot
from linbayes.solvers.averaging import tables
from linbayes.solvers.averaging.findings import rank_findings, verdict_on_models
from linbayes.solvers.averaging.marginals import StudentMixture, spiked_quantiles, variance_marginal
from linbayes.solvers.averaging.mixture import ModelMixture
from linbayes.solvers.averaging.search import Search
from linbayes.solvers.averaging.tables import MOST_TERMS, AveragedEstimate

_DRAWS, _LEAST_DRAWS, _DRAWN_VALUES = 20_000, 1000, 10_000_000
_MOST_NAMED = 20


def _plot(title: str, function: str, of: Any = "models") -> Plot:
    return Plot(title, f"linbayes.solvers.averaging.plots:{function}", of=of)


class AveragedPosterior(Posterior):
    title = "Bayesian model averaging"
    plots: ClassVar = {
        "inclusion": _plot("Inclusion probabilities", "inclusion"),
        "models": _plot("The most probable models", "models"),
        "sizes": _plot("The number of terms", "sizes"),
        "density": _plot("Averaged posterior densities", "density", "parameters"),
        "predictions": Plot("Averaged predictions", "linbayes.plots.predictions:predictions", of="rows"),
    }

    def __init__(self, solver: str, problem: Problem, mixture: ModelMixture, progress: Progress) -> None:
        super().__init__(solver, problem)
        design, search, df = self.design, mixture.search, mixture.space.df
        self.mixture = mixture
        self.terms, self.models = tables.term_rows(mixture, design), tables.model_rows(mixture, design)
        columns = np.arange(len(design.columns)) + (not design.has_intercept)
        self.parameters = Parameters.of(design.columns, columns)
        self.ranked = sorted(self.terms, key=lambda term: -term.inclusion_probability)
        self.run = _run(search, self.request.sampling.seed)
        if search.sampled:
            wide = len(design.columns) > self.data.observations
            self.verdict = verdict_on_models(search.sampled, self.terms, design.columns, wide)

        centres, scales, self._variances = mixture.components(progress)
        self.slabs: dict[str, StudentMixture] = {}
        """Each coefficient's posterior given that it is in, unless no model that stands in has it."""
        for name, centre, scale in zip(design.columns, centres, scales, strict=True):
            if (has := np.flatnonzero(scale * search.weights)).size:
                self.slabs[name] = StudentMixture.of(centre[has], scale[has], search.weights[has], df)
        self._estimates: dict[float, list[Estimate]] = {}

    @property
    def withheld(self) -> dict[str, str]:
        return super().withheld | {
            "evidence": "an average over models under improper priors, whose constants would decide them",
            "trace": "its draws are made afresh from the models, and are not a chain",
            "prior_density": "the prior of a coefficient differs from model to model",
        }

    def state(self) -> dict[str, Any]:
        return {"search": self.mixture.search}

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        values = count * len(self.names)
        limits.require_within(values, limits.STORED_VALUES, "Draws times parameters", "Ask for fewer.")
        return self.mixture.draw(count, rng)

    @cached_property
    def draws(self) -> FloatArray:
        """Enough draws to place an interval to 0.02 SD. For enumerated models, `iterations` sets their number."""
        sampling, count = self.request.sampling, min(_DRAWS, _DRAWN_VALUES // len(self.names))
        if sampling.iterations and not self.mixture.search.sampled:
            count = max(sampling.iterations, _LEAST_DRAWS)
        draws = self.draw(count, np.random.default_rng([sampling.seed, 2]))[:, None]
        draws.flags.writeable = False
        return draws

    def estimates(self, level: float) -> list[Estimate]:
        if level in self._estimates:
            return self._estimates[level]
        mixture, probabilities, rows = self.mixture, probabilities_for(level), list[Estimate]()
        moments = np.column_stack([mixture.inclusion, mixture.mean, mixture.sd]).tolist()
        for name, (share, mean, sd) in zip(self.design.columns, moments, strict=True):
            row = _estimate(name, mean, sd, *spiked_quantiles(self.slabs.get(name), share, probabilities))
            if share > 1e-100:
                spread = math.sqrt(max(0.0, (sd**2 - mean**2 * (1 - share) / share) / share))
                row = replace(row, mean_if_included=mean / share, sd_if_included=spread)
            rows.append(replace(row, inclusion_probability=share))
        noise = variance_marginal(self._variances, mixture.search.weights, mixture.space.df, probabilities)
        rows.append(_estimate(SIGMA2.name, mixture.mean_variance, *noise, 1.0))
        return self._estimates.setdefault(level, rows)

    def predictor(self, level: float, median: bool = False) -> Predictor:
        """Means come from the averaged coefficients themselves, and only the intervals from draws."""
        mean = self.as_sample(np.append(self.mixture.mean, self.mixture.mean_variance)[:, None])
        predictor = DrawnPredictor.of(self.thinned(SIMULATED), level, median)
        return replace(predictor, centre=mean.coefficients[0])

    def priors_in_words(self) -> list[tuple[str, str]]:
        space = self.mixture.space
        allowed = ", over those in which every interaction has its main effects" * any(space.needs)
        return [
            ("slopes", f"g(g={space.g:.12g})"),
            *((name, "flat") for name in self.parameters.names(Role.INTERCEPT)),
            (SIGMA2.name, "jeffreys"),
            ("models", f"{self.request.model_prior}{allowed}"),
        ]

    def remarks(self) -> Iterator[Finding]:
        yield from rank_findings(self.mixture, self.design)
        explained = self.models[0].r_squared
        yield from g_prior_findings(self.design, explained / (1 + self.mixture.space.g * (1 - explained)))

    @property
    def median_model(self) -> list[str]:
        """The terms that are more likely in than out."""
        return [term.name for term in self.terms if term.inclusion_probability > 0.5]

    @property
    def mean_size(self) -> float:
        """The posterior mean of the number of terms."""
        return sum(term.inclusion_probability for term in self.terms)

    @property
    def _forced(self) -> str:
        return listed((term.name for term in self.terms if term.forced), most=_MOST_NAMED)

    def facts(self) -> list[tuple[str, str]]:
        likely = listed(self.median_model, most=_MOST_NAMED) or "none"
        size = f"{self.mean_size:.1f} of {counted(len(self.terms), 'term')} on average"
        return [("Forced", self._forced)] * bool(self._forced) + [
            ("Size", f"{size}; more likely in than out: {likely}")
        ]

    def details(self) -> dict[str, Any]:
        return {
            "g": self.mixture.space.g,
            "model_prior": str(self.request.model_prior),
            "models_enumerated": self.mixture.search.count,
            **{key: as_json(getattr(self, key)) for key in ("terms", "models", "median_model", "mean_size")},
        }

    def tables(self, rows: Sequence[Estimate], level: float, full: bool) -> list[Grid]:
        """Without `full`, long tables are cut."""
        shown, sampled = self.ranked if full else self.ranked[:MOST_TERMS], bool(self.verdict)
        cut = [f"The {len(shown)} most probable of {len(self.terms):,} terms. Ask for full to see all."]
        cut *= len(shown) < len(self.terms)
        hidden = {term.name for term in self.ranked[len(shown) :]} if len(rows) >= len(self.names) else set()
        design = self.design
        left_out = {design.columns[c] for term in design.terms if term.label in hidden for c in term.columns}
        kept = [row for row in rows if isinstance(row, AveragedEstimate) and row.name not in left_out]
        ranked = [term.name for term in self.ranked]
        best = tables.model_grids(self.models[: self.request.models], ranked, sampled)
        return [tables.term_grid(shown, sampled, cut), tables.coefficient_grid(kept, level, cut), *best]

    def gist(self, rows: Sequence[Estimate], level: float) -> list[str]:
        return tables.inclusion_in_words(self.ranked)

    def model_in_words(self) -> str:
        rules = [f"that include {self._forced}"] * bool(self._forced)
        rules += ["that are of full rank"] * bool(self.mixture.space.least_pivot)
        return (
            f"We averaged over the linear regressions, with normal errors, "
            f"{listed([*rules, 'that can be made'])} from the {counted(len(self.terms), 'term')} of "
            f"{self.request.formula}, each fitted to"
        )

    def most_telling(self, names: Sequence[str]) -> list[str]:
        shares = dict(zip(self.design.columns, self.mixture.inclusion, strict=True))
        return sorted(names, key=lambda name: -shares[name])


def _estimate(name: str, mean: float, sd: float, quantiles: FloatArray, positive: float) -> AveragedEstimate:
    *standard, low, high = quantiles.tolist()
    return AveragedEstimate(name, mean + 0.0, sd, standard, low, high, probability_positive=positive)


def _run(search: Search, seed: int) -> Run:
    if not (run := search.sampled):
        line = f"exact, over {counted(search.count or 0, 'model')}; seed {seed} for any draws"
        return Run("exact", [line], f"We enumerated all the models, {search.count:,} in number.")
    chains, burn_in = counted(run.chains, "chain"), f"after a burn-in of {run.burn_in:,}"
    line = f"gibbs, {chains} of {counted(run.iterations, 'iteration')} over all the terms, {burn_in}; seed {seed}"
    methods = (
        f"We sampled the models with {chains} of a Gibbs sampler for {counted(run.iterations, 'pass', 'passes')} "
        f"over the terms {burn_in}, and judged convergence by the batch-means standard errors of the inclusion "
        "probabilities."
    )
    return Run("gibbs", [line], methods, run.chains, run.iterations, run.burn_in)
