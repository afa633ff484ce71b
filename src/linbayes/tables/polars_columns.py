"""Polars series and Arrow arrays as columns."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from linbayes.core.polars import pl
from linbayes.tables.array_columns import list_column
from linbayes.tables.batch import Batch, ColumnInfo, Labels
from linbayes.tables.cells.labels import labels_of
from linbayes.tables.column import BOOLEAN, DATE, EXACT_BELOW, NUMBER, SINGLE, TEXT, Column, unusable
from linbayes.tables.origins import RowSpan

# Up to here, each call to Polars costs more than the work.
_FEW_ROWS = 5000
_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def polars_errors() -> tuple[type[BaseException], ...]:
    """What Polars raises for a file that it cannot read. A damaged one can make it panic."""
    return pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


def by_names(frame: "pl.LazyFrame", names: Sequence[str]) -> "pl.LazyFrame":
    """Select columns by position, since Polars reads "*" and "^...$" as patterns."""
    known = {name: position for position, name in enumerate(frame.collect_schema().names())}
    return frame.select(pl.nth([known[name] for name in names]))


def polars_info(name: str, dtype: "pl.DataType") -> ColumnInfo:
    if dtype == pl.Float32:
        return SINGLE
    if dtype.is_numeric() or dtype in (pl.Null, pl.Duration, pl.Time):
        return NUMBER
    if dtype == pl.Boolean:
        return BOOLEAN
    if dtype in (pl.Date, pl.Datetime):
        return DATE
    if isinstance(dtype, pl.Enum):
        return ColumnInfo("text", level_order=tuple(dtype.categories))
    if dtype in (pl.String, pl.Categorical):
        return TEXT
    raise unusable(name, dtype)


def polars_labels(series: "pl.Series") -> Labels:
    series = series if series.dtype == pl.String else series.cast(pl.String)
    if len(series) <= _FEW_ROWS:
        return labels_of(series.to_list())
    if len(series) > 100_000 and series.gather_every(len(series) // 1000).n_unique() > 950:
        # With so many levels, pyarrow takes under half the time.
        coded = series.to_arrow().dictionary_encode()
        return Labels(coded.indices.fill_null(-1).to_numpy(), tuple(coded.dictionary.to_pylist()))
    levels = series.drop_nulls().unique(maintain_order=True)
    codes = series.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Labels(codes.to_numpy(), tuple(levels.to_list()))


def polars_column(name: str, series: "pl.Series") -> Column:
    """A Polars series as a column, without a copy if it holds numbers."""
    dtype = series.dtype
    info = polars_info(name, dtype)
    if dtype in (pl.Float64, pl.Float32, pl.Int64, pl.UInt64, pl.Int32):
        is_view = len(series) <= _FEW_ROWS or series.n_chunks() == 1
        return Column(info, series.to_numpy() if is_view and not series.null_count() else series)
    if info.kind == "text":
        return Column(info, polars_labels(series), declared=dtype != pl.String)
    if dtype.is_temporal():
        ticks = 1.0 if dtype == pl.Date else _TICKS_A_DAY[getattr(dtype, "time_unit", "ns")]
        return Column(info, series.to_physical().cast(pl.Float64).to_numpy() / ticks)
    numbers = series.cast(pl.Float64)
    if dtype.is_numeric() and (numbers.abs() >= EXACT_BELOW).any():
        return list_column(name, series.to_list())
    return Column(info, numbers)


def polars_batch(frame: "pl.DataFrame", rows: RowSpan, texts: Collection[str]) -> Batch:
    """The columns in `texts` come as labels, whatever their type."""
    columns = {
        name: polars_labels(series) if name in texts else polars_column(name, series).cut(0, rows.size)
        for name, series in frame.to_dict().items()
    }
    return Batch(columns, rows.size, rows)


def has_long_integers(frame: "pl.LazyFrame", name: str) -> bool:
    """Whether floats would merge some of a column's whole numbers. Parquet's statistics answer without a pass."""
    dtype = frame.collect_schema()[name]
    is_wide = dtype in (pl.Int64, pl.UInt64, pl.Int128) or (isinstance(dtype, pl.Decimal) and not dtype.scale)
    is_long = (pl.col("x") >= EXACT_BELOW) | (pl.col("x") <= -EXACT_BELOW)
    return (
        is_wide and by_names(frame, [name]).rename({name: "x"}).filter(is_long).head(1).collect().height > 0
    )


def common_order(orders: Iterable[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    """The one order of levels that agrees with those of several pieces, if there is just one."""
    declared = {order for order in orders if order}
    steps = {pair for order in declared for pair in pairwise(order)}
    sorter: TopologicalSorter[str] = TopologicalSorter({order[0]: () for order in declared})
    for earlier, later in steps:
        sorter.add(later, earlier)
    try:
        merged = tuple(sorter.static_order())
    except CycleError:
        return None
    return merged if merged and steps.issuperset(pairwise(merged)) else None


def arrow_column(name: str, array: Any) -> Column:
    """A dictionary is a categorical column. Polars would forget the order of its levels."""
    import pyarrow as pa

    if not pa.types.is_dictionary(array.type):
        try:
            return polars_column(name, pl.Series(array))
        except polars_errors() as error:
            raise unusable(name, array.type) from error
    array = array.cast(pa.dictionary(pa.int32(), pa.large_string()))
    order = common_order(
        tuple(chunk.dictionary.drop_null().to_pylist()) for chunk in getattr(array, "chunks", [array])
    )
    return Column(replace(TEXT, level_order=order), polars_labels(pl.Series(array)), declared=True)
