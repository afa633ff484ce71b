"""Polars series as columns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from linbayes.core.wording import printable
from linbayes.tables.arrays import BOOLEAN, DATE, unusable
from linbayes.tables.batch import Batch, ColumnInfo, Labels
from linbayes.tables.held import NUMBER, TEXT, Column
from linbayes.tables.origins import Rows

if TYPE_CHECKING:
    import polars as pl

_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def polars_errors() -> tuple[type[BaseException], ...]:
    """What Polars raises for a file that it cannot read. A damaged one can make it panic."""
    import polars as pl

    return pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


def first_line(error: BaseException) -> str:
    """A library's own words for what went wrong, short enough for a message."""
    return printable(str(error).strip().partition("\n")[0][:200].rstrip(".")) + "."


def by_names(frame: "pl.LazyFrame", names: Sequence[str]) -> "pl.LazyFrame":
    """Select columns by position, since Polars reads "*" and "^...$" as patterns."""
    import polars as pl

    known = {name: position for position, name in enumerate(frame.collect_schema().names())}
    return frame.select(pl.nth([known[name] for name in names]))


def polars_info(name: str, dtype: "pl.DataType") -> ColumnInfo:
    import polars as pl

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
    import polars as pl

    series = series.cast(pl.String)
    levels = series.drop_nulls().unique(maintain_order=True)
    codes = series.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Labels(codes.to_numpy(), tuple(levels.to_list()))


def polars_column(name: str, series: "pl.Series") -> Column:
    """Numbers are not copied."""
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.Float64, pl.Float32, pl.Int64, pl.Int32):
        return Column(NUMBER, series)
    info = polars_info(name, dtype)
    if info.kind == "text":
        return Column(info, polars_labels(series), declared=dtype != pl.String)
    if dtype.is_temporal():
        ticks = 1.0 if dtype == pl.Date else _TICKS_A_DAY[getattr(dtype, "time_unit", "ns")]
        return Column(info, series.to_physical().cast(pl.Float64).to_numpy() / ticks)
    return Column(info, series.cast(pl.Float64))


def polars_batch(frame: "pl.DataFrame", rows: Rows) -> Batch:
    columns = {series.name: polars_column(series.name, series).cut(0, rows.size) for series in frame}
    return Batch(columns, rows.size, rows)
