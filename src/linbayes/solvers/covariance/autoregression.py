"""Errors k steps apart have the correlation rho^k, and each has the variance sigma2 / (1 - rho^2) at weight 1.

Whitening is the transformation of Prais and Winsten, which keeps each series' first row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.errors import DataError
from linbayes.core.findings import Finding
from linbayes.core.parameters import Parameter, Role
from linbayes.core.wording import counted, figure
from linbayes.design.design import DesignRows
from linbayes.likelihoods.ar1 import TIME
from linbayes.linalg.factor import triangle
from linbayes.model.sample import Sample
from linbayes.posterior.problem import Problem
from linbayes.posterior.scoring import Densities, Scorer
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource, VerifiedRows
from linbayes.solvers.covariance import series
from linbayes.solvers.covariance.cells import Cells
from linbayes.solvers.covariance.series import Clock, SeriesRows, SeriesSummary
from linbayes.solvers.covariance.structure import ErrorSample, Structure

RHO = Parameter("rho", Role.SHAPE)
_FARTHEST, _MANY_ROWS = 24.0, 10_000
_DAYS = {
    "year": 365.25,
    "month": 365.25 / 12,
    "day": 1.0,
    "hour": 1 / 24,
    "minute": 1 / 1440,
    "second": 1 / 86400,
}


@dataclass(frozen=True)
class SeriesLeftOut(Scorer):
    """Given the parameters, only its two neighbours bear on a row (Bürkner, Gabry and Vehtari, 2021)."""

    caveat = (
        "Each row is predicted from all the others, those after it in its series too. So this measures how well "
        "the model fills a gap, which is easier than forecasting."
    )

    plain: Scorer
    joint: ErrorSample
    """For the deviance, to which densities given both neighbours do not add up."""

    @property
    def values_per_row(self) -> int:
        return self.plain.values_per_row

    @property
    def draws(self) -> int | None:
        return self.plain.draws

    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        (densities, more), samples = (
            self.plain.densities(rows),
            {"mean": self.joint, "at_mean": self.joint.at_mean()},
        )
        return densities, more | {
            name: each.log_likelihood(rows).mean(axis=1) for name, each in samples.items()
        }


class Autoregression(Structure):
    """Rho is uniform over its range, and h is the logit of its place there."""

    parameters, shear = (RHO,), np.zeros(1)
    residual_note = "Each residual is what the one before it in its series does not predict."
    allows_for = "serial_correlation", "dominant_row"  # One wild row shows in two whitened ones.
    why_no_update = "new rows may fall anywhere in a series, between rows that the fit has not kept"

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.data, SeriesSummary)
        self._problem, self._data, self.kept = problem, problem.data, problem.data.cells
        self._lowest = -1.0 if self._data.clock.slack else 0.0

    def read_cells(self, access: RowAccess) -> Cells:
        return self.in_context(access.source).series(access.scan).cells(self._data.factor.shift)

    def whitened(self, cells: Cells, h: FloatArray) -> tuple[FloatArray, FloatArray]:
        with np.errstate(divide="ignore"):
            log_size = -2 * np.arctanh(np.exp(-np.abs(h))) if self._lowest else -np.logaddexp(0, -h)
        gaps, (changes, before) = np.where(cells.keys.T > 0, cells.keys.T, np.inf), np.hsplit(cells.rows, 2)
        logs, negative = gaps * log_size, (self._lowest * h > 0) & (cells.keys.T % 2 == 1)
        fading = np.where(negative, 1 + np.exp(logs), -np.expm1(logs))
        ratios = np.expm1(2 * logs) / np.expm1(2 * log_size)
        return (changes + fading[:, :, None] * before) / np.sqrt(ratios)[:, :, None], np.log(
            ratios
        ) @ cells.counts

    def candidates(self, cells: Cells, rank: int) -> FloatArray:
        for rho in (1.0, self._lowest) if cells.rows.shape[1] > 2 * rank else ():
            # Exact innovations leave only the first rows, whose squares fall with 1 - rho^2.
            ends = np.array([[_FARTHEST], [_FARTHEST + 2]]) * (2 * (rho > 0) - 1)
            near, nearer = (triangle(rows)[-1, -1] ** 2 for rows in self.whitened(cells, ends)[0])
            if nearer < near / 2 and self._data.rows - len(self._data.last_times) > rank:
                raise DataError(
                    f"With rho = {rho:g} each error follows exactly from the one before it, so sigma2 would be 0. "
                    "Is the response the same throughout each series?"
                )
        return np.arange(-_FARTHEST, _FARTHEST + 1, 1 if len(cells.rows) < _MANY_ROWS else 4)[:, None]

    def log_prior(self, h: FloatArray) -> FloatArray:
        return -np.logaddexp(0, h) - np.logaddexp(0, -h)

    def values(self, h: FloatArray) -> FloatArray:
        return 1 - (1 - self._lowest) * expit(-h.clip(-35, 35))

    def coordinates(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        share = (1 - values) / (1 - self._lowest)
        return -logit(share), 1 / (share * (values - self._lowest))

    def sample(self, plain: Sample) -> ErrorSample:
        return SeriesSample(**vars(plain), clock=self._data.clock)

    def scorer(self, plain: Scorer, joint: ErrorSample) -> Scorer:
        return SeriesLeftOut(plain, joint)

    def in_context(self, source: RowSource) -> SeriesRows:
        if not isinstance(source, VerifiedRows):
            source = source.verified(self._data, "Fit it again.", self._problem.provenance.precision)
        return SeriesRows(**vars(source))

    def placer(self, own: bool) -> Callable[[DesignRows], DesignRows] | None:
        """Without times, new rows are the next steps of their series, and the fit's own follow nothing."""
        design, data = self._problem.design, self._data
        timed, numbered = series.time_kind(design), series.follows_row_numbers(design)
        # A last place is for any series that the fit never saw.
        reached = np.append(data.last_times, 0.0)
        if numbered:
            reached[0] = 0 if own else self._problem.provenance.row_counts.read

        def place(rows: DesignRows) -> DesignRows:
            codes = series.series_codes(design, rows)
            if timed:
                times = rows.side[TIME][:, 0]
            else:
                times = reached[codes] + (rows.numbers if numbered else series.counts_within(codes))
                np.add.at(reached, *((0, rows.row_counts.read) if numbered else (codes, 1)))
            ahead = data.clock.steps((times - data.last_times[codes]).clip(0)) * (codes >= 0)
            sides = {"last": (data.last_rows[codes], ahead), "position": (codes, times)}
            return replace(rows, side={name: np.column_stack(each) for name, each in sides.items()})

        return place if timed or numbered or not own else None

    def priors_in_words(self) -> list[tuple[str, str]]:
        return [(RHO.name, f"uniform from {self._lowest:g} to 1")]

    def in_words(self) -> tuple[str, list[str]]:
        data, kind, step = self._data, series.time_kind(self._problem.design), self._data.clock.step
        apart = f"{figure(step)} apart in time" if kind else "one row apart"
        if kind == "date":
            unit, days = next((pair for pair in _DAYS.items() if step > 0.96 * pair[1]), ("day", 1.0))
            size = Clock(days, data.clock.slack * (data.clock.slack > 0.05)).steps(np.array(step))
            apart = f"{figure(float(size))} {unit}{'s' * bool(abs(size - 1) > 1e-3)} apart"
        spacing = "evenly spaced" + f", with {counted(data.long_gaps, 'gap')}" * bool(data.long_gaps)
        return "Time", [
            f"{len(data.last_times):,} series, {spacing if self._lowest else 'unevenly spaced'}",
            f"rho is the correlation of errors {apart}; their variance is sigma2 / (1 - rho^2)",
        ]

    def remarks(self) -> Iterator[Finding]:
        design, row_counts = self._problem.design, self._problem.provenance.row_counts
        lost = row_counts.missing + row_counts.zero_weight
        if lost and not series.time_kind(design) and not series.follows_row_numbers(design):
            yield Finding(
                "gaps_closed",
                "With no time column, the rows on either side of one that was left out count as one step apart. "
                "Name the time, as in ar1(year, by=firm), and the gaps are allowed for.",
            )


@dataclass(frozen=True)
class SeriesSample(ErrorSample):
    """A row's neighbours are in its sides: "before" and "after" for fitted rows, and "last" for forecasts."""

    clock: Clock
    given: tuple[str, ...] = ("before", "after")

    def predictive(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        return self._given(rows, ("last",) * ("last" in rows.side))

    def conditional(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        return self._given(rows, self.given)

    def joint(self) -> "SeriesSample":
        return replace(self, given=("before",))

    def whitened(self, rows: DesignRows) -> DesignRows:
        before = rows.side["before"]
        correlations = self._correlations(before[:, -1])[:, :1]
        weights = (1 - self.others[RHO.name][0] ** 2) / (1 - correlations[:, 0] ** 2)
        return replace(rows, matrix=series.weighted(rows) - correlations * before[:, :-1], weights=weights)

    def simulate(self, rows: DesignRows, rng: np.random.Generator) -> FloatArray:
        """The rows of one series make a path. Its forecasts go on from its last residual."""
        size = len(rows.matrix)
        codes, times = rows.side.get("position", np.column_stack([np.arange(size), np.zeros(size)])).T
        last = rows.side.get("last", np.zeros((size, self.coefficients.shape[1] + 2)))
        errors, ahead, order = self._errors(last), last[:, -1], np.lexsort((times, codes))
        gaps, later, earlier = ahead.copy(), order[1:], order[:-1]
        follows = (codes[later] == codes[earlier]) & ((ahead[later] > 0) == (ahead[earlier] > 0))
        later, earlier = later[follows], earlier[follows]
        gaps[later] = self.clock.steps(times[later] - times[earlier])
        correlations = self._correlations(gaps)
        correlations[later[gaps[later] == 0]] = 1.0
        variances = (1 - correlations**2) * self.variance / (1 - self.others[RHO.name] ** 2)
        errors[later] = 0.0
        errors = correlations * errors + np.sqrt(variances) * rng.standard_normal(errors.shape)
        for row, previous in zip(later.tolist(), earlier.tolist(), strict=True):
            errors[row] += correlations[row] * errors[previous]
        return self.means(rows) + errors / np.sqrt(np.reshape(rows.precisions, (-1, 1)))

    def _given(self, rows: DesignRows, sides: tuple[str, ...]) -> tuple[FloatArray, FloatArray]:
        pull, precision = np.zeros((1, 1)), np.ones((len(rows.matrix), 1))
        for neighbours in (rows.side[name] for name in sides):
            correlations = self._correlations(neighbours[:, -1])
            gain = correlations / (1 - correlations**2)
            pull, precision = pull + gain * self._errors(neighbours), precision + gain * correlations
        weights = np.reshape(rows.precisions, (-1, 1))
        ratios = 1 / (precision * weights * (1 - self.others[RHO.name] ** 2))
        return self.means(rows) + pull / (precision * np.sqrt(weights)), ratios

    def _errors(self, neighbours: FloatArray) -> FloatArray:
        return neighbours[:, -2:-1] - neighbours[:, :-2] @ self.coefficients.T

    def _correlations(self, gaps: FloatArray) -> FloatArray:
        """Of shape (gap, draw), and 0 for a gap of 0. Between whole steps, a negative rho swings as a cosine."""
        rho, (distinct, places) = self.others[RHO.name], np.unique(gaps, return_inverse=True)
        steps = distinct[:, None]
        return (np.abs(rho) ** steps * np.where(rho < 0, np.cos(np.pi * steps), 1.0) * (steps > 0))[places]
