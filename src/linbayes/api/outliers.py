"""The weight of each row under Student-t errors."""

from collections.abc import Mapping, Sequence
from typing import Any

from linbayes.api.summary import Summary
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.files import PathLike
from linbayes.core.findings import Finding
from linbayes.render.blocks import Block
from linbayes.render.outliers import outlier_blocks
from linbayes.results.outliers import DISTRUSTED_BELOW, MOST_LISTED, RowWeights
from linbayes.results.output import Output


class Outliers(Output):
    """It prints the rows of least weight. `save`, `to_polars` and the like give every row."""

    def __init__(self, record: RowWeights) -> None:
        self.record = record

    @property
    def rows(self) -> IntArray:
        """The number of each row used, from 1 at the first row of data in its file or frame."""
        return self.record.rows

    @property
    def weights(self) -> FloatArray:
        """Each row's posterior mean weight: about 1 for an ordinary row, and near 0 for an outlier."""
        return self.record.weights

    @property
    def distrusted(self) -> IntArray:
        """The numbers of the rows whose weight is below 0.5, the lowest first."""
        return self.record.rows[self.record.distrusted]

    def save(self, path: PathLike) -> None:
        """Write every row's weight as .csv or .parquet."""
        from linbayes.render.frames import write_table

        write_table([self.columns()], path)

    def blocks(self) -> Sequence[Block]:
        return outlier_blocks(self.record)

    def to_dict(self) -> dict[str, Any]:
        columns = self.record.columns(self.record.distrusted[:MOST_LISTED])
        values = (each if isinstance(each, list) else each.tolist() for each in columns.values())
        return {
            "weight_below": DISTRUSTED_BELOW,
            "count": len(self.record.distrusted),
            "rows": [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)],
        }

    def columns(self) -> Mapping[str, Any]:
        return self.record.columns()


class SummaryWithOutliers(Summary):
    """What the command prints after a fit with Student-t errors."""

    def __init__(self, summary: Summary, outliers: Outliers) -> None:
        super().__init__(summary.record)
        self._summary, self._outliers = summary, outliers

    def blocks(self) -> Sequence[Block]:
        """The findings stay last."""
        blocks = [*self._summary.blocks(), *self._outliers.blocks()]
        return sorted(blocks, key=lambda block: isinstance(block, Finding))

    def to_dict(self) -> dict[str, Any]:
        return self._summary.to_dict() | {"outliers": self._outliers.to_dict()}
