"""Predictions, residuals and leave-one-out densities of single rows.

Given the hyperparameters, a row's mean x'beta + z'u is normal, so its posterior is a mixture of normals: over the nodes
of a lattice, or over draws. For a group that the fit never saw, u keeps its prior.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.columns import Columns
from linbayes.core.parameters import SIGMA2
from linbayes.design.design import DesignRows
from linbayes.model.rowwise import column_squares, runs
from linbayes.model.sample import Sample
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.pareto import smoothed_elpd
from linbayes.posterior.predictive import DrawnPredictor, Forecast, log_mixture
from linbayes.posterior.scoring import ROUNDING, Densities, Scorer
from linbayes.solvers.groups.collapsed import normal_mixtures
from linbayes.solvers.groups.effects import Effects, Loads
from linbayes.solvers.groups.model import Term


@dataclass(frozen=True)
class Mixture(ABC):
    """Arrays have one entry for each component, along their last axis."""

    terms: tuple[Term, ...]
    weights: FloatArray
    values: Mapping[str, FloatArray]
    """Of sigma2, the SDs and the correlations."""

    @abstractmethod
    def known(self, matrix: FloatArray, loads: Loads) -> tuple[FloatArray, FloatArray]:
        """The mean and variance of x'beta plus the effects of known groups, for rows of [1 X]."""

    @property
    def values_per_row(self) -> int:
        return 4 * len(self.weights)

    def moments(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        """The same for rows of any group."""
        means, variances = self.known(rows.matrix, loads_of(self.terms, rows))
        return means, variances + variance_if_new(self.terms, self.values, rows)

    def errors(self, rows: DesignRows) -> FloatArray:
        """The square of the scale of each row's error."""
        return self.values[SIGMA2.name] / np.reshape(rows.precisions, (-1, 1))

    def quantiles(self, means: FloatArray, variances: FloatArray, probabilities: FloatArray) -> FloatArray:
        """Of shape (row, probability)."""
        if variances.any():
            return normal_mixtures(means, variances, self.weights).quantiles(probabilities)
        return np.quantile(means, probabilities, axis=1).T


def loads_of(terms: tuple[Term, ...], rows: DesignRows) -> Loads:
    return {term.key: (rows.side[term.grouping], rows.side[term.key]) for term in terms}


def variance_if_new(
    terms: tuple[Term, ...], values: Mapping[str, FloatArray], rows: DesignRows
) -> FloatArray:
    """What the effects of groups that were never seen add to each row's mean."""
    total = np.zeros((len(rows.matrix), 1))
    for term in terms:
        if (new := rows.side[term.grouping] < 0).any():
            z = rows.side[term.key] * new[:, None]
            total = total + np.tensordot(z[:, :, None] * z[:, None], term.covariances(values).T, 2)
    return np.maximum(total, 0.0)


@dataclass(frozen=True)
class DrawnMixture(Mixture):
    coefficients: FloatArray
    effects: Effects

    def known(self, matrix: FloatArray, loads: Loads) -> tuple[FloatArray, FloatArray]:
        means, variances = self.effects.conditional(loads) if loads else np.zeros((2, 1, 1))
        return means + matrix[:, : self.coefficients.shape[1]] @ self.coefficients.T, variances


@dataclass(frozen=True)
class GroupSample(Sample):
    """Draws whose means include the effects of known groups."""

    terms: tuple[Term, ...]
    effects: Effects
    chosen: IntArray | None
    """Which of the effects' draws goes with each of these. `None` for their average."""

    def means(self, rows: DesignRows) -> FloatArray:
        means = super().means(rows)
        for run in runs(len(means) * bool(self.terms), len(self.effects.places)):
            loads = loads_of(self.terms, rows.at(run))
            if self.chosen is None:
                means[run] += self.effects.conditional(loads)[0].mean(axis=1, keepdims=True)
            else:
                means[run] += self.effects.drawn(loads)[:, self.chosen]
        return means

    def simulate(self, rows: DesignRows, rng: np.random.Generator) -> FloatArray:
        """Each row of a new group is taken to be in a group of its own."""
        values = super().simulate(rows, rng)
        return values + np.sqrt(variance_if_new(self.terms, self.others, rows)) * rng.standard_normal(
            values.shape
        )

    def with_groups(self, keys: Collection[str]) -> "GroupSample":
        added = sum(term.covariances(self.others)[:, 0, 0] for term in self.terms if term.key not in keys)
        kept = tuple(term for term in self.terms if term.key in keys)
        return replace(self, terms=kept, variance=self.variance + added)

    def at_mean(self) -> "GroupSample":
        return replace(super().at_mean(), chosen=None)  # type: ignore[call-arg, return-value]


@dataclass(frozen=True)
class MixturePredictor:
    """Exact quantiles of the mixture, or with `drawn`, those of one value from each component."""

    mixture: Mixture
    level: float
    drawn: DrawnPredictor | None = None
    order: float = math.inf
    """Only moments below this exist."""

    @property
    def values_per_row(self) -> int:
        return self.drawn.values_per_row if self.drawn else self.mixture.values_per_row

    @property
    def draws(self) -> int | None:
        return self.drawn.draws if self.drawn else None

    @cached_property
    def _scores(self) -> FloatArray:
        count = len(self.mixture.weights)
        return np.random.default_rng(0).permutation(ndtri((np.arange(count) + 0.5) / count))

    def shifts(self, rows: DesignRows, unit: float) -> tuple[FloatArray, FloatArray]:
        """Each row's mean, and how many `unit`s from it one value from each component lies."""
        means, variances = self.mixture.moments(rows)
        mean = means @ self.mixture.weights
        return mean, (means - mean[:, None] + np.sqrt(variances) * self._scores) / unit

    def __call__(self, rows: DesignRows, /) -> Forecast:
        if self.drawn:
            return self.drawn.forecast(*self.shifts(rows, self.drawn.unit), rows.precisions)
        mixture, (means, variances) = self.mixture, self.mixture.moments(rows)
        mean, tails = means @ mixture.weights, np.array([1 - self.level, 1 + self.level, 1]) / 2
        low, high, median = mixture.quantiles(means, variances, tails).T
        new = normal_mixtures(means, variances + mixture.errors(rows), mixture.weights, self.order)
        ends = new.quantiles(tails[:2])
        return Forecast(mean, low, high, ends[:, 0], ends[:, 1], new.sd, median)

    def log_density(self, rows: DesignRows, response: FloatArray) -> FloatArray:
        mixture = self.mixture
        if self.drawn and self.drawn.sample.likelihood.needs_rows:
            mean, shifts = self.shifts(rows, 1.0)
            return self.drawn.log_density(rows, response, mean[:, None] + shifts)
        means, variances = mixture.moments(rows)
        return log_mixture(response[:, None] - means, variances + mixture.errors(rows), mixture.weights)


@dataclass(frozen=True, kw_only=True)
class GroupFitted(Fitted):
    """Fitted values include the groups' effects, and leverages what a row gives to those."""

    mixture: Mixture

    def variances(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        """With the square of the mean SD between groups, since the mean variance may not exist."""
        mixture, sds = self.mixture, np.zeros(len(rows.matrix))
        for run in runs(len(sds), mixture.values_per_row):
            each = np.sqrt(variance_if_new(mixture.terms, mixture.values, rows.at(run)))
            sds[run] = (each * mixture.weights).sum(axis=1)
        return super().variances(rows)[0], sds**2

    def __call__(self, rows: DesignRows) -> Columns:
        fitted, spread, weights = *np.empty((2, len(rows.matrix))), self.mixture.weights
        for run in runs(len(fitted), self.mixture.values_per_row):
            means, variances = self.mixture.moments(rows.at(run))
            fitted[run] = means @ weights
            spread[run] = (variances + (means - fitted[run, None]) ** 2) @ (
                weights / self.mixture.values[SIGMA2.name]
            )
        return self.columns(rows, fitted, spread * self.likelihood.information(self.shape))


@dataclass(frozen=True)
class MixtureLeftOut(Scorer):
    """Under normal errors. Within a component a row is left out in closed form, and the components are reweighted."""

    mixture: Mixture
    flat_loadings: FloatArray

    @property
    def values_per_row(self) -> int:
        return self.mixture.values_per_row

    @property
    def draws(self) -> int | None:
        return len(self.mixture.weights)

    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        weights, errors = self.mixture.weights, self.mixture.errors(rows)
        means, variances = self.mixture.moments(rows)
        residuals = rows.matrix[:, -1:] - means
        each = _log_normal(residuals, errors) - variances / errors / 2
        mean = each @ weights
        variance = (
            (each - mean[:, None]) ** 2 + variances * (variances / 2 + residuals**2) / errors**2
        ) @ weights
        lpd = log_mixture(residuals, errors + variances, weights)
        elpd, more = self.reweighted(rows, left_out(residuals, variances, errors))
        for values in elpd, *more.values():
            values[self.alone(rows)] = np.nan
        at_mean = _log_normal(residuals @ weights, errors @ weights)
        return Densities(elpd, lpd, mean, variance), more | {"mean": mean, "at_mean": at_mean}

    def alone(self, rows: DesignRows) -> np.ndarray:
        """Whether a coefficient with a flat prior rests on each row alone."""
        return column_squares(self.flat_loadings @ rows.matrix[:, :-1].T) * rows.precisions > 1 - ROUNDING

    def reweighted(self, rows: DesignRows, log_densities: FloatArray) -> tuple[FloatArray, Columns]:
        """log p(y_i | y_-i) from the same within each component, and any diagnostics."""
        elpd, k = smoothed_elpd(log_densities)
        return elpd, {"pareto_k": k}


def left_out(residuals: FloatArray, variances: FloatArray, errors: FloatArray) -> FloatArray:
    """log p(y_i | y_-i), from the posterior variance of a row's mean and the variance of its error."""
    slack = np.maximum(1 - variances / errors, 1e-15)
    return _log_normal(residuals / slack, errors / slack)


def _log_normal(values: FloatArray, variances: FloatArray) -> FloatArray:
    return -(np.log(2 * math.pi * variances) + values**2 / variances) / 2
