"""The exact posterior of the slopes and sigma2, with flat fixed effects integrated out."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.findings import Finding
from linbayes.core.wording import counted, listed, printable
from linbayes.design.design import DesignRows, RowCounts
from linbayes.linalg.factor import column_norms
from linbayes.model.coordinates import Coordinates
from linbayes.model.rowwise import Estimability, runs
from linbayes.model.sample import Sample
from linbayes.posterior.deviance import Deviance
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.groups import EffectByGroup
from linbayes.posterior.predictive import Predictor
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.rows.access import RowAccess
from linbayes.solvers.absorbed.effects import (
    Effects,
    SweptEstimability,
    SweptFitted,
    SweptPredictor,
    SweptSample,
    SweptScorer,
)
from linbayes.solvers.absorbed.equations import MOST_FACTORED
from linbayes.solvers.absorbed.summary import AbsorbedSummary
from linbayes.solvers.normal.posterior import ExactPosterior

_TOO_MANY = (
    f"the effects' covariance is not worked out past {MOST_FACTORED:,} levels outside the largest factor"
)


class AbsorbedPosterior(ExactPosterior):
    data: AbsorbedSummary
    log_marginal_likelihood = None

    def __init__(self, exact: Posterior) -> None:
        if not isinstance(exact, ExactPosterior):
            raise DataError(
                "The covariates and the absorbed effects give the response exactly, so sigma2 is 0. Check that the "
                f"response varies within {listed(exact.design.absorbed)}, and that no covariate is made from it."
            )
        super().__init__("absorbed", exact.problem, exact.model)
        self.solution, self.run = exact.solution, exact.run

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.design.absorbed, self.data.tables, self.data.equations, self.data.factor.means)

    @property
    def withheld(self) -> dict[str, str]:
        withheld = super().withheld
        withheld["evidence"] = (
            "absorbed effects, whose flat prior has an arbitrary constant. Compare by leave-one-out"
        )
        if not self.effects.is_exact:
            withheld |= dict.fromkeys(("leave_one_out", "likelihood", "new_observations"), _TOO_MANY)
        return withheld

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        return AbsorbedPosterior(super().rescaled(part, factor, access))

    @cached_property
    def _ordinary(self) -> ExactPosterior:
        """The posterior for the rows of `Effects.as_ordinary`, with one more coefficient in the intercept's place."""
        ordinary, model, old = copy(self), self.model, self.solution.rotation
        rotation = replace(
            old,
            offset=np.append(0.0, old.offset),
            basis=block_diag(1.0, old.basis),
            observed=np.append(0.0, old.observed),
            prior_mean=np.append(0.0, old.prior_mean),
            singular=np.append(1.0, old.singular),
            free=old.free + 1,
            observations=old.observations + 1,
        )
        coordinates = Coordinates(np.zeros(len(model.names) + 1), np.append(1.0, model.coordinates.scale))
        model = replace(
            model, has_intercept=True, columns=np.append(0, model.columns + 1), coordinates=coordinates
        )
        ordinary.solution = replace(self.solution, model=model, rotation=rotation)
        return ordinary

    def predictor(self, level: float, median: bool = False) -> Predictor:
        return SweptPredictor(self.effects, ExactPosterior.predictor(self._ordinary, level, median))

    def scorer(self) -> Scorer:
        return SweptScorer(self.effects, ExactPosterior.scorer(self._ordinary))

    def fitted(self) -> Fitted:
        ordinary = ExactPosterior.fitted(self._ordinary)
        return SweptFitted(**vars(ordinary), effects=self.effects, rank=self.data.rank - 1)

    def as_sample(self, draws: FloatArray) -> Sample:
        sample = super().as_sample(draws)
        seed = int(sample.variance[:1].view(np.uint64)[0])
        return SweptSample(**vars(sample), effects=self.effects, seed=seed)

    def estimability(self) -> Estimability:
        plain = Estimability.of(self.aliases, self.data, self.design)
        names = *plain.names, f"the combination of {listed(self.design.absorbed)}"
        return SweptEstimability(names, plain.relations, plain.spreads, effects=self.effects)

    def deviance(self, access: RowAccess | None = None) -> Deviance:
        deviance = super().deviance(access)
        return replace(deviance, mean=deviance.mean + self.data.rank)

    def group_effects(self, level: float) -> list[EffectByGroup]:
        """A level's effect is the mean of a row that has that level and nothing else."""
        effects, predictor, found = self.effects, ExactPosterior.predictor(self._ordinary, level), []
        for k, (name, table) in enumerate(zip(effects.names, effects.tables, strict=True)):
            values = np.empty((4, len(table)))
            for run in runs(len(table), predictor.values_per_row):
                matrix = -table[run, :-1]
                matrix[:, 0] = np.sqrt(effects.variances_of({k: np.arange(*run.indices(len(table)))}))
                errorless = np.full(len(matrix), np.inf)
                forecast = predictor(DesignRows(matrix, None, errorless, None, None, RowCounts()))
                values[:, run] = forecast.mean, forecast.sd, forecast.mean_low, forecast.mean_high
            values[[0, 2, 3]] += table[:, -1]
            labels, note = self.design.groupings[name].labels(), self._measured_from(k)
            if not effects.is_exact:
                values[1:], note = np.nan, f"{note} There are no intervals: {_TOO_MANY}."
            mean, sd, low, high = values
            found.append(EffectByGroup(name, "Effect", labels, self.data.sizes[k], mean, sd, low, high, note))
        return found

    def _measured_from(self, k: int) -> str:
        others = len(self.design.absorbed) - 1
        note = "Each is the difference from the first level."
        if k == self.effects.equations.first:
            note = "Each is the mean where the covariates are 0"
            note += " and the other factors are at their first levels." if others else "."
        if sum(map(len, self.data.sizes)) - self.data.rank > others:
            note += " Some levels are nested or not linked by any rows, so more are set to 0: compare only linked ones."
        return note

    @cached_property
    def _absorbed_columns(self) -> list[str]:
        assert self.data.swept is not None
        is_absorbed = (column_norms(self.data.swept) == 0) & (self.data.moments.sd[1:] > 0)
        return [name for name, gone in zip(self.design.columns, is_absorbed, strict=False) if gone]

    def remarks(self) -> Iterator[Finding]:
        factors, data = listed(map(printable, self.design.absorbed)), self.data
        for name in self._absorbed_columns:
            fate = "so its posterior is only its prior" if name in self.names else "and is left out"
            message = (
                f"{printable(name)} cannot be estimated, {fate}: it does not vary apart from {factors}, whose "
                "absorbed effects include its effect."
            )
            yield Finding("aliased", message, name)
        for finding in super().remarks():
            if finding.code != "aliased":
                yield finding
            elif finding.parameter not in self._absorbed_columns:
                message = finding.message.replace(
                    " is left out: ", " is left out: apart from the absorbed effects, "
                )
                yield replace(finding, message=message)
        if not data.rank_is_certain:
            yield Finding(
                "degrees_of_freedom",
                f"So many effects of {factors} are redundant that not all could be found. The degrees of freedom "
                "may be understated, and sigma2 and the intervals a little too large.",
            )
        if not self.effects.is_exact:
            yield Finding(
                "effects_without_intervals",
                "Predictions and single effects have no intervals, and the leverages in residual plots are those of "
                f"the slopes and the largest factor: {_TOO_MANY}. The slopes and sigma2 are exact.",
            )

    def facts(self) -> list[tuple[str, str]]:
        data, factors = self.data, []
        for name, sizes in zip(self.design.absorbed, data.sizes, strict=True):
            alone = int(np.count_nonzero(sizes == 1))
            factors.append(
                f"{name} ({counted(len(sizes), 'level')}{f', {alone:,} with one row' * bool(alone)})"
            )
        return [("Absorbed", f"{listed(factors)}, which take {data.rank:,} degrees of freedom")]

    def details(self) -> dict[str, Any]:
        whole = 1 - self.model.residual_sum / (self.data.factor.centred_norms[-1] ** 2 or np.nan)
        within = self.model.r_squared or 0.0
        levels = {name: len(sizes) for name, sizes in zip(self.design.absorbed, self.data.sizes, strict=True)}
        absorbed = {"levels": levels, "degrees_of_freedom": self.data.rank}
        return {"r_squared": float(whole), "within_r_squared": within, "absorbed": absorbed}

    def priors_in_words(self) -> list[tuple[str, str]]:
        return [("absorbed effects", "flat"), *super().priors_in_words()]
