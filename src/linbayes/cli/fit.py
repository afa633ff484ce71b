"""The commands that give a posterior summary."""

from typing import Annotated

import linbayes as lb
from linbayes.api import keywords
from linbayes.api.toolkit import Option
from linbayes.cli.command import argument
from linbayes.cli.printing import Printer, print_json
from linbayes.cli.results import ResultOptions

Data = Annotated[str, argument("DATA", "A data file, folder, glob or URL, or - for standard input.")]
SavedFit = Annotated[str, argument("FIT", "A file that --save wrote.")]


def fit(
    data: Data,
    formula: Annotated[str, argument("FORMULA", 'As in R, such as "log(wage) ~ education + region".')],
    options: keywords.FitOptions,
    results: ResultOptions,
    printer: Printer,
    checks: keywords.Checks = True,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Fit a model and summarise its posterior."""
    printer.print(results.deliver(lb.fit(formula, data, checks=checks, scheduler=scheduler, **options)))


def select(
    data: Data,
    formula: Annotated[
        str, argument("FORMULA", 'All the candidate terms, as in "y ~ a + b + c" or "y ~ .".')
    ],
    options: keywords.SelectOptions,
    results: ResultOptions,
    printer: Printer,
    predict: Annotated[
        str | None, Option("Output", "NEW_DATA", "Add predictions, averaged over the models.")
    ] = None,
    output: keywords.OutputFile = None,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Average over the models that the terms can make: which terms matter, and by how much."""
    original_units, has_effects = results.original_units, results.slopes or results.means or results.contrasts
    if not predict and (output or (original_units and not has_effects)):
        raise lb.LinbayesError("--output and --original-units are for predictions. Add --predict NEW_DATA.")
    if predict and not output and printer.format == "csv":
        raise lb.LinbayesError("One CSV cannot hold both coefficients and predictions. Add --output FILE.")
    results.check(output)
    average = lb.select(formula, data, level=results.level, scheduler=scheduler, **options)
    if not predict:
        printer.print(results.deliver(average))
        return
    results.check(output)
    prediction = average.predict(predict, original_units=original_units, output=output, scheduler=scheduler)
    summary = results.deliver(average, predicted=True)
    if printer.format == "json":
        record, more = summary.to_dict(), prediction.to_dict()
        print_json(record | more | {"findings": record["findings"] + more["findings"]})
    else:
        printer.print(summary)
        print(end="\n" * (output is None))
        printer.print_prediction(prediction)


def show(saved: SavedFit, results: ResultOptions, printer: Printer, data: keywords.FittedRows = None) -> None:
    """Summarise a saved fit."""
    printer.print(results.deliver(lb.load(saved), data))


def update(
    saved: SavedFit,
    data: Annotated[str, argument("MORE_DATA", "The new rows.")],
    results: ResultOptions,
    printer: Printer,
    reading: keywords.ReadingOptions,
    scheduler: keywords.Scheduler = None,
) -> None:
    """Add rows to a saved fit, without its old data. Keep the result with --save."""
    printer.print(results.deliver(lb.load(saved).update(data, scheduler=scheduler, **reading)))
