"""Files larger than memory, against the time that Polars needs merely to stream the same columns.

Each measurement has a process of its own. The files take up to 10 GB of the temporary folder, one at a time.
Set LINBAYES_BENCHMARK_SCALE=0.1 for a trial at a tenth of the rows.
"""

import os
from collections.abc import Generator, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks import harness
from benchmarks.harness import Row, under, within

SCALE = float(os.environ.get("LINBAYES_BENCHMARK_SCALE", 1))
FEWER, MORE, MOST = (round(rows * SCALE) for rows in (5e6, 50e6, 100e6))
TARGETS = {"CSV": 1.5, "Parquet": 2.5}
_BLOCK_ROWS = 1 << 20
_PANDAS = "Parquet as pandas writes it"
_LAYOUTS = {
    "Parquet": ({"compression": "zstd", "use_dictionary": False}, 1 << 17),
    _PANDAS: ({"compression": "snappy"}, 1 << 20),
}
"""Options and rows in a group. The first is much as Polars writes, and the second is quicker to decode."""


def run() -> Iterator[Row]:
    for kind, target in TARGETS.items():
        rates = []
        for rows in FEWER, MORE:
            rates.append((yield from _compare(kind, rows, 20, target)) / rows * 1e6)
        work = f"{kind}, time per million rows at {MORE:,}"
        yield within(work, f"The same at {FEWER:,}", rates[1], rates[0], 1.2)
    yield from _compare(_PANDAS, FEWER, 20, TARGETS["Parquet"])
    for kind in TARGETS:
        yield from _compare(kind, MOST, 4, None)


def _compare(kind: str, rows: int, columns: int, target: float | None) -> Generator[Row, None, float]:
    """The rows for one file, and then the time of its fit."""
    fit, polars = _measure(kind, rows, columns)
    work = f"{kind}, file to summary, {rows:,} x {columns}"
    row = within(work, "Polars, streaming only", fit["time"], polars["time"], target or 1)
    yield row if target else row._replace(target="")
    yield under("The same: peak memory of the process", fit["peak"], 600)
    return fit["time"]


def _measure(kind: str, rows: int, columns: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The best time and the peak memory of a fit, and of Polars. Neither time includes imports."""
    with harness.scratch() as folder:
        suffix = "parquet" if kind in _LAYOUTS else "csv"
        _write(path := folder / f"data.{suffix}", kind, rows, columns)
        timing = f"answer(time=best_time(work, {5 if rows <= FEWER else 2}, warm_ups=1), peak=peak())"
        prelude = f"from benchmarks.harness import best_time\npath = {str(path)!r}\n"
        fit = harness.in_fresh_python(
            f"{prelude}import linbayes as lb\n"
            "def work():\n"
            "    summary = lb.fit('y ~ .', path).summary()\n"
            f"    assert str(summary) and summary.to_dict()['rows_used'] == {rows}\n{timing}"
        )
        polars = harness.in_fresh_python(
            f"{prelude}import polars as pl\n"
            f"work = lambda: pl.scan_{suffix}(path).sum().collect(engine='streaming')\n{timing}"
        )
    return fit, polars


def _write(path: Path, kind: str, rows: int, columns: int) -> None:
    """Simulated rows with six decimals, made a block at a time. One model holds in all blocks."""
    rng = np.random.default_rng(1)
    slopes = rng.normal(size=columns - 1)

    def block_at(start: int) -> pl.DataFrame:
        x = pl.DataFrame(harness.simulated(min(_BLOCK_ROWS, rows - start), columns - 1, seed=start)).drop("y")
        y = 1 + x.to_numpy() @ slopes + rng.normal(size=x.height)
        return x.with_columns(y=y).select(pl.all().round(6))

    blocks = map(block_at, range(0, rows, _BLOCK_ROWS))
    if kind not in _LAYOUTS:
        with path.open("wb") as file:
            for number, block in enumerate(blocks):
                block.write_csv(file, include_header=not number)
        return
    options, group = _LAYOUTS[kind]
    tables = (block.to_arrow() for block in blocks)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        for table in chain([first], tables):
            writer.write_table(table, group)
