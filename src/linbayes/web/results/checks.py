"""How well the model describes its rows."""

from htmltools import Tag, TagChild, TagList, tags
from shiny import req, ui

from linbayes.plots.catalogue import KINDS, available
from linbayes.web import widgets as w
from linbayes.web.results.plots import fit_picture
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit

_CHECKS = [name for name, kind in KINDS.items() if kind.needs_rows and not kind.needs_variable]


def panel() -> Tag:
    return tags.div(
        tags.div(*(ui.output_ui(f"check_{kind}") for kind in _CHECKS), class_="gallery"),
        ui.output_ui("left_out"),
    )


def serve(visit: Visit, runs: Runs) -> None:
    @visit.slow_output
    def left_out() -> Work[TagChild]:
        fit = runs.fit()
        return lambda progress: TagList(
            w.blocks(fit.outliers(progress=progress).blocks()) if fit.result.model.errors else None,
            tags.h2("Leaving out one row at a time"),
            w.blocks(fit.loo(progress=progress).blocks()),
        )

    def serve_plot(kind: str) -> None:
        def plan() -> Work[TagChild]:
            fit, level = runs.fit(), level_of(visit)
            req(kind in available(fit.result))
            return lambda progress: fit_picture(fit, kind, level, progress)

        visit.slow_output(plan, f"check_{kind}")

    for kind in _CHECKS:
        serve_plot(kind)
