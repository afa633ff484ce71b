"""The exact multilevel posterior against lme4's point estimate, from a data frame to a printed summary."""

import os
from collections.abc import Iterator

import numpy as np
import pandas as pd

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row

# A smaller number shows quickly that the benchmark runs.
ROWS = int(os.environ.get("LINBAYES_BENCHMARK_ROWS", 1_000_000))
_LMER = """
suppressMessages(library(lme4))
d <- read.csv("{path}", stringsAsFactors = TRUE)
d${grouping} <- factor(d${grouping})
answer(seconds = best(function() capture.output(summary(lmer({formula}, d))), {repeats}))
"""
_MEMORY = """
import pandas as pd, linbayes as lb
str(lb.fit("{formula}", pd.read_parquet("{path}")))
answer(megabytes=peak())
"""


def run() -> Iterator[Row]:
    path, formula = harness.SHARED_DATA / "structured" / "hsb82.csv", "mAch ~ ses + sector + (1 | school)"
    schools = pd.read_csv(path)
    ours = harness.best_time(lambda: str(lb.fit(formula, schools)), 20)
    theirs = harness.in_r(_LMER.format(path=path, grouping="school", formula=formula, repeats=20))
    yield harness.faster("Hsb82, exact", "lmer", ours, theirs["seconds"], 2)

    rng, groups, formula = np.random.default_rng(1), ROWS // 20, "y ~ x1 + x2 + x3 + x4 + x5 + (1 | g)"
    data = pd.DataFrame(harness.simulated(ROWS, 5) | {"g": rng.integers(groups, size=ROWS)})
    data["y"] += rng.normal(size=groups)[data["g"]]
    work, ours = f"{ROWS:,} x 5 in {groups:,} groups", harness.best_time(lambda: str(lb.fit(formula, data)))
    with harness.scratch() as folder:
        data.to_csv(path := folder / "rows.csv", index=False)
        theirs = harness.in_r(_LMER.format(path=path, grouping="g", formula=formula, repeats=1))
        yield harness.faster(work, "lmer", ours, theirs["seconds"], 30)
        data.to_parquet(path := folder / "rows.parquet")
        used = harness.in_fresh_python(_MEMORY.format(path=path, formula=formula))
        yield harness.under(work, used["megabytes"], 1000)
