"""How well the model describes its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.preview import fitted_rows
from linbayes.api.toolkit import Block, Grid, Progress
from linbayes.web import widgets as w
from linbayes.web.results.lines import Lines, as_flags, plotting
from linbayes.web.results.summary import level_of
from linbayes.web.visit import Visit


def _plots(visit: Visit) -> list[dict[str, Any]]:
    plots = visit.run.fit.plots
    return [{"kind": kind, "level": level_of(visit)} for kind, plot in plots.items() if plot.of == "rows"]


def panel(visit: Visit) -> TagChild:
    fit, names = visit.run.fit, visit.run.identifiers
    if "rows" not in fit.offers:
        return tags.p("These checks need the rows that were fitted. Give them in the Update tab.")
    pictures = (w.region(f"check_{p['kind']}", visit.need, w.fit_picture, fit, p) for p in _plots(visit))
    reason = fit.posterior.withheld.get("leave_one_out")
    return TagList(
        tags.div(*pictures, class_="gallery"),
        w.region("outliers", visit.need, _listing, fit, "outliers", names)
        if "outliers" in fit.offers
        else None,
        tags.h2("Leaving out one row at a time"),
        w.hint(f"Not for this fit: {reason}.")
        if reason
        else w.region("left_out", visit.need, _listing, fit, "loo", names),
    )


def repeating(visit: Visit) -> Iterator[Lines]:
    run = visit.run
    if "rows" not in run.fit.offers:
        return
    yield from map(plotting, _plots(visit))
    if "outliers" in run.fit.offers:
        yield Lines("print(fit.outliers())")
    visit.need(_listing, run.fit, "loo", run.identifiers)
    yield Lines("print(fit.loo())", f"loo fit.linbayes {as_flags({'data': run.files[0].name})}")


def _listing(progress: Progress, fit: lb.Fit, method: str, identifiers: Sequence[str]) -> TagChild:
    def identified(block: Block) -> Block:
        """A table of rows gains each one's place in the file, and its name."""
        if not (isinstance(block, Grid) and block.headers[0] == "Row"):
            return block
        numbers = [int(row[0].replace(",", "")) for row in block.rows]
        found = fitted_rows(fit, numbers, identifiers, progress)
        start = not any(cells[0] for cells in found.values())
        rows = [
            [row[0], *found[number][start:], *row[1:]]
            for number, row in zip(numbers, block.rows, strict=True)
        ]
        added = ["In the file", *identifiers][start:]
        return replace(block, headers=["Row", *added, *block.headers[1:]], rows=rows, labels=1 + len(added))

    return w.blocks(map(identified, getattr(fit, method)(progress=progress).blocks()))
