"""Adding rows to a fit, and giving a saved fit the rows that it was made from."""

from pathlib import Path

from htmltools import Tag, tags

from linbayes.api.toolkit import Progress
from linbayes.web import widgets as w
from linbayes.web.analysis import Run
from linbayes.web.visit import Visit, action


@action
def add_rows(visit: Visit) -> None:
    visit.start(_updated, visit.run, visit.folder.take("add_rows"))
    visit.set(tab="Summary")


@action
def give_rows(visit: Visit) -> None:
    visit.start(_with_rows, visit.run, visit.folder.take("give_rows"))
    visit.set(tab="Checks")


def _updated(progress: Progress, run: Run, path: Path) -> Run:
    return Run(run.fit.update(path, progress=progress), run.choices, (*run.files, path))


def _with_rows(progress: Progress, run: Run, path: Path) -> Run:
    return Run(run.fit.with_rows(path), run.choices, (*run.files, path))


def panel(visit: Visit) -> Tag:
    more = (
        w.file_drop(add_rows, "Choose a file of more rows"),
        w.hint("They are added to the fit, as if all had been fitted at once."),
    )
    own = (
        w.file_drop(give_rows, "Choose the rows that were fitted"),
        w.hint("A saved or updated fit holds no rows. Checks and effects need them."),
    )
    return tags.div(
        tags.div(*more), None if "rows" in visit.run.fit.offers else tags.div(*own), class_="halves"
    )
