"""New rows that lie far outside the range of the fitted ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from linbayes.core.findings import Finding
from linbayes.core.wording import quoted
from linbayes.design.batch_view import BatchView
from linbayes.posterior.protocol import Posterior
from linbayes.results.marked_rows import Marked

_FEW_ROWS = 10
_ORDINARY_SDS, _MOST_WIDTHS, _TRANSFORMED_WIDTHS = 3, 4, 2


@dataclass(frozen=True)
class FarRows:
    """Those of one column, and the value in the first."""

    rows: Marked
    value: float

    def merge(self, later: "FarRows", start: int) -> "FarRows":
        return FarRows(self.rows.merge(later.rows, start), self.value if self.rows.count else later.value)

    def finding(self, name: str, posterior: Posterior) -> Finding:
        low, high = posterior.problem.provenance.row_counts.ranges[name]
        others = f" It is that far out in {self.rows}." * (self.rows.count > 1)
        return Finding(
            "extrapolation",
            f"{quoted(name)} is {self.value:.7g} in row {self.rows.first[0]}, far outside its fitted range of "
            f"{low:.7g} to {high:.7g}.{others} Check the value and its units: the intervals assume that the "
            "formula holds out there.",
            serious=True,
        )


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


def far_rows(view: BatchView, ranges: Mapping[str, tuple[float, float]]) -> Iterator[tuple[str, FarRows]]:
    for name, (low, high) in ranges.items():
        values = view.column(name)
        if (far := (values < low) | (values > high)).any():
            numbers = 1 + (np.arange(view.size) if view.kept is None else view.kept)
            yield name, FarRows(Marked.of(far, numbers), float(values[far.argmax()]))
