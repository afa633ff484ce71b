"""The exact posterior of a model with one variance component, as results see it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2
from linbayes.core.quantiles import QUANTILES
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import DesignRows
from linbayes.model.noise import LEAST_TAIL_INDEX
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.predictive import Predictor, log_average
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import ROUNDING, Scorer
from linbayes.rows.access import RowAccess
from linbayes.solvers.groups.collapsed import LEAST_WEIGHT, Collapsed
from linbayes.solvers.groups.component import VarianceComponent
from linbayes.solvers.groups.effects import Loads
from linbayes.solvers.groups.integrated import LatticePosterior
from linbayes.solvers.groups.model import GroupModel
from linbayes.solvers.groups.posterior import GroupPosterior
from linbayes.solvers.groups.rows import Mixture, MixtureLeftOut, MixturePredictor, left_out

# A row that moves more of the posterior than this to the rim of the lattice gets a lattice of its own.
_MOST_AT_THE_RIM = 1e-4
# Among more groups than this, one moves the posterior little enough for reweighted draws to follow.
_MOST_LEFT_OUT_EXACTLY = 100


class ExactGroupPosterior(GroupPosterior, LatticePosterior):
    def __init__(self, problem: Problem, groups: GroupModel) -> None:
        self.groups = groups
        super().__init__("groups", problem, groups.fixed)
        with single_threaded_blas(len(self.names)):
            self.component = VarianceComponent(groups)
            self.solution = Collapsed(self.model, self.component)
            self.lattice = self.solution.lattice
        if self.component.prior.log_constant is not None and not problem.held:
            self.log_marginal_likelihood = self.solution.log_marginal_likelihood
        self.run = self.exact_run("the coefficients and the group effects", "the variances")

    @property
    def withheld(self) -> dict[str, str]:
        withheld = super().withheld
        if self.solution.tails[1] - 0.5 < LEAST_TAIL_INDEX:
            reason = "with one row fewer the posterior would be improper. Use proper priors"
            withheld |= dict.fromkeys(("leave_one_out", "group_scores"), reason)
        return withheld

    def hyperparameter_marginal(self) -> Marginals:
        return self.component.sd(self.lattice, self.component.tail)

    def moment_orders(self) -> dict[str, float]:
        return {self.names[-1]: 2 * self.component.tail}

    def shares(self, probabilities: FloatArray) -> FloatArray:
        square, errors = self.mean_squares()
        both = np.concatenate([probabilities, 1 - probabilities])
        if known := self.model.noise.known:
            ratios = self._others[self.names[-1]].quantiles(both) ** 2 / known
        else:
            ratios = self.component.ratio(self.lattice).quantiles(both)
        odds = ratios.reshape(2, -1) * square[0, 0] / errors
        return np.array([odds[0] / (1 + odds[0]), 1 / (1 + odds[1])])

    def mixture(self, most: int = 0) -> "NodeMixture":
        return self.mixture_at(*self.solution.components)

    def mixture_at(self, points: FloatArray, weights: FloatArray, *given: FloatArray) -> "NodeMixture":
        """`given` is `solution.conditional(points)`."""
        groups, sds, variances = (
            self.groups,
            self.component.values(points[0]),
            np.exp(self.solution.u(points)),
        )
        values = {groups.names[-1]: sds, SIGMA2.name: variances}
        to_working = groups.to_working(np.zeros(len(groups.sums.factor.shift)))[:-1, :-1]
        return NodeMixture(groups.terms, weights / weights.sum(), values, to_working, self.component, *given)

    def rough_fitted(self) -> Fitted:
        points, *others = self.solution.components
        best = [others[0].argmax()]
        mode = self.mixture_at(points[:, best], *(each[best] for each in others))
        return replace(self.fitted(), mixture=mode)  # type: ignore[call-arg]

    def predictor(self, level: float, median: bool = False) -> Predictor:
        return MixturePredictor(self.mixture(), level, order=2 * min(self.solution.tails))

    def scorer(self) -> Scorer:
        return NodeLeftOut.of(self.solution, self.mixture_at, self.flat_loadings())

    def left_out(self, grouping: str, access: RowAccess) -> Columns:
        from linbayes.solvers.groups.whole_groups import exact_scores

        if self.groups.terms[0].size > _MOST_LEFT_OUT_EXACTLY:
            return super().left_out(grouping, access)
        return {"elpd_loo": exact_scores(self.groups, self.solution, access)}

    def remarks(self) -> Iterator[Finding]:
        if self.solution.tails[0] <= 1 or self.solution.tails[1] <= 2:
            yield Finding(
                "no_moments",
                "With so few groups or rows, the posterior's tails are too heavy for some means or SDs to exist. "
                "Those are not given; medians and intervals are sound.",
            )
        yield from super().remarks()

    @cached_property
    def without_priors(self) -> Mapping[str, FloatArray] | None:
        try:
            if not self.model.has_priors:
                values = {self.names[-1]: self.component.values(self.lattice.nodes[0])}
                ratios = self.vague.log_prior(values) - self.groups.log_prior(values)
                if not self.priors_matter(ratios, self.lattice.weights):
                    return None
            alone = ExactGroupPosterior(self.problem, self.vague)
        except LinbayesError:
            return {}
        return alone.model.determined(alone.names, alone.quantiles(np.array(QUANTILES)))

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        return ExactGroupPosterior(self.problem, self.groups.with_scale(part, factor))


@dataclass(frozen=True)
class NodeMixture(Mixture):
    """At each node the coefficients are normal too."""

    to_working: FloatArray
    component: VarianceComponent
    means: FloatArray
    roots: FloatArray

    @property
    def values_per_row(self) -> int:
        return self.means.size + super().values_per_row

    def known(self, matrix: FloatArray, loads: Loads) -> tuple[FloatArray, FloatArray]:
        (term,), x = self.terms, matrix[:, : len(self.to_working)] @ self.to_working
        codes, z = loads.get(term.key, (np.full(len(x), -1), np.zeros((len(x), 1))))
        z, lengths, between = (
            z[:, 0] * (codes >= 0),
            self.component.lengths[codes],
            self.component.between[codes],
        )
        prior, errors = self.values[term.sd_names[0]][:, None] ** 2, self.values[SIGMA2.name][:, None]
        # Given the coefficients, the effect has this variance, and is `gain` times the group's residual.
        variances = prior * errors / (errors + prior * lengths**2)
        gain = variances * (z * lengths) / errors
        x = x.T - gain[:, None] * between[:, :-1].T
        means = (self.means[:, None] @ x)[:, 0] + gain * between[:, -1]
        with single_threaded_blas(x.shape[1]):
            spread = self.roots.mT @ x
        return means.T, (np.einsum("kir,kir->kr", spread, spread) + variances * z**2).T


@dataclass(frozen=True)
class NodeLeftOut(MixtureLeftOut):
    solution: Collapsed
    mixture_at: Callable[..., Mixture]
    """From points, their weights and the coefficients' `conditional` there."""
    rim: np.ndarray

    @classmethod
    def of(
        cls, solution: Collapsed, mixture_at: Callable[..., Any], flat_loadings: FloatArray
    ) -> "NodeLeftOut":
        lattice = solution.lattice
        rim = (lattice.outermost | (lattice.weights < 100 * LEAST_WEIGHT))[lattice.weights > LEAST_WEIGHT]
        return cls(mixture_at(*solution.components), flat_loadings, solution, mixture_at, rim)

    @property
    def draws(self) -> None:
        return None

    def reweighted(self, rows: DesignRows, log_densities: FloatArray) -> tuple[FloatArray, Columns]:
        weights = self.mixture.weights
        elpd = -log_average(-log_densities, weights)
        at_rim = np.exp(elpd[:, None] - log_densities[:, self.rim]) @ weights[self.rim]
        for place in np.flatnonzero((at_rim > _MOST_AT_THE_RIM) & ~self.alone(rows)):
            elpd[place] = self._afresh(rows.at(np.array([place])))
        return elpd, {}

    def _afresh(self, row: DesignRows) -> float:
        def log_weights(points: FloatArray) -> FloatArray:
            given = self.solution.conditional(points)
            mixture = self.mixture_at(points, np.ones(points.shape[1]), *given)
            means, variances = mixture.moments(row)
            errors = mixture.errors(row)
            values = left_out(row.matrix[:, -1:] - means, variances, errors)
            return np.where(variances < (1 - ROUNDING) * errors, -values, np.nan)[0]

        return -self.solution.log_mean(log_weights)
