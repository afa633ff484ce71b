"""The grid of prior means and variances, and the ranges that priors imply. priors.js keeps what is typed."""

import json
import math
from collections.abc import Sequence

from htmltools import Tag, TagChild, TagList, tags

from linbayes.api.results import PriorRanges, Range
from linbayes.api.toolkit import figure
from linbayes.web import widgets as w

_MOST_ROWS = 1000
_MOST_IN_A_MATRIX = 40
_ABSURD = 1e6
"""A range for sigma that starts this many times above the response's SD only shows how heavy a tail is."""


def grid(names: Sequence[str], editable: bool, full: bool) -> TagChild:
    """A row for each coefficient. A blank cell takes the value that all share."""
    note = None
    if full and len(names) > _MOST_IN_A_MATRIX:
        full, note = False, f"A full matrix can be typed here for up to {_MOST_IN_A_MATRIX} coefficients."
        note += " Covariances that were typed before still count."
    if len(names) > _MOST_ROWS:
        names, note = names[:_MOST_ROWS], f"The first {_MOST_ROWS:,} of {len(names):,} coefficients."

    def row(name: str) -> Tag:
        keys = [(name,), *((name, other) for other in (names if full else [name]))] if editable else []
        return tags.tr(tags.th(name, scope="row"), *map(_cell, keys), tags.td(data_range=name))

    spreads = list(names) if full else ["Variance"]
    headers = ["Coefficient", *(["Mean", *spreads] if editable else []), "95% range"]
    table = tags.table(
        tags.thead(tags.tr(*(tags.th(h, scope="col", title=h) for h in headers))),
        tags.tbody(*map(row, names)),
    )
    return TagList(tags.div(table, class_="sheet cells" + " matrix" * full), w.hint(note) if note else None)


def _cell(key: tuple[str, ...]) -> Tag:
    what = "mean" if len(key) == 1 else "variance" if key[0] == key[1] else "covariance"
    label = f"Prior {what} of {' and '.join(dict.fromkeys(key))}"
    box = tags.input(
        type="text", spellcheck="false", data_cell=json.dumps(sorted(key)), data_kind=what, aria_label=label
    )
    return tags.td(box)


def remarks(ranges: PriorRanges, standardized: bool) -> TagChild:
    """How to read the ranges, which travel with it to be copied into the grid without disturbing its cells."""
    notes = []
    if standardized and ranges.coefficients:
        notes.append("The slopes are for a change of one SD in the covariate.")
    if ranges.centred and "Intercept" in ranges.coefficients:
        notes.append("The intercept is for covariates at their means.")
    if ranges.given_sigma is not None:
        notes.append(f"The ranges grow with sigma, and are shown for sigma = {figure(ranges.given_sigma)}.")
    texts = [[name, _span(ends)] for name, ends in ranges.coefficients.items()]
    return tags.div(w.hint(" ".join(notes)) if notes else None, data_ranges=json.dumps(texts))


def noise_range(ranges: PriorRanges) -> Tag:
    """What the noise prior says, beside the response's own spread."""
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
