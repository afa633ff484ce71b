"""Leave-one-out against rstanarm, and prediction and leave-one-out against the fit itself."""

from collections.abc import Iterator

import polars as pl

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import FOOTBALL, FOOTBALL_FORMULA, Row, best_time

PRIORS = ("flat", "normal(mean=0, variance=1000)", "weak", "horseshoe")


def run() -> Iterator[Row]:
    yield _football()
    yield from _million_rows()
    yield from map(_memory, PRIORS)


def _football() -> Row:
    """Neither time includes the fit. The weak prior is rstanarm's default."""
    peer = harness.in_r(f"""
        fit <- rstanarm::stan_glm({FOOTBALL_FORMULA}, data = read.csv("{FOOTBALL}"), refresh = 0, seed = 1)
        times <- sapply(1:2, function(cores) best(function() rstanarm::loo(fit, cores = cores), 5))
        answer(time = min(times), elpd = rstanarm::loo(fit)$estimates[1, 1])
    """)
    fit = lb.fit(FOOTBALL_FORMULA, pl.read_csv(FOOTBALL), prior="weak")
    assert abs(fit.loo().elpd_loo - peer["elpd"]) < 0.5
    ours = best_time(lambda: str(fit.loo()), 50)
    return harness.faster("Leave-one-out, football, weak prior", "rstanarm's loo", ours, peer["time"], 100)


def _million_rows() -> Iterator[Row]:
    data = harness.simulated(1_000_000, 19)
    fitting, fit = best_time(lambda: str(lb.fit("y ~ .", data))), lb.fit("y ~ .", data)
    for name, work in (
        ("Prediction", lambda: fit.predict(data)["mean"]),
        ("Leave-one-out", lambda: str(fit.loo())),
    ):
        yield harness.within(f"{name}, 1,000,000 x 20, flat prior", "The fit", best_time(work), fitting, 3)


def _memory(prior: str) -> Row:
    peak = harness.in_fresh_python(
        "import linbayes as lb; from benchmarks.harness import simulated\n"
        f"data = simulated(1_000_000, 19); fit = lb.fit('y ~ .', data, prior={prior!r}, seed=1)\n"
        "both = fit.predict(data), fit.loo(); both[0]['mean'], both[1].pointwise\n"
        "answer(peak=peak())"
    )["peak"]
    return harness.under(f"Both, with the data and the fit, {prior.partition('(')[0]} prior", peak, 1000)
