"""Whether each row's error follows that of the row before it, in one series or in each of a panel's."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from linbayes.assumptions.candidates import Candidates
from linbayes.assumptions.excerpt import Excerpt
from linbayes.assumptions.groups import FEWEST_GROUPS, sums_by
from linbayes.assumptions.residuals import MATTERS, Residuals
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.design import Design
from linbayes.model.rowwise import column_squares

_SERIAL_LEVEL, _CORRELATION_THAT_MATTERS = 0.01, 0.3
_MOST_PANELS = 6


class Series(NamedTuple):
    """`time` is empty for the order of the rows, and `unit` is the column that tells a panel's series apart."""

    time: str
    unit: str | None
    earlier: IntArray
    later: IntArray
    correlation: float = 0.0
    of_slopes: float = 1.0

    @property
    def inflation(self) -> float:
        return (1 + self.correlation) / (1 - self.correlation)

    def is_due_to(self, codes: IntArray, residuals: Residuals) -> bool:
        """Whether the correlation clearly stops at the ends of these groups, or goes with their means."""
        errors, ends = residuals.studentized, codes[self.earlier] != codes[self.later]
        across = self.products(residuals)[ends]
        noise = 2.5 * np.sqrt(len(across))
        if np.sum(self.correlation / 2 - across) > 0 and np.sum(self.correlation - across) > noise:
            return True
        if across.sum() > noise:
            return False
        sizes = np.bincount(codes)
        errors = errors - (np.bincount(codes, errors) / sizes)[codes]
        left = errors[self.earlier] @ errors[self.later] / np.mean(errors**2)
        return bool(left + np.sum(~ends) * len(sizes) / len(codes) < 2.5 * np.sqrt(len(ends)))

    def products(self, residuals: Residuals) -> FloatArray:
        return residuals.studentized[self.earlier] * residuals.studentized[self.later]


def related_neighbours(residuals: Residuals, excerpt: Excerpt, candidates: Candidates) -> Series | None:
    """The clearest order, of those in which the correlation matters. One with a time's name is preferred."""
    orders, found = list(_orders(excerpt, candidates)), []
    scales = np.sqrt(np.where(residuals.slack > 1e-6, residuals.slack, np.inf))
    for series in orders:
        earlier, later = series.earlier, series.later
        # The fit itself correlates the residuals, by the entries of its hat matrix.
        shared = np.einsum("ij,ij->i", residuals.basis[earlier], residuals.basis[later])
        for codes in residuals.swept:
            shared += (codes[earlier] == codes[later]) / np.bincount(codes)[codes[later]]
        shared -= (len(residuals.swept[1:])) / len(scales)
        products = series.products(residuals)
        total = products.sum() + np.sum(shared / (scales[earlier] * scales[later]))
        clarity = total / np.sqrt(max(len(products), float(products @ products) / 2))
        if not ndtr(-clarity) * len(orders) < _SERIAL_LEVEL:
            continue
        correlation = min(float(total / len(products)), 0.98)
        lagged = correlation * np.einsum("ij,ij->j", residuals.influence[earlier], residuals.influence[later])
        inflations = (1 + lagged) / (1 - lagged)
        # A unit's own effect hides much of a long memory from neighbours, but not from its sums.
        if series.unit and residuals.slopes:
            scores = residuals.influence.T * residuals.errors
            sums = sums_by(candidates.groups[series.unit], scores)
            inflations = np.fmax(inflations, column_squares(sums.T) / column_squares(scores.T))
        series = series._replace(correlation=correlation, of_slopes=float(inflations.max(initial=1)))
        if series.of_slopes > MATTERS**2 or correlation > _CORRELATION_THAT_MATTERS:
            preference = 1.1 if series.time in candidates.dated else 1.0 if series.time else 1.05
            found.append((clarity * preference, series))
    return max(found, key=lambda each: each[0])[1] if found else None


def unit_of(series: Series, residuals: Residuals, candidates: Candidates, design: Design) -> str | None:
    """The finest grouping into runs of neighbours, that is one of the model's factors or explains the correlation.

    A group with an effect in the model may have several runs.
    """
    sizes, modelled = {}, [term.grouping for term in design.group_terms]
    for name, codes in candidates.groups.items():
        size, runs = codes.max() + 1, 1 + np.count_nonzero(codes[series.earlier] != codes[series.later])
        is_in_runs = runs <= (max(size, len(codes) / 2) if name in modelled else size)
        if name in candidates.dated or size < FEWEST_GROUPS or not is_in_runs:
            continue
        if name in design.bound_formula.factors or series.is_due_to(codes, residuals):
            sizes[name] = size
    return max(sizes, key=sizes.__getitem__, default=None)


def _orders(excerpt: Excerpt, candidates: Candidates) -> Iterator[Series]:
    columns, groups, rows = excerpt.columns, candidates.groups, len(excerpt)
    for name in "", *candidates.times:
        order = np.argsort(columns[name]) if name else np.arange(rows)
        if name in candidates.dated or not _is_sorted(excerpt.fitted["observed"][order]):
            yield Series(name, None, order[:-1], order[1:])
    sizes, panels = {name: int(codes.max()) + 1 for name, codes in groups.items()}, 0
    for time, unit in permutations(sorted(groups, key=lambda name: name not in candidates.dated), 2):
        cells = sizes[time] * sizes[unit]
        is_time = time in candidates.dated or (excerpt.kinds[time] == "number" and cells <= 1.25 * rows)
        if is_time and unit not in candidates.dated and cells >= rows and panels < _MOST_PANELS:
            order = np.argsort(keys := groups[unit] * sizes[time] + groups[time])
            if np.diff(keys[order]).all():
                within, panels = np.diff(groups[unit][order]) == 0, panels + 1
                yield Series(time, unit, order[:-1][within], order[1:][within])


def _is_sorted(response: FloatArray) -> bool:
    """Whether the order is the response's own, or holds the rows at a bound together, as files often do."""
    steps, at_bound = np.diff(response), (response == response.min()) | (response == response.max())
    changes_at_random = 2 * len(response) * at_bound.var()
    is_gathered = np.count_nonzero(np.diff(at_bound)) < 0.1 * changes_at_random
    return bool(is_gathered or min(np.mean(steps < 0), np.mean(steps > 0)) <= 0.05)
