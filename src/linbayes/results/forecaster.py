"""Predictions for the rows of a table, batch by batch and row for row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted
from linbayes.design.batch_view import BatchView
from linbayes.design.design import Design, DesignRows
from linbayes.model.rowwise import Estimability, runs
from linbayes.model.sample import Sample
from linbayes.posterior.predictive import ExtendedPredictor, OwnColumn, Predictor
from linbayes.posterior.protocol import Posterior
from linbayes.results.marked_rows import Marked
from linbayes.results.remarks import Remarks, far_rows, typical_weight
from linbayes.results.smearing import Smearing
from linbayes.tables.batch import Batch

_ON_RESPONSE_SCALE = ("mean", "mean_low", "mean_high", "low", "high", "sd")
_MEANS = ("mean", "mean_low", "mean_high")
_SOURCES = {"median_low": "mean_low", "median_high": "mean_high"}


@dataclass(frozen=True)
class ForecastChunk:
    """The predictions for consecutive rows, with shape (column, row) and NaN where there is none."""

    values: FloatArray
    remarks: Remarks
    rows: DesignRows | None


@dataclass(frozen=True)
class Forecaster:
    """Takes a batch of data to predictions, on any thread or machine."""

    design: Design
    predictor: Predictor
    estimability: Estimability | None
    typical_weight: float | None
    original_units: bool = False
    means_only: bool = False
    """Whether the posterior says nothing of new observations."""
    within_subset: bool = False
    """Whether rows outside the fit's subset are passed over."""
    average_group: bool = False
    """Whether every group effect is taken as 0."""
    keep_rows: bool = False
    """Whether each piece holds its rows of the design matrix, which draws are made from."""
    place: Callable[[DesignRows], DesignRows] | None = None
    """From `Posterior.placer`. With it, batches must come in order."""
    smearing: Smearing | None = None
    """For means in original units, where the response is curved."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By column, the values beyond which a row is remarked on."""

    @classmethod
    def of(
        cls, posterior: Posterior, level: float, original_units: bool = False, **more: Any
    ) -> "Forecaster":
        weight = typical_weight(posterior) if posterior.request.weights else None
        more["means_only"] = "new_observations" in posterior.withheld
        more["smearing"] = Smearing.of(posterior) if original_units else None
        predictor = posterior.predictor(level, original_units)
        return cls(posterior.design, predictor, posterior.estimability(), weight, original_units, **more)

    def __post_init__(self) -> None:
        if self.original_units and self.design.response_scale.column is None:
            raise LinbayesError(
                f"The response {quoted(self.design.response)} is not a rising or falling function of one "
                "column, with powers only of positive values, so it has no original units. Leave that option out."
            )

    @cached_property
    def extension(self) -> ExtendedPredictor | None:
        """The predictor, if it has columns of its own."""
        return self.predictor if isinstance(self.predictor, ExtendedPredictor) else None

    @cached_property
    def own(self) -> dict[str, OwnColumn]:
        """Those of the predictor's own columns that can be given in these units."""
        curved = self.original_units and not self.design.response_scale.is_linear
        columns = self.extension.columns if self.extension else ()
        return {column.name: column for column in columns if not curved or column.kind != "mean"}

    @property
    def names(self) -> tuple[str, ...]:
        """The columns. A curved transform carries quantiles over, and means only by smearing."""
        names: tuple[str, ...] = (*_ON_RESPONSE_SCALE, *["median"] * self.original_units)
        if self.original_units and not self.design.response_scale.is_linear:
            names = "median", "median_low", "median_high", "low", "high", *_MEANS * bool(self.smearing)
        withheld = ("low", "high", "sd") * self.means_only
        return *(name for name in names if name not in withheld), *self.own

    @property
    def response(self) -> str:
        """What is predicted."""
        return (self.original_units and self.design.response_scale.column) or self.design.response

    def __call__(self, batch: Batch) -> list[ForecastChunk]:
        return [self.chunk(piece) for piece in self.design.chunks(batch)]

    def draws(self, chunk: ForecastChunk, run: slice, sample: Sample, rng: np.random.Generator) -> FloatArray:
        """New observations for a run of a piece's rows, with shape (draw, row)."""
        rows = chunk.rows
        assert rows is not None
        start, stop, _ = run.indices(chunk.values.shape[1])
        kept = rows.numbers - 1
        used = slice(*np.searchsorted(kept, [start, stop]))
        values = sample.simulate(rows.at(used), rng)
        if rows.offset is not None:
            values += rows.offset[used, None]
        draws = np.full((len(sample), stop - start), np.nan)
        draws[:, kept[used] - start] = values.T
        draws[:, np.isnan(chunk.values[0, run])] = np.nan
        return self.design.response_scale.inverse(draws) if self.original_units else draws

    def chunk(self, batch: Batch) -> ForecastChunk:
        """For one of the pieces that `Design.chunks` makes."""
        rows = self.design.build_new(batch, self.within_subset)
        rows = self.place(rows) if self.place else rows
        view = BatchView(batch, self.design.bound_formula.columns, {}, rows.kept)
        remarks = Remarks(rows.row_counts, far=far_rows(view, self.ranges))
        if self.average_group:
            zeros = {term.key: 0 * rows.side[term.key] for term in self.design.group_terms}
            rows = replace(rows, side={**rows.side, **zeros})
        if self.typical_weight and (self.smearing or not self.means_only):
            weights = np.full(len(rows.matrix), np.nan) if rows.weights is None else rows.weights
            remarks.unweighted = int(np.isnan(weights).sum())
            rows = replace(rows, weights=np.nan_to_num(weights, nan=self.typical_weight))
        sources = [_SOURCES.get(name, name) for name in self.names]
        values = np.empty((len(sources), len(rows.matrix)))
        for run in runs(len(rows.matrix), self.predictor.values_per_row):
            forecast = self._forecast(rows.at(run))
            for target, source in zip(values, sources, strict=True):
                target[run] = forecast[source]
        chances = [name for name, column in self.own.items() if column.kind == "probability"]
        if rows.offset is not None:
            np.add(values, rows.offset, out=values, where=~np.isin(sources, ["sd", *chances])[:, None])
        if self.original_units:
            values = np.where(
                np.isin(sources, chances)[:, None], values, self._in_original_units(values, sources, rows)
            )
        if self.estimability:
            broken = self.estimability.broken(rows)
            remarks.not_estimable = Marked.of(np.asarray(broken.any(axis=1)), rows.numbers)
            remarks.broken = {self.estimability.names[place] for place in np.flatnonzero(broken.any(axis=0))}
            values[:, broken.any(axis=1)] = np.nan
        if rows.kept is not None:
            values, given = np.full((len(sources), batch.size), np.nan), values
            values[:, rows.kept] = given
        for term in self.design.group_terms:
            remarks.new_groups[term.grouping] = int((rows.side[term.grouping] < 0).sum())
        return ForecastChunk(values, remarks, rows if self.keep_rows else None)

    def _forecast(self, rows: DesignRows) -> dict[str, FloatArray]:
        if not self.extension:
            return self.predictor(rows)._asdict()
        forecast, more = self.extension.extended(rows)
        return forecast._asdict() | {c.name: v for c, v in zip(self.extension.columns, more, strict=True)}

    def _in_original_units(self, values: FloatArray, sources: list[str], rows: DesignRows) -> FloatArray:
        scale = self.design.response_scale
        original = scale.inverse(values)
        if self.smearing:
            errors, groups = self.smearing.fitted.variances(rows)
            median, first = sources.index("median"), self.names.index("mean")
            original[first] = self.smearing.mean(values[median], errors, groups)
            # The interval is of a new group's own mean, so its ends have that group's effect already.
            original[first + 1 : first + 3] = self.smearing.mean(values[first + 1 : first + 3], errors)
        if "sd" in sources:
            unit = np.exp(-sum(np.log(abs(c)) for rule, c in scale.stages if rule == "multiply"))
            original[sources.index("sd")] = unit * values[sources.index("sd")]
        if not scale.increasing:
            for low in (place for place, name in enumerate(sources) if name.endswith("low")):
                original[[low, low + 1]] = original[[low + 1, low]]
        return original
