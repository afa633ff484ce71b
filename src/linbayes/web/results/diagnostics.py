"""Whether the chains can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.toolkit import Grid, Progress
from linbayes.web import widgets as w
from linbayes.web.results.lines import as_flags, as_keywords, plot, shown
from linbayes.web.results.plots import narrowing
from linbayes.web.results.summary import level_of
from linbayes.web.visit import Visit

_EXACT = (
    "This posterior is exact: no chain ran, so there is no convergence to check. "
    "To watch a chain at work, choose Gibbs or Metropolis in the Sampling step."
)


def panel(visit: Visit) -> TagChild:
    fit, level, (show, menus) = visit.run.fit, level_of(visit), narrowing(visit)
    if "chains" not in fit.offers:
        return tags.p(fit.verdict.message if fit.verdict else _EXACT, id="diagnostics")
    options = {"level": level, "show": show}
    lines = f"print(fit.diagnose({as_keywords(options)}))", f"diagnose fit.linbayes {as_flags(options)}"
    return TagList(
        w.region("diagnostics", shown, visit, *lines, _laid_out, fit, level, show),
        w.row(menus),
        w.region("traces", lambda: plot(visit, "trace", show=show)) if "trace" in fit.plots else None,
    )


def _laid_out(progress: Progress, fit: lb.Fit, level: float, show: Sequence[str]) -> TagChild:
    """The verdict leads, and each table is folded away so that the traces are in view."""
    facts, *rest = fit.diagnose(level=level, show=show, progress=progress).blocks()
    words = [block for block in rest if not isinstance(block, Grid)]
    tables = (
        w.folded(b.title or "More", w.blocks([replace(b, title="")])) for b in rest if isinstance(b, Grid)
    )
    return TagList(
        w.blocks([*words[-1:], *words[:-1]]),
        tags.div(w.blocks([facts]), class_="facts"),
        tags.div(*tables, class_="tests"),
    )
