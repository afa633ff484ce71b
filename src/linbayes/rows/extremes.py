"""The few rows with a value far from the rest, which a sample would miss. They are noted as a fit reads them."""

from typing import NamedTuple

import numpy as np

from linbayes.design.chunks import rows_of
from linbayes.design.design import DesignRows
from linbayes.tables.batch import Batch

_FAR, _ROWS_FOR_SPREAD, _MOST_KEPT = 6.0, 64, 12


class Extremes(NamedTuple):
    distance: float
    """Of the farthest value from its column's mean, in SDs."""
    batch: Batch


def extremes_of(batch: Batch, rows: DesignRows) -> list[Extremes]:
    """The rows of a batch with the farthest value of a column of [X y], if there are any that are far."""
    if not len(matrix := rows.matrix[:, 1:]):
        return []
    some = matrix[:: 1 + len(matrix) // _ROWS_FOR_SPREAD]
    centre, spread = some.mean(axis=0), some.std(axis=0)
    ranges = [rows.ranges.get(at) or (column.min(), column.max()) for at, column in enumerate(matrix.T, 1)]
    reach = np.abs(np.transpose(ranges) - centre).max(axis=0)
    distances = reach / np.where(spread > 0, spread, np.inf)
    far = {np.abs(matrix[:, c] - centre[c]).argmax() for c in np.flatnonzero(distances > _FAR)}
    return [Extremes(distances.max(), rows_of(batch, rows.numbers[sorted(far)] - 1))] if far else []


def farthest(found: list[Extremes]) -> list[Extremes]:
    """So few that memory stays level."""
    return sorted(found, key=lambda each: -each.distance)[:_MOST_KEPT]
