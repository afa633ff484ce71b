"""All that results may ask of a posterior. The defaults work from draws, so a subclass overrides only what it knows
better."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import COEFFICIENTS, SIGMA2, Parameters, Role
from linbayes.core.quantiles import probabilities_for
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import listed
from linbayes.design.design import DesignRows
from linbayes.diagnostics.density import kernel_density
from linbayes.diagnostics.summary import summarize_chains
from linbayes.model.aliases import Alias
from linbayes.model.rowwise import Estimability
from linbayes.model.sample import Sample
from linbayes.model.smooths import Smoothness
from linbayes.posterior.assumptions import Assumptions
from linbayes.posterior.deviance import Deviance, deviance_of_rows, normal_deviance
from linbayes.posterior.estimates import (
    Estimate,
    drawn_estimates,
    estimate_grids,
    exact_estimates,
    signs_in_words,
)
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.groups import EffectByGroup
from linbayes.posterior.joint import ZeroTail, drawn_zero_tail
from linbayes.posterior.marginals import Curve, Marginals, exact_density
from linbayes.posterior.pareto import DrawnLeftOut
from linbayes.posterior.predictive import SIMULATED, DrawnPredictor, Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.run import Run
from linbayes.posterior.scoring import Scorer
from linbayes.render.blocks import Grid
from linbayes.render.plot_kinds import Plot
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.samplers.driver import chain_generators
from linbayes.samplers.verdict import Verdict

INDEPENDENT_DRAWS = 10_000

_DRAWS_AT_ONCE = 1_000_000
_LONGEST_TERM = 15
# Small data gets all the draws for leave-one-out, up to a point, and large data no fewer than the fewest.
_FEWEST_DRAWS, _MOST_DRAWS, _DENSITIES = 4000, 40_000, 4_000_000


class Posterior(ABC):
    """It never changes, holds no rows, and can be pickled."""

    title: ClassVar[str] = "Bayesian linear regression"
    estimand: str = "mean"
    """What x'beta is of the response. Models of different estimands cannot be compared."""
    residual_note: str = ""
    """For the plots of residuals, where those need explaining."""
    parameters: Parameters
    run: Run
    verdict: Verdict | None = None
    """On the chains, if any ran."""
    aliases: tuple[Alias, ...] = ()
    """The design's columns that were left out."""
    log_marginal_likelihood: float | None = None
    scaled_priors: ClassVar[Mapping[str, str]] = {
        "coefficients": "prior SD of the coefficients",
        "noise": "scale of the prior on sigma",
    }
    """The priors that `rescaled` may vary, each with what is then multiplied."""
    assumptions = Assumptions(unchecked="the checks were not run")
    revised: "Posterior | None" = None
    """The posterior under the remedy for a broken assumption, whose intervals are shown beside its own."""
    combines_own_draws: ClassVar[bool] = False
    """Whether `draws_of_combinations` says more than the draws of the coefficients do."""
    plots: ClassVar[Mapping[str, Plot]] = {}
    """Kinds of plot of its own. They come before the general ones, and replace any of the same name."""

    def __init__(self, solver: str, problem: Problem) -> None:
        self.solver, self.problem = solver, problem
        self.request, self.design, self.data = problem.request, problem.design, problem.data
        self.likelihood = problem.request.likelihood
        self.explained_data = self.data
        """The rows as the coefficients see them: less any absorbed effects."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.parameters.names()

    @property
    def withheld(self) -> dict[str, str]:
        """What it cannot give, each with the reason.

        Besides the keys here, there are "spread", "leave_one_out", "likelihood", "new_observations",
        "residuals", "error_quantiles" and "standardized".
        """
        errors = self.likelihood.in_words({})
        missing = {
            "evidence": self.log_marginal_likelihood is None
            and f"errors that are {errors}, for which the marginal likelihood is not worked out",
            "coefficients": not self.parameters.names(*COEFFICIENTS) and "the model has no coefficients",
            "variables": not self.design.covariates and "the model has no variables",
            "r_squared": (self.request.sigma_by and "the errors' variance differs from row to row")
            or (not (self.design.terms or self.design.group_terms) and "the model has no covariates"),
            "groups": self.design.structure <= {"smooths"} and "the model has no groups",
            "group_scores": "groups" not in self.design.structure and "the model has no group effects",
            "update": self.likelihood.needs_rows and f"errors that are {errors} need all the rows",
            "weights": not self.likelihood.has_weights
            and f"{self.likelihood.name} errors trust every row alike, unlike Student-t errors",
        }
        return {what: reason for what, reason in missing.items() if reason}

    def require(self, what: str, refusal: str) -> None:
        """If `what` is withheld, raise the refusal with the reason."""
        if reason := self.withheld.get(what):
            raise LinbayesError(f"{refusal}: {reason}.")

    @property
    def without_spread(self) -> Sequence[str]:
        """The parameters that have a mean and nothing more. Their draws are NaN."""
        return ()

    @property
    def allows_for(self) -> frozenset[str]:
        """The codes of the troubles that do this model no harm, so that its checks leave them out."""
        allowed = {
            "unequal_variance": self.request.robust or self.request.cluster,
            "serial_correlation": self.request.cluster,
            "dominant_row": self.likelihood.has_weights,
            "skewed_errors": not self.likelihood.has_weights,
        }
        return frozenset(code for code, applies in allowed.items() if applies)

    def with_spread(self, names: Sequence[str]) -> list[str]:
        """Those of the names that can be plotted or diagnosed. That none can is an error."""
        lacking = set(self.without_spread)
        if names and lacking.issuperset(names):
            raise LinbayesError(f"There is no interval for {listed(names)}. The summary says why.")
        return [name for name in names if name not in lacking]

    def with_assumptions(self, assumptions: Assumptions, revised: "Posterior | None" = None) -> Self:
        checked = copy.copy(self)
        checked.assumptions, checked.revised = assumptions, revised
        vars(checked).pop("findings", None)
        return checked

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What its solver needs to restore it, beyond the problem: records, JSON values and arrays."""

    # Draws

    @cached_property
    def draws(self) -> FloatArray:
        """Read-only, of shape (parameter, chain, draw)."""
        sampling = self.request.sampling
        count = sampling.iterations or INDEPENDENT_DRAWS
        generators = chain_generators(sampling.seed, sampling.chains or 1)
        draws = np.empty((len(self.names), len(generators), count))
        with single_threaded_blas(len(self.names)):
            for chain, rng in enumerate(generators):
                for start in range(0, count, _DRAWS_AT_ONCE):
                    stretch = draws[:, chain, start : start + _DRAWS_AT_ONCE]
                    stretch[:] = self.draw(stretch.shape[1], rng)
        draws.flags.writeable = False
        return draws

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """So many draws, as independent as can be had, of shape (parameter, draw)."""

    def rough_draws(self, count: int) -> FloatArray:
        """Like `draw`, but the same for any seed, and perhaps with the variances on a grid, where that is quicker."""
        return self.draw(count, np.random.default_rng(0))

    def names_for(self, column: str) -> list[str]:
        """The parameters that stand for one of the design's columns."""
        return [column]

    def draws_of(self, name: str) -> FloatArray:
        return self.draws[self.parameters.place[name]]

    @property
    def draws_for_rows(self) -> FloatArray:
        """Those of the `draws` that work on rows can use, in the same shape: group effects are kept for only some."""
        return self.draws

    def draws_of_combinations(self, weights: FloatArray) -> FloatArray:
        """Of `weights @ parameters`, with shape (combination, chain, draw)."""
        return np.tensordot(weights, self.draws, 1)

    def spaced_draws(self, count: int) -> FloatArray:
        """Of shape (parameter, draw), at even steps through all the chains. They repeat if there are too few."""
        draws = self.draws_for_rows.reshape(len(self.names), -1)
        return draws[:, np.arange(count) * draws.shape[1] // count]

    def thinned(self, most: int | None = None) -> Sample:
        """All the draws, or `most` of them, for work on rows."""
        total = self.draws_for_rows[0].size
        return self.as_sample(self.spaced_draws(min(most or total, total)))

    def as_sample(self, draws: FloatArray) -> Sample:
        """From draws of shape (parameter, draw)."""
        coefficients, others = np.zeros((draws.shape[1], len(self.data.factor.shift) - 1)), {}
        for parameter, values in zip(self.parameters, draws, strict=True):
            if parameter.column is None:
                others[parameter.name] = values
            else:
                coefficients[:, parameter.column] = values
        return Sample(coefficients, others.pop(SIGMA2.name), self.likelihood, others)

    # Marginal distributions

    def estimates(self, level: float) -> list[Estimate]:
        """A row for every parameter."""
        return self.summarize(self.names, self.draws, level)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """The best that is known of them, with shape (parameter, probability)."""
        return np.quantile(self.draws, probabilities, axis=(1, 2)).T

    def summarize(self, names: Sequence[str], values: FloatArray, level: float) -> list[Estimate]:
        """Rows for functions of the draws, which have shape (name, chain, draw)."""
        rows = drawn_estimates(names, *summarize_chains(values, probabilities_for(level), level))
        unknown: dict[str, Any] = dict.fromkeys(("rhat", "ess_bulk", "ess_tail"), math.nan)
        return [replace(row, mcse=row.naive_se, ess=float(values[0].size), **unknown) for row in rows]

    def marginals(self, weights: FloatArray, constant: float = 0.0) -> Marginals | None:
        """The exact distributions of `weights @ parameters + constant`, where they are known."""
        return None

    def reported_marginals(self, weights: FloatArray, constant: float = 0.0) -> Marginals | None:
        """The same, unless the draws are to be reported all the same."""
        return self.marginals(weights, constant)

    def marginal(self, name: str) -> Marginals | None:
        return self.marginals(self.weights_on({name: 1.0}))

    def zero_tail(self, names: Sequence[str]) -> ZeroTail:
        """How far out zero lies in the joint posterior of some coefficients."""
        return drawn_zero_tail(self.draws[self.parameters.places(names)].reshape(len(names), -1))

    def weights_on(self, weights: Mapping[str, float]) -> FloatArray:
        """One linear combination, of shape (1, parameter)."""
        return np.array([[weights.get(name, 0.0) for name in self.names]])

    def combinations(self, names: Sequence[str], weights: FloatArray, level: float) -> list[Estimate]:
        """Rows for `weights @ parameters`."""
        if exact := self.reported_marginals(weights):
            return exact_estimates(names, exact, level)
        rows = self.summarize(names, np.tensordot(weights, self.draws, 1), level)
        known = self.marginals(weights)
        return list(map(Estimate.without, rows, np.isnan(known.mean), np.isnan(known.sd))) if known else rows

    def covariance(self) -> FloatArray:
        """Of the coefficients. Only its correlations are used, so where it is infinite any multiple will do."""
        units = np.eye(len(self.names))[self.parameters.places(self.parameters.names(*COEFFICIENTS))]
        if not (exact := self.reported_marginals(units)):
            return np.atleast_2d(np.cov(units @ self.draws.reshape(len(self.names), -1)))
        # The sum of two quantities of variance 1 has variance 2 + 2 correlation.
        units /= np.where(exact.sd > 0, exact.sd, 1.0)[:, None]
        sums = [cast(Marginals, self.marginals(units + unit)).sd for unit in units]
        return (np.square(sums) / 2 - 1) * np.outer(exact.sd, exact.sd)

    def working_covariance(self) -> FloatArray:
        """The covariance by which the SDs of smooths are chosen, where they are held."""
        return self.covariance()

    def variance_parts(self, draws: FloatArray) -> dict[str, FloatArray]:
        """The variance over the rows that is due to "coefficients", "errors" and any "groups", at each draw."""
        data, values = self.explained_data, dict(zip(self.names, draws, strict=True))
        slopes = {place: each.column for place, each in enumerate(self.parameters) if each.column}
        fitted = data.factor.r[1:, list(slopes.values())] @ draws[list(slopes)]
        return {
            "coefficients": np.square(fitted).sum(axis=0) / max(data.observations - 1, 1),
            "errors": values.get(SIGMA2.name, np.ones(draws.shape[1])) * self.likelihood.variance(values),
        }

    def density(self, name: str) -> Curve:
        """The density that goes with the summary."""
        exact = self.reported_marginals(self.weights_on({name: 1.0}))
        return exact_density(exact) if exact else self.drawn_density(name)

    def drawn_density(self, name: str, effective_draws: float = math.inf) -> Curve:
        lowest = 0.0 if self.parameters.by_name[name].positive else None
        return kernel_density(self.draws_of(name).ravel(), lowest, effective_draws)

    # Rows

    def in_context(self, source: RowSource) -> RowSource:
        """Its own rows, with whatever each needs to know of the others in its `side`."""
        return source

    def placer(self, own: bool) -> Callable[[DesignRows], DesignRows] | None:
        """If a prediction depends on the rows before it: what adds that to the rows of one pass, given in order."""
        return None

    def predictor(self, level: float, median: bool = False) -> Predictor:
        """Intervals that hold `level`. Without `median`, the mean may stand in for that."""
        return DrawnPredictor.of(self.thinned(SIMULATED), level, median)

    def estimability(self) -> Estimability | None:
        """Tells the new rows whose mean the fit does not determine, if there can be any."""
        return Estimability.of(self.aliases, self.data, self.design) if self.aliases else None

    def scorer(self) -> Scorer:
        """For leave-one-out."""
        count = min(max(_FEWEST_DRAWS, _DENSITIES // self.data.rows), _MOST_DRAWS)
        return DrawnLeftOut(self.thinned(count), self.flat_loadings())

    @property
    def left_out_row_is(self) -> str:
        """What leave-one-out predicts, where groups leave that in doubt."""
        sizes = {self.design.groupings[term.grouping].size for term in self.design.group_terms}
        if sizes == {self.data.observations}:
            return "a new group, since each has one row"
        return "another row of a known group; for a new group, leave out whole ones (by)" * bool(sizes)

    def flat_loadings(self) -> FloatArray:
        """On [1 X]. The squares of a row's loads add up to its leverage among the columns with a flat prior."""
        return np.zeros((0, len(self.data.factor.shift) - 1))

    def fitted(self) -> Fitted:
        return Fitted.of(self.thinned(_FEWEST_DRAWS))

    def rough_fitted(self) -> Fitted:
        """For the checks, which need no more than the fitted values at typical values of the parameters."""
        return self.fitted()

    def deviance(self, access: RowAccess | None = None) -> Deviance | None:
        """`None` if it needs rows that are not to be had."""
        if not self.likelihood.needs_rows:
            return normal_deviance(self.thinned(_MOST_DRAWS), self.data)
        return deviance_of_rows(self.thinned(_FEWEST_DRAWS), access) if access and access.open else None

    # Groups

    def group_effects(self, level: float) -> list[EffectByGroup]:
        """Unless "groups" is withheld."""
        raise NotImplementedError

    def group_scores(self, grouping: str, access: RowAccess) -> Columns:
        """How well each whole group is predicted from the others, unless "group_scores" is withheld.

        The columns are `group` (its label), `rows`, `elpd_loo` and, where draws were reweighted, `pareto_k`.
        """
        raise NotImplementedError

    # Priors

    @abstractmethod
    def priors_in_words(self) -> list[tuple[str, str]]:
        """Pairs of what a prior is on and the prior, with the numbers that the data set filled in."""

    def prior_density(self, name: str, low: float, high: float, peak: float) -> tuple[str, Curve] | None:
        """A label, and the prior from `low` to `high` at least. An improper one is scaled to a tenth of `peak`."""
        return None

    def density_without_priors(self, name: str) -> Curve | None:
        """What the data says alone, where that is known exactly and differs."""
        return None

    @property
    def unscalable(self) -> dict[str, str]:
        """Those of `scaled_priors` that have no scale to vary, each with the reason."""
        return {part: f"the prior on its {part} is fixed" for part in self.scaled_priors}

    def default_scales(self, part: str) -> FloatArray:
        """The multiples of a prior's scale that are worth trying."""
        return np.ones(1)

    def rescaled(self, part: str, factor: float, access: RowAccess) -> "Posterior":
        """The posterior with the scale of one prior multiplied, unless that is `unscalable`."""
        raise NotImplementedError

    # Words and tables

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What a reader should know, the serious things first."""
        failure = self.verdict.finding if self.verdict else None
        broken = (finding.with_advice() for finding in self.assumptions.findings)
        found = [*filter(None, [failure]), *broken, *self.problem.provenance.findings(), *self.remarks()]
        return tuple(sorted(found, key=lambda finding: not finding.serious))

    def remarks(self) -> Iterator[Finding]:
        """The findings that are its own."""
        yield from ()

    def checks(self) -> list[str]:
        """What was looked for in making the findings."""
        return ["chains that have not converged"] * bool(self.verdict) + ["collinear columns"]

    def facts(self) -> list[tuple[str, str]]:
        """Labelled lines for the end of the summary's heading."""
        return []

    def details(self) -> dict[str, Any]:
        """More keys for the summary's JSON."""
        return {}

    def tables(self, rows: Sequence[Estimate], level: float, full: bool) -> list[Grid]:
        """The tables for some of its `estimates`, the main one first."""
        positive = [parameter.name for parameter in self.parameters if parameter.positive] + ["sigma"]
        return estimate_grids(rows, level, full, positive=positive, marked=self.confounded)

    @property
    def confounded(self) -> set[str]:
        """The coefficients that include the effect of a column that was left out."""
        return {self.design.columns[part] for alias in self.aliases for part in alias.multiples}

    @property
    def smoothness(self) -> tuple[Smoothness, ...]:
        """What it found of each smooth."""
        return self.problem.held

    @cached_property
    def folded(self) -> dict[str, list[str]]:
        """Smooths, and the terms with too many coefficients to list beside the others, each with their names."""
        terms = {term.label: [self.design.columns[c] for c in term.columns] for term in self.design.terms}
        long = {label: names for label, names in terms.items() if len(names) > _LONGEST_TERM}
        hidden = long if set(self.parameters.names(Role.SLOPE)).difference(*long.values()) else {}
        known = self.parameters.place
        found = {label: [n for n in names if n in known] for label, names in hidden.items()}
        for label in (smooth.term for smooth in self.design.smooths):
            found[label] = [n for column in terms[label] for n in self.names_for(column) if n in known]
        return found

    def unfolded(self, names: Sequence[str]) -> list[str]:
        """Those of the names that are not folded away."""
        hidden = set[str]().union(*self.folded.values())
        return [name for name in names if name not in hidden]

    def gist(self, rows: Sequence[Estimate], level: float) -> list[str]:
        """What those rows say, in a few plain sentences.

        A term within an interaction is left out: its sign holds only where the other variable is 0.
        """
        terms, columns = self.design.terms, self.design.columns
        crossed = [term.variables for term in terms if len(term.variables) > 1]
        within = {
            columns[c]
            for term in terms
            if any(term.variables < each for each in crossed)
            for c in term.columns
        }
        slopes = set(self.parameters.names(Role.SLOPE)) - within
        return signs_in_words([row for row in rows if row.name in slopes], level)

    def model_in_words(self) -> str:
        """The start of a paper's methods, which " the rows" completes."""
        formula, errors = self.request.formula, self.likelihood.in_words({})
        return f"We fitted the Bayesian linear regression {formula}, whose errors are {errors}, to"

    def most_telling(self, names: Sequence[str]) -> list[str]:
        """Coefficients in the order in which a plot should take them, if it has no room for all."""
        return list(names)
