"""Plots of the posterior, one at a time."""

from htmltools import Tag, TagChild, tags
from shiny import req, ui

from linbayes.api import selection
from linbayes.api.fit import Fit
from linbayes.core.progress import Progress
from linbayes.plots.catalogue import KINDS, available, draw
from linbayes.web import widgets as w
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit, offer

_OF_PARAMETERS = " ".join(name for name, kind in KINDS.items() if not kind.needs_rows)
_OF_A_VARIABLE = " ".join(name for name, kind in KINDS.items() if kind.needs_variable)


def panel() -> Tag:
    controls = w.row(
        tags.div(w.menu("plot_kind", "Plot", {}), class_="wide"),
        tags.div(
            w.when(f"plot_kind={_OF_PARAMETERS}", w.menu("plot_show", "Show", {})), class_="unless-average"
        ),
        w.when(f"plot_kind={_OF_A_VARIABLE}", w.menu("plot_variable", "Of", {})),
    )
    return tags.div(tags.div(controls, class_="labelled"), ui.output_ui("plot"))


def fit_picture(
    fit: Fit, kind: str, level: float, progress: Progress, show: str = "", variable: str | None = None
) -> Tag:
    """One of a fit's plots, which stops with its task."""
    subject = fit.plot_subject([show] if show else [], level, variable, None, progress)
    return w.picture(KINDS[kind].title, lambda: draw(kind, subject), progress)


def parameter_choices(fit: Fit) -> dict[str, str]:
    """For a menu that narrows a plot: each parameter, and each term that has several."""
    terms = [term.label for term in fit.result.design.terms if len(term.columns) > 1]
    return {"": "All parameters"} | {name: name for name in (*fit.names, *terms)}


def _titles(result: Fit | selection.ModelAverage) -> dict[str, str]:
    if not isinstance(result, Fit):
        return selection.PLOTS
    kinds = [
        kind for kind in available(result.result) if KINDS[kind].needs_variable or not KINDS[kind].needs_rows
    ]
    # The summary has the coefficients' plot already, so another leads.
    return {kind: KINDS[kind].title for kind in sorted(kinds, key=lambda kind: kind != "density")}


def serve(visit: Visit, runs: Runs) -> None:
    @visit.effect
    def _offer_the_choices() -> None:
        offer("plot_kind", _titles(runs.result()), visit)
        fit = runs.fit()
        offer("plot_show", parameter_choices(fit), visit)
        offer("plot_variable", {each.name: each.name for each in fit.result.design.covariates}, visit)

    @visit.slow_output
    def plot() -> Work[TagChild]:
        result, kind, level = runs.result(), visit.text("plot_kind"), level_of(visit)
        titles = _titles(result)
        req(kind in titles)
        if not isinstance(result, Fit):
            return lambda progress: w.picture(titles[kind], lambda: result.plot(kind), progress)
        if KINDS[kind].needs_variable:
            variable = str(req(visit.value("plot_variable")))
            return lambda progress: fit_picture(result, kind, level, progress, variable=variable)
        show = str(visit.value("plot_show", ""))
        return lambda progress: fit_picture(result, kind, level, progress, show)
