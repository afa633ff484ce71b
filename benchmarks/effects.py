"""Average slopes against marginaleffects, from a fitted model to the printed table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks import harness
from benchmarks.harness import Row, best_time, faster, in_r

FORMULA = "log(wage) ~ education * union + poly(experience, 3) + region"


def run(rows: int = 28_000) -> Iterator[Row]:
    data = _wages(rows)
    fit = lb.fit(FORMULA, data)
    with harness.scratch() as scratch:
        data.write_csv(scratch / "wages.csv")
        script = f"""
            library(marginaleffects)
            model <- lm({FORMULA}, read.csv("{scratch / "wages.csv"}", stringsAsFactors = TRUE))
            all <- function() capture.output(avg_slopes(model))
            one <- function() capture.output(avg_slopes(model, variables = "experience"))
            answer(all = best(all, 3), one = best(one, 3))
        """
        theirs = in_r(script, conda=True)
    for work, variable, key in (
        ("every variable", (), "all"),
        ("one variable in a cubic", "experience", "one"),
    ):
        ours = best_time(lambda variable=variable: str(fit.slopes(variable)))
        yield faster(f"average slopes on {rows:,} rows, {work}", "marginaleffects", ours, theirs[key], 20)


def _wages(rows: int) -> pl.DataFrame:
    """The example's workers, drawn again with fresh noise."""
    noise = np.random.default_rng(0).lognormal(0, 0.3, rows)
    return (
        lb.example_data()
        .sample(rows, with_replacement=True, seed=0)
        .with_columns(wage=pl.col("wage") * noise)
    )
