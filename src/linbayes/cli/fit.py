"""The commands that give a posterior summary."""

import shlex
from pathlib import Path
from typing import Annotated

import linbayes as lb
from linbayes.api.keywords import (
    Checks,
    FitOptions,
    FittedRows,
    OutputFile,
    ReadingOptions,
    Scheduler,
    SelectOptions,
)
from linbayes.api.toolkit import Option, write_files
from linbayes.cli.command import argument
from linbayes.cli.printing import Printer, print_json, tell
from linbayes.cli.results import ResultOptions

Data = Annotated[str, argument("DATA", "A data file, folder, glob or URL, or - for standard input.")]
SavedFit = Annotated[str, argument("FIT", "A file that --save wrote.")]


def fit(
    data: Data,
    formula: Annotated[str, argument("FORMULA", 'As in R, such as "log(wage) ~ education + region".')],
    options: FitOptions,
    results: ResultOptions,
    printer: Printer,
    checks: Checks = True,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model and summarise its posterior."""
    printer.print(results.deliver(lb.fit(formula, data, checks=checks, scheduler=scheduler, **options)))


def select(
    data: Data,
    formula: Annotated[
        str, argument("FORMULA", 'All the candidate terms, as in "y ~ a + b + c" or "y ~ .".')
    ],
    options: SelectOptions,
    results: ResultOptions,
    printer: Printer,
    predict: Annotated[
        str | None, Option("Output", "NEW_DATA", "Add predictions, averaged over the models.")
    ] = None,
    output: OutputFile = None,
    scheduler: Scheduler = None,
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


def show(saved: SavedFit, results: ResultOptions, printer: Printer, data: FittedRows = None) -> None:
    """Summarise a saved fit."""
    printer.print(results.deliver(lb.load(saved), data))


def update(
    saved: SavedFit,
    data: Annotated[str, argument("MORE_DATA", "The new rows.")],
    results: ResultOptions,
    printer: Printer,
    reading: ReadingOptions,
    scheduler: Scheduler = None,
) -> None:
    """Add rows to a saved fit, without its old data. Keep the result with --save."""
    printer.print(results.deliver(lb.load(saved).update(data, scheduler=scheduler, **reading)))


def example(
    printer: Printer,
    folder: Annotated[Path, argument("[FOLDER]", "Where to write it: here by default.", kind=Path)] = Path(),
) -> None:
    """Write a small simulated data set, and fit it."""
    from linbayes.api.example import EXAMPLE_FILE, EXAMPLE_FORMULA

    path, content = folder / EXAMPLE_FILE, lb.example_data().write_csv().encode()
    if path.exists() and path.read_bytes() != content:
        raise lb.LinbayesError(f"{path} already exists, with other data in it. Give another folder.")
    write_files([(EXAMPLE_FILE, content)], folder)
    derive = "exp(union[yes]) - 1"
    tell(f"Wrote {path}: the wages of 400 simulated workers. Fitting it as this command would:\n")
    tell(
        f'  linbayes fit {shlex.quote(str(path))} "{EXAMPLE_FORMULA}" \\\n    --derive "{derive}" --seed 1\n'
    )
    printer.print(lb.fit(EXAMPLE_FORMULA, path, seed=1).summary(derive=derive))
