"""How well the model describes its rows."""

from functools import partial

from htmltools import Tag, TagChild, TagList, tags
from shiny import reactive, req, ui

from linbayes.web import widgets as w
from linbayes.web.results.plots import fit_picture
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit


def panel() -> Tag:
    return tags.div(ui.output_ui("check_plots"), ui.output_ui("left_out"))


def serve(visit: Visit, runs: Runs) -> None:
    served: set[str] = set()

    @visit.slow_output
    def left_out() -> Work[TagChild]:
        fit = runs.fit()
        return lambda progress: TagList(
            w.blocks(fit.outliers(progress=progress).blocks()) if "outliers" in fit.offers else None,
            tags.h2("Leaving out one row at a time"),
            w.blocks(fit.loo(progress=progress).blocks()),
        )

    def plan(kind: str) -> Work[TagChild]:
        fit, level = runs.fit(), level_of(visit)
        req(kind in fit.plots)
        return lambda progress: fit_picture(fit, kind, level, progress)

    @visit.output
    def check_plots() -> TagChild:
        kinds = [kind for kind, plot in runs.fit().plots.items() if plot.of == "rows"]
        return tags.div(*(ui.output_ui(f"check_{kind}") for kind in kinds), class_="gallery")

    @visit.effect
    def _serve_each_kind() -> None:
        for kind, plot in runs.fit().plots.items():
            if plot.of == "rows" and kind not in served:
                served.add(kind)
                with reactive.isolate():
                    visit.slow_output(partial(plan, kind), f"check_{kind}")
