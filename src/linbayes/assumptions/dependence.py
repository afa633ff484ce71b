"""One finding on related rows, since a series is also related within its years, and a panel from row to row."""

from collections.abc import Mapping, Sequence

import numpy as np

from linbayes.assumptions.candidates import Candidates, maybe_scattered
from linbayes.assumptions.excerpt import Excerpt, Excerpts, codes_of, swept_groupings
from linbayes.assumptions.groups import FEWEST_GROUPS, Groups, related_groups, second_way, sums_by
from linbayes.assumptions.residuals import Residuals, Trouble
from linbayes.assumptions.series import Series, related_neighbours, unit_of
from linbayes.core.arrays import IntArray
from linbayes.core.wording import quoted
from linbayes.design.design import Design
from linbayes.language.tokens import spelled

_SECOND_LOOK_LEVEL = 0.01


def related_rows(residuals: Residuals, excerpt: Excerpt, design: Design, in_series: bool) -> Trouble | None:
    """With one cluster in use, only a second that crosses it is sought."""
    candidates = Candidates.of(design, excerpt)
    if design.clusters:
        first = codes_of(excerpt.fitted[f"side {design.clusters[0]}"])
        second = None if design.clusters[1:] else second_way(residuals, excerpt, candidates.groups, first)
        return second and _in_groups([second], design.clusters)
    groups = related_groups(residuals, excerpt, candidates.groups, design)
    groups = groups or _above_groups(excerpt, candidates.groups, design)
    series = related_neighbours(residuals, excerpt, candidates) if in_series else None
    if series and (not groups or not series.is_due_to(groups.codes, residuals)):
        unit = series.unit or unit_of(series, residuals, candidates, design)
        if not unit or candidates.groups[unit].max() + 1 < FEWEST_GROUPS:
            return _in_series(series)
        slope = groups.slope if groups and groups.name == unit else None
        groups = Groups(unit, candidates.groups[unit], 0.0, series.inflation, series.of_slopes, slope)
    if not groups:
        return None
    second = second_way(residuals, excerpt, candidates.groups, groups.codes)
    return _in_groups([groups, second] if second else [groups])


def scattered_rows(excerpts: Excerpts) -> Trouble | None:
    """Groups that a sample of runs has too few pairs of, sought in a larger one of single rows."""
    design, excerpt = excerpts.posterior.design, excerpts.neighbours
    if not excerpts.is_sampled or design.clusters or not (names := maybe_scattered(design, excerpt)):
        return None
    wide = excerpts.scattered(names)
    if len(wide) < len(excerpt):
        return None
    groups = {name: codes_of(wide.columns[name]) for name in names if name in wide.columns}
    residuals = Residuals.bare(wide.fitted["error"] * np.sqrt(wide.fitted["weight"]))
    found = related_groups(residuals, wide, groups, design, len(wide) / excerpts.rows)
    return _in_groups([found]) if found and found.tail < _SECOND_LOOK_LEVEL else None


def _above_groups(excerpt: Excerpt, groups: Mapping[str, IntArray], design: Design) -> Groups | None:
    """A level above the model's groups, such as schools above classes, shows in those groups' sums of errors."""
    if not design.group_terms:
        return None
    own = codes_of(excerpt.fitted[f"side {swept_groupings(design)[0]}"])
    first = np.unique(own, return_index=True)[1]
    above = {name: codes[first] for name, codes in groups.items() if (codes[first][own] == codes).all()}
    coarser = {name: codes for name, codes in above.items() if codes.max() < own.max()}
    residuals = Residuals.bare(sums_by(own, excerpt.fitted["error"][None] * excerpt.fitted["weight"])[0])
    found = related_groups(residuals, excerpt.at(first), coarser, design)
    return found._replace(codes=groups[found.name]) if found else None


def _in_groups(found: Sequence[Groups], given: Sequence[str] = ()) -> Trouble:
    names, main = [*given, *(each.name for each in found)], found[0]
    words = f"Rows that share {' or '.join(quoted(each.name) for each in found)} have related errors."
    remedy = {"cluster": names if names[1:] else names[0]}
    return Trouble("dependent_rows", words, remedy, main.inflation, main.of_slopes, slope=main.slope)


def _in_series(series: Series) -> Trouble:
    order = quoted(series.time) if series.time else "the rows"
    words = f"In the order of {order}, each error has a correlation of about {series.correlation:.1f} with the next."
    time, unit = series.time and spelled(series.time), series.unit and f"by={spelled(series.unit)}"
    settings = ", ".join(filter(None, [time, unit]))
    remedy = {"errors": f"ar1({settings})" if settings else "ar1"}
    return Trouble("serial_correlation", words, remedy, series.inflation, series.of_slopes)
