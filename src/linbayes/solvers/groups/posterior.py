"""What the exact and the sampled posterior of a multilevel model have in common."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from linbayes.core import priors
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.columns import Columns
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2, Parameter, Parameters
from linbayes.core.quantiles import QUANTILES
from linbayes.core.records import as_json
from linbayes.core.wording import counted, listed, quoted
from linbayes.model.model import Model
from linbayes.model.rowwise import runs
from linbayes.model.sample import Sample
from linbayes.posterior.estimates import QUANTILE_KEYS, Estimate
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.groups import EffectByGroup
from linbayes.posterior.marginals import CURVE_POINTS, Curve
from linbayes.posterior.problem import Problem
from linbayes.posterior.single_model import ModelPosterior, sd_prior_density
from linbayes.render import numbers
from linbayes.render.blocks import Grid
from linbayes.rows.access import RowAccess
from linbayes.solvers.groups.effects import Effects
from linbayes.solvers.groups.model import GroupModel, group_model
from linbayes.solvers.groups.rows import GroupFitted, GroupSample, Mixture

# Of the posterior's effective size, when it is reweighted to the vague priors.
_SHARE_FOR_NO_INFLUENCE = 0.9
# The priors are checked against the default ones, made so many times as wide.
_VAGUE = 10.0
# Work on every group takes as many draws as give about so many values, within these limits.
_VALUES, _FEWEST_DRAWS, _MOST_DRAWS = 20_000_000, 200, 4000
_FAR_IN_SDS = 8


class GroupPosterior(ModelPosterior):
    title = "Bayesian multilevel regression"
    scaled_priors: ClassVar = {
        "coefficients": ModelPosterior.scaled_priors["coefficients"],
        "groups": "scale of the priors on the group SDs",
        "correlations": "width of the prior on correlations (which divides eta by its square)",
        "noise": ModelPosterior.scaled_priors["noise"],
    }
    groups: GroupModel
    """A subclass sets it before anything else."""

    def __init__(self, solver: str, problem: Problem, model: Model) -> None:
        super().__init__(solver, problem, model)
        self.parameters = Parameters(p for p in self.parameters if p != SIGMA2 or not model.noise.known)

    def hyperparameters(self) -> tuple[Parameter, ...]:
        return self.groups.hyperparameters

    @property
    def withheld(self) -> dict[str, str]:
        withheld = super().withheld
        if self.likelihood.needs_rows:
            withheld["group_scores"] = "their effects can be integrated out only under normal errors"
        elif not self.groups.nesting:
            withheld["update"] = "crossed groups need all the rows"
        return withheld

    # Effects and rows

    @abstractmethod
    def mixture(self, most: int) -> Mixture:
        """Over at most so many draws, if it is over draws."""

    def effects_with(self, draws: FloatArray) -> tuple[Effects, IntArray | None]:
        """The effects, and which of their draws go with these of the parameters."""
        from linbayes.solvers.groups.chains.run import effects_given

        count = draws.shape[1]
        return effects_given(self.groups, draws, None, count, self.request.sampling.seed), np.arange(count)

    def as_sample(self, draws: FloatArray) -> GroupSample:
        effects, chosen = self.effects_with(draws)
        return GroupSample(
            **vars(self.without_effects(draws)), terms=self.groups.terms, effects=effects, chosen=chosen
        )

    def without_effects(self, draws: FloatArray) -> Sample:
        count, width = len(self.model.names), len(self.data.factor.shift) - 1
        others = dict(zip(self.names[count:], draws[count:], strict=True))
        coefficients = np.zeros((draws.shape[1], width))
        coefficients[:, self.model.matrix_columns] = draws[:count].T
        variance = others.pop(SIGMA2.name, np.full(draws.shape[1], self.model.noise.known or 0.0))
        return Sample(coefficients, variance, self.likelihood, others)

    def group_effects(self, level: float) -> list[EffectByGroup]:
        mixture, found = self.mixture(draws_for(sum(term.size for term in self.groups.terms))), []
        tails, width = np.array([1 - level, 1 + level]) / 2, len(self.data.factor.shift) - 1
        note = "Each is the group's difference from what the coefficients give, shrunk towards 0."
        for term in self.groups.terms:
            labels, rows = self.design.groupings[term.grouping].labels(), self._rows(term.grouping)
            for column, unit in zip(term.columns, np.eye(len(term.columns)), strict=True):
                table = np.empty((4, term.size))
                for run in runs(term.size, mixture.values_per_row):
                    codes = np.arange(*run.indices(term.size))
                    loads = {term.key: (codes, np.tile(unit, (len(codes), 1)))}
                    means, variances = mixture.known(np.zeros((len(codes), width)), loads)
                    table[0, run] = mean = means @ mixture.weights
                    table[1, run] = np.sqrt((variances + (means - mean[:, None]) ** 2) @ mixture.weights)
                    table[2:, run] = mixture.quantiles(means, variances, tails).T
                order = self.moment_orders().get(f"sd({column} | {term.grouping})", math.inf)
                table[:2][np.array([1, 2]) >= order] = np.nan
                mean, sd, low, high = table
                found.append(EffectByGroup(term.grouping, column, labels, rows, mean, sd, low, high, note))
        return found

    def group_scores(self, grouping: str, access: RowAccess) -> Columns:
        labels = np.array(self.design.groupings[grouping].labels(), dtype=object)
        return {"group": labels, "rows": self._rows(grouping).astype(int), **self.left_out(grouping, access)}

    def left_out(self, grouping: str, access: RowAccess) -> Columns:
        """Each whole group's `elpd_loo`, and any `pareto_k`."""
        from linbayes.solvers.groups.whole_groups import drawn_scores, levels_within

        levels = levels_within(self.groups, grouping)
        sample = self.thinned(draws_for(len(self._rows(levels[0]))))
        elpd, k = drawn_scores(self.groups, levels, sample, access)  # type: ignore[arg-type]
        return {"elpd_loo": elpd, "pareto_k": k}

    def fitted(self) -> Fitted:
        mixture = self.mixture(draws_for(self.data.rows))
        weights, values, width = mixture.weights, mixture.values, len(self.data.factor.shift) - 1
        shape = {each.name: self.median(each.name) for each in self.likelihood.parameters}
        coefficients = mixture.known(np.eye(width), {})[0] @ weights
        variance = float(1 / (weights @ (1 / values[SIGMA2.name])))
        return GroupFitted(coefficients[None], variance, self.likelihood, shape, mixture=mixture)

    def deviance(self, access: RowAccess | None = None) -> None:
        """The scorer gives its terms."""
        return

    @abstractmethod
    def moment_orders(self) -> dict[str, float]:
        """For the parameters with heavy tails, the order below which moments exist."""

    def _rows(self, grouping: str) -> FloatArray:
        return self.groups.sums.blocks[grouping].observations

    # Priors

    def median(self, name: str) -> float:
        return (name == SIGMA2.name and self.model.noise.known) or super().median(name)

    @cached_property
    def vague(self) -> GroupModel:
        """The model that the priors are checked against. It raises an error if that is improper."""
        request = self.request.but(prior=(), group_prior=None, correlation_prior=None)
        request = request if self.model.noise.known else request.but(noise_prior=None)
        model = (
            replace(self.problem, request=request, data=self.groups.sums).model()
            if self.model.has_priors
            else self.model
        )
        return group_model(request, self.design, model).with_scale("groups", _VAGUE)

    @property
    def prior_advice(self) -> str:
        alone = " Here the data alone means with the default priors, those on the group SDs made ten times as wide."
        if self.model.has_priors or self.request.group_prior or self.request.correlation_prior:
            return alone + super().prior_advice
        return alone + (
            " With so few groups, or with coefficients that stand in for their effects, the data says little about "
            "their SD, so its prior matters. Give one that holds what you know. sensitivity shows what other scales "
            "give."
        )

    @staticmethod
    def priors_matter(log_ratios: FloatArray, weights: FloatArray) -> bool:
        """From the vague priors' density over these priors', at points of the posterior with these weights."""
        ratios = np.exp(log_ratios - log_ratios.max())
        return bool((weights @ ratios) ** 2 <= _SHARE_FOR_NO_INFLUENCE * (weights @ ratios**2))

    def priors_in_words(self) -> list[tuple[str, str]]:
        words = super().priors_in_words()
        for term in self.groups.terms:
            on = [""] * len(term.columns)
            for place in term.constant[1:]:
                on[place] = f", for its difference from {term.columns[term.constant[0]]}"
            for place in term.constant[:1]:
                columns = listed(column for column in term.columns if column != "Intercept")
                on[place] = f", for the intercept at the mean of {columns}"
            each = zip(term.sd_names, term.sd_priors, on, strict=True)
            words += [(name, f"{prior.declared}{what}") for name, prior, what in each]
            if term.eta:
                name = next(iter(term.pairs)) if len(term.pairs) == 1 else f"correlations of {term.key}"
                where = on[term.constant[0]] if term.constant else ""
                differences = ", and the differences" * (len(term.constant) > 1)
                words.append((name, f"{priors.LKJ(term.eta)}{where}{differences}"))
        return words

    def prior_density(self, name: str, low: float, high: float, peak: float) -> tuple[str, Curve] | None:
        points = np.linspace(low, high, CURVE_POINTS)
        for term in self.groups.terms:
            if any(name == term.sd_names[i] or i in term.pairs.get(name, ()) for i in term.constant):
                return None  # The prior is on a centred effect, and not on this one.
            if name in term.sd_names:
                return sd_prior_density(term.sd_priors[term.sd_names.index(name)], low, high, peak)
            if term.eta and name in term.pairs:
                # Each correlation of an LKJ matrix is a beta variable on (-1, 1).
                shape, inside = term.eta - 1 + len(term.columns) / 2, points[np.abs(points) < 1]
                constant = math.exp(math.lgamma(shape + 0.5) - math.lgamma(shape)) / math.sqrt(math.pi)
                return "Prior", (inside, constant * (1 - inside**2) ** (shape - 1))
        return super().prior_density(name, low, high, peak)

    @property
    def unscalable(self) -> dict[str, str]:
        reasons, terms = super().unscalable, self.groups.terms
        if self.model.noise.known:
            reasons["noise"] = "sigma is fixed"
        if all(prior.log_constant is None for term in terms for prior in term.sd_priors):
            reasons["groups"] = "the prior on the group SDs is flat"
        if not any(term.eta for term in terms):
            reasons["correlations"] = "the group effects have no correlations"
        return reasons

    def default_scales(self, part: str) -> FloatArray:
        if part == "correlations":
            return 2.0 ** np.arange(-2, 1.1, 0.5)
        return super().default_scales(part) if part == "coefficients" else 10 ** np.arange(-2, 2.1, 0.5)

    def remarks(self) -> Iterator[Finding]:
        moments, terms = self.groups.sums.effect_moments, self.groups.terms
        levelled = {term.grouping for term in terms if "Intercept" in term.columns}
        for term in terms:
            is_apart = term.grouping in levelled and (term.eta is None or "Intercept" not in term.columns)
            for name, column, place in zip(term.sd_names, term.columns, term.places, strict=True):
                if is_apart and abs(moments.mean[place]) > _FAR_IN_SDS * moments.sd[place] > 0:
                    yield Finding(
                        "uncentred_slope",
                        f"The formula makes the slopes on {quoted(column)} independent of the intercepts at 0, which "
                        f"is far from its values. They can then hardly vary, so {name} may be far too small. In the "
                        f"group term, write I({column} - {moments.mean[place]:.6g}).",
                        name,
                        serious=True,
                    )
        yield from super().remarks()

    def checks(self) -> list[str]:
        return list(dict.fromkeys([*super().checks(), "a prior that moves the result"]))

    # Words and tables

    @abstractmethod
    def shares(self, probabilities: FloatArray) -> FloatArray:
        """Quantiles of the share of variance that is due to each grouping, and last to the errors."""

    def mean_squares(self) -> tuple[FloatArray, float]:
        """The weighted averages of zz' over the rows, and of one over their weights."""
        top, total = next(iter(self.groups.sums.blocks.values())).top, self.data.factor.r[0, 0] ** 2
        z = top[:, : len(top)]
        return np.einsum("kig,kjg->ij", z, z) / total, self.data.observations / total

    def variance_parts(self, draws: FloatArray) -> dict[str, FloatArray]:
        parts, values = super().variance_parts(draws), dict(zip(self.names, draws, strict=True))
        # In a row of weight 1, like the other parts.
        squares, inverse_weight = self.mean_squares()
        effects = [
            np.tensordot(term.covariances(values), squares[np.ix_(term.places, term.places)])
            for term in self.groups.terms
        ]
        errors = parts["errors"] * (self.model.noise.known or 1.0)
        return parts | {"errors": errors, "groups": np.sum(effects, axis=0) / inverse_weight}

    def facts(self) -> list[tuple[str, str]]:
        lines: list[tuple[str, str]] = []
        for name in self.groups.sums.blocks:
            rows = self._rows(name)
            sizes = f"{rows.min():,.0f} to " * bool(np.ptp(rows)) + counted(round(rows.max()), "row")
            lines.append(("Groups" * (not lines), f"{len(rows):,} of {name}, with {sizes} each"))
        evidence = self.log_marginal_likelihood
        return lines + ([] if evidence is None else [("Fit", f"log marginal likelihood {evidence:,.3f}")])

    def details(self) -> dict[str, Any]:
        counts = {name: len(self._rows(name)) for name in self.groups.sums.blocks}
        rows = zip([*counts, None], self.shares(np.array(QUANTILES)), strict=True)
        shares = [{"grouping": name, **dict(zip(QUANTILE_KEYS, row, strict=True))} for name, row in rows]
        return {"r_squared": None, "group_counts": counts, "variance_shares": as_json(shares)}

    def tables(self, rows: Sequence[Estimate], level: float, full: bool) -> list[Grid]:
        grids = super().tables(rows, level, full)
        if {row.name for row in rows}.isdisjoint(self.groups.terms[0].sd_names):
            return grids
        labels = [*self.groups.sums.blocks, "Errors"]
        shares = zip(labels, self.shares(np.array([1, 1 - level, 1 + level]) / 2), strict=True)
        cells = [[label, *(numbers.decimals(value, 3) for value in row)] for label, row in shares]
        note = "It is of the variance that the coefficients leave, averaged over the rows."
        if np.isnan(
            self.likelihood.variance({p.name: self.draws_of(p.name) for p in self.likelihood.parameters})
        ).any():
            note += " Where nu is 2 or less the errors' variance is infinite, and they take all of it."
        headers = ["Level", "Median", *numbers.interval_headers(level)]
        return [*grids, Grid(headers, cells, "Share of variance", [note])]

    def model_in_words(self) -> str:
        terms = listed(f"{listed(term.columns)} by {term.grouping}" for term in self.groups.terms)
        return (
            f"We fitted the Bayesian multilevel regression {self.request.formula}, with normal effects for {terms} "
            f"and errors that are {self.likelihood.in_words({})}, to"
        )


def draws_for(count: int) -> int:
    return min(max(_VALUES // count, _FEWEST_DRAWS), _MOST_DRAWS)
