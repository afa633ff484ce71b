"""Slopes, adjusted means and contrasts."""

from typing import Any

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.results import Effects
from linbayes.api.toolkit import Progress
from linbayes.web import widgets as w
from linbayes.web.results.lines import as_keywords, shown
from linbayes.web.results.summary import level_of, without_warnings
from linbayes.web.visit import Visit


def _subjects(visit: Visit) -> dict[str, str]:
    every = "All variables" if visit.choices["effect"] == "slopes" else "All factors"
    return {"": every} | {name: name for name in visit.run.fit.variables}


def question(visit: Visit) -> tuple[str, dict[str, Any]]:
    """The method of `Fit` that the boxes ask for, and its keywords."""
    choices, fit = visit.choices, visit.run.fit
    return choices["effect"], {
        "variable": choices.among("effect_of", _subjects(visit)) or (),
        "by": [name for name in choices.several("by") if name in fit.variables],
        "at": choices.value("at"),
        "original_units": bool(choices["original_units"]) and "original_units" in fit.offers,
        "level": level_of(visit),
    }


def answer(progress: Progress, fit: lb.Fit, method: str, keywords: dict[str, Any]) -> Effects:
    return getattr(fit, method)(**keywords, progress=progress)


def panel(visit: Visit) -> TagChild:
    choices, fit, (method, keywords) = visit.choices, visit.run.fit, question(visit)
    controls = w.row(
        w.box(choices, "effect"),
        w.one_of(choices, "effect_of", _subjects(visit)),
        w.some_of(choices.but(by=tuple(keywords["by"])), "by", fit.variables, most=2),
        w.box(choices, "at"),
        w.box(choices, "original_units") if "original_units" in fit.offers else None,
    )

    def found() -> Effects:
        return visit.need(answer, fit, method, keywords)

    def picture() -> TagChild:
        python = f"fit.{method}({as_keywords(keywords)}).plot().savefig('{method}.png')"
        return shown(visit, python, "", _picture, found())

    return TagList(
        controls,
        w.region("effects", lambda: without_warnings(fit, found().blocks())),
        tags.div(w.region("effects_plot", w.unless_failed, picture), class_="untitled"),
    )


def _picture(progress: Progress, effects: Effects) -> TagChild:
    return w.picture("The effects", effects.plot, progress)
