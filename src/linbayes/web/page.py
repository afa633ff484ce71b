"""The whole page: the steps, and the bar above them."""

from htmltools import HTMLDependency, Tag, TagChild, tags
from shiny import ui

from linbayes.api.toolkit import STYLE
from linbayes.web import runs, saving
from linbayes.web import widgets as w
from linbayes.web.steps import data, downloads, model, priors, results, sampling

_SCRIPTS = ("page", "uploads", "builder", "priors")
_UNUSED = ("shiny-busy-indicators", "ionrangeslider", "strftime", "bootstrap-datepicker", "selectize")
"""Shiny would load these on every page. They take time, and run inline scripts, which the guard forbids."""


def page(megabytes: int) -> Tag:
    """`megabytes` is the limit for an upload."""
    steps: dict[str, TagChild] = {
        "Data": data.panel(megabytes),
        "Model": _needing_data(model.panel()),
        "Priors": _needing_data(priors.panel()),
        "Sampling": sampling.panel(),
        "Results": results.panel(),
        "Downloads": downloads.panel(),
    }
    lost = w.problem(
        "The connection to linbayes has ended. Start it again if it has stopped, and reload this page."
    )
    panels = (ui.nav_panel(name, content) for name, content in steps.items())
    messages = tags.div(tags.div(lost, class_="if-lost"), runs.status(), saving.status(), class_="messages")
    return ui.page_bootstrap(
        *(
            HTMLDependency(name, "9999") for name in _UNUSED
        ),  # An empty later version takes the place of each.
        ui.head_content(
            tags.link(rel="icon", href="static/icon.svg"),
            tags.style(STYLE),
            *(tags.link(rel="stylesheet", href=f"static/{name}.css") for name in ("page", "steps")),
            *(tags.script(src=f"static/{name}.js", defer=True) for name in _SCRIPTS),
        ),
        tags.div(
            tags.h1(tags.img(src="static/icon.svg", alt=""), "linbayes"),
            ui.navset_pill(*panels, id="step", header=[runs.controls(), messages]),
            class_="app",
        ),
        title="linbayes",
        lang="en",
    )


def _needing_data(content: TagChild) -> Tag:
    advice = w.card("", tags.p("Open a file or the example in the Data step first."), class_="unless-file")
    return tags.div(advice, tags.div(content, class_="if-file"))
