"""Sampled multilevel models against lme4, MCMCglmm and rstanarm, from a data frame to a converged summary."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row

# A smaller number shows quickly that the benchmark runs.
ROWS = int(os.environ.get("LINBAYES_BENCHMARK_ROWS", 1_000_000))
FOLDER = harness.SHARED_DATA / "structured"
_READ = """
d <- read.csv("{path}")
for (name in c({groupings})) d[[name]] <- factor(d[[name]])
"""
_LMER = """
suppressMessages(library(lme4))
answer(seconds = best(function() capture.output(summary(lmer({formula}, d))), {repeats}))
"""
_MCMCGLMM = """
suppressMessages(library(MCMCglmm))
set.seed(1)
prior <- list(R = list(V = 1, nu = 0.002),
              G = list(G1 = list(V = diag(2), nu = 2, alpha.mu = c(0, 0), alpha.V = diag(2) * 1000)))
seconds <- once(function() m <<- MCMCglmm(Reaction ~ Days, ~ us(1 + Days):Subject, data = d, prior = prior,
                                          nitt = 13000, burnin = 1000, thin = 1, verbose = FALSE))
answer(rate = min(effectiveSize(cbind(m$Sol, m$VCV))) / seconds)
"""
_STAN = """
suppressMessages(library(rstanarm))
seconds <- once(function() m <<- stan_lmer(Reaction ~ Days + (Days | Subject), d, seed = 1, cores = 2, refresh = 0))
answer(rate = min(summary(m, pars = c("alpha", "beta", "sigma"), regex_pars = "Sigma")[, "n_eff"]) / seconds)
"""
_MEMORY = """
import pandas as pd, linbayes as lb
str(lb.fit("{formula}", pd.read_parquet("{path}")))
answer(megabytes=peak())
"""


def run() -> Iterator[Row]:
    path = FOLDER / "sleepstudy.csv"
    seconds, effective = _ours("Reaction ~ Days + (Days | Subject)", pd.read_csv(path), 10)
    for peer, script, target in ("MCMCglmm", _MCMCGLMM, 20), ("stan_lmer", _STAN, 500):
        rate = harness.in_r(_READ.format(path=path, groupings='"Subject"') + script, peer == "MCMCglmm")[
            "rate"
        ]
        yield harness.higher(
            "sleepstudy with slopes, effective draws", peer, effective / seconds, rate, target
        )

    path, formula = FOLDER / "insteval.csv", "y ~ service + (1 | s) + (1 | d)"
    ours = _ours(formula, pd.read_csv(path), 3)[0]
    yield harness.faster("InstEval, crossed", "lmer", ours, _lmer(formula, path, '"s", "d"', 3), 2)

    with harness.scratch() as folder:
        data, formula = _experiment(), "y ~ a * b + (a * b | subject) + (a * b | item)"
        data.to_csv(path := folder / "rows.csv", index=False)
        ours, theirs = _ours(formula, data, 2)[0], _lmer(formula, path, '"subject", "item"', 1)
        yield harness.faster(
            "60 subjects x 40 items, three slopes on each", "lmer", ours, theirs, 1
        )._replace(target="")

        rng, groups, formula = np.random.default_rng(1), ROWS // 20, "y ~ x1 + x2 + x3 + x4 + x5 + (x1 | g)"
        data = pd.DataFrame(harness.simulated(ROWS, 5) | {"g": rng.integers(groups, size=ROWS)})
        data["y"] += rng.normal(size=groups)[data["g"]] + rng.normal(0, 0.5, groups)[data["g"]] * data["x1"]
        data.to_csv(path, index=False)
        work, ours = f"{ROWS:,} x 5 in {groups:,} groups, with a slope", _ours(formula, data, 1)[0]
        yield harness.faster(work, "lmer", ours, _lmer(formula, path, '"g"', 1), 3)
        data.to_parquet(path := folder / "rows.parquet")
        yield harness.under(
            work, harness.in_fresh_python(_MEMORY.format(path=path, formula=formula))["megabytes"], 1000
        )


def _ours(formula: str, data: pd.DataFrame, repeats: int) -> tuple[float, float]:
    """The seconds, and the least effective sample size of any parameter."""
    fit = lb.fit(formula, data, seed=1)
    assert fit.verdict and fit.verdict.converged
    seconds = harness.best_time(lambda: str(lb.fit(formula, data, seed=1)), repeats, warm_ups=0)
    return seconds, min(row.ess_bulk for row in fit.summary().parameters)


def _lmer(formula: str, path: Path, groupings: str, repeats: int) -> float:
    script = (_READ + _LMER).format(path=path, groupings=groupings, formula=formula, repeats=repeats)
    return harness.in_r(script)["seconds"]


def _experiment() -> pd.DataFrame:
    """A counterbalanced 2 x 2 design, in which every subject sees every item."""
    rng, (subject, item) = np.random.default_rng(1), np.divmod(np.arange(60 * 40), 40)
    a, b = (subject + item) % 2 - 0.5, (subject // 2 + item // 2) % 2 - 0.5
    effects = (rng.normal(size=(60, 4))[subject] + rng.normal(size=(40, 4))[item]) * [1, 0.5, 0.3, 0.1]
    y = (np.column_stack([a**0, a, b, a * b]) * (effects + np.array([5, 0.5, 0.3, 0.1]))).sum(axis=1)
    return pd.DataFrame({"y": rng.normal(y), "a": a, "b": b, "subject": subject, "item": item})
