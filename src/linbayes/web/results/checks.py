"""How well the model describes its rows."""

from htmltools import Tag, TagChild, TagList, tags
from shiny import req, ui

from linbayes.web import widgets as w
from linbayes.web.results.plots import fit_picture
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit

_MOST_PLOTS = 8


def panel() -> Tag:
    return tags.div(
        tags.div(*(ui.output_ui(f"check_{place}") for place in range(_MOST_PLOTS)), class_="gallery"),
        ui.output_ui("left_out"),
    )


def serve(visit: Visit, runs: Runs) -> None:
    @visit.slow_output
    def left_out() -> Work[TagChild]:
        fit = runs.fit()
        return lambda progress: TagList(
            w.blocks(fit.outliers(progress=progress).blocks()) if "outliers" in fit.offers else None,
            tags.h2("Leaving out one row at a time"),
            w.blocks(fit.loo(progress=progress).blocks()),
        )

    def serve_plot(place: int) -> None:
        def plan() -> Work[TagChild]:
            fit, level = runs.fit(), level_of(visit)
            kinds = [kind for kind, plot in fit.plots.items() if plot.of == "rows"]
            req(place < len(kinds))
            return lambda progress: fit_picture(fit, kinds[place], level, progress)

        visit.slow_output(plan, f"check_{place}")

    for place in range(_MOST_PLOTS):
        serve_plot(place)
