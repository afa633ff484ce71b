"""What a prediction says of its rows: those that got none, and those that lie far outside the fitted ones."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from linbayes.core.findings import Finding
from linbayes.core.wording import counted, figure, listed, printable, quoted
from linbayes.design.batch_view import BatchView
from linbayes.design.row_filter import RowCounts
from linbayes.posterior.assumptions import TROUBLES
from linbayes.posterior.protocol import Posterior
from linbayes.results.marked_rows import Marked

_FEW_ROWS, _MOST_FAR_COLUMNS = 10, 8
_ORDINARY_SDS, _MOST_WIDTHS, _TRANSFORMED_WIDTHS = 3, 4, 2


@dataclass
class Remarks:
    """Of consecutive rows."""

    row_counts: RowCounts = field(default_factory=RowCounts)
    not_estimable: Marked = field(default_factory=Marked)
    broken: set[str] = field(default_factory=set)
    """The names of the aliases that such rows break."""
    unweighted: int = 0
    """How many rows took the typical weight."""
    new_groups: Counter[str] = field(default_factory=Counter)
    """By grouping, how many rows are in no group that the fit saw."""
    far: dict[str, tuple[Marked, float]] = field(default_factory=dict)
    """By column, the rows far outside its fitted range, and the value in the first."""

    def add(self, later: "Remarks") -> None:
        for name, (rows, value) in later.far.items():
            earlier, first = self.far.get(name, (Marked(), value))
            self.far[name] = earlier.merge(rows, self.row_counts.read), first
        self.not_estimable = self.not_estimable.merge(later.not_estimable, self.row_counts.read)
        self.row_counts, self.broken = self.row_counts.merge(later.row_counts), self.broken | later.broken
        self.unweighted += later.unweighted
        self.new_groups += later.new_groups

    def findings(self, posterior: Posterior, future: bool) -> Iterator[Finding]:
        """`future` says that the rows were taken to follow the fitted ones in a series."""
        for name, (rows, value) in islice(self.far.items(), _MOST_FAR_COLUMNS):
            others = f" It is that far out in {rows}." * (rows.count > 1)
            yield extrapolation(posterior, name, f"{value:.7g} in row {rows.first[0]}", others)
        if empty := self.row_counts.read - self.row_counts.used:
            message = f"There is no prediction for {counted(empty, 'row')}: {self.row_counts.reasons()}."
            yield Finding("rows_without_prediction", message)
        if self.not_estimable.count:
            aliased = map(printable, sorted(self.broken))
            yield Finding(
                "not_estimable",
                f"The mean of {self.not_estimable} is not estimable, so it is left empty. In the fitted rows "
                f"{listed(aliased)} followed from the other columns, and here it does not: the data "
                "cannot say what that does. A normal or ridge prior would give an answer.",
                serious=True,
            )
        if reason := posterior.withheld.get("new_observations"):
            yield Finding("means_only", f"There is no interval for a new observation: {reason}.")
        for grouping, count in self.new_groups.items():
            yield Finding(
                "new_groups",
                f"For {counted(count, 'row')}, {quoted(grouping)} is not given or is not one that the fit saw. The "
                "prediction is then for a new group, and its intervals include the spread between groups.",
            )
        if self.unweighted:
            yield Finding(
                "typical_weight",
                f"For {counted(self.unweighted, 'row')} with no {quoted(posterior.request.weights)}, a new "
                f"observation has the fit's typical weight, {figure(typical_weight(posterior))} (the geometric mean). "
                "Give that column for intervals that suit each row.",
            )
        untimed = future and not posterior.design.sides
        if untimed and self.row_counts.read == posterior.problem.provenance.row_counts.read:
            yield Finding(
                "rows_taken_as_future",
                "With no time column, these rows are forecast as the next steps of their series. If they are the "
                "fitted rows, predict with no new data, or name the time, as in ar1(year).",
            )
        if troubles := listed(dict.fromkeys(TROUBLES[each.code] for each in posterior.assumptions.findings)):
            yield Finding(
                "assumption_in_doubt",
                f"The checks of the fit found {troubles}. These predictions and their intervals "
                "rest on the model as it stands: the fit's summary says what to change.",
            )


def typical_weight(posterior: Posterior) -> float:
    """For the rows of a weighted model that have none: the geometric mean of the fitted ones."""
    return math.exp(posterior.data.log_weights / posterior.data.observations)


def extrapolation(posterior: Posterior, name: str, value: str, others: str = "") -> Finding:
    low, high = posterior.problem.provenance.row_counts.ranges[name]
    message = (
        f"{quoted(name)} is {value}, far outside its fitted range of {low:.7g} to {high:.7g}.{others} Check the "
        "value and its units: the intervals assume that the formula holds out there."
    )
    return Finding("extrapolation", message, serious=True)


def plausible_ranges(posterior: Posterior) -> dict[str, tuple[float, float]]:
    """Each fitted range with its own width added at both ends. Few rows or a long tail leave room for more."""
    design, data, ranges = posterior.design, posterior.data, {}
    places = {name: place for place, name in enumerate(design.layout.slopes, 1)}
    moments = data.moments
    means, sds = moments.mean, moments.sd
    for name, (low, high) in posterior.problem.provenance.row_counts.ranges.items():
        widths = np.full(2, float(_TRANSFORMED_WIDTHS))
        if (place := places.get(name)) and sds[place] > 0:
            reach = np.abs(np.array([low, high]) - means[place]) / sds[place]
            widths = (reach / _ORDINARY_SDS).clip(1, _MOST_WIDTHS)
        below, above = widths * (high - low) * (1 + _FEW_ROWS / data.rows)
        if high > low:
            ranges[name] = low - below, high + above
    return ranges


def far_rows(view: BatchView, ranges: Mapping[str, tuple[float, float]]) -> dict[str, tuple[Marked, float]]:
    found = {}
    for name, (low, high) in ranges.items():
        values = view.column(name)
        if (far := (values < low) | (values > high)).any():
            numbers = 1 + (np.arange(view.size) if view.kept is None else view.kept)
            found[name] = Marked.of(far, numbers), float(values[far.argmax()])
    return found
