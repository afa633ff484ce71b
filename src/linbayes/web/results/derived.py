"""Functions of the parameters, and the probabilities of conditions on them."""

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.results import derived_grids
from linbayes.api.toolkit import Progress, listed
from linbayes.web import widgets as w
from linbayes.web.results.summary import level_of
from linbayes.web.visit import Visit

_MOST_LINES = 50


def panel(visit: Visit) -> TagChild:
    names = visit.run.fit.names
    name = names[min(1, len(names) - 1)]
    examples = tags.code(f"exp({name}) - 1"), " or ", tags.code(f"{name} > 0.1")
    return TagList(
        w.text_area(visit.choices, "derive", "Quantities or conditions, one a line"),
        w.hint("For example ", *examples, f". The parameters are {listed(names, most=20)}."),
        w.region("derived", lambda: visit.need(evaluated, visit.run.fit, typed(visit), level_of(visit))[1]),
    )


def typed(visit: Visit) -> list[str]:
    return [line.strip() for line in visit.choices["derive"].splitlines() if line.strip()]


def evaluated(progress: Progress, fit: lb.Fit, lines: list[str], level: float) -> tuple[list[str], TagChild]:
    """The lines that make sense for this fit, and what the tab shows of them all."""
    found, problems = {}, [f"Only the first {_MOST_LINES} lines are worked out."] * (len(lines) > _MOST_LINES)
    for done, line in enumerate(lines[:_MOST_LINES]):
        progress("Deriving", done / len(lines))
        try:
            found[line] = fit.derive(line, level)
        except lb.LinbayesError as error:
            problems.append(str(error))
    return list(found), TagList(
        *map(w.problem, problems), w.blocks(derived_grids(list(found.values()), level))
    )
