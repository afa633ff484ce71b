"""Censoring and quantiles against MCMCpack, in effective draws a second of the worst parameter.

Our time is the whole call at its defaults, with the draws. The peer's leaves out its burn-in.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row
from linbayes.diagnostics.mixing import measure_mixing

PEER = """
suppressMessages(library(MCMCpack))
data <- read.csv("{path}")
spent <- once(function() draws <<- {function}(y ~ ., data, {setting}, burnin = {burn_in}, mcmc = {iterations}))
spent <- spent * {iterations} / ({iterations} + {burn_in})
answer(rate = min(coda::effectiveSize(draws)) / spent, slope = mean(draws[, 2]))
"""
LARGE = """
import time, numpy as np, linbayes as lb
from benchmarks.harness import simulated
data = simulated({rows}, 20)
start = time.perf_counter()
fit = lb.fit("y ~ .", data, seed=1, {option})
answer(seconds=time.perf_counter() - start, megabytes=peak(), converged=not fit.verdict or fit.verdict.converged)
"""


def run(rows: int = 50_000, most_rows: int = 1_000_000) -> Iterator[Row]:
    slopes = harness.FOOTBALL_FORMULA.partition(" ~ ")[2].split(" + ")
    football = pl.read_csv(harness.FOOTBALL).select(*slopes, y=pl.col("Value").log())
    large = pl.DataFrame(harness.simulated(rows, 5))
    for name, data, limit, iterations, targets in (
        ("football", football, float(np.log(1e6)), 20_000, (3, 10)),
        (f"{rows:,} x 5", large, float(np.quantile(large["y"], 0.3)), 2000, (30, 100)),
    ):
        censored = data.with_columns(pl.col("y").clip(limit))
        peer = {"function": "MCMCtobit", "setting": f"below = {limit + 1e-9}", "iterations": iterations}
        yield _compare(
            f"Censored, effective draws, {name}", censored, {"censored_below": limit}, peer, targets[0]
        )
        peer |= {"function": "MCMCquantreg", "setting": "tau = 0.9"}
        yield _compare(f"Quantile 0.9, effective draws, {name}", data, {"quantile": 0.9}, peer, targets[1])
    for name, option in ("Censored", "censored_below=np.median(data['y'])"), ("Quantile 0.9", "quantile=0.9"):
        found = harness.in_fresh_python(LARGE.format(rows=most_rows, option=option))
        if not found["converged"]:
            raise RuntimeError(f"The fit of {most_rows:,} rows did not converge.")
        work = f"{name}, {most_rows:,} x 20 with its data, in {harness.seconds(found['seconds'])}"
        yield harness.under(work, found["megabytes"], 1000)


def _compare(work: str, data: pl.DataFrame, options: dict, peer: dict, target: float) -> Row:
    with harness.scratch() as folder:
        data.write_csv(folder / "data.csv")
        theirs = harness.in_r(PEER.format(path=folder / "data.csv", burn_in=200, **peer))

    def draws() -> np.ndarray:
        return lb.fit("y ~ .", data, seed=1, **options).posterior.draws

    ours = draws()
    if abs(ours[1].mean() - theirs["slope"]) > ours[1].std():
        raise RuntimeError(f"A slope is {ours[1].mean():.4g}, and the peer's is {theirs['slope']:.4g}.")
    rate = measure_mixing(ours).ess_spectral.min() / harness.best_time(draws, 10)
    return harness.higher(work, peer["function"], rate, theirs["rate"], target)
