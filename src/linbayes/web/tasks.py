"""Work on a thread of its own, which can be stopped.

All visitors share one event loop and one reactive lock, so nothing slow may run in reactive code. Shiny's
`ExtendedTask` would move it out, but its `cancel()` leaves the thread running. Here the progress callback raises.
"""

import asyncio
import contextvars
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NoReturn, TypeVar
from weakref import WeakSet

from shiny import reactive
from shiny.session import require_active_session

from linbayes import LinbayesError
from linbayes.api.toolkit import Progress, speaking

T = TypeVar("T")
Work = Callable[[Progress], T]

_SECONDS_BETWEEN_REPORTS = 0.25
_watchers: set[asyncio.Task[None]] = set()
"""The event loop holds its tasks only weakly."""
_threads: WeakSet[threading.Thread] = WeakSet()
_closing = threading.Event()


class _Stopped(BaseException):
    """Not an `Exception`, so that no handler on the way up can take it for a failure and carry on."""


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """A value, or else what went wrong in words. Work that was stopped has neither."""

    value: T | None = None
    problem: str | None = None
    error: BaseException | None = None


class Task(Generic[T]):
    """Starts at once. `outcome()` is `None` until the thread has really ended, and `progress()` until it is slow."""

    def __init__(self, work: Work[T]) -> None:
        self.outcome: reactive.Value[Outcome[T] | None] = reactive.Value(None, name="outcome")
        self.progress: reactive.Value[tuple[str, float] | None] = reactive.Value(None, name="progress")
        self._stopped = self._abandoned = False
        self._latest = ("Working", 0.0)
        self._forget_session = require_active_session(None).on_ended(self.abandon)
        watcher = asyncio.create_task(self._watch(work), context=contextvars.Context())
        _watchers.add(watcher)
        watcher.add_done_callback(_watchers.discard)

    def stop(self) -> None:
        """End the work at its next report of progress."""
        self._stopped, self._latest = True, ("Stopping", 0.0)

    def abandon(self) -> None:
        """The same, when nobody waits for the outcome."""
        self._stopped = self._abandoned = True

    def _report(self, stage: str, share: float) -> None:
        if self._stopped or _closing.is_set():
            raise _Stopped
        self._latest = stage, share

    def _attempt(self, work: Work[T]) -> Outcome[T]:
        try:
            self._report(*self._latest)
            with speaking("app"):
                value = work(self._report)
        except _Stopped:
            return Outcome()
        except BaseException as error:  # A panic in a compiled library is not an `Exception`.
            return Outcome() if self._stopped else Outcome(problem=in_words(error), error=error)
        return Outcome() if self._stopped else Outcome(value)

    async def _watch(self, work: Work[T]) -> None:
        # Waiting for the lock lets the page have what is ready before the thread competes for the interpreter.
        async with reactive.lock():
            future: Future[Outcome[T]] = Future()
            in_background(lambda: future.set_result(self._attempt(work)))
        waiting = asyncio.wrap_future(future)
        while (await asyncio.wait([waiting], timeout=_SECONDS_BETWEEN_REPORTS))[1]:
            await self._publish(self.progress, self._latest)
        await self._publish(self.outcome, waiting.result())
        self._forget_session()

    async def _publish(self, target: reactive.Value[Any], value: object) -> None:
        async with reactive.lock():
            if not self._abandoned and target.set(value):
                await reactive.flush()


def in_background(work: Callable[[], object]) -> None:
    """Start a thread that `end_all_work` waits for."""
    thread = threading.Thread(target=work, daemon=True)
    _threads.add(thread)
    thread.start()


def end_all_work() -> None:
    """Stop every task and wait for it: a thread that is in compiled code when Python exits can crash the process."""
    _closing.set()
    for thread in list(_threads):
        thread.join()
    _closing.clear()


def started(plan: Callable[[], Work[T]]) -> Task[T]:
    """`plan` reads the inputs and gives the work. A mistake in them makes a task that has failed."""
    try:
        return Task(plan())
    except LinbayesError as error:
        return Task(partial(_fail, error))


def _fail(error: Exception, progress: Progress) -> NoReturn:
    raise error


def following(plan: Callable[[], Work[T]]) -> Callable[[], Task[T]]:
    """A task that starts when it is first asked for, and is abandoned when anything that `plan` read changes."""

    @reactive.calc
    def current() -> Task[T]:
        task = started(plan)
        reactive.get_current_context().on_invalidate(task.abandon)  # type: ignore[attr-defined]
        return task

    return current


def in_words(error: BaseException) -> str:
    """What the page says about an error. One that is no fault of the user's is logged in full."""
    if isinstance(error, LinbayesError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Use fewer columns or draws."
    logging.getLogger("linbayes.web").error("The app met an unexpected error.", exc_info=error)
    return (
        f"linbayes met an unexpected {type(error).__name__}. Your choices are kept, and the details are in the "
        "window where the app was started."
    )
