"""One finding on related rows, since a series is also related within its years, and a panel from row to row."""

from collections.abc import Sequence

import numpy as np

from linbayes.assumptions.candidates import Candidates
from linbayes.assumptions.excerpt import Excerpt
from linbayes.assumptions.groups import FEWEST_GROUPS, Groups, related_groups, second_way
from linbayes.assumptions.residuals import Residuals, Trouble
from linbayes.assumptions.series import Series, related_neighbours, unit_of
from linbayes.core.wording import quoted
from linbayes.design.design import Design
from linbayes.language.tokens import spelled


def related_rows(residuals: Residuals, excerpt: Excerpt, design: Design, in_series: bool) -> Trouble | None:
    """With one cluster in use, only a second that crosses it is sought."""
    candidates = Candidates.of(design, excerpt)
    if design.clusters:
        first = np.unique(excerpt.fitted[f"side {design.clusters[0]}"], return_inverse=True)[1]
        second = None if design.clusters[1:] else second_way(residuals, excerpt, candidates.groups, first)
        return second and _in_groups([second], design.clusters)
    groups = related_groups(residuals, excerpt, candidates.groups, design)
    series = related_neighbours(residuals, excerpt, candidates) if in_series else None
    if series and (not groups or not series.is_due_to(groups.codes, residuals)):
        unit = series.unit or unit_of(series, residuals, candidates, design.bound_formula.factors)
        if not unit or candidates.groups[unit].max() + 1 < FEWEST_GROUPS:
            return _in_series(series)
        groups = Groups(unit, candidates.groups[unit], 0.0, series.inflation, series.of_slopes)
    if not groups:
        return None
    return _in_groups(
        [groups, *filter(None, [second_way(residuals, excerpt, candidates.groups, groups.codes)])], ()
    )


def _in_groups(found: Sequence[Groups], given: Sequence[str]) -> Trouble:
    names, shared = [*given, *(each.name for each in found)], " or ".join(quoted(each.name) for each in found)
    words, remedy = (
        f"Rows that share {shared} have related errors.",
        {"cluster": names if names[1:] else names[0]},
    )
    return Trouble("dependent_rows", words, remedy, found[0].inflation, found[0].of_slopes)


def _in_series(series: Series) -> Trouble:
    order = quoted(series.time) if series.time else "the rows"
    words = f"In the order of {order}, each error has a correlation of about {series.correlation:.1f} with the next."
    settings = [spelled(series.time)] * bool(series.time) + (
        [f"by={spelled(series.unit)}"] if series.unit else []
    )
    errors = f"ar1({', '.join(settings)})" if settings else "ar1"
    return Trouble("serial_correlation", words, {"errors": errors}, series.inflation, series.of_slopes)
