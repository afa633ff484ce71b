"""Cutting a batch so that its design matrix stays small: two columns of data can give 5,000 of design."""

from collections.abc import Iterator
from dataclasses import dataclass

from linbayes.core.arrays import IntArray
from linbayes.tables.batch import Batch, Labels, Origin

_MATRIX_VALUES = 1 << 22
_CACHED_VALUES = 1 << 20


@dataclass(frozen=True)
class _Stretch:
    whole: Origin
    rows: slice

    @property
    def file(self) -> str | None:
        return self.whole.file

    def row_numbers(self) -> IntArray:
        return self.whole.row_numbers()[self.rows]

    def place(self, index: int) -> str:
        return self.whole.place(self.rows.start + index)


def cut(batch: Batch, width: int) -> Iterator[Batch]:
    """Pieces whose matrices of that width take 8 MB, or up to 32 MB if wide, and are never wider than long."""
    most = max(_CACHED_VALUES // width, min(64 * width, _MATRIX_VALUES // width), width)
    if batch.size <= most:
        yield batch
        return
    most = -(-batch.size // -(-batch.size // most))
    for start in range(0, batch.size, most):
        yield stretch(batch, start, start + most)


def stretch(batch: Batch, start: int, stop: int) -> Batch:
    """Some consecutive rows of the batch."""
    rows = slice(start, stop)
    columns = {
        name: Labels(values.codes[rows], values.levels) if isinstance(values, Labels) else values[rows]
        for name, values in batch.columns.items()
    }
    return Batch(columns, min(stop, batch.size) - start, _Stretch(batch.origin, rows))
