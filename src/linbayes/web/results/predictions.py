"""Predictions for the rows of a second file."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.preview import first_rows
from linbayes.api.toolkit import Grid, Progress, listed
from linbayes.web import widgets as w
from linbayes.web.results.lines import as_flags, as_keywords, shown
from linbayes.web.results.summary import level_of, without_warnings
from linbayes.web.visit import Visit, action

_SHOWN_ROWS, _SHOWN_COLUMNS = 100, 12
_WHOLE_PART = re.compile(r"(?<![\d.])\d{4,}")


@action
def open_new_rows(visit: Visit) -> None:
    visit.analysis.new_rows = visit.folder.take("open_new_rows")


def options(visit: Visit) -> dict[str, Any]:
    """The keywords of `Fit.predict`."""
    in_own_units = visit.choices["original_units"] and "original_units" in visit.run.fit.offers
    return {"level": level_of(visit)} | ({"original_units": True} if in_own_units else {})


def panel(visit: Visit) -> TagChild:
    fit, path = visit.run.fit, visit.analysis.new_rows
    controls = w.row(
        w.file_drop(open_new_rows, "Choose a file of new rows"),
        w.box(visit.choices, "original_units") if "original_units" in fit.offers else None,
        w.download("Download predictions (CSV)", "predictions.csv") if path else None,
    )
    table = w.region("predictions", _predicted, visit, path) if path else None
    return TagList(controls, w.hint(f"It needs the columns {listed(fit.variables, most=12)}."), table)


def _predicted(visit: Visit, path: Path) -> TagChild:
    python = f"print(fit.predict({path.name!r}, {as_keywords(given := options(visit))}))"
    command = f"predict fit.linbayes {shlex.quote(f'./{path.name}')} {as_flags(given)}"
    return shown(visit, python, command, _table, visit.run.fit, path, given)


def _table(progress: Progress, fit: lb.Fit, path: Path, given: dict[str, Any]) -> TagChild:
    """Each row has its own cells from the file before its predictions."""
    grid, *rest = replace(fit.predict(path, **given, progress=progress), shown=_SHOWN_ROWS).blocks()
    assert isinstance(grid, Grid)
    own = first_rows(fit, path, _SHOWN_ROWS)
    names = [
        name
        for place, name in enumerate(own)
        if place < 2 or name in fit.variables or len(own) <= _SHOWN_COLUMNS
    ][:_SHOWN_COLUMNS]
    rows = [
        [
            number,
            *("" if own[name][place] is None else str(own[name][place]) for name in names),
            *(_WHOLE_PART.sub(lambda digits: f"{int(digits[0]):,}", cell) for cell in cells),
        ]
        for place, (number, *cells) in enumerate(grid.rows)
    ]
    grid = replace(grid, headers=["Row", *names, *grid.headers[1:]], rows=rows, labels=1 + len(names))
    return TagList(tags.h2(path.name), without_warnings(fit, [*rest, grid]))
