"""The commands that give a posterior summary."""

import shlex
from pathlib import Path
from typing import Annotated

import linbayes as lb
from linbayes.cli.command import argument
from linbayes.cli.options import (
    Data,
    Formula,
    ModelOptions,
    ReadingOptions,
    RowOptions,
    RowsOfFit,
    SamplingOptions,
    SavedFit,
    Scheduler,
)
from linbayes.cli.printing import Printer, tell
from linbayes.cli.results import ResultOptions
from linbayes.core.files import replacing


def fit(
    data: Data,
    formula: Formula,
    model: ModelOptions,
    rows: RowOptions,
    sampling: SamplingOptions,
    results: ResultOptions,
    printer: Printer,
    reading: ReadingOptions,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model and summarise its posterior."""
    results.check()
    options = model.keywords() | rows.keywords() | sampling.keywords() | reading.keywords()
    results.deliver(lb.fit(formula, data, scheduler=scheduler, **options), printer)


def show(saved: SavedFit, results: ResultOptions, printer: Printer, data: RowsOfFit = None) -> None:
    """Summarise a saved fit."""
    results.check()
    results.deliver(lb.load(saved), printer, data)


def update(
    saved: SavedFit,
    data: Annotated[str, argument("MORE_DATA", "The new rows.")],
    results: ResultOptions,
    printer: Printer,
    reading: ReadingOptions,
    scheduler: Scheduler = None,
) -> None:
    """Add rows to a saved fit, without its old data. Keep the result with --save."""
    results.check()
    results.deliver(lb.load(saved).update(data, scheduler=scheduler, **reading.keywords()), printer)


def example(
    printer: Printer,
    folder: Annotated[Path, argument("[FOLDER]", "Where to write it: here by default.")] = Path(),
) -> None:
    """Write a small simulated data set, and fit it."""
    from linbayes.api.example import EXAMPLE_FILE, EXAMPLE_FORMULA

    path, content = folder / EXAMPLE_FILE, lb.example_data().write_csv().encode()
    if path.exists() and path.read_bytes() != content:
        raise lb.LinbayesError(f"{path} already exists, with other data in it. Give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    derive = "exp(union[yes]) - 1"
    tell(f"Wrote {path}: the wages of 400 simulated workers. Fitting it as this command would:\n")
    tell(
        f'  linbayes fit {shlex.quote(str(path))} "{EXAMPLE_FORMULA}" \\\n    --derive "{derive}" --seed 1\n'
    )
    printer.print(lb.fit(EXAMPLE_FORMULA, path, seed=1).summary(derive=derive))
