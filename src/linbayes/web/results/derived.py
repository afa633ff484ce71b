"""Functions of the parameters, and the probabilities of conditions on them."""

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

import linbayes as lb
from linbayes import LinbayesError
from linbayes.api.results import derived_grids
from linbayes.api.toolkit import Progress, listed
from linbayes.web import widgets as w
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit

_MOST_LINES = 50


def panel() -> Tag:
    box = ui.input_text_area(
        "derive", "Quantities or conditions, one a line", rows=3, width="100%", spellcheck="false"
    )
    return tags.div(box, ui.output_ui("derive_hint"), ui.output_ui("derived", aria_live="polite"))


def typed(visit: Visit) -> list[str]:
    """The lines in the box."""
    return [line.strip() for line in visit.text("derive").splitlines() if line.strip()]


def usable(fit: lb.Fit, lines: list[str], progress: Progress) -> list[str]:
    """Those that make sense for this fit, for the report."""
    kept = []
    for line in lines[:_MOST_LINES]:
        progress("Deriving", 0)
        try:
            fit.derive(line)
        except LinbayesError:
            continue
        kept.append(line)
    return kept


def serve(visit: Visit, runs: Runs) -> None:
    @visit.output
    def derive_hint() -> TagChild:
        names = runs.fit().names
        name = names[min(1, len(names) - 1)]
        examples = tags.code(f"exp({name}) - 1"), " or ", tags.code(f"{name} > 0.1")
        return w.hint("For example ", *examples, f". The parameters are {listed(names, most=20)}.")

    @visit.slow_output
    def derived() -> Work[TagChild]:
        fit, lines, level = runs.fit(), typed(visit), level_of(visit)
        if len(lines) > _MOST_LINES:
            raise lb.LimitError(
                f"The number of derived quantities is {len(lines):,}, and the limit is {_MOST_LINES}."
            )

        def work(progress: Progress) -> TagChild:
            found, problems = [], []
            for done, line in enumerate(lines):
                progress("Deriving", done / len(lines))
                try:
                    found.append(fit.derive(line, level))
                except LinbayesError as error:
                    problems.append(w.problem(str(error)))
            return TagList(*problems, w.blocks(derived_grids(found, level)))

        return work
