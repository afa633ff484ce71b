"""The command that varies the prior."""

from pathlib import Path
from typing import Annotated

import linbayes as lb
from linbayes.cli.command import option
from linbayes.cli.options import Level, RowsOfFit, SavedFit, Show
from linbayes.cli.printing import Printer, tell


def sensitivity(
    saved: SavedFit,
    printer: Printer,
    on: Annotated[
        str | None, option("Model", "--on", "PRIOR", "The prior to vary: coefficients (default) or noise.")
    ] = None,
    scales: Annotated[
        list[float] | None, option("Model", "--scale", "X", "A multiple of the prior's scale. Repeatable.")
    ] = None,
    level: Level = 0.95,
    show: Show = None,
    save_plot: Annotated[
        Path | None, option("Files", "--save-plot", "FILE", "Write the plot as .png, .svg or .pdf.")
    ] = None,
    data: RowsOfFit = None,
) -> None:
    """Show how each estimate changes with the scale of the prior."""
    from linbayes.api.plots import save_figure

    output = lb.load(saved).sensitivity(scales or (), on=on, level=level, show=show or (), data=data)
    if save_plot:
        save_figure(output.plot(), save_plot)
        tell(f"Wrote the plot to {save_plot}")
    printer.print(output)
