"""Plots of the posterior, one at a time."""

from functools import partial

from htmltools import Tag, TagChild, tags
from shiny import req, ui

import linbayes as lb
from linbayes.api.toolkit import Progress
from linbayes.web import widgets as w
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit, offer, present


def panel() -> Tag:
    controls = w.row(
        tags.div(w.menu("plot_kind", "Plot", {}), class_="wide"),
        tags.div(w.menu("plot_show", "Show", {}), class_="if-plot-of-parameters"),
        tags.div(w.menu("plot_variable", "Of", {}), class_="if-plot-of-variable"),
    )
    return tags.div(tags.div(controls, class_="labelled"), ui.output_ui("plot"))


def fit_picture(
    fit: lb.Fit, kind: str, level: float, progress: Progress, show: str = "", variable: str | None = None
) -> Tag:
    """One of a fit's plots, which stops with its task."""
    draw = partial(fit.plot, kind, [show] if show else [], variable=variable, level=level, progress=progress)
    return w.picture(fit.plots[kind].title, draw, progress)


def parameter_choices(fit: lb.Fit) -> dict[str, str]:
    """For a menu that narrows a plot: each parameter, and each term that has several."""
    terms = [term for term, columns in fit.terms.items() if len(columns) > 1]
    return {"": "All parameters"} | {name: name for name in (*fit.names, *terms)}


def serve(visit: Visit, runs: Runs) -> None:
    @visit.effect
    def _offer_the_choices() -> None:
        fit = runs.fit()
        titles = [(kind, plot.title) for kind, plot in fit.plots.items() if plot.of != "rows"]
        # The summary has the first already, so another leads.
        offer("plot_kind", dict(titles[1:] + titles[:1]), visit)
        offer("plot_show", parameter_choices(fit), visit)
        offer("plot_variable", {name: name for name in fit.variables}, visit)

    def subject() -> str:
        return present(runs.fit().plots.get(visit.text("plot_kind"))).of

    @visit.effect
    async def _flag_the_state() -> None:
        await visit.tell("flags", {f"plot-of-{of}": subject() == of for of in ("parameters", "variable")})

    @visit.slow_output
    def plot() -> Work[TagChild]:
        fit, kind, level = runs.fit(), visit.text("plot_kind"), level_of(visit)
        variable = str(req(visit.value("plot_variable"))) if subject() == "variable" else None
        show = str(visit.value("plot_show", "")) if subject() == "parameters" else ""
        return lambda progress: fit_picture(fit, kind, level, progress, show, variable)
