"""How well the model describes its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.preview import fitted_rows
from linbayes.api.toolkit import Block, Grid, Progress
from linbayes.web import widgets as w
from linbayes.web.results.lines import Lines, as_flags
from linbayes.web.results.summary import level_of
from linbayes.web.visit import Visit


def panel(visit: Visit) -> TagChild:
    run, level = visit.run, level_of(visit)
    if "rows" not in run.fit.offers:
        return tags.p("These checks need the rows that were fitted. Give them in the Update tab.")
    kinds = [kind for kind, plot in run.fit.plots.items() if plot.of == "rows"]
    return TagList(
        tags.div(
            *(w.region(f"check_{k}", visit.need, w.fit_picture, run.fit, k, level) for k in kinds),
            class_="gallery",
        ),
        w.region("outliers", visit.need, _listing, run.fit, "outliers", run.identifiers)
        if "outliers" in run.fit.offers
        else None,
        tags.h2("Leaving out one row at a time"),
        w.region("left_out", visit.need, _listing, run.fit, "loo", run.identifiers),
    )


def repeating(visit: Visit) -> Iterator[Lines]:
    run = visit.run
    if "outliers" in run.fit.offers:
        yield Lines("fit.outliers()")
    visit.need(_listing, run.fit, "loo", run.identifiers)
    yield Lines("fit.loo()", f"loo fit.linbayes {as_flags({'data': run.files[0].name})}")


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
