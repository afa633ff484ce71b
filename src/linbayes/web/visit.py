"""One browser tab's analysis, with its files and the work that is under way for it."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from linbayes import LinbayesError
from linbayes.api.preview import Preview, preview
from linbayes.api.toolkit import Progress
from linbayes.web.analysis import Analysis, Run
from linbayes.web.boxes import BOXES, Typed
from linbayes.web.choices import OF_THE_FIT, Choices, fitted
from linbayes.web.columns import identifiers, require_known_levels
from linbayes.web.tasks import Pending, Task, Work, for_the_user
from linbayes.web.uploads import Folder

T = TypeVar("T")
Action = TypeVar("Action", bound=Callable[..., None])

IDLE_MINUTES = 60
"""A visit ends, and its files go, this long after its page was last open."""
UNWATCHED_SECONDS = 120
"""Its work stops sooner."""
_MOST_RESULTS = 40
_ACTIONS: dict[str, Callable[..., None]] = {}


def action(function: Action) -> Action:
    """Let the page call a function by its name, with the visit and then any strings."""
    _ACTIONS[function.__name__] = function
    return function


class Visit:
    def __init__(self) -> None:
        self.analysis, self.folder, self.lock = Analysis(), Folder(), threading.Lock()
        self.earlier = Analysis()
        """As it stood when the present file was opened, which may have been a slip."""
        self.last_seen = time.monotonic()
        self.page, self.edits_done = "", 0
        """The load of the page that may edit it, and how many of its edits have been made."""
        self.refusal: LinbayesError | None = None
        """Why the last edit could not be made."""
        self.running: Task[Run] | None = None
        self.run_choices = Choices()
        """Those in force when `running` began."""
        self.wants_fit = False
        self.saving: dict[str, Task[Any]] = {}
        """Downloads, by name, until the page has taken them."""
        self._tasks: list[Task[Any]] = []
        self.awaited: list[Task[Any]] = []
        """The unfinished work that the page, as last shown, waits for."""

    @property
    def choices(self) -> Choices:
        return self.analysis.choices

    @property
    def run(self) -> Run:
        """The one on show."""
        return self.analysis.runs[-1]

    @property
    def is_fitting(self) -> bool:
        return self.wants_fit or bool(self.running and not self.running.error)

    def set(self, **boxes: Typed) -> None:
        self.analysis.choices = self.choices.but(**boxes)

    def edit(self, name: str, arguments: Sequence[object]) -> None:
        self.refusal = None
        self.saving = {file: task for file, task in self.saving.items() if not task.error}
        try:
            _ACTIONS[name](self, *map(str, arguments))
            self._advance()
        except Pending:
            pass  # It was made on a view that has since been overtaken.
        except Exception as error:
            self.refusal = for_the_user(error)

    def need(self, work: Work[T], *arguments: Any) -> T:
        """The value of `work(progress, *arguments)`, which is remembered. It raises `Pending` until there is one."""
        known = (task for task in self._tasks if task.call == (work, arguments) and not task.is_stopped)
        task = next(known, None) or Task(work, *arguments)
        self._tasks = [*(other for other in self._tasks if other is not task), task][-_MOST_RESULTS:]
        if not task.ended.done():
            self.awaited.append(task)
        return task.result()

    def preview(self) -> Preview:
        return self.need(_read, self.choices.only("Reading"))

    def start(self, work: Work[Run], *arguments: Any) -> None:
        """Begin what gives a new fit, and open the results."""
        self.stop_running()
        self.running, self.run_choices = Task(work, *arguments), self.choices.only(*OF_THE_FIT)
        self.awaited.append(self.running)
        self.set(step="Results")

    def stop_running(self) -> None:
        if self.running:
            self.running.stop()
        self.running, self.wants_fit = None, False

    def show(self, page: Callable[["Visit"], T]) -> T:
        """The page as the analysis now stands. Work that it does not wait for is stopped."""
        self.awaited = [
            task for task in (self.running, *self.saving.values()) if task and not task.ended.done()
        ]
        self._advance()
        shown = page(self)
        for task in self._tasks:
            if not task.ended.done() and task not in self.awaited:
                task.stop()
        return shown

    def stop_all(self) -> None:
        for task in self.running, *self.saving.values(), *self._tasks:
            if task and not task.ended.done():
                task.stop()

    def _advance(self) -> None:
        """Take in the work that has ended, and start what was waiting for it."""
        analysis = self.analysis
        with suppress(Pending):
            if self.choices.file:
                self._follow_the_file()
            if self.wants_fit:
                self.start(
                    fit_run, self.choices.only(*OF_THE_FIT), None if analysis.is_new_file else analysis.seen
                )
        if (task := self.running) and task.ended.done():
            if not task.error:
                analysis.add(task.result())
            if not task.error or self.run_choices != self.choices.only(*OF_THE_FIT):
                self.running = None
        if not self.running:
            self.folder.keep_only(analysis.files | self.earlier.files)

    def _follow_the_file(self) -> None:
        """A new file keeps the last one's reading options if they show it to be a version of that, or it needs them."""
        analysis, seen = self.analysis, self._reading(self.choices.only("Reading"))
        is_other = analysis.is_new_file and not analysis.is_related(seen)
        if is_other and (plain := self._reading(Choices(self.choices.file))):
            seen, analysis.choices = plain, self.choices.without("Reading")
        if seen and seen is not analysis.seen:
            analysis.follow(seen)

    def _reading(self, choices: Choices) -> Preview | None:
        with suppress(LinbayesError):
            return self.need(_read, choices)
        return None


def _read(progress: Progress, choices: Choices) -> Preview:
    return preview(choices.file, progress=progress, **choices.options("Reading"))


def fit_run(progress: Progress, choices: Choices, seen: Preview | None, before: Run | None = None) -> Run:
    if not (seen and choices.file):
        raise LinbayesError("The file could not be read. See the Data step.")
    require_known_levels(choices["subset"], seen)
    fit, unused = fitted(progress, choices)
    return Run(fit, choices, (choices.file,), before, identifiers(seen), unused)


@action
def enter(visit: Visit, name: str, text: str) -> None:
    if name not in BOXES or text not in {"", *(BOXES[name].choices or [text])}:
        raise LinbayesError("The page is out of date. Reload it.")
    visit.set(**{name: text})


@action
def choose(visit: Visit, name: str, *arguments: str) -> None:
    """In one of a row of menus. The arguments are what the others show, and then this one's place and choice."""
    *chosen, place, text = arguments
    chosen.insert(int(place), text)
    visit.set(**{name: tuple(dict.fromkeys(filter(None, chosen)))})


@action
def go(visit: Visit) -> None:
    visit.wants_fit, visit.analysis.kept = bool(visit.choices.file), []
    visit.set(step="Results")


@action
def cancel(visit: Visit) -> None:
    visit.wants_fit = False
    for task in filter(None, (visit.running, *visit.saving.values())):
        task.stop()
