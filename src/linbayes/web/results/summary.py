"""The findings, and then the posterior table."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from htmltools import Tag, TagChild, TagList, tags

import linbayes as lb
from linbayes.api.preview import fitted_rows
from linbayes.api.results import spelled
from linbayes.api.toolkit import Block, Facts, Grid, Paragraph, Progress, figure, quoted
from linbayes.web import widgets as w
from linbayes.web.analysis import Run
from linbayes.web.formula import reading
from linbayes.web.results.lines import plot
from linbayes.web.visit import Visit

_ROW = re.compile(r"\brow (\d+)(?: \(([a-z ]+\d+)\))?(?= of )")


def level_of(visit: Visit) -> float:
    """The probability of the intervals, in every tab."""
    return visit.choices.value("level")


def summary_options(visit: Visit) -> dict[str, Any]:
    """The keywords of `Fit.summary` that the switches stand for."""
    return {"level": level_of(visit)} | {
        name: bool(visit.choices[name]) for name in ("full", "show_standardized")
    }


def warnings_of(progress: Progress, run: Run, level: float) -> list[lb.Finding]:
    """A row that one of them points to gains its name from the file."""

    def named(place: re.Match[str]) -> str:
        number = int(place[1])
        line, *cells = fitted_rows(run.fit, [number], run.identifiers, progress).get(number, [""])
        names = [f"{column} {quoted(cell)}" for column, cell in zip(run.identifiers, cells, strict=False)]
        return (
            f"row {number} ({', '.join(filter(None, [line, *names]))})"
            if line == (place[2] or "")
            else place[0]
        )

    found = (block for block in run.fit.summary(level).finding_blocks() if isinstance(block, lb.Finding))
    return [
        replace(each, message=_ROW.sub(named, each.message)) if run.identifiers else each
        for each in found
        if each.serious
    ]


def without_warnings(fit: lb.Fit, content: Iterable[Block]) -> TagChild:
    """A result's blocks, but for the fit's own warnings, which stand above it."""
    codes = {finding.code for finding in fit.findings if finding.serious}
    return w.blocks(block for block in content if getattr(block, "code", None) not in codes)


def _plot(visit: Visit) -> TagChild:
    """The most telling one, after the table. A spline's coefficients say nothing, so its curve is drawn."""
    visit.need(_laid_out, visit.run, summary_options(visit))
    fit = visit.run.fit
    splines = {column for column, role in map(reading, fit.terms) if role == "spline"}
    curved = [name for name in fit.variables if spelled(name) in splines]
    if curved and "effect" in fit.plots and "rows" in fit.offers:
        return plot(visit, "effect", variable=curved[0])
    return plot(visit, next(iter(fit.plots))) if fit.plots else None


def panel(visit: Visit) -> Tag:
    return tags.div(
        w.region("summary", visit.need, _laid_out, visit.run, summary_options(visit)),
        w.region("summary_plot", w.unless_failed, lambda: _plot(visit)),
        tags.div(
            w.box(visit.choices, "full"), w.box(visit.choices, "show_standardized"), class_="controls options"
        ),
        class_="summary",
    )


def _laid_out(progress: Progress, run: Run, options: dict[str, Any]) -> TagChild:
    summary = run.fit.summary(**options)
    content = summary.blocks()

    def only(kind: type) -> list[Block]:
        return [
            block for block in content if isinstance(block, kind) and not getattr(block, "serious", False)
        ]

    main, *others = only(Grid)
    findings = [*map(Paragraph, summary.gist), *only(Paragraph), *only(lb.Finding)]
    return TagList(
        _both_answers(run.before.fit, run.fit, options["level"]) if run.before else None,
        tags.div(tags.h2("Findings"), w.blocks(findings), class_="findings") if findings else None,
        tags.div(w.blocks([main]), class_="tables", id="estimates"),
        tags.div(w.blocks(others), class_="more") if others else None,
        tags.div(w.blocks(only(Facts)), class_="facts"),
    )


def _both_answers(before: lb.Fit, after: lb.Fit, level: float) -> Tag:
    old, new = (
        {
            row.name: f"{figure(row.mean)} ({figure(row.low)} to {figure(row.high)})"
            for row in fit.summary(level).parameters
        }
        for fit in (before, after)
    )
    rows = [[name, old.get(name, ""), new.get(name, "")] for name in after.posterior.unfolded([*(old | new)])]
    note = f"Means, with {level:.0%} intervals."
    return tags.div(
        w.blocks([Grid(["Parameter", "Before", "With the remedy"], rows, "Both answers", [note])]), id="both"
    )
