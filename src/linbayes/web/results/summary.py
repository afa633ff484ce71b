"""The findings, and then the posterior table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEVELS = {str(level): f"{level:.0%}" for level in (0.5, 0.8, 0.9, 0.95, 0.99)}
_MODELS_SHOWN = 10
_PLOT_INCHES = 4.9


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
        class_="summary",
    )


def level_of(visit: Visit) -> float:
    """The probability of the intervals, in every tab."""
    return number(visit.text("level"), "The level")


def serve(visit: Visit, runs: Runs) -> None:
    @following
    def table() -> Work[TagChild]:
        result, level = runs.result(), level_of(visit)
        if isinstance(result, ModelAverage):
            return lambda _: _of_average(result)
        full, standardized = bool(visit.value("full")), bool(visit.value("show_standardized"))
        return lambda _: _of_fit(result, level, full, standardized)

    visit.output(lambda: shown(table(), lambda content: content), "summary", eager=True)

    @visit.slow_output
    def summary_plot() -> Work[TagChild]:
        finished(table())
        result, level = runs.result(), level_of(visit)
        if isinstance(result, ModelAverage):
            return lambda progress: w.picture(
                "Inclusion probabilities", lambda: _narrowed(result.plot()), progress
            )
        req(result.result.model.names)
        return lambda progress: w.picture(
            "Coefficients", lambda: _narrowed(result.plot(level=level)), progress
        )


def _narrowed(figure: "Figure") -> "Figure":
    """To stand beside the table with its labels at full size."""
    figure.set_figwidth(min(figure.get_figwidth(), _PLOT_INCHES))
    return figure


def _of_fit(fit: Fit, level: float, full: bool, standardized: bool) -> TagChild:
    record = fit.summary(level, show_standardized=standardized).record
    return _laid_out(fit.formula, effects_in_words(record), layout.summary_blocks(record, full))


def _of_average(average: ModelAverage) -> TagChild:
    content = replace(average, full=True, shown_models=_MODELS_SHOWN).blocks()
    return _laid_out(average.request.formula, inclusion_in_words(average.record), content)


def _laid_out(formula: str, gist: Sequence[str], content: Sequence[Block]) -> TagChild:
    """Warnings lead, since they put all the rest in doubt."""

    def only(kind: type) -> list[Block]:
        return [block for block in content if isinstance(block, kind)]

    warnings = [block for block in content if isinstance(block, Finding) and block.serious]
    notes = [block for block in only(Finding) if block not in warnings]
    words = tags.div(
        tags.div(tags.h2("Findings"), tags.code(formula), class_="line"),
        w.blocks([*warnings, *map(Paragraph, gist), *only(Paragraph), *notes]),
        class_="findings",
    )
    main, *others = only(Grid)
    return TagList(
        words,
        tags.div(w.blocks([main]), class_="tables"),
        tags.div(w.blocks(others), class_="more") if others else None,
        tags.div(w.blocks(only(Facts)), class_="facts"),
    )
