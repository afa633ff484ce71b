"""Predictions averaged over the models."""

from dataclasses import dataclass, replace

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.design.design import Rows
from linbayes.model.sample import Sample
from linbayes.posterior.predictive import DrawnPredictor, Forecast
from linbayes.solvers.averaging.solver import Averaged
from linbayes.tables.batch import Batch, Scan, Table

_DRAWS = 20_000
_LEAST_DRAWS = 1000
_DRAWN_VALUES = 10_000_000
_PLOTTED_ROWS = 300


@dataclass(frozen=True)
class SomePredictions:
    """Those of at most a few hundred of `rows` rows, by rising mean. New rows have no `observed` response."""

    forecast: Forecast
    observed: FloatArray | None
    rows: int


def averaged_sample(result: Averaged, count: int | None, rng: np.random.Generator) -> Sample:
    """Draws from the averaged posterior: `count`, or by default enough to place an interval to 0.02 SD."""
    width = len(result.design.columns) + 1
    count = count or min(_DRAWS, _DRAWN_VALUES // width)
    limits.require_within(count * width, limits.STORED_VALUES, "Draws times parameters", "Ask for fewer.")
    draws = result.posterior.draw(count, rng)
    return Sample(_on_matrix(result, draws[:-1]).T, draws[-1], None)


def averaged_predictor(result: Averaged, level: float) -> DrawnPredictor:
    """Means from the averaged coefficients themselves, and intervals from draws that the run's seed fixes."""
    sampling = result.request.sampling
    count = None if result.posterior.search.sampled else sampling.iterations
    rng = np.random.default_rng([sampling.seed or 0, 2])
    predictor = DrawnPredictor.of(averaged_sample(result, count and max(count, _LEAST_DRAWS), rng), level)
    return replace(predictor, centre=_on_matrix(result, result.posterior.mean))


def some_predictions(result: Averaged, level: float, new: Table | None, scan: Scan) -> SomePredictions:
    """Predict rows at even steps through a new table, or else through those that were fitted."""
    design = result.design
    build = design.build if new is None else design.build_new
    selection = result.rows.selection if new is None else design.select(new, response=False)

    def built(batch: Batch) -> list[Rows]:
        return [build(piece) for piece in design.pieces(batch)]

    count, stride, kept = (
        0,
        1,
        np.zeros((0, len(design.columns) + (not design.has_intercept) + (new is None) + 2)),
    )
    for pieces in scan(selection, built):
        for rows in pieces:
            size = len(rows.matrix)
            while count + size > stride * _PLOTTED_ROWS:
                stride, kept = 2 * stride, kept[::2]
            chosen = slice(-count % stride, None, stride)
            offset = np.zeros(size) if rows.offset is None else rows.offset
            weights = np.ones(size) if rows.weights is None else rows.weights
            more = np.column_stack([offset[chosen], weights[chosen], rows.matrix[chosen]])
            count, kept = count + size, np.vstack([kept, more])
    if not count:
        raise DataError("No row of the new data has a prediction, so there is nothing to plot.")
    predictor = averaged_predictor(result, level)
    columns = slice(2, 2 + len(predictor.centre))
    kept = kept[np.argsort(kept[:, columns] @ predictor.centre + kept[:, 0], kind="stable")]
    forecast = predictor(kept[:, columns], kept[:, 1])
    forecast = Forecast(*(values + kept[:, 0] for values in forecast))._replace(sd=forecast.sd)
    return SomePredictions(forecast, kept[:, -1] + kept[:, 0] if new is None else None, count)


def _on_matrix(result: Averaged, coefficients: FloatArray) -> FloatArray:
    """The matrix [1 X] has its first column even if the model has no intercept."""
    return coefficients if result.design.has_intercept else np.insert(coefficients, 0, 0.0, axis=0)
