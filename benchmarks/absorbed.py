"""Absorbed effects against fixest, from a frame to the summary."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row, best_time, faster, in_r, within

SLOPES = "x1 + x2 + x3 + x4 + x5"
# The work, the response, the factors, the cluster, and how many times faster linbayes should be.
CASES = [
    ("workers and years", "y", "worker + year", None, 3),
    ("the same, clustered", "y", "worker + year", "worker", 2),
    ("workers, years and firms", "y", "worker + year + firm", None, 2),
    ("workers who seldom move, with text identifiers", "pay", "name + year + employer", None, 1),
]


def run(rows: int = 5_000_000) -> Iterator[Row]:
    data = _panel(rows)
    theirs = _fixest(data)
    data = data.with_columns(name=pl.format("w{}", "worker"), employer=pl.format("f{}", "employer"))
    for place, (work, response, factors, cluster, target) in enumerate(CASES):
        ours = _fit_time(f"{response} ~ {SLOPES} | {factors}", data, cluster=cluster)
        yield faster(f"{rows:,} x 5, {work}", "fixest", ours, theirs[place], target)
    few = data.head(100_000)
    many, some = (
        _fit_time(f"y ~ {SLOPES} + factor(worker %% {levels})", few, checks=False) for levels in (1000, 100)
    )
    yield within("factor(g) with 1,000 levels on 100,000 rows", "100 levels", many, some, 10)


def _fit_time(formula: str, data: pl.DataFrame, **options: object) -> float:
    return best_time(lambda: str(lb.fit(formula, data, **options).summary()), 3, warm_ups=1)


def _panel(rows: int) -> pl.DataFrame:
    """In random order. `firm` is drawn afresh in each row, but only a tenth of workers change `employer`, once."""
    rng, workers, firms = np.random.default_rng(0), rows // 10, rows * 22 // 5000
    worker, year, firm = (rng.integers(0, count, rows) for count in (workers, 10, firms))
    home, step = rng.integers(0, firms, workers), rng.integers(1, 50, workers) * (rng.random(workers) < 0.1)
    employer = (home[worker] + step[worker] * (year >= 5)) % firms
    columns = harness.simulated(rows, 5, seed=1)
    for name in "x1", "y":
        columns[name] += rng.normal(size=workers)[worker] + year / 10
    # Only the last case has employers. A model that left them out would be found wanting, and fitted twice.
    columns["pay"] = columns["y"] + rng.normal(size=firms)[employer]
    return pl.DataFrame(columns | {"worker": worker, "year": year, "firm": firm, "employer": employer})


def _fixest(data: pl.DataFrame) -> list[float]:
    """On all cores, which is its best setting. The hard case is slow enough to time once."""
    calls = []
    for _, response, factors, cluster, target in CASES:
        fit = f"feols({response} ~ {SLOPES} | {factors}, data, vcov = {f'~{cluster}' if cluster else repr('iid')})"
        calls.append(f"best(function() capture.output(summary({fit})), {3 if target > 1 else 1})")
    with harness.scratch() as scratch:
        for column in data:
            column.cast(pl.Float64).to_numpy().tofile(scratch / column.name)
        script = f"""
            library(fixest); setFixest_nthreads(parallel::detectCores()); setwd("{scratch}")
            data <- as.data.frame(sapply(dir(), readBin, "double", {len(data)}, simplify = FALSE))
            for (name in c("worker", "year", "firm", "employer")) data[[name]] <- as.integer(data[[name]])
            data$name <- paste0("w", data$worker); data$employer <- paste0("f", data$employer)
            answer(times = c({", ".join(calls)}))
        """
        return in_r(script, conda=True)["times"]
