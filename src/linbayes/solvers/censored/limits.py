"""Which rows are censored, and at what."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import quoted
from linbayes.design.matrix import DesignRows
from linbayes.design.response import ResponseScale
from linbayes.model.data import DataSummary
from linbayes.request.request import Request
from linbayes.tables.batch import Batch

# A response this near its limit, as a share of their size, differs from it by rounding alone.
_ROUNDING = 1e-14
_SMALLEST_PILE = 5


@dataclass(frozen=True)
class Limits:
    """Each is a number, or an expression whose values are in `DesignRows.side`."""

    below: float | str | None = None
    above: float | str | None = None

    @classmethod
    def of(cls, request: Request) -> "Limits":
        return cls(request.censored_below, request.censored_above)

    def __call__(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        """Each row's lower and upper limit, less its offset."""
        offset = np.zeros(len(rows.matrix)) if rows.offset is None else rows.offset

        def values(key: str, limit: Any, default: float) -> FloatArray:
            if isinstance(limit, str):
                return rows.side[key][:, 0] - offset
            return (default if limit is None else limit) - offset

        return values("censored_below", self.below, -np.inf), values("censored_above", self.above, np.inf)

    def censor(self, rows: DesignRows) -> tuple[DesignRows, FloatArray]:
        """A copy with each censored response at its limit, and signs: 1 if censored below, -1 if above, or else 0."""
        (low, high), y, matrix = self(rows), rows.matrix[:, -1], rows.matrix.copy(order="F")
        slack = _ROUNDING * np.maximum(np.abs(y), np.abs(rows.response))
        signs = np.where(y <= low + slack, 1.0, np.where(y >= high - slack, -1.0, 0.0))
        matrix[:, -1] = np.where(signs > 0, low, np.where(signs < 0, high, y))
        return replace(rows, matrix=matrix), signs


@dataclass(frozen=True, kw_only=True)
class CensoredSummary(DataSummary):
    """With the numbers of observations that are censored below and above."""

    below: float
    above: float

    @property
    def uncensored(self) -> float:
        return self.observations - self.below - self.above


def summarize_rows(
    limits: Limits, batch: Batch, rows: DesignRows, scale: ResponseScale | None = None
) -> tuple[DataSummary, list[float]] | None:
    """The rows with each censored response at its limit, and how many are below and above. `None` for no rows."""
    if not len(rows.matrix):
        return None
    if (crossed := np.greater_equal(*limits(rows))).any():
        place = batch.origin.place(int(rows.numbers[crossed.argmax()]) - 1)
        raise DataError(f"censored_below must be under censored_above, and is not in {place}.")
    censored, signs = limits.censor(rows)
    counts = 1.0 if rows.counts is None else rows.counts
    y = rows.response
    for (side, given), sign, limit in zip(
        vars(limits).items(), (1, -1), limits(replace(rows, offset=None)), strict=True
    ):
        if given is None:
            continue
        if scale and scale.stages and _bounds_the_column(limit, y, scale.inverse(y), counts):
            raise DataError(
                f"censored_{side} is in the units of the column {quoted(scale.column)}, but the formula transforms "
                "that. Transform the limit in the same way, as in log(limit) for log(y)."
            )
        if (row := _just_inside(limit, sign * (y - limit), signs == sign, counts)) is not None:
            raise DataError(
                f"Rows pile up just inside censored_{side}, so they would count as uncensored: in "
                f"{batch.origin.place(int(rows.numbers[row]) - 1)} the response is {y[row]:.15g} and the limit is "
                f"{limit[row]:.15g}. Give the limit all the digits of the response, as in log(0.3) for -1.204."
            )
    totals = [float(np.sum(counts * (signs == sign))) for sign in (1, -1)]
    return DataSummary.of(censored.matrix, rows.weights, rows.counts), totals


def _bounds_the_column(
    limit: FloatArray, y: FloatArray, column: FloatArray, counts: FloatArray | float
) -> bool:
    """Whether the column from which the response y is made stops at the limit, and piles up there."""
    at = np.isclose(column, limit, rtol=1e-6, atol=0)
    piled = np.sum(counts * (at & ~np.isclose(y, limit, rtol=1e-6, atol=0))) >= _SMALLEST_PILE
    return bool(piled and ((at | (column > limit)).all() or (at | (column < limit)).all()))


def _just_inside(
    limit: FloatArray, gaps: FloatArray, censored: BoolArray, counts: FloatArray | float
) -> int | None:
    """A row of a pile that misses its limit by rounding: it outnumbers the rows up to ten times as far away."""
    missed = ~np.isin(limit, limit[censored])
    if not missed.any():
        return None
    size = np.minimum(np.abs(limit), np.quantile(gaps[~censored], 0.9))
    for share in 10.0 ** np.arange(-6, -1):
        near, wider = (missed & (gaps <= times * share * size) for times in (1, 10))
        if np.sum(counts * near) >= max(_SMALLEST_PILE, 0.75 * np.sum(counts * wider)):
            return int(near.argmax())
    return None
