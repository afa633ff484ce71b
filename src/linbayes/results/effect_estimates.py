"""The posterior of averaged rows of the design matrix: exact wherever the posterior is, and otherwise from draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.design.design import DesignRows, RowCounts
from linbayes.posterior.estimates import Estimate, exact_estimates
from linbayes.posterior.protocol import Posterior
from linbayes.results.averaged_rows import in_average_group
from linbayes.results.effects import Effect


@dataclass(frozen=True)
class EffectEstimator:
    """`values` are weights on the columns of [1 X] and then a constant, with shape (name, column)."""

    posterior: Posterior
    level: float
    negligible: tuple[float, float] | None

    def linear(self, names: Sequence[str], values: FloatArray) -> list[Effect]:
        """A row for each name, or in a fit of several quantiles, for each name at each quantile."""
        posterior = self.posterior
        if posterior.design.absorbed and values[:, 0].any():
            return self._forecast(names, values)
        parts, found = len(posterior.names_for("")), dict[tuple[int, int], Effect]()
        columns = [(place, p.column) for place, p in enumerate(posterior.parameters) if p.column is not None]
        for part in range(parts):
            weights = np.zeros((len(values), len(posterior.names)))
            for place, column in columns[part::parts]:
                weights[:, place] = values[:, column]
            for constant in np.unique(values[:, -1]).tolist():
                chosen = np.flatnonzero(values[:, -1] == constant).tolist()
                labels = [posterior.names_for(names[place])[part] for place in chosen]
                rows = self._combinations(labels, weights[chosen], constant)
                found |= {(place, part): row for place, row in zip(chosen, rows, strict=True)}
        return [found[key] for key in sorted(found)]

    def drawn(self, names: Sequence[str], draws: FloatArray) -> list[Effect]:
        """Rows for draws of shape (name, chain, draw)."""
        ends = self.negligible
        inside = np.mean((ends[0] <= draws) & (draws <= ends[1]), axis=(1, 2)) if ends else math.nan
        return _as_effects(self.posterior.summarize(names, draws, self.level), inside)

    def broken_aliases(self, values: FloatArray) -> tuple[Sequence[str], BoolArray]:
        """The aliased columns, and which of them each row needs, with shape (name, alias)."""
        data, matrix = self.posterior.data, values[:, :-1]
        if not (estimability := self.posterior.estimability()):
            return (), np.zeros((len(values), 0), bool)
        if not matrix[:, 0].any():
            # A difference is estimable if the average row still is with an SD's worth of the difference added.
            sd = data.moments.sd[:-1]
            sizes = np.max(np.abs(matrix) / np.where(sd > 0, sd, 1), axis=1, keepdims=True)
            matrix = data.factor.means[:-1] + matrix / np.where(sizes > 0, sizes, 1)
        return estimability.names, estimability.broken(self._rows(np.hstack([matrix, values[:, -1:]])))

    def _combinations(self, names: Sequence[str], weights: FloatArray, constant: float) -> list[Effect]:
        if not (exact := self.posterior.reported_marginals(weights, constant)):
            return self.drawn(names, self.posterior.draws_of_combinations(weights) + constant)
        inside = np.diff(exact.cdf(np.array([self.negligible])))[:, 0] if self.negligible else math.nan
        return _as_effects(exact_estimates(names, exact, self.level), inside)

    def _forecast(self, names: Sequence[str], values: FloatArray) -> list[Effect]:
        """Means include the average of the absorbed effects, which is no parameter, but which a predictor knows."""
        rows = self._rows(values)
        own, half, most = (self.posterior.predictor(level, True)(rows) for level in (self.level, 0.5, 0.95))
        quantiles = most.mean_low, half.mean_low, own.median, half.mean_high, most.mean_high
        table = (np.array([own.mean, own.mean_low, own.mean_high, *quantiles]) + values[:, -1]).T.tolist()
        found = zip(names, own.sd.tolist(), table, strict=True)
        return [Effect(name, row[0], sd, row[3:], low=row[1], high=row[2]) for name, sd, row in found]

    def _rows(self, values: FloatArray) -> DesignRows:
        """With infinite weights, so that the SD of a forecast is that of its mean."""
        like = DesignRows(values, None, np.full(len(values), np.inf), None, None, RowCounts())
        return in_average_group(self.posterior.design, values, like)


def with_revision(rows: Sequence[Effect], revised: Sequence[Effect] = ()) -> list[Effect]:
    """The rows with the intervals and chances of their revision, if there is one."""
    return [
        replace(row.revised_to(other), probability_negligible=other.probability_negligible)
        for row, other in zip(rows, revised, strict=False)
    ] or list(rows)


def _as_effects(rows: Sequence[Estimate], negligible: FloatArray | float) -> list[Effect]:
    chances = np.broadcast_to(negligible, len(rows)).tolist()
    return [Effect(**vars(row), probability_negligible=p) for row, p in zip(rows, chances, strict=True)]
