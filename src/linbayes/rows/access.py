"""The way to a fit's rows during one call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from linbayes.core.errors import LinbayesError
from linbayes.core.progress import Progress
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan


@dataclass(frozen=True)
class RowAccess:
    """`open` is `None` where the rows are not to be had. They are opened only if something asks for them."""

    open: Callable[[], RowSource] | None
    scan: Scan
    progress: Progress

    @cached_property
    def source(self) -> RowSource:
        if self.open is None:
            raise self.absence
        return self.open()

    @property
    def absence(self) -> LinbayesError:
        """The error for what needs rows that are not to be had."""
        return LinbayesError(
            "This needs the fit's rows, which a saved or updated fit does not hold. "
            "Give them with data= in Python, or --data FILE on the command line."
        )
