"""The findings, and then the posterior table."""

from collections.abc import Sequence

from htmltools import Tag, TagChild, TagList, tags
from shiny import req, ui

from linbayes.api.fit import Fit
from linbayes.api.selection import ModelAverage
from linbayes.core.findings import Finding
from linbayes.core.request import DEFAULT_LEVEL
from linbayes.render import summary as layout
from linbayes.render.blocks import Block, Facts, Grid, Paragraph
from linbayes.render.plain import effects_in_words, inclusion_in_words
from linbayes.web import widgets as w
from linbayes.web.choices import number
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work, following
from linbayes.web.visit import Visit, finished, shown

_LEVELS = {str(level): f"{level:.0%}" for level in (0.5, 0.8, 0.9, 0.95, 0.99)}


def panel() -> Tag:
    options = w.row(
        w.menu("level", "Intervals", _LEVELS, str(DEFAULT_LEVEL)),
        ui.input_switch("full", "Quartiles and HPD intervals"),
        ui.input_switch("show_standardized", "Standardized coefficients"),
    )
    return tags.div(
        ui.output_ui("summary"),
        tags.div(options, class_="unless-average labelled options"),
        ui.output_ui("summary_plot"),
    )


def level_of(visit: Visit) -> float:
    """The probability of the intervals, in every tab."""
    return number(visit.text("level"), "The level")


def serve(visit: Visit, runs: Runs) -> None:
    @following
    def table() -> Work[TagChild]:
        result, level = runs.result(), level_of(visit)
        if isinstance(result, ModelAverage):
            return lambda _: _laid_out(inclusion_in_words(result.record), result.blocks())
        full, standardized = bool(visit.value("full")), bool(visit.value("show_standardized"))
        return lambda _: _of_fit(result, level, full, standardized)

    visit.output(lambda: shown(table(), lambda content: content), "summary", eager=True)

    @visit.slow_output
    def summary_plot() -> Work[TagChild]:
        finished(table())
        result, level = runs.result(), level_of(visit)
        if isinstance(result, ModelAverage):
            return lambda _: w.picture("Inclusion probabilities", result.plot)
        req(result.result.model.names)
        return lambda _: w.picture("Coefficients", lambda: result.plot(level=level))


def _of_fit(fit: Fit, level: float, full: bool, standardized: bool) -> TagChild:
    record = fit.summary(level, show_standardized=standardized).record
    return _laid_out(effects_in_words(record), layout.summary_blocks(record, full))


def _laid_out(gist: Sequence[str], content: Sequence[Block]) -> TagChild:
    """Warnings lead, since they put all the rest in doubt."""

    def only(kind: type) -> list[Block]:
        return [block for block in content if isinstance(block, kind)]

    warnings = [block for block in content if isinstance(block, Finding) and block.serious]
    notes = [block for block in only(Finding) if block not in warnings]
    words = tags.div(
        tags.h2("Findings"),
        w.blocks([*warnings, *map(Paragraph, gist), *only(Paragraph), *notes]),
        class_="findings",
    )
    return TagList(words, w.blocks(only(Grid)), tags.div(w.blocks(only(Facts)), class_="facts"))
