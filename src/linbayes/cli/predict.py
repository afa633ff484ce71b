"""The command that predicts new rows."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import linbayes as lb
from linbayes.cli.command import argument, option
from linbayes.cli.options import Level, ReadingOptions, SavedFit, Scheduler
from linbayes.cli.printing import Printer, tell

if TYPE_CHECKING:
    from linbayes.results.prediction import Prediction

_MOST_PRINTED = 1000

OriginalUnits = Annotated[
    bool,
    option("Output", "--original-units", None, "For log(y) and the like, give medians in y's own units."),
]
OutputFile = Annotated[
    Path | None,
    option("Files", "--output", "FILE", "Write the predictions as .csv or .parquet, row for row."),
]


def predict(
    saved: SavedFit,
    data: Annotated[str, argument("NEW_DATA", "The rows to predict. They need no response.")],
    printer: Printer,
    reading: ReadingOptions,
    level: Level = 0.95,
    original_units: OriginalUnits = False,
    draws: Annotated[
        int, option("Output", "--draws", "N", "Add this many predictive draws of each row.")
    ] = 0,
    seed: Annotated[
        int | None, option("Output", "--seed", "N", "For the draws. The fit's by default.")
    ] = None,
    output: OutputFile = None,
    scheduler: Scheduler = None,
) -> None:
    """Predict new rows from a saved fit: the mean with its interval, and the interval for a new observation."""
    from linbayes.render.frames import table_path

    if output:
        table_path(output)
    elif draws and printer.format not in ("json", "csv"):
        raise lb.LinbayesError("Draws are too many to print as a table. Add --output FILE, or --json.")
    options = {"original_units": original_units, "draws": draws, "seed": seed, "scheduler": scheduler}
    prediction = lb.load(saved).predict(data, level, output=output, **options, **reading.keywords())  # type: ignore[arg-type]
    print_prediction(prediction, printer)


def print_prediction(prediction: "Prediction", printer: Printer) -> None:
    """Print the predictions, or say where they went."""
    if prediction.path and printer.format != "json":
        tell(repr(prediction))
        return
    printer.print(replace(prediction, shown=_MOST_PRINTED))
    if len(prediction) > _MOST_PRINTED and printer.format not in ("json", "csv"):
        tell("For all the rows, add --output FILE.")
