"""Downloads. Each file is made on a thread, with progress and any error on the page, and only then fetched."""

from collections.abc import Callable
from pathlib import Path

from htmltools import Tag, TagChild, tags
from shiny import reactive, ui
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response

from linbayes.api.toolkit import Progress
from linbayes.web import widgets as w
from linbayes.web.tasks import Task, Work
from linbayes.web.visit import Visit, finished, present


def status() -> Tag:
    return ui.output_ui("saving_status", role="status")


class Saver:
    """Each button has its own task and keeps only its latest file."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._tasks: dict[str, reactive.Value[Task[Path] | None]] = {}
        visit.output(self._status, "saving_status", eager=True)

        @visit.on("cancel")
        def _cancel() -> None:
            for current in self._tasks.values():
                if task := current():
                    task.stop()

        @visit.effect
        async def _flag_the_state() -> None:
            await visit.tell(
                "flags", {"saving": any(task.outcome() is None for task in self._started().values())}
            )

    def offer(self, button: str, name: str, plan: Callable[[Path], Work[object]]) -> None:
        """When the button is pressed, `plan` reads the inputs and gives the work that writes the file."""
        visit, path = self._visit, None
        self._tasks[name] = current = reactive.Value[Task[Path] | None](None, name="saving")

        @visit.on(button)
        def _make() -> None:
            nonlocal path
            if earlier := current():
                earlier.abandon()
            visit.folder.discard(path)
            path = target = visit.folder.new_file(name)
            write = plan(target)

            def work(progress: Progress) -> Path:
                write(progress)
                return target

            current.set(Task(work))

        def fetch(request: Request) -> Response:
            task = current()
            outcome = task and task.outcome()
            return (
                FileResponse(outcome.value, filename=name)
                if outcome and outcome.value
                else PlainTextResponse("Not ready.", 404)
            )

        address = visit.session.dynamic_route(button, fetch)

        @visit.effect
        async def _hand_over() -> None:
            finished(present(current()))
            await visit.tell("download", {"address": address, "name": name})

    def _started(self) -> dict[str, Task[Path]]:
        return {name: task for name, current in self._tasks.items() if (task := current())}

    def _status(self) -> TagChild:
        lines = []
        for name, task in self._started().items():
            if (outcome := task.outcome()) is None:
                lines.append(w.working(f"Making {name}", (task.progress() or ("", 0.0))[1]))
            elif outcome.problem:
                lines.append(w.dismissible(w.problem(outcome.problem)))
        return tags.div(*lines) if lines else None
