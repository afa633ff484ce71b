"""One visitor's page: their inputs, files and outputs, with every error kept from ending the visit."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from htmltools import HTML, TagChild, TagList
from shiny import Inputs, Session, reactive, render, req, ui
from shiny.types import SilentCancelOutputException, SilentException

from linbayes.web import widgets
from linbayes.web.choices import count, number
from linbayes.web.tasks import Task, Work, following, in_words
from linbayes.web.uploads import Folder

T = TypeVar("T")
_SILENT = (SilentException, SilentCancelOutputException)


class Visit:
    """What the steps of the page use in place of Shiny's bare session."""

    def __init__(self, input: Inputs, session: Session, folder: Folder) -> None:
        self.input, self.session, self.folder = input, session, folder

    def value(self, name: str, default: Any = None) -> Any:
        """An input, or the default while it is not on the page."""
        given = self.input[name]
        return given() if given.is_set() and given() is not None else default

    def text(self, name: str) -> str:
        """An input as text, whatever the browser sent."""
        return str(self.value(name, "")).strip()

    def filled(self, *names: str) -> dict[str, str]:
        """Those of the inputs that are not blank."""
        return {name: text for name in names if (text := self.text(name))}

    def options(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of the controls made by `widgets.option` that are not blank, as keywords."""
        given: dict[str, Any] = self.filled(*names)
        for name, text in given.items():
            option = widgets.OPTIONS[name]
            if option.repeated:
                given[name] = [each for each in text.split(";") if each.strip()]
            elif option.kind is bool:
                given[name] = text in ("yes", "True")
            elif option.kind in (int, float):
                given[name] = (count if option.kind is int else number)(
                    text, option.label or name.capitalize()
                )
        return given

    def upload(self, slot: str) -> Path:
        """Take the file that has just arrived."""
        return present(self.folder.arrived.pop(slot, None))

    def effect(self, action: Callable[[], Any]) -> None:
        """Like `reactive.effect`, where an error would close the page."""

        @reactive.effect
        async def guarded() -> None:
            try:
                if inspect.isawaitable(pending := action()):
                    await pending
            except _SILENT:
                raise
            except Exception as error:
                ui.notification_show(in_words(error), type="error", duration=None)

    def on(self, name: str) -> Callable[[Callable[[], Any]], None]:
        """Act when a button is pressed or an input changes."""
        return lambda action: self.effect(reactive.event(self.input[name])(action))

    def output(self, make: Callable[[], TagChild], name: str | None = None, eager: bool = False) -> None:
        """Fill the output that has the function's name: while it is in view, or with `eager` always."""

        @self.session.output(id=name or make.__name__, suspend_when_hidden=not eager)
        @render.ui
        def guarded() -> TagChild:
            try:
                return make()
            except _SILENT:
                raise
            except Exception as error:
                return widgets.problem(in_words(error))

    def while_in_view(self, output: str, plan: Callable[[], Work[T]]) -> Callable[[], Task[T]]:
        """Like `following`, but leaving the output's tab stops unfinished work, and coming back starts it again."""
        departures, unfinished = reactive.Value(0, name="departures"), False

        @following
        def task() -> Work[T]:
            departures()
            return plan()

        def latest() -> Task[T]:
            nonlocal unfinished
            current = task()
            unfinished = current.outcome() is None
            return current

        @self.effect
        def _stop_on_leaving() -> None:
            if self.session.clientdata.output_hidden(output) and unfinished:
                with reactive.isolate():
                    departures.set(departures() + 1)

        return latest

    def slow_output(
        self,
        plan: Callable[[], Work[TagChild]],
        name: str | None = None,
        after: Callable[[], Task[Any]] | None = None,
    ) -> None:
        """The same for content that is made on a thread: `plan` reads the inputs, and gives the work.

        The progress or problem of the task `after` is shown until that has a value.
        """

        def rendering() -> Work[HTML]:
            work = plan()
            return lambda progress: HTML(str(TagList(work(progress))))

        name = name or plan.__name__
        task = self.while_in_view(name, rendering)

        def content(_: object = None) -> TagChild:
            return shown(task(), lambda markup: markup)

        self.output(lambda: shown(after(), content) if after else content(), name)

    async def tell(self, kind: str, message: Mapping[str, Any]) -> None:
        """Send a message to the page's scripts."""
        await self.session.send_custom_message(kind, dict(message))


def shown(task: Task[T], layout: Callable[[T], TagChild]) -> TagChild:
    """A task's value or problem. Until then the old content stays, dimmed, or gives way to a bar if it is slow."""
    outcome = task.outcome()
    if outcome is None:
        progress = task.progress()
        req(progress, cancel_output="progress")
        return widgets.working(*present(progress))
    if outcome.problem:
        return widgets.problem(outcome.problem)
    return None if outcome.value is None else layout(outcome.value)


def present(value: T | None) -> T:
    """The value. If there is none yet, whatever asked for it stops silently."""
    if value is None:
        raise SilentException
    return value


def finished(task: Task[T]) -> T:
    """Likewise a task's value."""
    return present(present(task.outcome()).value)


def offer(id: str, choices: Mapping[str, str], visit: Visit) -> None:
    """Change a menu's choices, and keep the chosen one if it is still among them."""
    with reactive.isolate():
        chosen = visit.value(id)
    ui.update_select(
        id, choices=choices, selected=chosen if chosen in list(choices) else next(iter(choices), None)
    )
