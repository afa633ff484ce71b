"""How well the model describes its rows."""

from collections.abc import Sequence
from dataclasses import replace

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.preview import fitted_rows
from linbayes.api.toolkit import Block, Grid, Progress
from linbayes.web import widgets as w
from linbayes.web.results.lines import as_flags, plot, shown
from linbayes.web.visit import Visit


def panel(visit: Visit) -> TagChild:
    run, fit = visit.run, visit.run.fit
    if "rows" not in fit.offers:
        return tags.p("These checks need the rows that were fitted. Give them in the Update tab.")

    def listing(method: str, command: str = "") -> TagChild:
        return shown(visit, f"print(fit.{method}())", command, _listing, fit, method, run.identifiers)

    kinds = [kind for kind, each in fit.plots.items() if each.of == "rows"]
    reason = fit.posterior.withheld.get("leave_one_out")
    command = f"loo fit.linbayes {as_flags({'data': run.files[0].name})}"
    return TagList(
        tags.div(*(w.region(f"check_{kind}", plot, visit, kind) for kind in kinds), class_="gallery"),
        w.region("outliers", listing, "outliers") if "outliers" in fit.offers else None,
        tags.h2("Leaving out one row at a time"),
        w.hint(f"Not for this fit: {reason}.") if reason else w.region("left_out", listing, "loo", command),
    )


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
