"""A comparison of the models fitted so far."""

from htmltools import Tag, TagChild, TagList, tags
from shiny import reactive, ui

import linbayes as lb
from linbayes.analysis.statements import prior_statements
from linbayes.api.fit import Fit
from linbayes.web import widgets as w
from linbayes.web.runs import MOST_KEPT, Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit

_LONGEST_LABEL = 220


def panel() -> Tag:
    return tags.div(ui.output_ui("fitted_models"), ui.output_ui("comparison"))


def _label(fit: Fit) -> str:
    request = fit.result.request
    priors = "; ".join(f"{on}: {prior.partition(':')[0]}" for on, prior in prior_statements(fit.result))
    extras = [f"errors: {request.errors}"] * bool(request.errors) + ["standardized"] * request.standardize
    extras += [f"where {request.subset}"] * bool(request.subset)
    parts = fit.formula, "; ".join([priors, *extras])
    return "{} ({})".format(
        *(part if len(part) < _LONGEST_LABEL else part[:_LONGEST_LABEL] + "…" for part in parts)
    )


def serve(visit: Visit, runs: Runs) -> None:
    offered: set[str] = set()

    def fits() -> dict[str, Fit]:
        return {str(run.number): run.result for run in runs.fits() if isinstance(run.result, Fit)}

    @visit.output
    def fitted_models() -> TagChild:
        if len(fits()) < 2:
            return tags.p(
                f"Change the model or its priors and press Go! again. The last {MOST_KEPT} fits are compared here."
            )
        with reactive.isolate():
            ticked = [key for key in fits() if key not in offered or key in visit.value("compared", ())]
        offered.update(fits())
        return w.checklist(
            "compared", "Models to compare", {key: _label(fit) for key, fit in fits().items()}, ticked
        )

    @visit.slow_output
    def comparison() -> Work[TagChild]:
        chosen = [fit for key, fit in fits().items() if key in visit.value("compared", ())]
        if len(chosen) < 2:
            advice = w.hint("Tick two or more.") if len(fits()) > 1 else None
            return lambda _: advice
        return lambda progress: TagList(w.blocks(lb.compare(*chosen, progress=progress).blocks()))
