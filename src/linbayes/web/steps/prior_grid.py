"""The grid of prior means and variances, and the ranges that priors imply."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from htmltools import Tag, TagChild, TagList, tags

from linbayes import LinbayesError
from linbayes.api.draft import Draft
from linbayes.api.results import PriorRanges, Range
from linbayes.api.toolkit import Progress, figure
from linbayes.web import widgets as w
from linbayes.web.choices import OF_THE_DESIGN, Choices
from linbayes.web.prior_cells import MOST_IN_A_MATRIX, Cell, CellError, kind_of
from linbayes.web.steps.model import draft
from linbayes.web.tasks import Pending
from linbayes.web.visit import Visit, action

_MOST_ROWS = 1000
_ABSURD = 1e6
"""A range for sigma that starts this many times above the response's SD only shows how heavy a tail is."""


@action
def enter_cell(visit: Visit, *cell_and_text: str) -> None:
    *cell, text = cell_and_text
    cells = {**visit.choices.cells, tuple(cell): text}
    visit.analysis.choices = replace(
        visit.choices, cells={key: typed for key, typed in cells.items() if typed}
    )


@action
def paste_cells(visit: Visit, row: str, column: str, text: str) -> None:
    cells = visit.choices.grid(draft(visit)).pasted(int(row), int(column), text)
    visit.analysis.choices = replace(visit.choices, cells=cells)


@action
def clear_cells(visit: Visit) -> None:
    visit.analysis.choices = replace(visit.choices, cells={})


def _ranges(visit: Visit) -> PriorRanges:
    return visit.need(_ranges_of, draft(visit), visit.choices.only(*OF_THE_DESIGN, "Priors"))


def _ranges_of(progress: Progress, model: Draft, choices: Choices) -> PriorRanges:
    return model.prior_ranges(**choices.keywords(model))


def grid(visit: Visit) -> TagChild:
    """A row for each coefficient. A blank cell takes the value that all share."""
    try:
        model = draft(visit)
    except LinbayesError:
        return None  # The remarks above say why.
    choices, cells, editable = visit.choices, visit.choices.grid(model), visit.choices.applies("prior_mean")
    ranges, waiting, faulty = {}, None, {getattr(visit.refusal, "cell", ())}
    try:
        found = _ranges(visit).coefficients
        ranges = {name: _span(found[name]) if name in found else "Flat" for name in model.names}
    except Pending:
        waiting = "true"
    except LinbayesError as error:
        faulty.add(getattr(error, "cell", ()))
    shared = {"mean": choices["prior_mean"], "variance": choices["prior_variance"], "covariance": "0"}

    def box(down: int, across: int, cell: Cell) -> Tag:
        names = model.names[down], model.names[across - 1 if kind_of(cell) == "covariance" else down]
        attributes: dict[str, Any] = {
            "data-paste": json.dumps([paste_cells.__name__, down, across]),
            "data-kind": kind_of(cell),
            "aria-label": f"Prior {kind_of(cell)} of {' and '.join(dict.fromkeys(names))}",
            "aria-invalid": cell in faulty and "true",
            "placeholder": shared[kind_of(cell)],
        }
        return tags.td(
            tags.input(w.edit(enter_cell, *cell), attributes, type="text", value=choices.cells.get(cell, ""))
        )

    def row(down: int, name: str) -> Tag:
        against = model.references[name]
        return tags.tr(
            tags.th(name, tags.small(against) if against else None, scope="row"),
            *(box(down, across, cell) for across, cell in enumerate(cells.rows[down]) if editable),
            tags.td(ranges.get(name), data_range=name, aria_busy=waiting),
        )

    spreads = list(model.names) if cells.is_matrix else ["Variance"]
    headers = ["Coefficient", *(["Mean", *spreads] if editable else []), "95% range"]
    table = tags.table(
        tags.thead(tags.tr(*(tags.th(h, scope="col", title=h) for h in headers))),
        tags.tbody(*(row(down, name) for down, name in enumerate(model.names[:_MOST_ROWS]))),
    )
    notes = [f"The first {_MOST_ROWS:,} of {len(model.names):,} coefficients."] * (
        len(model.names) > _MOST_ROWS
    )
    if editable and cells.wants_matrix and not cells.is_matrix:
        notes.append(f"A full matrix can be typed here for up to {MOST_IN_A_MATRIX} coefficients.")
    return TagList(
        w.problem(str(visit.refusal)) if isinstance(visit.refusal, CellError) else None,
        tags.div(table, class_="sheet cells" + " matrix" * (editable and cells.is_matrix)),
        *map(w.hint, notes),
        unused(cells.unused) if editable else None,
        w.button("Clear the grid", clear_cells, id="clear_cells") if editable and choices.cells else None,
    )


def unused(cells: Sequence[str]) -> TagChild:
    words = tags.strong("Typed, but not used in this model. "), f"{'; '.join(cells)}."
    return tags.p(*words, class_="stale", id="unused") if cells else None


def remarks(visit: Visit) -> TagChild:
    """How to read the ranges, or why there are none."""
    ranges, notes = _ranges(visit), []
    if visit.choices["standardize"] and ranges.coefficients:
        notes.append("The slopes are for a change of one SD in the covariate.")
    if ranges.centred and "Intercept" in ranges.coefficients:
        notes.append("The intercept is for covariates at their means.")
    if ranges.given_sigma is not None:
        notes.append(f"The ranges grow with sigma, and are shown for sigma = {figure(ranges.given_sigma)}.")
    return w.hint(" ".join(notes)) if notes else None


def noise_range(visit: Visit) -> TagChild:
    """What the noise prior says, beside the response's own spread."""
    try:
        ranges = _ranges(visit)
    except LinbayesError:
        return None  # The remarks above say why.
    compared = f"The response's SD is {figure(ranges.response_sd)}."
    if ranges.sigma is None:
        return w.hint(f"This prior is improper, so it has no 95% range. {compared}")
    low, high = ranges.sigma
    if low > _ABSURD * ranges.response_sd and math.isinf(high):
        compared += " This prior is spread so thinly that its range says little: it is close to Jeffreys'."
    spans = f"95% range: sigma {_span((low, high))}; sigma2 {_span((low * low, high * high))}."
    return w.hint(tags.strong(spans), f" {compared}")


def _span(ends: Range) -> str:
    low, high = ends
    if math.isinf(high):
        return "beyond any number" if math.isinf(low) else f"above {figure(low)}"
    # Enough digits to tell the ends apart.
    digits = 3 + max(0, round(math.log10(max(abs(low), abs(high)) / (high - low)))) if high > low else 3
    return f"{figure(low, digits)} to {figure(high, digits)}"
