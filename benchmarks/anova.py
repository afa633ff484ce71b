"""A Bayes factor for each term, against BayesFactor at its default iterations on just the models that those need."""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks.harness import Row, best_time, faster, in_r, scratch

# The factors' levels, the rows or subjects in each cell, and whether those are subjects.
DESIGNS = (
    ({"a": 2, "b": 3}, 10, False),
    ({"a": 2, "b": 3, "c": 2}, 10, False),
    ({"a": 2, "b": 3, "c": 2, "d": 2}, 10, False),
    ({"a": 4, "b": 5}, 5000, False),
    ({"a": 2, "b": 3}, 100, True),
)


def run(designs: tuple[tuple[dict[str, int], int, bool], ...] = DESIGNS) -> Iterator[Row]:
    for levels, copies, repeated in designs:
        rng, sizes = np.random.default_rng(0), levels | {"s": copies}
        codes = np.array(list(itertools.product(*map(range, sizes.values())))).T
        y = 0.5 * codes[0] + repeated * rng.normal(size=copies)[codes[-1]] + rng.normal(size=codes.shape[1])
        data = pl.DataFrame(
            {name: np.char.add(name, own.astype(str)) for name, own in zip(sizes, codes, strict=True)}
        )
        data, fixed = data.with_columns(y=y), " * ".join(levels)
        formula = f"y ~ {fixed}" + " + (1 | s)" * repeated
        with scratch() as folder:
            data.write_csv(folder / "data.csv")
            theirs = in_r(f"""
                suppressMessages(library(BayesFactor)); data <- read.csv("{folder}/data.csv", stringsAsFactors = TRUE)
                labels <- attr(terms(~ {fixed}), "term.labels"); parts <- strsplit(labels, ":")
                free <- lapply(parts, function(part) !sapply(parts, function(other) all(part %in% other)))
                models <- unique(c(free, Map(function(model, i) replace(model, i, TRUE), free, seq_along(free))))
                one <- function(model) lmBF(
                    reformulate(c(labels[model], {'"s"' if repeated else "NULL"}), "y"), data, "s", progress = FALSE
                )@bayesFactor$error
                answer(time = best(function() errors <<- sapply(models, one), 2), error = max(errors))
            """)
        ours = best_time(lambda formula=formula, data=data: str(lb.anova(formula, data)), 3, 1)  # type: ignore[misc]
        peer = f"BayesFactor, with errors up to {theirs['error']:.0%}"
        yield faster(f"{formula}, {len(data):,} rows", peer, ours, theirs["time"], 1)
