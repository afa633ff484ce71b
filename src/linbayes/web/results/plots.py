"""Plots of the posterior, one at a time."""

from collections.abc import Iterator
from typing import Any

from htmltools import Tag, TagChild, TagList, tags

from linbayes.web import widgets as w
from linbayes.web.results.lines import Lines, plotting
from linbayes.web.results.summary import level_of
from linbayes.web.visit import Visit


def narrowing(visit: Visit) -> tuple[tuple[str, ...], Tag]:
    """The parameters and terms that are chosen to be shown, and the menus that choose them."""
    fit = visit.run.fit
    offered = [*fit.names, *(term for term, columns in fit.terms.items() if len(columns) > 1)]
    chosen = tuple(name for name in visit.choices.several("show") if name in offered)
    return chosen, w.some_of(visit.choices.but(show=chosen), "show", offered)


def _kinds(visit: Visit) -> dict[str, str]:
    fit = visit.run.fit
    titles = [(kind, plot.title) for kind, plot in fit.plots.items() if plot.of != "rows"]
    # The summary has the first already, so another leads.
    return dict(titles[1:] + titles[:1])


def _chosen(visit: Visit) -> dict[str, Any]:
    """The keywords of `Fit.plot`."""
    fit, kind = visit.run.fit, visit.choices.among("plot_kind", _kinds(visit))
    subjects: dict[str, dict[str, Any]] = {
        "parameters": {"show": narrowing(visit)[0]},
        "variable": {"variable": visit.choices.among("plot_variable", fit.variables)},
    }
    return {"kind": kind, "level": level_of(visit), **subjects.get(fit.plots[kind].of, {})}


def panel(visit: Visit) -> TagChild:
    if not (kinds := _kinds(visit)):
        return w.hint("This fit has no plots.")
    choices, fit, chosen = visit.choices, visit.run.fit, _chosen(visit)
    return TagList(
        w.row(
            w.one_of(choices, "plot_kind", kinds),
            narrowing(visit)[1] if "show" in chosen else None,
            w.one_of(choices, "plot_variable", {x: x for x in fit.variables})
            if "variable" in chosen
            else None,
        ),
        tags.div(w.region("plot", visit.need, w.fit_picture, fit, chosen), class_="untitled"),
    )


def repeating(visit: Visit) -> Iterator[Lines]:
    if _kinds(visit):
        visit.need(w.fit_picture, visit.run.fit, _chosen(visit))
        yield plotting(_chosen(visit))
