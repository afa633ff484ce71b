"""How far a fit trusts each row: the posterior mean of its latent weight.

Given the parameters that mean is known exactly, so it is averaged over draws and no weight is ever stored.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.columns import by_row
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import DesignRows
from linbayes.model.rowwise import runs
from linbayes.model.sample import Sample
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid, Paragraph
from linbayes.render.frames import write_table
from linbayes.results.output import Output
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch

DISTRUSTED_BELOW = 0.5
MOST_LISTED = 10

# Rows times draws. The more rows there are, the less any weight varies from draw to draw.
_WORK = 1e8
_FEWEST_DRAWS, _MOST_DRAWS = 100, 4000


@dataclass(frozen=True, repr=False, eq=False)
class Outliers(Output):
    """It prints the rows of least weight. Its arrays, `save` and `to_polars` give every row used, in order."""

    rows: IntArray
    """Its number in its file or frame, from 1."""
    files: np.ndarray | None
    """The name of its file, where there are several."""
    responses: FloatArray
    residuals: FloatArray
    """From the posterior mean of the fit."""
    scaled: FloatArray
    """The posterior mean of the residual over the row's scale."""
    weights: FloatArray
    """About 1 for an ordinary row, and near 0 for an outlier."""

    @cached_property
    def lowest(self) -> IntArray:
        """The places of the rows with a low weight, the lowest first."""
        places = np.flatnonzero(self.weights < DISTRUSTED_BELOW)
        return places[np.argsort(self.weights[places], kind="stable")]

    @property
    def distrusted(self) -> IntArray:
        """The numbers of the rows whose weight is below 0.5, the lowest first."""
        return self.rows[self.lowest]

    def save(self, path: PathLike) -> None:
        """Write every row's weight to `path`, a .csv or .parquet file."""
        write_table([self.columns()], path)

    def to_dict(self) -> dict[str, Any]:
        rows = by_row(self._columns(self.lowest[:MOST_LISTED]))
        return {"weight_below": DISTRUSTED_BELOW, "count": len(self.lowest), "rows": rows}

    def blocks(self) -> list[Block]:
        """A table of the rows of least weight, or a line that says that there are none."""
        count = len(self.lowest)
        if not count:
            least = numbers.significant(self.weights.min(), 2)
            return [
                Paragraph(f"No row is distrusted: the least weight is {least}, where an ordinary row has 1.")
            ]
        columns = self._columns(self.lowest[:MOST_LISTED])
        cells = [
            [
                *file,
                str(row),
                *numbers.to_spread([response, fitted], abs(response - fitted) / max(abs(scaled), 1.0)),
                numbers.significant(scaled, 3) if abs(scaled) >= 100 else numbers.decimals(scaled, 1),
                numbers.decimals(weight, 3) if weight >= 0.01 else numbers.significant(weight, 2),
            ]
            for *file, row, response, fitted, scaled, weight in zip(*columns.values(), strict=True)
        ]
        headers = ["File"] * ("file" in columns) + ["Row", "Response", "Fitted", "Residual / sigma", "Weight"]
        note = f"{count:,} of the {len(self.rows):,} rows {'has' if count == 1 else 'have'} a weight below "
        note += f"{DISTRUSTED_BELOW}, where an ordinary row has 1."
        note += f" These are the lowest {MOST_LISTED}." * (count > MOST_LISTED)
        return [Grid(headers, cells, "Rows that the model distrusts", [note], labels=len(headers) - 4)]

    def columns(self) -> Mapping[str, Any]:
        return self._columns(slice(None))

    def _columns(self, places: IntArray | slice) -> dict[str, Any]:
        return ({} if self.files is None else {"file": self.files[places].tolist()}) | {
            "row": self.rows[places],
            "response": self.responses[places],
            "fitted": self.responses[places] - self.residuals[places],
            "scaled_residual": self.scaled[places],
            "weight": self.weights[places],
        }


def row_weights(posterior: Posterior, access: RowAccess) -> Outliers:
    """One pass over the rows, in memory that does not depend on the number of draws."""
    if reason := posterior.withheld.get("weights"):
        raise LinbayesError(
            f'The rows have no weights: {reason}. Fit with errors="t" in Python, or --errors t on the command line.'
        )
    sample = posterior.thinned(int(np.clip(_WORK / posterior.data.rows, _FEWEST_DRAWS, _MOST_DRAWS)))
    mean = posterior.as_sample(posterior.draws.mean(axis=(1, 2))[:, None])
    with single_threaded_blas():
        files, *parts = zip(*access.source.map(partial(_weigh, mean, sample), access.scan), strict=True)
    names = (
        np.repeat(np.array(files, dtype=object), list(map(len, parts[0]))) if len(set(files)) > 1 else None
    )
    row_numbers, *values = map(np.concatenate, parts)
    return Outliers(row_numbers, names, *values)


def _weigh(mean: Sample, sample: Sample, batch: Batch, rows: DesignRows) -> tuple[Any, ...]:
    """The batch's file, and then the arrays of `Outliers`."""
    scaled, weights = np.empty((2, len(rows.matrix)))
    for run in runs(len(weights), 4 * len(sample)):
        z = sample.standardized(rows.at(run))
        scaled[run] = z.mean(axis=1)
        weights[run] = sample.row_weights(rows.at(run), z).mean(axis=1)
    residuals = rows.matrix[:, -1] - mean.means(rows)[:, 0]
    places = batch.origin.row_numbers()[rows.numbers - 1]
    return batch.origin.file, places, rows.response, residuals, scaled, weights
