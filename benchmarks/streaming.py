"""Files larger than memory, against the time that Polars needs merely to stream the same columns.

Each measurement has a process of its own. The files take up to 11 GB of the temporary folder, one at a time.
Set LINBAYES_BENCHMARK_SCALE=0.1 for a trial at a tenth of the rows.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from benchmarks import harness
from benchmarks.harness import Row, seconds, under, within

SCALE = float(os.environ.get("LINBAYES_BENCHMARK_SCALE", 1))
FEWER, MORE, MOST = (round(rows * SCALE) for rows in (5e6, 50e6, 100e6))
TARGETS = {"CSV": 1.5, "Parquet": 2.5}
_BLOCK_ROWS = 500_000


def run() -> Iterator[Row]:
    for kind, target in TARGETS.items():
        fits = {}
        for rows in FEWER, MORE:
            fits[rows], polars = _measure(kind, rows, columns=20)
            work = f"{kind} to summary, {rows:,} x 20"
            yield within(work, "Polars, streaming only", fits[rows]["time"], polars["time"], target)
            yield under("The same: peak memory of the process", fits[rows]["peak"], 600)
        rates = (fits[rows]["time"] / rows * 1e6 for rows in (MORE, FEWER))
        yield within(f"{kind}, time per million rows at {MORE:,}", f"The same at {FEWER:,}", *rates, 1.2)
    for kind in TARGETS:
        fit, polars = _measure(kind, MOST, columns=4)
        times = seconds(fit["time"]), seconds(polars["time"]), f"{fit['time'] / polars['time']:.1f}x as long"
        yield Row(f"{kind} to summary, {MOST:,} x 4", "Polars, streaming only", *times, "")
        yield under("The same: peak memory of the process", fit["peak"], 600)


def _measure(kind: str, rows: int, columns: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The best time and the peak memory of a fit, and of Polars. Neither time includes imports."""
    with harness.scratch() as folder:
        path = folder / f"data.{kind.lower()}"
        _write(path, rows, columns)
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
            f"work = lambda: pl.scan_{kind.lower()}(path).sum().collect(engine='streaming')\n{timing}"
        )
    return fit, polars


def _write(path: Path, rows: int, columns: int) -> None:
    """Simulated rows with six decimals, made a block at a time."""
    blocks = (
        pl.DataFrame(harness.simulated(min(_BLOCK_ROWS, rows - start), columns - 1, seed=start))
        .select(pl.all().round(6))
        for start in range(0, rows, _BLOCK_ROWS)
    )  # fmt: skip
    if path.suffix == ".csv":
        with path.open("wb") as file:
            for number, block in enumerate(blocks):
                block.write_csv(file, include_header=not number)
        return
    first = next(blocks).to_arrow()
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for block in blocks:
            writer.write_table(block.to_arrow())
