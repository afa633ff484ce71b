"""Which rows are censored, and at what."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.design.matrix import DesignRows
from linbayes.model.data import DataSummary
from linbayes.request.request import Request
from linbayes.tables.batch import Batch

# A response this near its limit, as a share of their size, differs from it by rounding alone.
_ROUNDING = 1e-14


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
            return (
                rows.side[key][:, 0] if isinstance(limit, str) else default if limit is None else limit
            ) - offset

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


def summarize_rows(limits: Limits, batch: Batch, rows: DesignRows) -> tuple[DataSummary, list[float]] | None:
    """The rows with each censored response at its limit, and how many are below and above. `None` for no rows."""
    if not len(rows.matrix):
        return None
    if (crossed := np.greater_equal(*limits(rows))).any():
        place = batch.origin.place(int(rows.numbers[crossed.argmax()]) - 1)
        raise DataError(f"censored_below must be under censored_above, and is not in {place}.")
    censored, signs = limits.censor(rows)
    counts = 1.0 if rows.counts is None else rows.counts
    totals = [float(np.sum(counts * (signs == sign))) for sign in (1, -1)]
    return DataSummary.of(censored.matrix, rows.weights, rows.counts), totals
