"""Go! and Cancel, the results so far, and whether the latest still matches the page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from htmltools import Tag, TagChild, tags
from shiny import reactive, ui

import linbayes as lb
from linbayes import LinbayesError
from linbayes.web import widgets as w
from linbayes.web.choices import Choices
from linbayes.web.tasks import Task, Work, started
from linbayes.web.visit import Visit, present

MOST_KEPT = 8
"""Fits for comparison. Each holds its draws in memory."""


@dataclass(frozen=True)
class Attempt:
    """One press of Go! that ended well."""

    number: int
    choices: Choices
    fit: lb.Fit


class Runs:
    """`latest` is the one on show, and `fits` are the recent fits to the same file."""

    def __init__(self) -> None:
        self.latest: reactive.Value[Attempt | None] = reactive.Value(None, name="latest")
        self.fits: reactive.Value[tuple[Attempt, ...]] = reactive.Value((), name="fits")

    def fit(self) -> lb.Fit:
        return present(self.latest()).fit

    def add(self, choices: Choices, fit: lb.Fit) -> None:
        with reactive.isolate():
            latest, path = self.latest(), choices.specification.source.path
            fits = [run for run in self.fits() if run.choices.specification.source.path == path]
        run = Attempt(latest.number + 1 if latest else 1, choices, fit)
        fits = [*(earlier for earlier in fits if earlier.choices != choices), run]
        self.latest.set(run)
        self.fits.set(tuple(fits[-MOST_KEPT:]))


def controls() -> Tag:
    go = w.button("go", "Go!", primary=True, disabled=True, title="Fit the model (Ctrl+Enter)")
    return tags.div(tags.span(w.button("cancel", "Cancel"), class_="if-busy"), go, class_="actions")


def status() -> Tag:
    return ui.output_ui("run_status", role="status")


def serve(
    visit: Visit, file: Callable[[], object], reading: Callable[[], Task[Any]], choices: Callable[[], Choices]
) -> Runs:
    runs = Runs()
    task: reactive.Value[Task[tuple[Choices, Any]] | None] = reactive.Value(None, name="task")

    def plan() -> Work[tuple[Choices, Any]]:
        asked = choices()
        return lambda progress: (asked, asked.carry_out(progress))

    def replace_task(new: Task[tuple[Choices, Any]] | None) -> None:
        with reactive.isolate():
            if earlier := task():
                earlier.abandon()
        task.set(new)

    @visit.on("go")
    def _go() -> None:
        replace_task(started(plan))

    @visit.effect
    def _wait_for_a_new_file() -> None:
        """Until it has been read, the formula is still that of the old one."""
        file()
        replace_task(None)
        ui.update_action_button("go", disabled=True)

    @visit.effect
    def _allow_go() -> None:
        present(reading().outcome())
        ui.update_action_button("go", disabled=False)

    @visit.on("cancel")
    def _cancel() -> None:
        present(task()).stop()

    @visit.effect
    def _keep_the_result() -> None:
        outcome = present(present(task()).outcome())
        if outcome.value:
            runs.add(*outcome.value)

    @reactive.calc
    def stale() -> bool:
        try:
            return (run := runs.latest()) is not None and run.choices != choices()
        except LinbayesError:
            return True

    @visit.effect
    async def _flag_the_state() -> None:
        current, run = task(), runs.latest()
        outcome = current and current.outcome()
        flags = {
            "running": bool(current and not outcome),
            "result": bool(run),
            "stale": stale(),
        }
        await visit.tell("flags", flags)

    def run_status() -> TagChild:
        current = present(task())
        if (outcome := current.outcome()) is None:
            return w.working(*present(current.progress()))
        if outcome.value:
            return None
        return w.dismissible(
            w.problem(outcome.problem) if outcome.problem else "Cancelled. The work has stopped."
        )

    visit.output(run_status, eager=True)
    return runs
