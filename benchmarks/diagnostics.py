"""The classic diagnostics against coda's, on the same chain."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.signal import lfilter

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row

PEER = """
library(coda); chain <- mcmc(as.matrix(read.csv("{path}")))
all <- function() list(summary(chain), effectiveSize(chain), HPDinterval(chain), autocorr.diag(chain),
                       geweke.diag(chain), heidel.diag(chain), raftery.diag(chain))
answer(time = best(all, {repeats}))
"""


def run() -> Iterator[Row]:
    for parameters, repeats in (9, 5), (200, 1):
        noise = np.random.default_rng(0).normal(size=(5000, parameters))
        chain = pl.DataFrame(lfilter([1], [1, -0.5], noise, axis=0))
        with harness.scratch() as folder:
            chain.write_csv(folder / "chain.csv")
            theirs = harness.in_r(PEER.format(path=folder / "chain.csv", repeats=repeats))["time"]
        ours = harness.best_time(lambda chain=chain: lb.diagnose(chain), 10)
        yield harness.faster(
            f"All diagnostics, {parameters} parameters x 5,000 draws", "coda", ours, theirs, 10
        )
