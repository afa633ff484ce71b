"""Whether the chains can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

from htmltools import Tag, TagChild, TagList, tags
from shiny import req, ui

from linbayes.api.toolkit import Block, Grid
from linbayes.web import widgets as w
from linbayes.web.results.plots import fit_picture, parameter_choices
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit, offer

_EXACT = (
    "This posterior is exact: no chain ran, so there is no convergence to check. "
    "To watch a chain at work, choose Gibbs or Metropolis in the Sampling step."
)


def panel() -> Tag:
    chooser = tags.div(w.row(w.menu("diagnosed", "Show", {})), class_="labelled if-chains")
    return tags.div(ui.output_ui("diagnostics"), chooser, ui.output_ui("traces"))


def serve(visit: Visit, runs: Runs) -> None:
    @visit.effect
    async def _offer_the_parameters() -> None:
        offer("diagnosed", parameter_choices(runs.fit()), visit)
        await visit.tell("flags", {"chains": "chains" in runs.fit().offers})

    @visit.slow_output
    def diagnostics() -> Work[TagChild]:
        fit, show = runs.fit(), str(visit.value("diagnosed", ""))
        if "chains" not in fit.offers:
            return lambda _: tags.p(fit.verdict.message if fit.verdict else _EXACT)
        level = level_of(visit)
        return lambda progress: _laid_out(
            fit.diagnose(level=level, show=[show] if show else [], progress=progress).blocks()
        )

    @visit.slow_output
    def traces() -> Work[TagChild]:
        fit, show, level = runs.fit(), str(visit.value("diagnosed", "")), level_of(visit)
        req("chains" in fit.offers and "trace" in fit.plots)
        return lambda progress: fit_picture(fit, "trace", level, progress, show)


def _laid_out(content: Sequence[Block]) -> TagChild:
    """The verdict leads, and each table is folded away so that the traces are in view."""
    facts, *rest = content
    words = [block for block in rest if not isinstance(block, Grid)]
    tables = (
        w.folded(b.title or "More", w.blocks([replace(b, title="")])) for b in rest if isinstance(b, Grid)
    )
    return TagList(
        w.blocks([*words[-1:], *words[:-1]]),
        tags.div(w.blocks([facts]), class_="facts"),
        tags.div(*tables, class_="tests"),
    )
