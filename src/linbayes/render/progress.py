"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from linbayes.core.progress import Progress, silent

_PATIENCE_SECONDS = 1.0


@contextmanager
def shown_progress(given: Progress | None = None) -> Iterator[Progress]:
    """The given callback, or else a bar if standard error is a terminal. The bar is gone afterwards."""
    if given or not (sys.stderr and sys.stderr.isatty()):
        yield given or silent
        return
    bar: Any = None
    due = time.monotonic() + _PATIENCE_SECONDS

    def show(stage: str, share: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() > due:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = stack.enter_context(
                Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task(stage, total=1.0)
        if bar is not None:
            bar.update(bar.task_ids[0], description=stage, completed=min(share, 0.999))

    with ExitStack() as stack:
        yield show
