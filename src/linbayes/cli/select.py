"""The command that averages over models."""

import json
from dataclasses import dataclass
from typing import Annotated

import linbayes as lb
from linbayes.cli.command import argument, option
from linbayes.cli.options import (
    BurnIn,
    ChainCount,
    Data,
    Group,
    Level,
    PlotFolder,
    PlotFormat,
    ReadingOptions,
    ReportFile,
    RowOptions,
    Scheduler,
    Seed,
)
from linbayes.cli.predict import OriginalUnits, OutputFile, print_prediction
from linbayes.cli.printing import Printer, tell
from linbayes.core.files import require_separate_files
from linbayes.core.wording import counted


@dataclass
class SelectOptions(Group):
    model_prior: Annotated[
        str | None,
        option("Model", "--model-prior", "P", "beta_binomial (default), uniform or binomial(p=0.2)."),
    ] = None
    g: Annotated[
        float | None, option("Model", "--g", "G", "Of the g-prior: the number of rows by default.")
    ] = None
    force: Annotated[
        list[str] | None, option("Model", "--force", "TERM", "A term that is in every model. Repeatable.")
    ] = None
    sampler: Annotated[
        str | None,
        option(
            "Sampling",
            "--sampler",
            "S",
            "exact to enumerate, gibbs to sample, or auto: exact up to 25 terms.",
        ),
    ] = None
    iterations: Annotated[
        int | None,
        option(
            "Sampling",
            "--iterations",
            "N",
            "Each chain's passes over the terms. If unset, until it converges.",
        ),
    ] = None
    burn_in: BurnIn = None
    chains: ChainCount = None
    seed: Seed = None
    level: Level = 0.95
    models: Annotated[int, option("Output", "--models", "N", "How many of the best models to print (5).")] = 5
    full: Annotated[bool, option("Output", "--full", None, "Print every term, however many there are.")] = (
        False
    )


def select(
    data: Data,
    formula: Annotated[
        str, argument("FORMULA", 'All the candidate terms, as in "y ~ a + b + c" or "y ~ .".')
    ],
    choices: SelectOptions,
    rows: RowOptions,
    printer: Printer,
    reading: ReadingOptions,
    predict: Annotated[
        str | None, option("Output", "--predict", "NEW_DATA", "Add predictions, averaged over the models.")
    ] = None,
    original_units: OriginalUnits = False,
    output: OutputFile = None,
    save_plots: PlotFolder = None,
    plot_format: PlotFormat = "png",
    report: ReportFile = None,
    scheduler: Scheduler = None,
) -> None:
    """Average over the models that the terms can make: which terms matter, and by how much."""
    from linbayes.api.plots import plot_folder
    from linbayes.core.request import require_choice
    from linbayes.plots.files import FORMATS
    from linbayes.render.frames import table_path
    from linbayes.results.prediction import Prediction

    if not predict and (output or original_units):
        raise lb.LinbayesError("--output and --original-units are for predictions. Add --predict NEW_DATA.")
    if predict and output:
        table_path(output)
    elif predict and printer.format == "csv":
        raise lb.LinbayesError("One CSV cannot hold both coefficients and predictions. Add --output FILE.")
    require_separate_files([output, report])
    require_choice("plot format", plot_format, FORMATS)
    folder = save_plots and plot_folder(save_plots)
    options = choices.keywords() | rows.keywords() | reading.keywords()
    average = lb.select(formula, data, scheduler=scheduler, **options)
    # Every input is opened before anything is written.
    prediction = predict and average.predict(
        predict, original_units=original_units, output=output, scheduler=scheduler
    )
    if folder:
        tell(f"Wrote {counted(len(average.save_plots(folder, plot_format)), 'plot')} to {folder}")
    if report:
        average.report(report)
        tell(f"Wrote the report to {report}")
    if not isinstance(prediction, Prediction):
        printer.print(average)
        return
    if printer.format == "json":
        record, more = average.to_dict(), prediction.to_dict()
        record |= more | {"findings": record["findings"] + more["findings"]}
        print(json.dumps(record, indent=1, allow_nan=False))
    else:
        printer.print(average)
        print(end="\n" * (output is None))
        print_prediction(prediction, printer)
