"""Polars, imported late: `pl` stands for the module, and imports it when it is first used.

Polars' threads do not survive a fork, so a child would wait for them for ever. It gets an error instead.
"""

import os
from typing import TYPE_CHECKING, Any

from linbayes.core.errors import LinbayesError

__all__ = ["pl", "polars_is_usable"]

_first_process: int | None = None


def polars_is_usable() -> bool:
    """False in a process that was forked from one that had used Polars."""
    return _first_process in (None, os.getpid())


class _Polars:
    def __getattr__(self, name: str) -> Any:
        global _first_process
        if name.startswith("__"):
            raise AttributeError(name)
        if not polars_is_usable():
            raise LinbayesError(
                "This needs Polars, which cannot run in a process forked from one that has used it. Start the "
                "workers with multiprocessing.get_context('spawn').Pool(), or with joblib."
            )
        if _first_process is None:
            _first_process = os.getpid()
            # Otherwise a zone such as +05:30 stops the whole file. Times are stored in UTC, so it is never needed.
            os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        import polars

        return getattr(polars, name)


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Polars()
