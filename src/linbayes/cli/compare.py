"""The commands that score models by leaving out each row in turn."""

from pathlib import Path
from typing import Annotated

import linbayes as lb
from linbayes.cli.command import argument, option
from linbayes.cli.options import (
    Data,
    ModelOptions,
    ReadingOptions,
    RowOptions,
    SamplingOptions,
    SavedFit,
    Scheduler,
)
from linbayes.cli.printing import Printer, tell


def compare(
    data: Data,
    formulas: Annotated[list[str], argument("FORMULA...", "Two or more, each in its own quotes.")],
    model: ModelOptions,
    rows: RowOptions,
    sampling: SamplingOptions,
    printer: Printer,
    reading: ReadingOptions,
    scheduler: Scheduler = None,
) -> None:
    """Fit models to the same rows, and compare them by leave-one-out, WAIC, DIC and Bayes factors."""
    if len(formulas) < 2:
        raise lb.LinbayesError("Give two or more formulas. To score one fit, save it and use `linbayes loo`.")
    options = model.keywords() | rows.keywords() | sampling.keywords() | reading.keywords()
    printer.print(lb.compare(*formulas, data=data, scheduler=scheduler, **options))


def loo(
    saved: SavedFit,
    printer: Printer,
    data: Annotated[str, option("Reading", "--data", "FILE", "The rows that were fitted.")],
    top: Annotated[int, option("Output", "--top", "N", "How many influential rows to list (10).")] = 10,
    output: Annotated[
        Path | None, option("Files", "--output", "FILE", "Write each row's values as .csv or .parquet.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Score a saved fit by leave-one-out, WAIC and DIC, and list its most influential rows."""
    from linbayes.render.frames import table_path

    if output:
        table_path(output)
    scored = lb.load(saved).loo(data, top=top, output=output, scheduler=scheduler)
    if output:
        tell(f"Wrote each row's values to {output}")
    if not (output and printer.format == "csv"):
        printer.print(scored)
