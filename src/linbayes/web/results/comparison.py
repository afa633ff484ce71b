"""A comparison of the models fitted so far."""

import textwrap

from htmltools import Tag, TagChild, tags
from shiny import reactive, ui

import linbayes as lb
from linbayes.api.keywords import options_in_words
from linbayes.web import widgets as w
from linbayes.web.runs import MOST_KEPT, Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit

_LONGEST_FORMULA = 200


def panel() -> Tag:
    return tags.div(ui.output_ui("comparison"), ui.output_ui("fitted_models"))


def _label(fit: lb.Fit) -> str:
    details = textwrap.shorten(
        options_in_words(fit.options) or "flat prior", _LONGEST_FORMULA, placeholder=" …"
    )
    return f"{textwrap.shorten(fit.formula, _LONGEST_FORMULA, placeholder=' …')} ({details})"


def serve(visit: Visit, runs: Runs) -> None:
    offered: set[str] = set()

    def fits() -> dict[str, lb.Fit]:
        return {str(run.number): run.fit for run in runs.fits()}

    @visit.output
    def fitted_models() -> TagChild:
        if len(fits()) < 2:
            return tags.p(
                f"Change the model or its priors and press Go! again. The last {MOST_KEPT} fits are compared here."
            )
        with reactive.isolate():
            ticked = [key for key in fits() if key not in offered or key in visit.value("compared", ())]
        offered.update(fits())
        labels = {key: _label(fit) for key, fit in fits().items()}
        return w.checklist("compared", "Models to compare", labels, ticked)

    @visit.slow_output
    def comparison() -> Work[TagChild]:
        chosen = [fit for key, fit in fits().items() if key in visit.value("compared", ())]
        if len(chosen) < 2:
            advice = w.hint("Tick two or more.") if len(fits()) > 1 else None
            return lambda _: advice
        return lambda progress: w.blocks(lb.compare(*chosen, progress=progress).blocks())
