"""Putting rows in order of series and time, and measuring the gaps between them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.linalg import orth

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import DataError
from linbayes.core.threads import map_in_order
from linbayes.core.wording import printable, quoted
from linbayes.design.design import Design, DesignRows, RowCounts
from linbayes.design.labels import number_name
from linbayes.likelihoods.ar1 import TIME
from linbayes.model.data import DataSummary
from linbayes.rows.source import RowSource, VerifiedRows
from linbayes.solvers.covariance.cells import MOST_CELLS, Cells
from linbayes.tables.batch import Batch, Origin, Scan

T = TypeVar("T")

# Times are evenly spaced if a gap of k steps is within this many, times the root of k, of a whole number.
_ROUNDING, _CALENDAR = 0.02, 0.1
_SHORTEST_MONTH, _LONGEST_USUAL_GAP = 26, 10
_ROWS_TESTED = 10_000


@dataclass(frozen=True)
class Clock:
    """Rho is the correlation over one `step` of time. Gaps within `slack` of whole steps, as months are, are whole."""

    step: float
    slack: float
    """0 for times that are uneven, under which rho cannot be negative."""

    @classmethod
    def of(cls, gaps: FloatArray, dates: bool) -> "Clock":
        step, usual = float(gaps[gaps < 1.3 * gaps.min()].mean()), float(np.median(gaps))
        clocks = [cls(step, _CALENDAR if dates and step >= _SHORTEST_MONTH else _ROUNDING)]
        if gaps.max() < 2**53 and not (gaps % 1).any():
            whole = cls(float(np.gcd.reduce(gaps.astype(np.int64))), _ROUNDING)
            clocks.insert(clocks[0].slack == _CALENDAR, whole)
        if usual < 1.3 * gaps.min():  # Such as days over a clock change, or months as rounded years.
            clocks.append(cls(step, _CALENDAR))
        for clock in clocks:
            if usual <= _LONGEST_USUAL_GAP * clock.step and not (clock.steps(gaps) % 1).any():
                return clock
        return cls(usual, 0.0)

    def steps(self, gaps: FloatArray) -> FloatArray:
        steps = gaps / self.step
        whole = steps.round()
        return np.where(np.abs(steps - whole) <= self.slack * np.sqrt(np.abs(whole)), whole, steps)


@dataclass(frozen=True, kw_only=True)
class SeriesSummary(DataSummary):
    clock: Clock
    long_gaps: int
    last_rows: FloatArray
    """Of each series: [1 X y] times the root of its weight, from which forecasts start."""
    last_times: FloatArray
    roughness: float
    """The sum of squared changes in y, by which rows in another order are known."""
    cells: Cells | None


@dataclass(frozen=True)
class Series:
    """All the rows, by series and then time, each times the root of its weight."""

    rows: FloatArray
    codes: IntArray
    times: FloatArray
    gaps: FloatArray
    """From the row before, in steps. 0 for the first of a series."""
    places: IntArray
    """Where each row stands here, in the order of reading."""
    clock: Clock

    @property
    def roughness(self) -> float:
        return float(np.sum(np.diff(self.rows[:, -1])[self.gaps[1:] > 0] ** 2))

    def alternates(self, shift: FloatArray) -> bool:
        """Whether neighbouring least-squares residuals are plainly more opposed than fitting alone makes them."""
        rows, follows = self.rows[:_ROWS_TESTED], self.gaps[1:_ROWS_TESTED] > 0
        rows = rows - rows[:, :1] * shift
        rows /= np.linalg.norm(rows, axis=0).clip(1e-300)
        basis = orth(rows[:, :-1])
        residuals = rows[:, -1] - basis @ (rows[:, -1] @ basis)
        variance = residuals @ residuals / max(len(rows) - basis.shape[1], 1)
        products = residuals[1:] * residuals[:-1] + variance * np.sum(basis[1:] * basis[:-1], axis=1)
        error = max(np.linalg.norm(products[follows]), variance * follows.sum() ** 0.5)
        return bool(products @ follows < -max(3.5 * error, 0.1 * variance * follows.sum()))

    def cells(self, shift: FloatArray) -> Cells:
        """Keyed by the gap: each row's change beside the row before it, which keeps the digits near a unit root."""
        width = len(shift)
        pairs = np.zeros((len(self.rows), 2 * width), order="F")
        pairs[:, :width] = self.rows - self.rows[:, :1] * shift
        pairs[1:, width:] = pairs[:-1, :width] * (self.gaps[1:, None] > 0)
        pairs[:, :width] -= pairs[:, width:]
        return Cells(self.gaps[:, None], pairs, np.ones(len(pairs)))

    def sides(self, span: slice) -> dict[str, np.ndarray]:
        """For rows in the order of reading: their neighbours, each followed by its gap (0 if there is none)."""
        here = self.places[span]
        after = (here + 1) % len(self.rows)
        return {
            "before": np.column_stack([self.rows[here - 1], self.gaps[here]]),
            "after": np.column_stack([self.rows[after], self.gaps[after]]),
            "position": np.column_stack([self.codes[here], self.times[here]]),
        }


def series_codes(design: Design, rows: DesignRows) -> IntArray:
    return next((rows.side[name] for name in design.groupings), np.zeros(len(rows.matrix), np.intp))


def weighted(rows: DesignRows) -> FloatArray:
    return rows.matrix * np.sqrt(np.reshape(rows.precisions, (-1, 1)))


def counts_within(codes: IntArray) -> FloatArray:
    """1 for the first row of each series, 2 for its second, and so on."""
    order, counts = np.argsort(codes, kind="stable"), np.empty(len(codes))
    counts[order] = np.arange(1, len(codes) + 1) - np.searchsorted(codes[order], codes[order])
    return counts


def time_kind(design: Design) -> str | None:
    return design.sides[TIME].bound_formula.variables[0].step.kind if TIME in design.sides else None


def follows_row_numbers(design: Design) -> bool:
    """Whether a row's number is its time, so that one with a missing value leaves a gap."""
    return not (time_kind(design) or design.groupings or design.bound_formula.row_filter.subset)


def read_series(source: RowSource, scan: Scan) -> tuple[Series, DataSummary, RowCounts]:
    design, kind, row_counts, total = source.design, time_kind(source.design), RowCounts(), None
    chunks, origins = [], []
    for origin, rows in source.map(_with_origin, scan):
        if len(rows.matrix):
            numbers = rows.numbers + row_counts.read
            times = rows.side[TIME][:, 0].copy() if kind else numbers.astype(float)
            chunks.append((weighted(rows), series_codes(design, rows), times, numbers))
            origins.append((row_counts.read, origin))
            summary = DataSummary.of(rows.matrix, rows.weights)
            total = total.merge(summary) if total else summary
        row_counts = row_counts.merge(rows.row_counts)
    row_counts.require_rows()
    matrix, codes, times, numbers = map(np.concatenate, zip(*chunks, strict=True))
    del chunks
    if not kind and not follows_row_numbers(design):
        times = counts_within(codes)
    order = np.lexsort((times, codes))
    codes, times = codes[order], times[order]
    follows, gaps = np.diff(codes) == 0, np.diff(times)
    if len(repeats := np.flatnonzero(follows & (gaps == 0))):
        first = repeats[0]
        one, other = (_place(origins, int(number)) for number in numbers[order[first : first + 2]])
        where = [
            f" in the series {quoted(each.labels([codes[first]])[0])}" for each in design.groupings.values()
        ]
        raise DataError(
            f"The time {printable(number_name(times[first], kind))} is repeated{''.join(where)}: it is that of "  # type: ignore[arg-type]
            f"{one} and of {other}. A series has one row for each time. If the rows are of several series, name "
            "the column that tells them apart, as in ar1(year, by=firm)."
        )
    if not follows.any():
        raise DataError("No series has more than one row, so there is no autocorrelation to estimate.")
    if kind == "number" and _spell_dates(times):
        raise DataError(
            f"The times look like dates run together, such as {times[0]:.0f}. As numbers they would leave a long gap "
            "at each new year. Write them as dates, as in 2020-12 or 2020-12-31, or number the steps from 1."
        )
    clock = Clock.of(gaps[follows], kind == "date") if kind else Clock(1.0, _ROUNDING)
    steps = np.append(0.0, clock.steps(gaps * follows))
    assert total is not None
    return Series(matrix[order], codes, times, steps, np.argsort(order), clock), total, row_counts


def summarize_series(source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
    series, plain, row_counts = read_series(source, scan)
    if not series.clock.slack and series.alternates(plain.factor.shift):
        raise DataError(
            "Neighbouring errors are negatively correlated, but the times are unevenly spaced, and then rho cannot be "
            "negative. If the rows are one step apart, number the steps, or sort the rows and leave the time out."
        )
    last = np.append(series.gaps[1:] == 0, True)
    return SeriesSummary(
        **vars(plain),
        clock=series.clock,
        long_gaps=int(np.sum(series.gaps > 1)),
        last_rows=series.rows[last],
        last_times=series.times[last],
        roughness=series.roughness,
        cells=series.cells(plain.factor.shift).folded(MOST_CELLS),
    ), row_counts


@dataclass(frozen=True)
class SeriesRows(VerifiedRows):
    """Fitted rows with `Series.sides`. A first pass finds those, so the work is done on this machine."""

    def series(self, scan: Scan) -> Series:
        series = read_series(VerifiedRows(**vars(self)), scan)[0]
        assert isinstance(self.fitted, SeriesSummary)
        if not np.isclose(series.roughness, self.fitted.roughness, rtol=1e-6, atol=0):
            self._refuse("its rows follow each other in another order")
        return series

    def map(self, work: Callable[[Batch, DesignRows], T], scan: Scan) -> Iterator[T]:
        series = self.series(scan)

        def placed() -> Iterator[tuple[Batch, DesignRows]]:
            start = 0
            for batch, rows in VerifiedRows.map(self, _both, scan):
                sides = series.sides(slice(start, start := start + len(rows.matrix)))
                yield batch, replace(rows, side={**rows.side, **sides})

        return map_in_order(lambda pair: work(*pair), placed())


def _spell_dates(times: FloatArray) -> bool:
    """Whether all are like 202012, or all like 20201231, and they run over the end of a year or a month."""
    months = times // 100 if (daily := times.min() > 1e7) else times
    if months.min() < 150_001 or months.max() > 220_012 or (times % 1).any():
        return False
    valid = np.isin(months % 100, range(1, 13)) & (not daily or np.isin(times % 100, range(1, 32)))
    return bool(valid.all() and np.ptp(times // 100) and np.ptp(times % 100))


def _both(batch: Batch, rows: DesignRows) -> tuple[Batch, DesignRows]:
    return batch, rows


def _with_origin(batch: Batch, rows: DesignRows) -> tuple[Origin, DesignRows]:
    return batch.origin, rows


def _place(origins: list[tuple[int, Origin]], number: int) -> str:
    start, origin = next(pair for pair in reversed(origins) if pair[0] < number)
    return origin.place(number - start - 1)
