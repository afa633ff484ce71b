"""One pass that keeps as much of the rows as the model checks need, however many there are."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns, highest, joined, taken
from linbayes.design.batch_view import BatchView, naming_rows
from linbayes.design.design import Design, DesignRows
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.protocol import Posterior
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch, Labels, Values

_POINTS = 200_000
_TYPICAL_ROWS, _TYPICAL_VALUES = 10_000, 4_000_000
_SUSPECTS = 100
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class ResidualSample:
    """Each set of rows has `row`, `observed`, `fitted`, `residual` and `leverage`. Small data is held whole."""

    points: Columns
    """Many rows, and the more extreme the likelier. Each `stands_for` some number of observations."""
    typical: Columns
    """An even sample of the observations, with `DesignRows.as_columns`."""
    covariates: Columns
    """The data's own columns in the typical rows. Text is held as objects, and is `None` where missing."""
    suspects: Columns
    """The rows that look most influential, with the same."""
    observations: int


def residual_sample(posterior: Posterior, access: RowAccess) -> ResidualSample:
    """The samples are systematic, so the same rows give the same plots."""
    data = posterior.data
    typical_rows = min(_TYPICAL_ROWS, _TYPICAL_VALUES // len(data.factor.shift))
    rates = _POINTS / data.rows, min(1.0, typical_rows / data.observations)
    work = partial(_sample_batch, posterior.design, posterior.fitted(), *rates, data.observations)
    start, kept, suspects = 0, [], list[Columns]()
    for size, points, typical, covariates, more in access.source.map(work, access.scan):
        for columns in points, typical, more:
            columns["row"] += start
        start += size
        kept.append((points, typical, covariates))
        more = joined([*suspects, more])
        suspects = [taken(more, highest(more["suspicion"], _SUSPECTS))]
    points, typical, covariates = (joined(list(chunks)) for chunks in zip(*kept, strict=True))
    return ResidualSample(points, typical, covariates, suspects[0], round(data.observations))


def in_row_order(posterior: Posterior, access: RowAccess, name: str) -> FloatArray:
    """A column of `Fitted`, or the "difference" of observed and fitted, with NaN in the rows that were left out."""
    return np.concatenate(list(access.source.map(partial(_in_place, posterior.fitted(), name), access.scan)))


def _in_place(fitted: Fitted, name: str, batch: Batch, rows: DesignRows) -> FloatArray:
    columns, values = fitted(rows), np.full(batch.size, np.nan)
    values[rows.numbers - 1] = (
        columns["observed"] - columns["fitted"] if name == "difference" else columns[name]
    )
    return values


def as_array(values: Values) -> np.ndarray:
    """A batch's column as `ResidualSample.covariates` holds it."""
    return (
        np.array([*values.levels, None], dtype=object)[values.codes] if isinstance(values, Labels) else values
    )


def as_values(array: np.ndarray) -> Values:
    """The reverse of `as_array`."""
    if array.dtype != object:
        return array
    levels = {level: code for code, level in enumerate(set(array) - {None})}
    return Labels(np.array([levels.get(level, -1) for level in array]), tuple(levels))


def _sample_batch(
    design: Design,
    fitted: Fitted,
    point_rate: float,
    rate: float,
    observations: float,
    batch: Batch,
    rows: DesignRows,
) -> tuple[int, Columns, Columns, Columns, Columns]:
    columns: Columns = fitted(rows) | {"row": rows.numbers}
    size, leverage = len(rows.matrix), columns["leverage"]
    counts = np.ones(size) if rows.counts is None else rows.counts
    # Seeded by the rows themselves, so that batches do not all pick the same places.
    phase = np.random.default_rng([size, *columns["observed"][:4].view(np.uint64).tolist()]).random()

    def whole(chosen: np.ndarray) -> Columns:
        return taken(columns, chosen) | rows.at(chosen).as_columns()

    squared = np.nan_to_num(columns["residual"]) ** 2
    unusual = np.maximum(squared / 4, leverage * observations / (4 * fitted.coefficients))
    chance = np.minimum(1.0, point_rate * np.maximum(1.0, unusual**2))
    picks = np.arange(size) * _GOLDEN + phase
    chosen = np.flatnonzero(picks - np.floor(picks) < chance)
    points = taken(columns, chosen) | {"stands_for": counts[chosen] / chance[chosen]}

    ends = np.cumsum(counts)
    total = ends[-1] if size else 0.0
    stretches = np.arange(math.ceil(total * rate))
    places = (stretches + (stretches * _GOLDEN + phase) % 1) / rate
    chosen = np.searchsorted(ends, places[places < total], side="right")
    with naming_rows(batch):
        view = BatchView(batch, design.bound_formula.columns, design.constants, columns["row"][chosen] - 1)
        covariates = {each.name: as_array(view.column(each.name)) for each in design.covariates}

    # Roughly twice the Kullback-Leibler divergence: the move of the coefficients, and that of sigma2.
    pull = fitted.likelihood.weight(squared, fitted.shape)
    odds = leverage / np.maximum(1 - leverage, 1e-12)
    columns["suspicion"] = odds * (pull**2 * squared + leverage / 2) + (pull * squared - 1) ** 2 / (
        2 * observations
    )
    return batch.size, points, whole(chosen), covariates, whole(highest(columns["suspicion"], _SUSPECTS))
