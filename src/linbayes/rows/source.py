"""The rows behind a fit, which can be read again through its frozen design."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

from linbayes.design.design import Design, Rows, Tally
from linbayes.model.data import DataSummary
from linbayes.tables.batch import Batch, Scan, Selection, Table

T = TypeVar("T")


@dataclass(frozen=True)
class RowSource:
    """A table and the columns of it that a design uses."""

    design: Design
    table: Table
    selection: Selection

    def map(self, work: Callable[[Batch, Rows], T], scan: Scan) -> Iterator[T]:
        """Apply `work` to each batch and its rows of [1 X y], in order. A cluster needs `work` to pickle."""
        return chain.from_iterable(scan(self.selection, partial(_with_rows, self.design, work)))

    def summarize(self, scan: Scan) -> tuple[DataSummary, Tally]:
        """Fold all the rows into one summary, and count those that were left out."""
        total, tally = _merged(scan(self.selection, partial(_summarize, self.design)))
        tally.require_rows()
        assert total is not None
        return total, tally


def _with_rows(design: Design, work: Callable[[Batch, Rows], T], batch: Batch) -> list[T]:
    return [work(piece, design.build(piece)) for piece in design.pieces(batch)]


def _summarize(design: Design, batch: Batch) -> tuple[DataSummary | None, Tally]:
    return _merged(_summary_of(design.build(piece)) for piece in design.pieces(batch))


def _merged(summaries: Iterator[tuple[DataSummary | None, Tally]]) -> tuple[DataSummary | None, Tally]:
    total, tally = next(summaries, (None, Tally()))
    for summary, more in summaries:
        total = total.merge(summary) if total and summary else total or summary
        tally = tally.merge(more)
    return total, tally


def _summary_of(rows: Rows) -> tuple[DataSummary | None, Tally]:
    summary = DataSummary.of(rows.matrix, rows.weights, rows.counts) if len(rows.matrix) else None
    return summary, rows.tally
