"""A sensitivity analysis as blocks."""

import math

import numpy as np

from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid, Paragraph
from linbayes.results.sensitivity import Sensitivity

_MOST_COLUMNS = 7


def what_is_scaled(record: Sensitivity) -> str:
    """To complete "... is multiplied by"."""
    return "scale of the prior on sigma" if record.on == "noise" else "prior SD of the coefficients"


def sensitivity_blocks(record: Sensitivity) -> list[Block]:
    """The estimates at a few of the scales, and where each interval meets 0."""
    steps = _shown_steps(record.scales)
    low, high = numbers.interval_headers(record.level)
    rows = []
    for name, values in zip(record.names, record.values[:, steps], strict=True):
        cells = [numbers.to_spread(ends.tolist(), 2.5 * (ends[2] - ends[0])) for ends in values]
        for end, label in (1, "median"), (0, low), (2, high):
            rows.append([name * (end == 1), label, *(column[end] for column in cells)])
    how = "exact" if record.exact else "from a new run at each scale"
    blocks: list[Block] = [
        Paragraph(
            f"The posterior when the {what_is_scaled(record)} is multiplied by each factor ({how}). ×1 is the fit."
        ),
        Grid(["Parameter", "", *map(_times, record.scales[steps])], rows, labels=2),
    ]
    if record.coefficients and len(record.scales) > 1:
        verdicts = [[name, _zero_in_words(record, name)] for name in record.coefficients]
        blocks.append(
            Grid(["Coefficient", f"Its {numbers.percent(record.level)} interval"], verdicts, labels=2)
        )
    return blocks


def _shown_steps(scales: np.ndarray) -> np.ndarray:
    if len(scales) <= _MOST_COLUMNS:
        return np.arange(len(scales))
    decades = np.log10(scales)
    stride = max(1, math.ceil(np.ptp(decades) / _MOST_COLUMNS))
    whole = np.flatnonzero(np.isclose(decades / stride, np.round(decades / stride)))
    return whole if len(whole) > 2 else np.linspace(0, len(scales) - 1, _MOST_COLUMNS).round().astype(int)


def _zero_in_words(record: Sensitivity, name: str) -> str:
    crossings = [crossing for crossing in record.crossings if crossing.name == name]
    low, _, high = record.values[record.names.index(name), 0]
    if not crossings:
        return f"{'includes' if low <= 0 < high else 'excludes'} 0 at every scale"
    edges = [None] * crossings[0].includes_below + [_times(crossing.scale) for crossing in crossings]
    spans = [
        f"from {start} to {stop}" if start and stop else f"below {stop}" if stop else f"above {start}"
        for start, stop in zip(edges[::2], [*edges[1::2], None], strict=False)
    ]
    return f"includes 0 {' and '.join(spans)}"


def _times(scale: float) -> str:
    return f"×{numbers.significant(scale, 3)}"
