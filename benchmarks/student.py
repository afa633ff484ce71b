"""Student-t errors with nu estimated, against Bambi with nutpie, in effective draws a second of the worst parameter.

Our time is the whole call, at its defaults. The peer's is its sampling alone, without building or compiling.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row

OPTIONS = {"errors": "t", "prior": "weak", "seed": 1}
# The priors of `weak`. Bambi centres the covariates, so its intercept's prior is at the means too.
PEER = """
import time, arviz_stats, bambi as bmb, nutpie, pandas as pd, pymc as pm
data = pd.read_csv("{path}"); slopes = list(data.columns[:-1]); sd = data.y.std()
priors = {{name: bmb.Prior("Normal", mu=0, sigma=2.5 * sd / data[name].std()) for name in slopes}}
priors["Intercept"] = bmb.Prior("Normal", mu=data.y.mean(), sigma=2.5 * sd)
priors["sigma"] = bmb.Prior("Exponential", lam=1 / sd)
above_one = lambda name, **_: pm.Truncated(name, pm.Gamma.dist(alpha=2, beta=0.1), lower=1)
priors["nu"] = bmb.Prior("Truncated", dist=above_one)
model = bmb.Model("y ~ " + " + ".join(slopes), data, family="t", priors=priors); model.build()
names = ["Intercept", *slopes, "sigma", "nu"]
compiled, rates = nutpie.compile_pymc_model(model.backend.model, var_names=names), []
for seed in range({repeats}):
    start = time.perf_counter()
    draws = nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False).posterior
    spent = time.perf_counter() - start
    rates.append(min(float(arviz_stats.ess(draws[name].values)) for name in names) / spent)
answer(rate=max(rates), nu=float(draws["nu"].mean()))
"""
LARGE = """
import time, linbayes as lb
from benchmarks.student import OPTIONS, formula_for, heavy_tailed
data = heavy_tailed(1_000_000, 20)
start = time.perf_counter()
fit = lb.fit(formula_for(data), data, **OPTIONS)
answer(seconds=time.perf_counter() - start, megabytes=peak(), converged=fit.verdict.converged)
"""


def run() -> Iterator[Row]:
    slopes = harness.FOOTBALL_FORMULA.partition(" ~ ")[2].split(" + ")
    yield _compare("football", pl.read_csv(harness.FOOTBALL).select(*slopes, y=pl.col("Value").log()), 3, 30)
    yield _compare("20,000 x 20", pl.DataFrame(heavy_tailed(20_000, 20)), 2, 10)
    large = harness.in_fresh_python(LARGE)
    if not large["converged"]:
        raise RuntimeError("The fit of 1,000,000 rows did not converge.")
    work = f"Student-t, 1,000,000 x 20 with its data, converged in {harness.seconds(large['seconds'])}"
    yield harness.under(work, large["megabytes"], 1000)


def heavy_tailed(rows: int, slopes: int) -> dict[str, np.ndarray]:
    """The usual simulation, with t noise of 3 degrees of freedom added."""
    data = harness.simulated(rows, slopes)
    return data | {"y": data["y"] + 2 * np.random.default_rng(1).standard_t(3, rows)}


def formula_for(data: dict[str, np.ndarray]) -> str:
    return f"y ~ {' + '.join(name for name in data if name != 'y')}"


def _compare(name: str, data: pl.DataFrame, repeats: int, target: float) -> Row:
    with harness.scratch() as folder:
        data.write_csv(folder / "data.csv")
        theirs = harness.in_fresh_python(PEER.format(path=folder / "data.csv", repeats=repeats))
    formula = formula_for(data.to_dict())
    fit = lb.fit(formula, data, **OPTIONS)
    nu = fit.summary()["nu"]
    if abs(nu.mean - theirs["nu"]) > 0.2 * nu.sd:
        raise RuntimeError(
            f"The posteriors differ: nu is {nu.mean:.3g}, and the peer's is {theirs['nu']:.3g}."
        )
    ess = fit.posterior.chains.statistics[1].ess_bulk.min()
    ours = ess / harness.best_time(lambda: lb.fit(formula, data, **OPTIONS), 10)
    return harness.higher(
        f"Student-t, effective draws, {name}", "Bambi with nutpie", ours, theirs["rate"], target
    )
