"""The censored posterior, as results see it. x'beta is the mean of the latent response, before any censoring."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2
from linbayes.core.wording import figure, listed
from linbayes.design.matrix import DesignRows
from linbayes.likelihoods.censored import censored_weight, degrees, log_chance, shortfall, truncated
from linbayes.model.model import variance_tail
from linbayes.model.sample import Sample
from linbayes.posterior.chains import ChainPosterior
from linbayes.posterior.deviance import Deviance, deviance_of_rows
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.pareto import DrawnLeftOut
from linbayes.posterior.predictive import (
    SIMULATED,
    DrawnPredictor,
    Forecast,
    OwnColumn,
    Predictor,
    log_average,
)
from linbayes.posterior.scoring import Densities, Scorer
from linbayes.rows.access import RowAccess
from linbayes.solvers.censored.limits import CensoredSummary, Limits

_DEVIANCE_DRAWS = 4000


@dataclass(frozen=True)
class CensoredSample(Sample):
    limits: Limits

    def recorded(self, means: FloatArray, rows: DesignRows) -> FloatArray:
        scale = np.sqrt(self.variance / np.reshape(rows.precisions, (-1, 1)))
        recorded, nu = means.copy(), degrees(self.likelihood, self.others)
        for sign, limit in zip((1, -1), self.limits(rows), strict=True):
            if np.isfinite(limit).any():
                recorded += sign * scale * shortfall(sign * (limit[:, None] - means) / scale, nu)
        return recorded

    def standardized(self, rows: DesignRows) -> FloatArray:
        return super().standardized(self.limits.censor(rows)[0])

    def log_likelihood(self, rows: DesignRows) -> FloatArray:
        """For a censored row, the log of the chance of that."""
        values, signs = super().log_likelihood(rows), self.limits.censor(rows)[1]
        if (chosen := np.flatnonzero(signs)).size:
            z = signs[chosen, None] * self.standardized(rows.at(chosen))
            values[chosen] = log_chance(z, degrees(self.likelihood, self.others))
        return values

    def row_weights(self, rows: DesignRows, standardized: FloatArray) -> FloatArray:
        weights, signs = super().row_weights(rows, standardized), self.limits.censor(rows)[1]
        z = (signs[:, None] * standardized)[signs != 0]
        weights[signs != 0] = censored_weight(z, degrees(self.likelihood, self.others))
        return weights

    def simulate(self, rows: DesignRows, rng: np.random.Generator) -> FloatArray:
        low, high = self.limits(rows)
        return super().simulate(rows, rng).clip(low[:, None], high[:, None])


@dataclass(frozen=True)
class CensoredFitted(Fitted):
    """A censored row's residual is drawn from beyond its limit (Dunn and Smyth 1996), as its number decides."""

    limits: Limits = field(kw_only=True)

    def __call__(self, rows: DesignRows) -> Columns:
        censored, signs = self.limits.censor(rows)
        columns, chosen = super().__call__(censored), signs != 0
        centred = columns["observed"] - columns["fitted"]
        z = (signs * centred * np.sqrt(rows.precisions / self.variance))[chosen]
        shares = (0.5 + rows.numbers[chosen] * np.sqrt(2)) % 1
        errors = truncated(z, shares, degrees(self.likelihood, self.shape))
        columns["residual"][chosen] = signs[chosen] * errors
        return columns

    def plain(self, rows: DesignRows, fitted: FloatArray) -> tuple[DesignRows, FloatArray]:
        columns = self(rows)
        slack = 1 - columns["leverage"] * (not self.likelihood.needs_rows)
        return rows, np.nan_to_num(columns["residual"]) * np.sqrt(self.variance * slack / rows.precisions)


@dataclass(frozen=True)
class CensoredLeftOut(DrawnLeftOut):
    sample: CensoredSample

    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        found, more = super().densities(rows)
        return found, more | {"discrete": np.abs(self.sample.limits.censor(rows)[1])}


@dataclass(frozen=True)
class CensoredPredictor:
    """The mean is the latent one. A new observation is as it would be recorded, within the limits."""

    latent: DrawnPredictor
    limits: Limits
    has_mean: bool
    columns = (
        OwnColumn("observed_mean", "Observed mean", "mean"),
        OwnColumn("probability_censored", "P(censored)", "probability"),
    )
    note = "A Mean or Median is of the latent response, before censoring. The others are of what would be recorded."

    @property
    def values_per_row(self) -> int:
        return self.latent.values_per_row

    @property
    def draws(self) -> int:
        return self.latent.draws

    def __call__(self, rows: DesignRows, /) -> Forecast:
        return self.extended(rows)[0]

    def log_density(self, rows: DesignRows, response: FloatArray) -> FloatArray:
        """For a censored row, the log of the chance of that."""
        latent, (forecast, shifts) = self.latent, self.before_censoring(rows)
        censored, signs = self.limits.censor(replace(rows, matrix=response[:, None]))
        means, chosen = forecast.mean[:, None] + latent.unit * shifts, signs != 0
        densities = latent.log_density(rows, response, means)
        z = signs[:, None] * (censored.matrix - means) / latent.scales(rows)
        nu = degrees(latent.sample.likelihood, latent.sample.others)
        densities[chosen] = log_average(log_chance(z[chosen], nu), latent.shares)
        return densities

    def before_censoring(self, rows: DesignRows) -> tuple[Forecast, FloatArray]:
        """The latent forecast, and each draw's distance from its mean in units of `latent.unit`."""
        return self.latent(rows), self.latent.shifts(rows.matrix)

    def extended(self, rows: DesignRows, /) -> tuple[Forecast, Sequence[FloatArray]]:
        latent, (forecast, shifts), (low, high) = self.latent, self.before_censoring(rows), self.limits(rows)
        errors = latent.errors * np.reshape(rows.precisions**-0.5, (-1, 1, 1)).astype(np.float32)
        new, chance = (shifts[:, None] + errors).reshape(len(low), -1), np.zeros(len(low))
        for limit, beyond, within in (low, np.less_equal, np.maximum), (high, np.greater_equal, np.minimum):
            if np.isfinite(limit).any():
                end = ((limit - forecast.mean) / latent.unit).astype(np.float32)[:, None]
                chance += np.array(list(map(np.count_nonzero, beyond(new, end)))) / new.shape[1]
                within(new, end, out=new)
        centre = new.mean(axis=1)
        new -= centre[:, None]
        mean = (forecast.mean + latent.unit * centre.astype(float)).clip(low, high)
        sd = latent.unit * np.sqrt(np.vecdot(new, new).astype(float) / new.shape[1])
        open_ended = np.isinf(high - low)
        mean[open_ended & (not self.has_mean)] = sd[open_ended & np.isnan(forecast.sd)] = np.nan
        ends = {"low": forecast.low.clip(low, high), "high": forecast.high.clip(low, high)}
        return forecast._replace(sd=sd, **ends), (mean, chance)


class CensoredPosterior(ChainPosterior):
    methods = ChainPosterior.methods | {"metropolis": "an independence Metropolis sampler"}
    estimand = "latent mean"
    residual_note = "A censored row's residual is drawn from beyond its limit."
    data: CensoredSummary

    @property
    def limits(self) -> Limits:
        return Limits.of(self.request)

    @property
    def withheld(self) -> dict[str, str]:
        return super().withheld | {
            "evidence": "censoring, for which the marginal likelihood is not worked out",
            "update": "censoring needs all the rows",
        }

    def moment_orders(self) -> dict[str, float]:
        tail = variance_tail(self.model, self.data.uncensored)
        return dict.fromkeys(super().moment_orders(), 2 * tail) | {SIGMA2.name: tail}

    def as_sample(self, draws: FloatArray) -> CensoredSample:
        return CensoredSample(**vars(super().as_sample(draws)), limits=self.limits)

    def predictor(self, level: float, median: bool = False) -> Predictor:
        sample = self.thinned(SIMULATED)
        nu = degrees(self.likelihood, sample.others)
        has_mean = nu is None or np.min(nu) > 1
        return CensoredPredictor(DrawnPredictor.of(sample, level, median), self.limits, has_mean)

    def scorer(self) -> Scorer:
        return CensoredLeftOut(**vars(super().scorer()))

    def fitted(self) -> Fitted:
        return CensoredFitted(**vars(super().fitted()), limits=self.limits)

    def deviance(self, access: RowAccess | None = None) -> Deviance | None:
        return deviance_of_rows(self.thinned(_DEVIANCE_DRAWS), access) if access and access.open else None

    def remarks(self) -> Iterator[Finding]:
        for side, limit, count in self._sides():
            if not count:
                message = (
                    f"No row is at or {side} {limit}, so that limit censors none. It is on the scale of "
                    f"{self.design.response}, and must have all the digits of the recorded value."
                )
                yield Finding("nothing_censored", message)
        yield from super().remarks()

    def facts(self) -> list[tuple[str, str]]:
        total = self.data.observations
        counts = (f"{n:,} ({n / total:.1%}) at or {side} {limit}" for side, limit, n in self._sides())
        return [("Censored", f"of {total:,.0f} rows, {listed(counts)}")]

    def details(self) -> dict[str, Any]:
        counts = {"rows_below": round(self.data.below), "rows_above": round(self.data.above)}
        censored = round(self.data.below + self.data.above)
        return {"r_squared": None, "rows_censored": censored, "censoring": vars(self.limits) | counts}

    def model_in_words(self) -> str:
        limits = listed(f"at or {side} {limit} ({count:,} rows)" for side, limit, count in self._sides())
        return f"{super().model_in_words().removesuffix(', to')} and whose response is censored {limits}, to"

    def _sides(self) -> Iterator[tuple[str, str, int]]:
        for side, limit in vars(self.limits).items():
            if limit is not None:
                words = limit if isinstance(limit, str) else figure(limit, 6)
                yield side, words, round(getattr(self.data, side))
