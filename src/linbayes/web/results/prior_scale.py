"""A slider for the scale of the prior. The posterior at every stop is worked out first, so it moves at once."""

from typing import Any

import numpy as np
from htmltools import Tag, TagChild, TagList, tags

import linbayes as lb
from linbayes.api.results import Sensitivity
from linbayes.api.toolkit import Progress, numbers
from linbayes.web import widgets as w
from linbayes.web.results.lines import as_flags, as_keywords, shown
from linbayes.web.results.summary import level_of
from linbayes.web.visit import Visit, enter

_PARTS = {
    "coefficients": "The coefficients' prior",
    "groups": "The prior on the group SDs",
    "correlations": "The prior on correlations",
    "noise": "The noise prior",
}
_MOST_PARAMETERS = 40
_NO_SCALE = (
    "This fit has no prior scale to vary: its priors are flat, or learn their scale from the data. "
    "Choose Weak, Normal, Conjugate or Zellner's g in the Priors step to see how much a prior matters."
)


def _parts(visit: Visit) -> dict[str, str]:
    return {part: words for part, words in _PARTS.items() if f"scaled {part}" in visit.run.fit.offers}


def _options(visit: Visit) -> dict[str, Any]:
    names = visit.run.fit.names
    show = [*names[: _MOST_PARAMETERS - 1], "sigma2"] if len(names) > _MOST_PARAMETERS else []
    return {"on": visit.choices.among("scaled_part", _parts(visit)), "level": level_of(visit), "show": show}


def _varied(progress: Progress, fit: lb.Fit, options: dict[str, Any]) -> Sensitivity:
    return fit.sensitivity(**options, progress=progress)


def panel(visit: Visit) -> TagChild:
    fit, parts = visit.run.fit, _parts(visit)
    if not parts:
        return tags.p(_NO_SCALE)

    options = _options(visit)
    python = f"scaled = fit.sensitivity({as_keywords(options)})\nprint(scaled)"
    command = f"sensitivity fit.linbayes {as_flags(options | {'data': visit.run.files[0].name})}"

    def scaled() -> TagChild:
        record = shown(visit, python, command, _varied, fit, options)
        steps = map(str, [_own_step(record), *range(len(record.scales))])
        step, drawing = int(visit.choices.among("scale_step", steps)), "scaled.plot().savefig('scaled.png')"
        overview = w.region("scale_overview", shown, visit, drawing, "", _overview, record)
        return TagList(_slider(record, step), _table(record, step, len(fit.names)), overview)

    return TagList(
        w.row(w.one_of(visit.choices, "scaled_part", parts)) if len(parts) > 1 else None,
        w.region("scaled", scaled),
    )


def _overview(progress: Progress, record: Sensitivity) -> TagChild:
    return TagList(w.picture("At every scale", record.plot, progress), w.blocks(record.blocks()[2:]))


def _own_step(record: Sensitivity) -> int:
    return int(np.abs(np.log(record.scales)).argmin())


def _times(scale: float) -> str:
    return f"×{numbers.significant(scale, 2)}"


def _slider(record: Sensitivity, step: int) -> Tag:
    slider = tags.input(
        w.edit(enter, "scale_step"), type="range", min=0, max=len(record.scales) - 1, value=step
    )
    ends = (
        tags.span(f"{_times(record.scales[0])}: tighter"),
        slider,
        tags.span(f"looser: {_times(record.scales[-1])}"),
    )
    return tags.label(
        f"Multiply the {record.what_is_scaled}", tags.div(*ends, class_="line"), class_="scaling"
    )


def _table(record: Sensitivity, step: int, parameters: int) -> TagChild:
    own, (low, high) = _own_step(record), numbers.interval_headers(record.level)
    rows = []
    for name, values in zip(record.names, record.values, strict=True):
        first, middle, last = numbers.to_spread(values[step].tolist(), 2.5 * np.ptp(values[step]))
        bars = _bars(values, own, step, name in record.coefficients)
        label = tags.th(name, scope="row", class_="words")
        rows.append(tags.tr(label, *map(tags.td, (middle, first, last)), tags.td(bars)))
    key = (
        tags.span(f"At {_times(record.scales[step])}", class_="key moved"),
        tags.span("As fitted", class_="key"),
    )
    head = tags.tr(
        tags.th("Parameter", class_="words"),
        *map(tags.th, ("Median", low, high)),
        tags.th(*key, class_="words"),
    )
    cut = w.hint(f"{len(rows)} of {parameters:,} parameters.") if len(rows) < parameters else None
    return tags.div(
        tags.div(tags.table(tags.thead(head), tags.tbody(*rows), class_="intervals"), class_="scroll"),
        cut,
        class_="linbayes",
    )


def _bars(values: np.ndarray, own: int, step: int, with_zero: bool) -> Tag:
    """Both intervals on an axis that holds those of every scale, so that it stays still.

    A positive parameter can range over many decades, so its axis is logarithmic.
    """
    if not with_zero and values.min() > 0:
        values = np.log(values / values.min())
    start, stop = min(values.min(), 0), max(values.max(), 0)

    def place(value: float) -> str:
        return f"{100 * (value - start) / (stop - start or 1):.2f}%"

    def bar(ends: np.ndarray, kind: str) -> Tag:
        style = f"--low: {place(ends[0])}; --median: {place(ends[1])}; --high: {place(ends[2])}"
        return tags.div(class_=f"bar {kind}", style=style)

    zero = tags.div(class_="zero", style=f"left: {place(0)}") if with_zero else None
    return tags.div(
        zero, bar(values[own], "own"), bar(values[step], "moved"), class_="axis", aria_hidden="true"
    )
