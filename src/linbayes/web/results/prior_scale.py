"""A slider for the scale of the prior. The posterior at every stop is worked out first, so it moves at once."""

import numpy as np
from htmltools import Tag, TagChild, TagList, tags
from shiny import req, ui

from linbayes.api.results import Sensitivity
from linbayes.api.toolkit import numbers
from linbayes.web import widgets as w
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit, finished, offer, shown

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


def panel() -> Tag:
    return tags.div(
        tags.div(
            tags.div(w.menu("scaled_part", "Vary", {}), class_="if-scales"),
            ui.output_ui("scale_slider"),
            class_="scaling",
        ),
        ui.output_ui("scaled"),
        ui.output_ui("scale_overview"),
    )


def serve(visit: Visit, runs: Runs) -> None:
    def parts() -> list[str]:
        return [part for part in _PARTS if f"scaled {part}" in runs.fit().offers]

    @visit.effect
    async def _offer_the_priors() -> None:
        offer("scaled_part", {part: _PARTS[part] for part in parts()}, visit)
        await visit.tell("flags", {"scales": len(parts()) > 1})

    def vary() -> Work[Sensitivity]:
        fit, level, part = runs.fit(), level_of(visit), visit.text("scaled_part")
        req(parts())
        on = part if part in parts() else None
        show = [*fit.names[: _MOST_PARAMETERS - 1], "sigma2"] if len(fit.names) > _MOST_PARAMETERS else []
        return lambda progress: fit.sensitivity(on=on, level=level, show=show, progress=progress)

    varied = visit.while_in_view("scale_slider", vary)

    @visit.output
    def scale_slider() -> TagChild:
        return shown(varied(), _slider) if parts() else tags.p(_NO_SCALE)

    @visit.output
    def scaled() -> TagChild:
        record, step = finished(varied()), visit.value("scale_step")
        known = isinstance(step, int) and 0 <= step < len(record.scales)
        return _table(record, step if known else _own_step(record), len(runs.fit().names))

    @visit.slow_output
    def scale_overview() -> Work[TagChild]:
        found = finished(varied())
        return lambda progress: TagList(
            w.picture("At every scale", found.plot, progress), w.blocks(found.blocks()[2:])
        )


def _own_step(record: Sensitivity) -> int:
    return int(np.abs(np.log(record.scales)).argmin())


def _times(scale: float) -> str:
    return f"×{numbers.significant(scale, 2)}"


def _slider(record: Sensitivity) -> Tag:
    slider = tags.input(
        type="range", min=0, max=len(record.scales) - 1, value=_own_step(record), data_input="scale_step"
    )
    ends = (
        tags.span(f"{_times(record.scales[0])}: tighter"),
        slider,
        tags.span(f"looser: {_times(record.scales[-1])}"),
    )
    return tags.label(f"Multiply the {record.what_is_scaled}", tags.div(*ends, class_="line"))


def _table(record: Sensitivity, step: int, parameters: int) -> TagChild:
    own, (low, high) = _own_step(record), numbers.interval_headers(record.level)
    rows = []
    for name, values in zip(record.names, record.values, strict=True):
        first, middle, last = numbers.to_spread(values[step].tolist(), 2.5 * np.ptp(values[step]))
        bars = _bars(values, own, step, name in record.coefficients)
        rows.append(
            tags.tr(
                tags.th(name, scope="row", class_="words"),
                *map(tags.td, (middle, first, last)),
                tags.td(bars),
            )
        )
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
        tags.table(tags.thead(head), tags.tbody(*rows), class_="intervals"), cut, class_="linbayes"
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
