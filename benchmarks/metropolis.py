"""Random-walk Metropolis against MCMCpack's MCMCmetrop1R, in effective draws a second of the worst parameter."""

from collections.abc import Iterator

import polars as pl

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row

COVARIATES = "no_hits + no_runs + no_rbi + no_bb + yr_major + cr_hits + I(yr_major^2) + I(cr_hits^2)"
OPTIONS = {
    "prior": "normal(mean=0, variance=1000)",
    "noise_prior": "inverse_gamma(shape=0.3, scale=10/3)",
    "standardize": True,
    "sampler": "metropolis",
    "burn_in": 10_000,
    "iterations": 20_000,
    "seed": 1,
}
# The peer gets standardized covariates, log(sigma2), a start at least squares, and the best step for its dimension.
PEER = """
data <- na.omit(read.csv("{path}", na.strings = c("NA", ".", ""))[all.vars({formula})])
y <- model.response(model.frame({formula}, data)); X <- model.matrix({formula}, data); X[, -1] <- scale(X[, -1])
k <- ncol(X); n <- nrow(X); start <- lm.fit(X, y); loadNamespace("MCMCpack")
density <- function(p) {{
  b <- p[1:k]; u <- p[k + 1]
  -(n / 2 + 0.3) * u - (sum((y - X %*% b)^2) / 2 + 10 / 3) / exp(u) - sum(b^2) / 2000
}}
init <- c(start$coefficients, log(mean(start$residuals^2)))
walk <- function() draws <<- MCMCpack::MCMCmetrop1R(density, init, 10000, 20000, tune = 2.38 / sqrt(k + 1))
time <- best(walk, {repeats})
answer(rate = min(coda::effectiveSize(draws)) / time)
"""


def run() -> Iterator[Row]:
    baseball = pl.read_csv(harness.SHARED_DATA / "baseball.csv", null_values=["NA", "."])
    yield _compare("baseball", f"log10(salary) ~ {COVARIATES}", baseball, repeats=5, target=5)
    data = pl.DataFrame(harness.simulated(100_000, 8))
    yield _compare("100,000 x 9", f"y ~ {' + '.join(data.columns[:-1])}", data, repeats=1, target=100)


def _compare(name: str, formula: str, data: pl.DataFrame, repeats: int, target: float) -> Row:
    with harness.scratch() as folder:
        data.write_csv(folder / "data.csv")
        theirs = harness.in_r(PEER.format(path=folder / "data.csv", formula=formula, repeats=repeats))["rate"]
    ess = lb.fit(formula, data, **OPTIONS).summary().to_polars()["ess"].min()
    ours = ess / harness.best_time(lambda: lb.fit(formula, data, **OPTIONS), 10)
    return harness.higher(f"Metropolis, effective draws, {name}", "MCMCmetrop1R", ours, theirs, target)
