"""Plots of the posterior, one at a time."""

from htmltools import Tag, TagChild, TagList, tags

from linbayes.web import widgets as w
from linbayes.web.results.lines import plot
from linbayes.web.visit import Visit


def narrowing(visit: Visit) -> tuple[tuple[str, ...], Tag]:
    """The parameters and terms that are chosen to be shown, and the menus that choose them."""
    fit = visit.run.fit
    offered = [*fit.names, *(term for term, columns in fit.terms.items() if len(columns) > 1)]
    chosen = tuple(name for name in visit.choices.several("show") if name in offered)
    return chosen, w.some_of(visit.choices.but(show=chosen), "show", offered)


def panel(visit: Visit) -> TagChild:
    choices, fit = visit.choices, visit.run.fit
    titles = [(kind, each.title) for kind, each in fit.plots.items() if each.of != "rows"]
    # The summary has the first already, so another leads.
    kinds, variables = dict(titles[1:] + titles[:1]), {name: name for name in fit.variables}
    if not (kind := choices.among("plot_kind", kinds)):
        return w.hint("This fit has no plots.")
    subject = fit.plots[kind].of
    show, menus = narrowing(visit) if subject == "parameters" else ((), None)
    variable = choices.among("plot_variable", variables) if subject == "variable" else None
    return TagList(
        w.row(
            w.one_of(choices, "plot_kind", kinds),
            menus,
            variable and w.one_of(choices, "plot_variable", variables),
        ),
        tags.div(
            w.region("plot", lambda: plot(visit, kind, show=show, variable=variable)), class_="untitled"
        ),
    )
