"""The findings, and then the posterior table."""

from typing import TYPE_CHECKING, Any

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from linbayes import Finding, Fit
from linbayes.api.keywords import DEFAULT_LEVEL
from linbayes.api.results import Summary
from linbayes.api.toolkit import Block, Facts, Grid, Paragraph
from linbayes.web import widgets as w
from linbayes.web.choices import number
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work, following
from linbayes.web.visit import Visit, finished, present, shown

if TYPE_CHECKING:
    from linbayes.api.results import Figure

_LEVELS = {str(level): f"{level:.0%}" for level in (0.5, 0.8, 0.9, 0.95, 0.99)}
_PLOT_INCHES = 4.9


def panel() -> Tag:
    options = w.row(
        w.menu("level", "Intervals", _LEVELS, str(DEFAULT_LEVEL)),
        ui.input_switch("full", "Full tables, with HPD intervals"),
        ui.input_switch("show_standardized", "Standardized coefficients"),
        ui.output_ui("groups_switch"),
    )
    return tags.div(
        ui.output_ui("summary"),
        tags.div(options, class_="labelled options"),
        ui.output_ui("summary_plot"),
        class_="summary",
    )


def level_of(visit: Visit) -> float:
    """The probability of the intervals, in every tab."""
    return number(visit.text("level"), "The level")


def summary_options(visit: Visit, fit: Fit) -> dict[str, Any]:
    """The keywords of `Fit.summary` that the switches stand for."""
    switches = ["full", "show_standardized", *["show_groups"] * ("groups" in fit.offers)]
    return {"level": level_of(visit)} | {name: bool(visit.value(name)) for name in switches}


def serve(visit: Visit, runs: Runs) -> None:
    @following
    def table() -> Work[TagChild]:
        fit, asked = runs.fit(), summary_options(visit, runs.fit())
        return lambda _: _laid_out(fit.formula, fit.summary(**asked))

    def groups_switch() -> TagChild:
        return (
            ui.input_switch("show_groups", "Effects of the groups") if "groups" in runs.fit().offers else None
        )

    visit.output(lambda: shown(table(), lambda content: content), "summary", eager=True)

    visit.output(groups_switch, eager=True)

    @visit.slow_output
    def summary_plot() -> Work[TagChild]:
        finished(table())
        fit, level = runs.fit(), level_of(visit)
        title = present(next(iter(fit.plots.values()), None)).title
        return lambda progress: w.picture(title, lambda: _narrowed(fit.plot(level=level)), progress)


def _narrowed(figure: "Figure") -> "Figure":
    """To stand beside the table with its labels at full size."""
    figure.set_figwidth(min(figure.get_figwidth(), _PLOT_INCHES))
    return figure


def _laid_out(formula: str, summary: Summary) -> TagChild:
    """Warnings lead, since they put all the rest in doubt."""
    content = summary.blocks()

    def only(kind: type) -> list[Block]:
        return [block for block in content if isinstance(block, kind)]

    warnings = [block for block in content if isinstance(block, Finding) and block.serious]
    notes = [block for block in only(Finding) if block not in warnings]
    words = tags.div(
        tags.div(tags.h2("Findings"), tags.code(formula), class_="line"),
        w.blocks([*warnings, *map(Paragraph, summary.gist), *only(Paragraph), *notes]),
        class_="findings",
    )
    main, *others = only(Grid)
    return TagList(
        words,
        tags.div(w.blocks([main]), class_="tables"),
        tags.div(w.blocks(others), class_="more") if others else None,
        tags.div(w.blocks(only(Facts)), class_="facts"),
    )
