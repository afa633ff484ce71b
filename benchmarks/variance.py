"""A spread that changes and AR(1) errors: the whole posterior beside nlme's gls, and memory on a million rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.signal import lfilter

import linbayes as lb
from benchmarks.harness import Row, best_time, faster, in_fresh_python, in_r, scratch, simulated, under

TERMS = "x1 + x2 + x3 + x4 + x5"


def table(rows: int) -> pl.DataFrame:
    """Each of the responses `spread` and `serial` has the errors of one model."""
    columns, rng = simulated(rows, 5), np.random.default_rng(1)
    mean, group = 1 + columns["x1"] - columns["x2"], rng.integers(4, size=rows)
    spread = mean + rng.normal(size=rows) * (1 + group)
    serial = mean + lfilter([1], [1, -0.7], rng.normal(size=rows))
    more = {
        "g": np.array(list("abcd"))[group],
        "t": rng.permutation(rows),
        "spread": spread,
        "serial": serial,
    }
    return pl.DataFrame(columns | more)


def run(share: float = 1.0) -> Iterator[Row]:
    cases = [
        (
            "Variance by 4 groups",
            50_000,
            "spread",
            {"sigma_by": "g"},
            "weights = varIdent(form = ~ 1 | g)",
            2,
        ),
        ("AR(1)", 2000, "serial", {"errors": "ar1"}, "correlation = corAR1()", 50),
    ]
    with scratch() as folder:
        for work, size, response, options, theirs, target in cases:
            data, formula = table(rows := int(size * share)), f"{response} ~ {TERMS}"
            data.write_csv(folder / "rows.csv")
            ours = best_time(lambda: lb.fit(formula, data, seed=1, **options).summary())  # noqa: B023
            script = f"""library(nlme); d <- read.csv("{folder / "rows.csv"}", stringsAsFactors = TRUE)
                answer(time = best(function() gls({formula}, d, {theirs}), 3))"""
            yield faster(f"{work}, {rows:,} x 5", "nlme::gls", ours, in_r(script)["time"], target)

        table(rows := int(1_000_000 * share)).write_parquet(folder / "rows.parquet")
        for response, option in [
            ("spread", "sigma_by='g'"),
            ("spread", "sigma_by='x1'"),
            ("spread", "sigma_by='g + x1'"),
            ("serial", "errors='ar1(t)'"),
        ]:
            fit = f"lb.fit('{response} ~ {TERMS}', '{folder / 'rows.parquet'}', {option}).summary()"
            peak = in_fresh_python(f"import linbayes as lb\n{fit}\nanswer(peak=peak())")["peak"]
            yield under(f"{option}, {rows:,} x 5", peak, 1000)
