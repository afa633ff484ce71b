"""The command that diagnoses chains."""

from typing import Annotated

import linbayes as lb
from linbayes.cli.command import argument, option
from linbayes.cli.options import Level, ReadingOptions, RowsOfFit, Show
from linbayes.cli.printing import Printer


def diagnose(
    chains: Annotated[
        str, argument("FIT|CHAINS.csv", "A saved fit, or chains from any program: a file or a glob.")
    ],
    printer: Printer,
    reading: ReadingOptions,
    lags: Annotated[
        list[int] | None, option("Output", "--lag", "N", "Of an autocorrelation (1, 5, 10, 50). Repeatable.")
    ] = None,
    level: Level = 0.95,
    show: Show = None,
    data: RowsOfFit = None,
) -> None:
    """Check chains: ESS, R-hat, Geweke, Heidelberger-Welch, Raftery-Lewis and a verdict."""
    printer.print(
        lb.diagnose(chains, lags=lags or (), level=level, show=show or (), data=data, **reading.keywords())
    )
