"""The normal model, exact and by Gibbs, against MCMCpack, bayesm and NumPy."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import FOOTBALL, FOOTBALL_FORMULA, Row, best_time, faster, in_r

PRIORS = {
    "prior": "normal(mean=0, variance=1000)",
    "noise_prior": "inverse_gamma(alpha0=0.001, delta0=0.001)",
}
GIBBS = {"sampler": "gibbs", "iterations": 5000, "burn_in": 5000}
REGRESS = (
    "MCMCpack::MCMCregress({}, data, b0 = 0, B0 = 0.001, c0 = 0.001, d0 = 0.001, burnin = 5000, mcmc = 5000)"
)


def run() -> Iterator[Row]:
    yield from _warm()
    yield from _whole_process()
    yield _large_gibbs(100_000, 50, target=200)
    yield _large_gibbs(2_000, 200, target=100)
    yield from _million_rows()


def _fit_time(formula: str, data: object, repeats: int, **options: object) -> float:
    return best_time(lambda: str(lb.fit(formula, data, **options).summary()), repeats)


def _warm() -> Iterator[Row]:
    fit = REGRESS.format(FOOTBALL_FORMULA)
    script = (
        f'data <- read.csv("{FOOTBALL}"); answer(time = best(function() capture.output(summary({fit})), 20))'
    )
    theirs, data = in_r(script)["time"], pl.read_csv(FOOTBALL)
    for name, options, target in ("exact", {}, 10), ("Gibbs", GIBBS, 5):
        ours = _fit_time(FOOTBALL_FORMULA, data, 100, **PRIORS, **options)
        yield faster(f"Football, warm, fit and summary, {name}", "MCMCregress and coda", ours, theirs, target)


def _whole_process() -> Iterator[Row]:
    script = (
        f'data <- read.csv("{FOOTBALL}"); fit <- {REGRESS.format(FOOTBALL_FORMULA)}; print(summary(fit));'
    )
    theirs = harness.process_time(["Rscript", "-e", f'{script} print(summary(exp(fit[, "NatTeam"]) - 1))'])
    for name, options in ("exact", {}), ("Gibbs", GIBBS):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in (PRIORS | options).items()]
        command = [
            harness.LINBAYES,
            "fit",
            str(FOOTBALL),
            FOOTBALL_FORMULA,
            *flags,
            "--derive=exp(NatTeam) - 1",
        ]
        yield faster(f"Football, whole process, {name}", "Rscript", harness.process_time(command), theirs, 2)


def _large_gibbs(rows: int, columns: int, target: float) -> Row:
    data = harness.simulated(rows, columns - 1)
    with harness.scratch() as folder:
        pl.DataFrame(data).write_csv(folder / "data.csv")
        peers = in_r(f"""
            data <- read.csv("{folder / "data.csv"}"); X <- model.matrix(y ~ ., data); k <- ncol(X)
            prior <- list(betabar = rep(0, k), A = diag(0.001, k), nu = 0.001, ssq = 1)
            bayesm <- function() bayesm::runiregGibbs(list(y = data$y, X = X), prior, list(R = 10000, nprint = 0))
            for (name in c("MCMCpack", "bayesm")) loadNamespace(name)
            answer(MCMCregress = best(function() {REGRESS.format("y ~ .")}, 1), runiregGibbs = best(bayesm, 1))
        """)
    peer = min(peers, key=peers.__getitem__)
    ours = _fit_time("y ~ .", data, 7, **PRIORS, **GIBBS)
    return faster(
        f"Gibbs, {rows:,} x {columns}, with summary", f"{peer}, without one", ours, peers[peer], target
    )


def _million_rows() -> Iterator[Row]:
    data = harness.simulated(1_000_000, 49)
    x = np.array([np.ones(1_000_000), *(data[name] for name in data if name != "y")]).T
    times = []
    for threads in 1, None:
        with threadpool_limits(threads):
            times.append(best_time(lambda: np.linalg.lstsq(x, data["y"]), 3, warm_ups=0))
    work = "Exact fit and summary, 1,000,000 x 50"
    yield faster(work, "numpy.linalg.lstsq", _fit_time("y ~ .", data, 5), min(times), 5)
    memory = harness.in_fresh_python(
        "import linbayes as lb; from benchmarks.harness import simulated\n"
        "data = simulated(1_000_000, 49); before = peak(); lb.fit('y ~ .', data).summary()\n"
        "answer(extra=peak() - before)"
    )
    yield harness.under("The same: memory beyond the data, imports included", memory["extra"], 200)
