"""The posterior of a censored model with group intercepts. Means and effects are those of the latent response."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, PriorError
from linbayes.core.wording import counted, quoted
from linbayes.design.design import DesignRows
from linbayes.linalg.echelon import reduce_to_echelon
from linbayes.model.noise import LEAST_TAIL_INDEX
from linbayes.posterior.predictive import Forecast, Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.scoring import Scorer
from linbayes.posterior.solver import Solver
from linbayes.rows.access import RowAccess
from linbayes.solvers.censored.limits import CensoredSummary, Limits
from linbayes.solvers.censored.posterior import (
    CensoredFitted,
    CensoredLeftOut,
    CensoredPosterior,
    CensoredPredictor,
    CensoredSample,
)
from linbayes.solvers.censored_groups.gibbs import run_censored_chains
from linbayes.solvers.groups.model import GroupModel
from linbayes.solvers.groups.rows import GroupFitted, GroupSample, MixturePredictor
from linbayes.solvers.groups.sampled import SampledGroupPosterior
from linbayes.solvers.groups.sums import GroupSums


@dataclass(frozen=True, kw_only=True)
class CensoredGroupSummary(CensoredSummary):
    at_limits: GroupSums
    """Of all the rows, with each censored response at its limit. The priors are scaled to these."""
    observed: GroupSums
    """Of the uncensored rows, which alone bound the variances."""


@dataclass(frozen=True)
class CensoredGroupSample(CensoredSample, GroupSample):
    """Draws with the groups' effects, whose rows may be censored."""


@dataclass(frozen=True)
class CensoredGroupFitted(CensoredFitted, GroupFitted):
    """Fitted values with the groups' effects, and drawn residuals for the censored rows."""


@dataclass(frozen=True)
class CensoredGroupPredictor(CensoredPredictor):
    grouped: MixturePredictor

    def before_censoring(self, rows: DesignRows) -> tuple[Forecast, FloatArray]:
        mean, shifts = self.grouped.shifts(rows, self.latent.unit)
        return self.latent.forecast(mean, shifts.copy(), rows.precisions), shifts


class CensoredGroupPosterior(CensoredPosterior, SampledGroupPosterior):
    methods = {"gibbs": "a collapsed Gibbs sampler that imputes the censored values"}  # noqa: RUF012
    data: CensoredGroupSummary

    @classmethod
    def sampled(cls, solver: Solver, problem: Problem, groups: GroupModel, access: RowAccess) -> Self:
        assert isinstance(problem.data, CensoredGroupSummary)
        _require_proper(replace(groups, sums=problem.data.observed))
        run = run_censored_chains(groups, Limits.of(problem.request), problem.request.sampling, access)
        return cls(solver, problem, groups, *run)

    @property
    def withheld(self) -> dict[str, str]:
        return super().withheld | {"group_scores": "their effects cannot be integrated out under censoring"}

    def moment_orders(self) -> dict[str, float]:
        order, taken = _sd_tail(replace(self.groups, sums=self.data.observed))
        orders = super().moment_orders()
        heavy = {name: min(orders.get(name, order), order) for name in taken}
        return orders | heavy | {self.groups.terms[0].sd_names[0]: order}

    def as_sample(self, draws: FloatArray) -> CensoredGroupSample:
        return CensoredGroupSample(**vars(SampledGroupPosterior.as_sample(self, draws)), limits=self.limits)

    def predictor(self, level: float, median: bool = False) -> Predictor:
        grouped = SampledGroupPosterior.predictor(self, level, median)
        assert isinstance(grouped, MixturePredictor) and grouped.drawn
        return CensoredGroupPredictor(grouped.drawn, self.limits, True, grouped)

    def scorer(self) -> Scorer:
        return CensoredLeftOut(
            self.as_sample(self.spaced_draws(self.draws_for_rows[0].size)), self.flat_loadings()
        )

    def fitted(self) -> CensoredGroupFitted:
        return CensoredGroupFitted(**vars(SampledGroupPosterior.fitted(self)), limits=self.limits)

    def deviance(self, access: RowAccess | None = None) -> None:
        """The scorer gives its terms."""
        return

    def facts(self) -> list[tuple[str, str]]:
        lines = [*SampledGroupPosterior.facts(self), *super().facts()]
        return lines + [("", f"every row of {counted(self._hidden, 'group')}")] * bool(self._hidden)

    def details(self) -> dict[str, Any]:
        return SampledGroupPosterior.details(self) | super().details() | {"groups_censored": self._hidden}

    @property
    def _hidden(self) -> int:
        """The number of groups whose rows are all censored."""
        return int(np.sum(self.data.observed.blocks[self.groups.terms[0].grouping].observations == 0))


def _sd_tail(observed: GroupModel) -> tuple[float, list[str]]:
    """The order below which the SD has moments, and the coefficients that share its tail. Censored groups add none."""
    (term,) = observed.terms
    taken = observed.confounded_with(term.grouping, 0)
    groups = np.count_nonzero(observed.sums.blocks[term.grouping].observations)
    return 2 * term.sd_priors[0].tail_index + max(int(groups) - len(taken), 0), taken


def _require_proper(observed: GroupModel) -> None:
    """What the groups add to the conditions on a censored model. `observed` has the uncensored rows' sums."""
    (term,), fixed = observed.terms, observed.fixed
    if _sd_tail(observed)[0] < 2 * LEAST_TAIL_INDEX:
        raise PriorError(
            f"Too few groups have an uncensored row for this prior on {term.sd_names[0]}, which leaves the "
            "posterior improper. Use a proper one, such as half_t."
        )
    pivots = reduce_to_echelon(observed.blocks(term.grouping)[2], fixed.rounding).pivots
    if len(fixed.names) not in pivots and not (fixed.noise.known or fixed.noise.terms.scale):
        raise DataError(
            f"The columns and the effects of {quoted(term.grouping)} can fit the uncensored rows exactly, so those "
            "cannot keep sigma2 from 0. Use the noise prior inverse_gamma."
        )
