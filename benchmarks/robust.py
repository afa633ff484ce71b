"""CR2 against estimatr, from a frame to the summary. The absorbed benchmark has clustering against fixest."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks.harness import Row, best_time, faster, in_r, scratch, simulated

FORMULA = "y ~ x1 + x2 + x3 + x4 + x5"


def run(rows: int = 100_000, clusters: int = 500) -> Iterator[Row]:
    rng, columns = np.random.default_rng(0), simulated(rows, 5, seed=1)
    codes = rng.integers(clusters, size=rows)
    data = pl.DataFrame(columns | {"g": codes, "y": columns["y"] + rng.normal(size=clusters)[codes]})
    with scratch() as folder:
        data.write_csv(folder / "data.csv")
        theirs = in_r(f"""
            library(estimatr); data <- read.csv("{folder}/data.csv")
            time <- best(function() fit <<- summary(lm_robust({FORMULA}, data, clusters = g)), 3)
            answer(time = time, low = fit$coefficients["x1", "CI Lower"])
        """)
    row = lb.fit(FORMULA, data, cluster="g").summary()["x1"]
    assert abs(row.low - theirs["low"]) < 1e-6 * (row.high - row.low)
    ours = best_time(lambda: str(lb.fit(FORMULA, data, cluster="g").summary()))
    yield faster(f"CR2, {rows:,} x 5 in {clusters:,} clusters", "estimatr", ours, theirs["time"], 20)
