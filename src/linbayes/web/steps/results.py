"""Step 5: the tabs of results."""

from htmltools import Tag, TagList, tags
from shiny import ui

from linbayes.web import widgets as w
from linbayes.web.results import (
    checks,
    comparison,
    derived,
    diagnostics,
    plots,
    predictions,
    prior_scale,
    summary,
)
from linbayes.web.runs import Runs
from linbayes.web.saving import Saver
from linbayes.web.visit import Visit

_TABS = {
    "Summary": summary,
    "Plots": plots,
    "Diagnostics": diagnostics,
    "Derived": derived,
    "Checks": checks,
    "Prior scale": prior_scale,
    "Predict": predictions,
    "Compare": comparison,
}


def panel() -> TagList:
    tabs = ui.navset_underline(*(ui.nav_panel(title, tab.panel()) for title, tab in _TABS.items()), id="tab")
    return with_results(w.card("", tabs, class_="results"))


def with_results(content: Tag) -> TagList:
    """Content that needs a result, marked when that is stale."""
    stale = tags.p(
        tags.strong("Stale."), " Your choices have changed since these results were made. Press Go! to renew them.",
        class_="stale if-stale unless-running",
    )  # fmt: skip
    waiting = w.card(
        "",
        tags.p("There are no results yet. Press Go! to fit the model."),
        class_="unless-result unless-running",
    )
    return TagList(waiting, tags.div(stale, content, class_="if-result"))


def serve(visit: Visit, runs: Runs, saver: Saver) -> None:
    for tab in summary, plots, diagnostics, derived, checks, prior_scale, comparison:
        tab.serve(visit, runs)
    predictions.serve(visit, runs, saver)
