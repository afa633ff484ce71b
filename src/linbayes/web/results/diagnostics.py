"""Whether the chains can be trusted."""

from htmltools import Tag, TagChild, tags
from shiny import req, ui

from linbayes.render.plots.catalogue import available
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
    return tags.div(chooser, ui.output_ui("diagnostics"), ui.output_ui("traces"))


def serve(visit: Visit, runs: Runs) -> None:
    @visit.effect
    async def _offer_the_parameters() -> None:
        offer("diagnosed", parameter_choices(runs.fit()), visit)
        await visit.tell("flags", {"chains": bool(runs.fit().result.chains)})

    @visit.slow_output
    def diagnostics() -> Work[TagChild]:
        fit, show = runs.fit(), str(visit.value("diagnosed", ""))
        if not fit.result.chains:
            return lambda _: tags.p(_EXACT)
        return lambda _: w.blocks(fit.diagnose(show=[show] if show else []).blocks())

    @visit.slow_output
    def traces() -> Work[TagChild]:
        fit, show, level = runs.fit(), str(visit.value("diagnosed", "")), level_of(visit)
        req(fit.result.chains and "trace" in available(fit.result))
        return lambda progress: fit_picture(fit, "trace", level, progress, show)
