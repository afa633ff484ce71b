"""Row i has the SD `sigma * exp(z[i] @ gamma)`. z is measured from the reference levels, and the means there."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.core.errors import DataError, FormulaError, LinbayesError
from linbayes.core.parameters import Parameter, Role
from linbayes.core.wording import figure, listed, printable, quoted
from linbayes.design.design import Design, DesignRows, RowCounts
from linbayes.linalg.echelon import reduce_to_echelon, rounding_errors
from linbayes.linalg.factor import TriangularFactor, fold_rows, inverse_triangle, rough_centre, triangle
from linbayes.model.data import DataSummary
from linbayes.model.rowwise import column_squares
from linbayes.model.sample import Sample
from linbayes.model.weak import WEAK_WIDTH
from linbayes.posterior.problem import Problem
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.solvers.covariance.cells import MOST_CELLS, Cells
from linbayes.solvers.covariance.structure import ErrorSample, Structure
from linbayes.tables.batch import Batch, Scan

SIGMA_BY = "sigma_by"
_MOST_STEPS, _LARGEST_EXPONENT = 100, 150.0
# Logs of ratios of SDs. At the first, only the prior keeps a sigma from 0. At the second, rounding in the rows of
# the smaller would pass for a column of X.
_UNBOUNDED, _UNRESOLVED = 16.0, 22.0
_EXACT, _FEW_SPARE = 1e-10, 10


@dataclass(frozen=True, kw_only=True)
class SpreadSummary(DataSummary):
    terms: TriangularFactor
    """Of the columns of `sigma_by`. Counts apply, weights do not."""
    indicators: BoolArray
    """Which of them hold only 0 and 1."""
    all_factors: bool
    cells: Cells | None

    @classmethod
    def of_rows(
        cls, all_factors: bool, batch: Batch, rows: DesignRows
    ) -> tuple["SpreadSummary | None", RowCounts]:
        if not len(rows.matrix):
            return None, rows.row_counts
        z, shift = rows.side[SIGMA_BY], rough_centre(rows.matrix)
        shift[0] = 0.0
        cells = _cells_of(shift, batch, rows).folded(math.inf if all_factors else MOST_CELLS)
        plain = DataSummary.of(rows.matrix, rows.weights, rows.counts)
        return cls(
            **vars(plain),
            indicators=((z == 0) | (z == 1)).all(axis=0),
            terms=fold_rows(np.array(z, order="F"), rows.counts),
            all_factors=all_factors,
            cells=cells and _shifted(cells, shift - plain.factor.shift),
        ), rows.row_counts

    def merge(self, other: DataSummary) -> "SpreadSummary":
        assert isinstance(other, SpreadSummary)
        cells = None
        if self.cells and other.cells:
            cells = Cells.joined([self.cells, _shifted(other.cells, other.factor.shift - self.factor.shift)])
        return replace(
            self,
            **vars(super().merge(other)),
            terms=self.terms.merge(other.terms),
            indicators=self.indicators & other.indicators,
            cells=cells and cells.folded(math.inf if self.all_factors else MOST_CELLS),
        )


def check_terms(design: Design) -> None:
    side = design.sides[SIGMA_BY]
    if not side.has_intercept or len(side.columns) == 1:
        raise FormulaError(
            'sigma_by needs a term, such as "group", and keeps its intercept, which is sigma2.'
        )
    if {each.name for each in side.covariates} >= set(design.bound_formula.response.columns()):
        raise FormulaError("sigma_by cannot use the response. Use the covariates that predict it.")


def summarize_spread(source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
    all_factors = all(each.is_factor for each in source.design.sides[SIGMA_BY].bound_formula.variables)
    total, row_counts = None, RowCounts()
    for summary, more in source.map(partial(SpreadSummary.of_rows, all_factors), scan):
        total, row_counts = (
            total.merge(summary) if total and summary else total or summary,
            row_counts.merge(more),
        )
    row_counts.require_rows()
    assert total is not None
    return total, row_counts


class Spread(Structure):
    """h is the change in log(sigma) from 0 to 1 of an indicator, or for one SD of a number.

    Each number is first freed of the indicators and the numbers before it, so no origin matters, even in a product.
    """

    residual_note = "Each residual is in units of its own row's sigma."

    def __init__(self, problem: Problem) -> None:
        data, self._columns = problem.data, problem.design.sides[SIGMA_BY].columns[1:]
        assert isinstance(data, SpreadSummary)
        pivots = reduce_to_echelon(data.terms.r, rounding_errors(data.terms)).pivots
        for name in (name for place, name in enumerate(self._columns, 1) if place not in pivots):
            raise DataError(
                f"In sigma_by, {quoted(name)} is constant or follows from the columns before it, so the rows "
                "cannot say what it does to the spread. Use fewer terms."
            )
        self._terms, self._shift, self._indicators = (
            problem.request.sigma_by,
            data.factor.shift,
            data.indicators[1:],
        )
        self._origin, self._steps = _standardizing(data)
        self.parameters = tuple(Parameter(f"log_sigma:{name}", Role.SHAPE) for name in self._columns)
        self.shear = 2 * data.terms.means[1:] * self._indicators
        self.kept = data.cells and self._standardized(data.cells)
        self._ranges = np.ptp(self.kept.keys, axis=0) if self.kept else np.ones(len(self._columns))
        self.why_no_update = None if self.kept else "a spread that changes with a number needs all the rows"

    def read_cells(self, access: RowAccess) -> Cells:
        if access.open is None:
            raise LinbayesError(
                f"With over {MOST_CELLS} values of the numbers in sigma_by, this needs all the rows. Give them as "
                "data or, in place of an update, fit them together."
            )
        return self._standardized(
            Cells.joined(list(access.source.map(partial(_cells_of, self._shift), access.scan)))
        )

    def _standardized(self, cells: Cells) -> Cells:
        return replace(cells, keys=(cells.keys - self._origin) @ self._steps)

    def whitened(self, cells: Cells, h: FloatArray) -> tuple[FloatArray, FloatArray]:
        h = h.clip(-_UNRESOLVED / self._ranges, _UNRESOLVED / self._ranges)
        return _exp(-h @ cells.keys.T)[:, :, None] * cells.rows, 2 * h @ (cells.counts @ cells.keys)

    def mode(self, cells: Cells, rank: int) -> FloatArray:
        """Of h under a flat prior on the coefficients, by Fisher's scoring of the restricted likelihood."""
        z, h = cells.keys, np.zeros(len(self.parameters))
        if cells.rows.shape[1] > rank:
            self._require_residuals(cells, rank)
        for _ in range(_MOST_STEPS if cells.rows.shape[1] > rank else 0):
            rows = self.whitened(cells, h[None])[0][0]
            rows = rows @ inverse_triangle(triangle(rows))
            spare = cells.counts - column_squares(rows[:, :rank].T)
            centred = z - spare @ z / spare.sum()
            score = (spare.sum() * rows[:, -1] ** 2 - spare) @ centred - h / WEAK_WIDTH**2
            step = np.linalg.solve(2 * centred.T * spare @ centred + np.eye(len(h)) / WEAK_WIDTH**2, score)
            h += step / max(np.abs(step).max(), -(centred @ step).min(), 1.0)
            if np.abs(h * self._ranges).max() > _UNBOUNDED:
                self._refuse_unbounded(int(np.abs(h).argmax()))
            if score @ step < 0.01:
                break
        return h

    def _require_residuals(self, cells: Cells, rank: int) -> None:
        """A small level that is fitted exactly with rows to spare has only the prior to keep its sigma from 0."""
        places = np.flatnonzero(self._indicators)
        levels, nil = cells.keys[:, places] > 0.5, _EXACT * np.linalg.norm(cells.rows[:, -1])
        groups = [*zip(places, levels.T, strict=True), *zip(places, ~levels.T, strict=True)]
        if levels.sum(axis=1).max() == 1:  # One factor, whose reference level is the rest.
            groups.append((places[0], ~levels.any(axis=1)))
        for place, chosen in groups:
            if 1.5 < (size := cells.counts @ chosen) < rank + _FEW_SPARE:
                x, y = cells.rows[chosen, :rank], cells.rows[chosen, -1]
                solution, _, used, _ = np.linalg.lstsq(x, y, rcond=_EXACT)
                if round(size) > used and np.linalg.norm(y - x @ solution) < nil:
                    self._refuse_unbounded(int(place))

    def _refuse_unbounded(self, place: int) -> NoReturn:
        raise DataError(
            f"The model fits some rows exactly, or almost, so {printable(self.parameters[place].name)} has no bound. "
            "Is the response the same throughout a group? Leave it out, or join it to another."
        )

    def candidates(self, cells: Cells, rank: int) -> FloatArray:
        mode = self.mode(cells, rank)
        return mode + np.arange(-4, 4.1, 0.5)[:, None] / np.ptp(cells.keys) if len(mode) == 1 else mode[None]

    def log_prior(self, h: FloatArray) -> FloatArray:
        return -((h / WEAK_WIDTH) ** 2 + math.log(2 * math.pi * WEAK_WIDTH**2)) / 2

    def values(self, h: FloatArray) -> FloatArray:
        return h * self._steps[0] if len(self._steps) == 1 else h @ self._steps.T

    def coordinates(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        slopes = 1 / np.linalg.norm(self._steps, axis=1)
        return values * slopes, slopes

    def sample(self, plain: Sample) -> ErrorSample:
        return SpreadSample(**vars(plain), origin=self._origin)

    def priors_in_words(self) -> list[tuple[str, str]]:
        kinds = [f"normal(mean=0, sd={WEAK_WIDTH:g}) for a level"] * bool(self._indicators.any())
        kinds += [f"normal(mean=0, sd={WEAK_WIDTH:g} / SD of the term) for a number"] * (
            not self._indicators.all()
        )
        return [("log_sigma", "; ".join(kinds))]

    def in_words(self) -> tuple[str, list[str]]:
        numbers = zip(self._columns, self._origin, strict=True)
        means = listed((f"{name} = {figure(mean, 6)}" for name, mean in numbers if mean), 4)
        where = ["the reference levels"] * bool(self._indicators.any()) + [f"mean values ({means})"] * bool(
            means
        )
        return "Spread", [
            f"log(sigma) is linear in {self._terms}",
            f"sigma2 is the variance at {listed(where) or 'the means'}",
        ]


@dataclass(frozen=True)
class SpreadSample(ErrorSample):
    origin: FloatArray

    def predictive(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        return self.means(rows), self._ratios(rows)

    def whitened(self, rows: DesignRows) -> DesignRows:
        return replace(rows, weights=1 / self._ratios(rows)[:, 0])

    def simulate(self, rows: DesignRows, rng: np.random.Generator) -> FloatArray:
        means, ratios = self.predictive(rows)
        return means + np.sqrt(ratios * self.variance) * rng.standard_normal(means.shape)

    def _ratios(self, rows: DesignRows) -> FloatArray:
        exponents = 2 * (rows.side[SIGMA_BY][:, 1:] - self.origin) @ np.array(list(self.others.values()))
        return _exp(exponents) / np.reshape(rows.precisions, (-1, 1))


def _standardizing(data: SpreadSummary) -> tuple[FloatArray, FloatArray]:
    """The origin of z, and the matrix that takes z from there to the columns whose coefficients are h."""
    levels, count = data.indicators, int(data.indicators.sum())
    order, centre = np.argsort(~levels, kind="stable"), data.terms.means * ~levels
    r, change = triangle(data.terms.about(centre)[:, order]), np.eye(len(order))
    change[:, count:] = (inverse_triangle(r) * np.sign(np.diagonal(r)))[:, count:] * math.sqrt(
        data.observations - 1
    )
    change = change[np.ix_(np.argsort(order), np.argsort(order))]
    origin = centre[1:] - np.linalg.solve(change[1:, 1:].T, change[0, 1:])
    return np.where(np.abs(origin) > 1e-9 * data.terms.centred_norms[1:] / abs(r[0, 0]), origin, 0.0), change[
        1:, 1:
    ]


def _cells_of(shift: FloatArray, batch: Batch, rows: DesignRows) -> Cells:
    counts = np.ones(len(rows.matrix)) if rows.counts is None else rows.counts
    columns = rows.matrix - shift
    columns *= np.sqrt(counts * rows.precisions)[:, None]
    return Cells(rows.side[SIGMA_BY][:, 1:], columns, counts)


def _shifted(cells: Cells, change: FloatArray) -> Cells:
    return replace(cells, rows=cells.rows + cells.rows[:, :1] * change)


def _exp(exponents: FloatArray) -> FloatArray:
    return np.exp(exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT, out=exponents), out=exponents)
