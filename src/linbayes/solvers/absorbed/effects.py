"""Rows with their absorbed effects swept out, on which an ordinary posterior then works.

Given the slopes b, a row's effects add up to those on y, less those on X times b, and an error of their own
whose variance is sigma2 d'(D'WD)^-d. So the row acts as a swept one with one more column, the root of that
multiple, whose coefficient has a flat prior and is estimated at 0 with variance sigma2.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.columns import Columns
from linbayes.design.matrix import DesignRows
from linbayes.model.rowwise import Estimability, column_squares, runs
from linbayes.model.sample import Sample
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.predictive import DensityPredictor, Forecast, Predictor
from linbayes.posterior.scoring import Densities, Scorer
from linbayes.solvers.absorbed.equations import MOST_FACTORED, NormalEquations

# Random effects of size 1 come back from the equations to far better than this, where the rows determine them.
_LOST = 1e-3


@dataclass(frozen=True)
class Effects:
    """A row that has no levels, as in an effect plot, gets the average of the fitted rows' effects."""

    names: tuple[str, ...]
    tables: tuple[FloatArray, ...]
    equations: NormalEquations
    means: FloatArray

    @property
    def weights(self) -> Sequence[FloatArray]:
        return self.equations.weights

    @property
    def is_exact(self) -> bool:
        """Whether the effects' covariance is worked out. If not, `variances` leaves out all but the largest factor."""
        return self.equations.size <= MOST_FACTORED

    def codes(self, rows: DesignRows) -> tuple[dict[int, IntArray], BoolArray]:
        """Each factor's levels, and which rows have none."""
        codes = {k: rows.side[name] for k, name in enumerate(self.names)}
        return codes, np.min(list(codes.values()), axis=0) < 0

    def on_columns(self, rows: DesignRows) -> FloatArray:
        """The sum of each row's effects on each column of [1 X y]."""
        codes, average = self.codes(rows)
        effects = np.sum([self.tables[k].take(each, 0) for k, each in codes.items()], axis=0)
        effects[average] = self.means
        return effects

    def variances(self, rows: DesignRows) -> FloatArray:
        """d'(D'WD)^-d for each row's dummies d."""
        codes, average = self.codes(rows)
        return np.where(average, 1 / self.weights[0].sum(), self.variances_of(codes))

    def variances_of(self, codes: Mapping[int, IntArray]) -> FloatArray:
        equations, size = self.equations, len(next(iter(codes.values())))
        variances = (
            equations.inverse_weights[codes[equations.first]] if equations.first in codes else np.zeros(size)
        )
        for run in runs(size * self.is_exact, equations.size + 1):
            variances[run] += column_squares(equations.loads({k: each[run] for k, each in codes.items()}).T)
        return variances

    def as_ordinary(self, rows: DesignRows) -> tuple[DesignRows, FloatArray]:
        """The swept rows with the root of their `variances` in place of the ones, and their effects on y."""
        effects = self.on_columns(rows)
        matrix = rows.matrix - effects[:, : rows.matrix.shape[1]]
        matrix[:, 0] = np.sqrt(self.variances(rows))
        return replace(rows, matrix=matrix), effects[:, -1]

    @cached_property
    def undetermined(self) -> list[FloatArray]:
        """Random effects that add up to 0 in every fitted row, and so in a new row only if it is estimable."""
        rng = np.random.default_rng(0)
        probes = [rng.standard_normal((len(weights), 1)) for weights in self.weights]
        found = self.equations.solve(self.equations.times(probes), np.array([self.weights[0].sum() * 1e-4]))
        return [(probe - table)[:, 0] for probe, table in zip(probes, found, strict=True)]


@dataclass(frozen=True)
class SweptPredictor:
    effects: Effects
    ordinary: Predictor
    draws = None

    @property
    def values_per_row(self) -> int:
        return 2 * self.ordinary.values_per_row

    def __call__(self, rows: DesignRows, /) -> Forecast:
        ordinary, level = self.effects.as_ordinary(rows)
        forecast = self.ordinary(ordinary)
        forecast = Forecast(*(values + level for values in forecast))._replace(sd=forecast.sd)
        if not self.effects.is_exact:
            known = self.effects.codes(rows)[1]
            for values in forecast[1:-1]:
                values[~known] = np.nan
        return forecast

    def log_density(self, rows: DesignRows, response: FloatArray) -> FloatArray:
        assert isinstance(self.ordinary, DensityPredictor)
        ordinary, level = self.effects.as_ordinary(rows)
        return self.ordinary.log_density(ordinary, response - level)


@dataclass(frozen=True)
class SweptScorer(Scorer):
    effects: Effects
    ordinary: Scorer

    @property
    def values_per_row(self) -> int:
        return 2 * self.ordinary.values_per_row

    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        return self.ordinary.densities(self.effects.as_ordinary(rows)[0])


@dataclass(frozen=True, kw_only=True)
class SweptFitted(Fitted):
    effects: Effects
    rank: int

    @property
    def coefficients(self) -> int:
        return super().coefficients + self.rank

    def __call__(self, rows: DesignRows) -> Columns:
        ordinary, level = self.effects.as_ordinary(rows)
        columns = super().__call__(ordinary)
        return columns | {"observed": rows.response, "fitted": columns["fitted"] + level}


@dataclass(frozen=True, kw_only=True)
class SweptSample(Sample):
    """The effects are drawn when a row needs them. Each level has its own seed, so all rows agree on them."""

    effects: Effects
    seed: int

    @cached_property
    def _normals(self) -> FloatArray:
        shape = self.effects.equations.root.shape[1], len(self)
        return np.random.default_rng(self.seed).standard_normal(shape)

    def means(self, rows: DesignRows) -> FloatArray:
        equations, (codes, _) = self.effects.equations, self.effects.codes(rows)
        effects = self.effects.on_columns(rows)
        groups, places = np.unique(codes[equations.first], return_inverse=True)
        own = np.empty((len(groups), len(self)))
        for target, group in zip(own, groups.tolist(), strict=True):
            np.random.default_rng([self.seed, 1 + group]).standard_normal(out=target)
        errors = (own * np.sqrt(equations.inverse_weights[groups, None]))[places]
        if self.effects.is_exact:
            errors += equations.loads(codes) @ self._normals
        slopes = (rows.matrix[:, : effects.shape[1] - 1] - effects[:, :-1]) @ self.coefficients.T
        return slopes + effects[:, -1:] + errors * np.sqrt(self.variance)


@dataclass(frozen=True, kw_only=True)
class SweptEstimability(Estimability):
    """Its last name stands for the effects, of which a row may join some that no fitted rows link."""

    effects: Effects

    def broken(self, rows: DesignRows) -> BoolArray:
        codes, average = self.effects.codes(rows)
        lost = sum(self.effects.undetermined[k][each] for k, each in codes.items())
        swept = replace(rows, matrix=rows.matrix - self.effects.on_columns(rows)[:, : rows.matrix.shape[1]])
        return np.column_stack([super().broken(swept), (np.abs(lost) > _LOST) & ~average])
