"""The commands that predict, score, compare, diagnose and describe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import linbayes as lb
from linbayes.api import keywords
from linbayes.api.toolkit import Option, replacing, require_choice
from linbayes.cli.command import argument
from linbayes.cli.fit import Data, SavedFit
from linbayes.cli.printing import Printer, tell

_GRID_HELP = "In place of a file, as in educ=12,16. Several give a grid."
GridValues = Annotated[Sequence[str], Option("Output", "COLUMN=VALUES", _GRID_HELP, repeated=True)]


def predict(
    saved: SavedFit,
    printer: Printer,
    reading: keywords.ReadingOptions,
    data: Annotated[str | None, argument("[NEW_DATA]", "The rows to predict. They need no response.")] = None,
    at: GridValues = (),
    level: keywords.Level = None,
    original_units: keywords.OriginalUnits = False,
    draws: keywords.DrawCount = 0,
    seed: keywords.DrawSeed = None,
    output: keywords.OutputFile = None,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Predict new rows from a saved fit: the mean with its interval, and the interval for a new observation."""
    if data is None and not at:
        raise lb.LinbayesError(
            "Give a file of new rows, or values, as in --at education=12 --at region=West."
        )
    if draws and not output and printer.format not in ("json", "csv"):
        raise lb.LinbayesError("Draws are too many to print as a table. Add --output FILE, or --json.")
    options: dict[str, Any] = {
        "draws": draws,
        "seed": seed,
        "output": output,
        "scheduler": scheduler,
        **reading,
    }
    fit, grid = lb.load(saved), keywords.typed_values(at)
    printer.print_prediction(fit.predict(data, level, at=grid, original_units=original_units, **options))


def score(
    saved: SavedFit,
    data: Annotated[str, argument("TEST_DATA", "Rows that were not fitted, with their response.")],
    printer: Printer,
    reading: keywords.ReadingOptions,
    level: keywords.Level = None,
    original_units: keywords.OriginalUnits = False,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Score a saved fit on held-out rows: RMSE, log score and the coverage of its intervals."""
    printer.print(
        lb.load(saved).score(data, level, original_units=original_units, scheduler=scheduler, **reading)
    )


def compare(
    data: Data,
    formulas: Annotated[
        list[str], argument("FORMULA...", "Two or more, each in its own quotes.", repeated=True)
    ],
    options: keywords.FitOptions,
    printer: Printer,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Fit models to the same rows, and compare them by leave-one-out, WAIC, DIC and Bayes factors."""
    if len(formulas) < 2:
        raise lb.LinbayesError("Give two or more formulas. To score one fit, save it and use `linbayes loo`.")
    printer.print(lb.compare(*formulas, data=data, scheduler=scheduler, **options))


def loo(
    saved: SavedFit,
    printer: Printer,
    data: keywords.FittedRows,
    by: keywords.LeftOutBy = None,
    top: keywords.Top = 10,
    output: keywords.OutputFile = None,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Score a saved fit by leave-one-out, WAIC and DIC, and list its most influential rows."""
    scored = lb.load(saved).loo(data, by=by, top=top, output=output, scheduler=scheduler)
    if output:
        tell(f"Wrote the values of each {'group' if by else 'row'} to {output}")
    if not (output and printer.format == "csv"):
        printer.print(scored)


def describe(
    data: Data,
    printer: Printer,
    reading: keywords.ReadingOptions,
    columns: Annotated[
        Sequence[str], argument("[COLUMN...]", 'Columns or expressions, such as "log(wage)".', repeated=True)
    ] = (),
    subset: keywords.Subset = None,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Give the count, mean, SD and range of columns, and the levels of factors."""
    printer.print(lb.describe(data, columns, subset=subset, scheduler=scheduler, **reading))


def diagnose(
    chains: Annotated[
        str, argument("FIT|CHAINS.csv", "A saved fit, or chains from any program: a file or a glob.")
    ],
    printer: Printer,
    reading: keywords.ReadingOptions,
    lags: keywords.Lags = (),
    level: keywords.Level = None,
    show: keywords.Show = (),
    data: keywords.FittedRows = None,
) -> None:
    """Check chains: ESS, R-hat, Geweke, Heidelberger-Welch, Raftery-Lewis and a verdict."""
    printer.print(lb.diagnose(chains, lags=lags, level=level, show=show, data=data, **reading))


def sensitivity(
    saved: SavedFit,
    printer: Printer,
    on: keywords.VariedPrior = None,
    scales: keywords.Scales = (),
    level: keywords.Level = None,
    show: keywords.Show = (),
    save_plot: Annotated[
        Path | None, Option("Files", "FILE", "Write the plot as .png, .svg or .pdf.", Path)
    ] = None,
    data: keywords.FittedRows = None,
) -> None:
    """Show how each estimate changes with the scale of the prior."""
    varied = lb.load(saved).sensitivity(scales, on=on, level=level, show=show, data=data)
    if save_plot:
        require_choice("plot format", format := save_plot.suffix.lower().lstrip("."), keywords.PLOT_FORMATS)
        with replacing(save_plot) as scratch:
            scratch.write_bytes(varied.plot().image(format))
        tell(f"Wrote the plot to {save_plot}")
    printer.print(varied)
