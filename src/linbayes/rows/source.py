"""The rows behind a fit, which can be read again through its frozen design."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import counted
from linbayes.design.design import Design, DesignRows, RowCounts
from linbayes.linalg.factor import column_norms
from linbayes.model.data import DataSummary
from linbayes.rows.extremes import Extremes, extremes_of, farthest
from linbayes.rows.long_factor import LevelMeans
from linbayes.tables.batch import Batch, ColumnSource, Scan, Table

T = TypeVar("T")

# What rounding may move a sum of products by, as a share of the columns' spreads.
_OF_SPREAD = 1e-9


@dataclass(frozen=True)
class RowSource:
    """A table and the columns of it that a design uses."""

    design: Design
    table: Table
    column_source: ColumnSource
    extremes: list[Extremes] | None = field(default=None, kw_only=True, compare=False)
    """If it is a list, a pass leaves the most extreme rows in it."""

    def map(self, work: Callable[[Batch, DesignRows], T], scan: Scan) -> Iterator[T]:
        """Apply `work` to each batch and its rows of [1 X y], in order. A cluster needs `work` to pickle."""
        return chain.from_iterable(self._pass(self.design, work, list, scan))

    def _pass(
        self, design: Design, work: Callable[[Batch, DesignRows], Any], join: Callable[[Any], T], scan: Scan
    ) -> Iterator[T]:
        """For each part, what `join` makes of the outcomes of its chunks."""
        found: list[Extremes] = []
        for outcome, more in scan(
            self.column_source, partial(_with_rows, design, work, join, self.extremes is not None)
        ):
            found = farthest(found + more)
            yield outcome
        if self.extremes is not None:
            self.extremes[:] = found

    def verified(self, fitted: DataSummary, advice: str, precision: float) -> "VerifiedRows":
        """The same rows, in passes that end in an error with the `advice` unless they are those `fitted`."""
        return VerifiedRows(self.design, self.table, self.column_source, fitted, advice, precision)

    def summarize(self, scan: Scan) -> tuple[DataSummary, RowCounts]:
        """Fold all the rows into one summary, and count those that were left out."""
        layout = self.design.layout.without_long_factor(self.design.bound_formula.variables)
        design = replace(self.design, layout=layout) if layout.set_aside else self.design
        total, row_counts = _merged(self._pass(design, partial(_summary_of, design), _merged, scan))
        row_counts.require_rows()
        return total.summary(layout.set_aside) if layout.set_aside else total, row_counts


@dataclass(frozen=True)
class VerifiedRows(RowSource):
    """Rows that refuse to finish a pass unless their number, sums and products with y are those `fitted`.

    That adds about a tenth to a pass, where a pass of its own would double it. Their order may differ.
    """

    fitted: DataSummary
    advice: str
    precision: float

    def map(self, work: Callable[[Batch, DesignRows], T], scan: Scan) -> Iterator[T]:
        factor = self.fitted.factor
        count, products = 0, np.zeros((2, len(factor.shift)))
        for size, more, outcome in super().map(partial(_with_products, factor.means[-1], work), scan):
            count, products = count + size, products + more
            yield outcome
        if count != self.fitted.rows:
            self._refuse(f"it has {counted(count, 'usable row')}, and the fit had {self.fitted.rows:,}")
        raw, centred = factor.about(0 * factor.shift), factor.about(np.append(0.0, factor.means[1:]))
        spreads, sizes = column_norms(centred), column_norms(raw)
        slack = _OF_SPREAD * np.outer(spreads[[0, -1]], spreads) + self.precision * (
            np.outer(spreads[[0, -1]], sizes) + np.outer(sizes[[0, -1]], spreads)
        )
        slack += self.precision**2 * np.outer(sizes[[0, -1]], sizes)
        if not (np.abs(products - centred[:, [0, -1]].T @ raw) <= slack).all():
            self._refuse("it has as many rows, but other values")

    def _refuse(self, reason: str) -> None:
        raise DataError(f"The fit was not made from the rows in {self.table.title}: {reason}. {self.advice}")


def _with_products(
    centre: float, work: Callable[[Batch, DesignRows], T], batch: Batch, rows: DesignRows
) -> tuple[int, FloatArray, T]:
    probes = np.ones((2, len(rows.matrix)))
    np.subtract(rows.matrix[:, -1], centre, out=probes[1])
    for amounts in rows.weights, rows.counts:
        if amounts is not None:
            probes *= amounts
    # The work may overwrite the matrix, so it comes last.
    return len(rows.matrix), np.array([probe @ rows.matrix for probe in probes]), work(batch, rows)


def _with_rows(
    design: Design,
    work: Callable[[Batch, DesignRows], Any],
    join: Callable[[Any], T],
    watch: bool,
    batch: Batch,
) -> tuple[T, list[Extremes]]:
    found: list[Extremes] = []

    def outcome(chunk: Batch) -> Any:
        rows = design.build(chunk)
        found.extend(extremes_of(chunk, rows) if watch else ())
        return work(chunk, rows)

    return join(map(outcome, design.chunks(batch))), found


def _merged(summaries: Iterator[tuple[Any, RowCounts]]) -> tuple[Any, RowCounts]:
    total, row_counts = next(summaries, (None, RowCounts()))
    for summary, more in summaries:
        total = total.merge(summary) if total and summary else total or summary
        row_counts = row_counts.merge(more)
    return total, row_counts


def _summary_of(
    design: Design, _: Batch, rows: DesignRows
) -> tuple[DataSummary | LevelMeans | None, RowCounts]:
    if not len(rows.matrix):
        return None, rows.row_counts
    if design.layout.set_aside:
        return LevelMeans.of(design.layout.set_aside, rows), rows.row_counts
    return DataSummary.of(rows.matrix, rows.weights, rows.counts), rows.row_counts
