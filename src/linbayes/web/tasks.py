"""Work on a thread of its own. It is stopped by raising from its progress callback."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Concatenate, Generic, TypeVar
from weakref import WeakSet

from linbayes import LinbayesError
from linbayes.api.toolkit import Progress, speaking

T = TypeVar("T")
Work = Callable[Concatenate[Progress, ...], T]

_SLOW_SECONDS = 0.3
_threads: WeakSet[threading.Thread] = WeakSet()
_closing = threading.Event()


class _Stopped(BaseException):
    """Not an `Exception`, so that no handler on the way up can take it for a failure and carry on."""


class Pending(Exception):
    """What was asked for is still being worked out."""

    def __init__(self, task: "Task[Any]") -> None:
        self.task = task


class Task(Generic[T]):
    """Calls `work(progress, *arguments)` at once."""

    def __init__(self, work: Work[T], *arguments: Any) -> None:
        self.call = work, arguments
        self.ended: Future[None] = Future()
        self.progress, self.is_stopped = ("Working", 0.0), False
        self.error: LinbayesError | None = None
        self._start = time.monotonic()
        thread = threading.Thread(target=self._run, daemon=True)
        _threads.add(thread)
        thread.start()

    @property
    def is_slow(self) -> bool:
        return time.monotonic() - self._start > _SLOW_SECONDS

    def result(self) -> T:
        """The value, or else it raises the work's error or `Pending`."""
        if not self.ended.done():
            raise Pending(self)
        if self.error:
            raise self.error.with_traceback(None)
        return self._value

    def stop(self) -> None:
        """End the work at its next report of progress."""
        self.is_stopped, self.progress = True, ("Stopping", 0.0)

    def _report(self, stage: str, share: float) -> None:
        if self.is_stopped or _closing.is_set():
            raise _Stopped
        self.progress = stage, share

    def _run(self) -> None:
        work, arguments = self.call
        try:
            with speaking("app"):
                self._value = work(self._report, *arguments)
            self._report("Done", 1.0)
        except BaseException as error:  # A panic in a compiled library is not an `Exception`.
            stopped = self.is_stopped or _closing.is_set()
            self.error = LinbayesError("Cancelled. The work has stopped.") if stopped else for_the_user(error)
        self.ended.set_result(None)


def end_all_work() -> None:
    """Stop every task and wait for it: a thread that is in compiled code when Python exits can crash the process."""
    _closing.set()
    for thread in list(_threads):
        thread.join()
    _closing.clear()


def for_the_user(error: BaseException) -> LinbayesError:
    """An error that the page may show. One that is no fault of the user's is logged in full."""
    if isinstance(error, LinbayesError):
        return error
    if isinstance(error, MemoryError):
        return LinbayesError("There is not enough memory for this. Use fewer columns or draws.")
    logging.getLogger("linbayes.web").error("The app met an unexpected error.", exc_info=error)
    return LinbayesError(
        f"linbayes met an unexpected {type(error).__name__}. Your choices are kept, and the details are in the "
        "window where the app was started."
    )
