"""The command that describes data."""

from typing import Annotated

import linbayes as lb
from linbayes.cli.command import argument
from linbayes.cli.options import Data, ReadingOptions, Scheduler, Subset
from linbayes.cli.printing import Printer


def describe(
    data: Data,
    printer: Printer,
    reading: ReadingOptions,
    columns: Annotated[
        list[str] | None, argument("[COLUMN...]", 'Columns or expressions, such as "log(wage)".')
    ] = None,
    subset: Subset = None,
    scheduler: Scheduler = None,
) -> None:
    """Give the count, mean, SD and range of columns, and the levels of factors."""
    printer.print(lb.describe(data, columns or (), subset=subset, scheduler=scheduler, **reading.keywords()))
