"""Cutting a batch so that its design matrix stays small: two columns of data can give 5,000 of design."""

from collections.abc import Iterator
from dataclasses import dataclass

from linbayes.core.arrays import IntArray
from linbayes.design.labels import values_at
from linbayes.tables.batch import Batch, Origin

_MATRIX_VALUES = 1 << 22
_CACHED_VALUES = 1 << 20


@dataclass(frozen=True)
class _Some:
    whole: Origin
    rows: slice | IntArray

    @property
    def file(self) -> str | None:
        return self.whole.file

    def row_numbers(self) -> IntArray:
        return self.whole.row_numbers()[self.rows]

    def place(self, index: int) -> str:
        return self.whole.place(
            self.rows.start + index if isinstance(self.rows, slice) else int(self.rows[index])
        )


def cut(batch: Batch, width: int) -> Iterator[Batch]:
    """Pieces whose matrices of that width take 8 MB, or up to 32 MB if wide, and are never wider than long."""
    most = max(_CACHED_VALUES // width, min(64 * width, _MATRIX_VALUES // width), width)
    if batch.size <= most:
        yield batch
        return
    most = -(-batch.size // -(-batch.size // most))
    for start in range(0, batch.size, most):
        yield rows_of(batch, slice(start, min(start + most, batch.size)))


def rows_of(batch: Batch, rows: slice | IntArray) -> Batch:
    size = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    columns = {name: values_at(values, rows) for name, values in batch.columns.items()}
    return Batch(columns, size, _Some(batch.origin, rows))
