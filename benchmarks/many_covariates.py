"""Model averaging against BMS, and the horseshoe against rstanarm.

Our times are of the whole call with its printed summary, once Numba's cache is filled. The growth data of Fernandez,
Ley and Steel (72 rows, 41 covariates) comes with BMS.
"""

import os
import subprocess
import time
from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row, best_time, in_r
from linbayes.diagnostics.mixing import measure_mixing

DIABETES = harness.SHARED_DATA / "published" / "diabetes.csv"
GROWTH = 'data(datafls, package = "BMS")\n'
# Our defaults: g = N, and every number of terms equally likely.
BMS = 'BMS::bms({}, g = "UIP", mprior = "random", nmodel = 100, user.int = FALSE, {})'
INCLUSION = "estimates <- function(fit) coef(fit, order.by.pip = FALSE)[, 'PIP']\n"
RUNS = 8
BMS_ITERATIONS = 100_000


def run() -> Iterator[Row]:
    growth = pl.DataFrame(in_r(f"{GROWTH}answer(columns = as.list(datafls))")["columns"], strict=False)
    yield _enumeration(growth[:, :19])
    yield _sampling(growth)
    yield _horseshoe()
    yield from _wide()
    yield from _whole_processes(growth)


def _inclusion(data: pl.DataFrame, **options: object) -> np.ndarray:
    average = lb.select("y ~ .", data, **options)
    str(average)
    return np.array(list(average.inclusion.values()))


def _enumeration(data: pl.DataFrame) -> Row:
    theirs = in_r(f"""{GROWTH}{INCLUSION}loadNamespace("BMS")
        time <- best(function() fit <<- {BMS.format("datafls[, 1:19]", 'mcmc = "enumerate"')}, 2)
        answer(time = time, inclusion = estimates(fit))
    """)
    np.testing.assert_allclose(_inclusion(data), theirs["inclusion"], atol=1e-8)
    return harness.faster(
        "Enumerating 18 terms", "BMS", best_time(lambda: _inclusion(data)), theirs["time"], 50
    )


def _sampling(data: pl.DataFrame) -> Row:
    """An iteration is a different amount of work on each side, so the times are for the same accuracy.

    That is the mean square error of the inclusion probabilities against a long run. BMS's falls in inverse proportion
    to its iterations, so its time is scaled to the error of our default run. It gets the better of its two samplers.
    """
    truth = _inclusion(data, iterations=500_000, chains=4, seed=0)
    times, found = [], []
    for seed in range(1, RUNS + 1):
        start = time.perf_counter()
        found.append(_inclusion(data, seed=seed))
        times.append(time.perf_counter() - start)
    error, theirs = np.mean((found - truth) ** 2), {}
    for method in "bd", "rev.jump":
        call = BMS.format("datafls", f'mcmc = "{method}", burn = 2000, iter = {BMS_ITERATIONS}')
        runs = in_r(f"""{GROWTH}{INCLUSION}loadNamespace("BMS")
            runs <- replicate({RUNS}, c(once(function() fit <<- {call}), estimates(fit)))
            answer(time = median(runs[1, ]), inclusion = t(runs[-1, ]))
        """)
        np.testing.assert_allclose(np.mean(runs["inclusion"], axis=0), truth, atol=0.1)
        theirs[f"BMS, {method}"] = runs["time"] * np.mean((runs["inclusion"] - truth) ** 2) / error
    peer = min(theirs, key=theirs.__getitem__)
    work = f"Sampling 41 terms, to an error of {np.sqrt(error):.4f} in inclusion probabilities"
    return harness.faster(work, f"{peer}, scaled to that error", float(np.median(times)), theirs[peer], 30)


def _horseshoe() -> Row:
    """Bulk ESS of the worst of the coefficients and sigma. The peer gets standardized columns, which help it."""
    data = pl.read_csv(DIABETES)
    with harness.scratch() as folder:
        theirs = in_r(f"""
            suppressMessages(library(rstanarm)); data <- read.csv("{DIABETES}"); data[-11] <- scale(data[-11])
            options(mc.cores = parallel::detectCores())
            time <- once(function() fit <<- stan_glm(Y ~ ., data = data, prior = hs(), seed = 1, refresh = 0))
            draws <- as.array(fit); writeBin(as.vector(draws), "{folder / "draws"}")
            answer(time = time, shape = rev(dim(draws)))
        """)
        draws = np.fromfile(folder / "draws").reshape(theirs["shape"])

    def fitted() -> lb.Fit:
        fit = lb.fit("Y ~ .", data, prior="horseshoe", seed=1)
        str(fit)
        return fit

    ours = measure_mixing(fitted().posterior.draws[:-1]).ess_bulk.min() / best_time(fitted, 10)
    rate = measure_mixing(draws).ess_bulk.min() / theirs["time"]
    return harness.higher("Horseshoe, effective draws, diabetes", "rstanarm's hs()", ours, rate, 30)


def _wide() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 100))
    data = {f"x{j}": column for j, column in enumerate(x)}
    data["y"] = [3, -2, 2, 1.5, 1] @ x[:5] + rng.normal(size=100)
    for prior in "ridge", "lasso", "horseshoe":
        start = time.perf_counter()
        outcome = "met" if lb.fit("y ~ .", data, prior=prior, seed=1).verdict.converged else "MISSED"
        spent = harness.seconds(time.perf_counter() - start)
        yield Row(f"100 rows x 1,000 columns, {prior}", "", spent, "", "", f"converges: {outcome}")


def _whole_processes(growth: pl.DataFrame) -> Iterator[Row]:
    with harness.scratch() as folder:
        growth.write_csv(folder / "growth.csv")
        commands = {
            "horseshoe on diabetes": ["fit", DIABETES, "Y ~ .", "--prior=horseshoe"],
            "sampling 41 terms": ["select", folder / "growth.csv", "y ~ ."],
        }
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        for work, arguments in commands.items():
            for when in "first run, which compiles", "later runs":
                command, start = [harness.LINBAYES, *arguments, "--seed=1"], time.perf_counter()
                subprocess.run(command, check=True, capture_output=True, env=environment)
                spent = harness.seconds(time.perf_counter() - start)
                yield Row(f"Whole process, {work}, {when}", "", spent, "", "", "")
