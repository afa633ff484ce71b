"""Smooths: the whole posterior beside mgcv's gam with REML, and beside bam, which rounds the covariates."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks.harness import Row, best_time, faster, in_r, scratch


def run(share: float = 1.0) -> Iterator[Row]:
    rng, rows = np.random.default_rng(0), int(100_000 * share)
    x, z = rng.uniform(size=(2, rows))
    data = pl.DataFrame({"x": x, "z": z, "y": np.sin(6 * x) + 4 * (z - 0.5) ** 2 + rng.normal(size=rows)})
    with scratch() as folder:
        data.write_csv(folder / "rows.csv")
        for work, formula in ("One smooth", "y ~ s(x)"), ("Two smooths", "y ~ s(x) + s(z)"):
            ours = best_time(lambda: lb.fit(formula, data, seed=1).summary())  # noqa: B023
            theirs = in_r(f"""library(mgcv); d <- read.csv("{folder / "rows.csv"}")
                answer(gam = best(function() gam({formula}, data = d, method = "REML"), 3),
                       bam = best(function() bam({formula}, data = d, discrete = TRUE), 5))""")
            yield faster(f"{work}, {rows:,} rows", "mgcv::gam", ours, theirs["gam"], 5)
            yield faster(f"{work}, {rows:,} rows", "mgcv::bam, discrete", ours, theirs["bam"], 1)
