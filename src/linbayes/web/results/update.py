"""Adding rows to a fit, and giving a saved fit the rows that it was made from."""

from pathlib import Path

from htmltools import Tag, tags

from linbayes.api.toolkit import Progress
from linbayes.web import widgets as w
from linbayes.web.analysis import Run
from linbayes.web.visit import Visit, action


@action
def add_rows(visit: Visit) -> None:
    visit.start(_continued, visit.run, "update", visit.folder.take("add_rows"))


@action
def give_rows(visit: Visit) -> None:
    visit.start(_continued, visit.run, "with_rows", visit.folder.take("give_rows"))


def _continued(progress: Progress, run: Run, method: str, path: Path) -> Run:
    fit = run.fit.update(path, progress=progress) if method == "update" else run.fit.with_rows(path)
    statements = f"{run.python}\nfit = fit.{method}({path.name!r})"
    tab = "Summary" if method == "update" else "Checks"
    return Run(fit, run.choices, (*run.files, path), unused=run.unused, statements=statements, first_tab=tab)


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
