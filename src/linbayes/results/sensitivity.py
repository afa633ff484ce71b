"""How each estimate changes as the scale of a prior is multiplied by a range of factors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.checking import require_choice
from linbayes.core.errors import LinbayesError, PriorError
from linbayes.core.findings import Finding
from linbayes.core.parameters import COEFFICIENTS
from linbayes.core.records import as_json
from linbayes.core.wording import listed
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid, Paragraph
from linbayes.results.output import Output
from linbayes.results.summary import chosen_names
from linbayes.rows.access import RowAccess

if TYPE_CHECKING:
    from linbayes.render.canvas import Figure

_MOST_COLUMNS = 7
_MOST_TILES = 15
_MOST_SCALES = 1000


@dataclass(frozen=True)
class Crossing:
    """At `scale` a coefficient's interval starts or stops including 0. `includes_below` says which side does."""

    name: str
    scale: float
    includes_below: bool


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Output):
    """Medians and intervals over a range of prior scales. Its frame has a row for each parameter and scale."""

    on: str
    level: float
    scales: FloatArray
    names: tuple[str, ...]
    coefficients: tuple[str, ...]
    values: FloatArray
    """Of shape (parameter, scale, 3): the low end, the median and the high end."""
    exact: bool
    findings: tuple[Finding, ...]
    """The scales at which the chains cannot be trusted."""
    what_is_scaled: str
    """To complete "... is multiplied by"."""

    @cached_property
    def crossings(self) -> tuple[Crossing, ...]:
        pairs = zip(self.names, self.values, strict=True)
        own = (_crossings(name, self.scales, values) for name, values in pairs if name in self.coefficients)
        return tuple(chain(*own))

    def plot(self) -> "Figure":
        """The same as a Matplotlib figure."""
        return _figure(self)

    def to_dict(self) -> dict[str, Any]:
        def crossings(name: str) -> list[dict[str, Any]]:
            own = (crossing for crossing in self.crossings if crossing.name == name)
            return [{"scale": each.scale, "includes_zero_below": each.includes_below} for each in own]

        parameters = [
            {"name": name, "low": low, "median": median, "high": high, "crossings": crossings(name)}
            for name, (low, median, high) in zip(self.names, self.values.transpose(0, 2, 1), strict=True)
        ]
        record = {key: getattr(self, key) for key in ("on", "level", "exact", "scales", "findings")}
        return as_json(record | {"parameters": parameters})

    def columns(self) -> Mapping[str, Any]:
        low, median, high = self.values.reshape(-1, 3).T
        names = [name for name in self.names for _ in self.scales]
        scales = np.tile(self.scales, len(self.names))
        return {"name": names, "scale": scales, "median": median, "low": low, "high": high}

    def blocks(self) -> list[Block]:
        """The estimates at a few of the scales, and where each interval meets 0."""
        steps = _shown_steps(self.scales)
        low, high = numbers.interval_headers(self.level)
        rows = []
        for name, values in zip(self.names, self.values[:, steps], strict=True):
            cells = [numbers.to_spread(ends.tolist(), 2.5 * (ends[2] - ends[0])) for ends in values]
            for end, label in (1, "median"), (0, low), (2, high):
                rows.append([name * (end == 1), label, *(column[end] for column in cells)])
        how = "exact" if self.exact else "from a new run at each scale"
        lead = f"The posterior when the {self.what_is_scaled} is multiplied by each factor ({how}). ×1 is the fit."
        headers = ["Parameter", "", *map(_times, self.scales[steps])]
        blocks: list[Block] = [Paragraph(lead), Grid(headers, rows, labels=2)]
        if self.coefficients and len(self.scales) > 1:
            verdicts = [[name, _zero_in_words(self, name)] for name in self.coefficients]
            blocks.append(
                Grid(["Coefficient", f"Its {numbers.percent(self.level)} interval"], verdicts, labels=2)
            )
        return [*blocks, *self.findings]


def sensitivity(
    posterior: Posterior,
    access: RowAccess,
    on: str | None,
    scales: Sequence[float],
    level: float,
    show: Sequence[str],
) -> Sensitivity:
    """Exactly where there is an exact posterior, and otherwise by chains at each scale, which are judged."""
    bases = {name for smooth in posterior.design.smooths for name in posterior.folded[smooth.term]}
    on = _prior_to_vary(posterior, on)
    names = [n for n in chosen_names(posterior, show) if show or n not in bases]
    factors = _checked_scales(scales) if len(scales) else posterior.default_scales(on)
    places, probabilities = posterior.parameters.places(names), np.array([1 - level, 1, 1 + level]) / 2
    values, verdicts = np.empty((len(names), len(factors), 3)), {}
    for step, factor in enumerate(factors.tolist()):
        access.progress("Varying the prior", step / len(factors))
        varied = posterior.rescaled(on, factor, access)
        values[:, step] = varied.quantiles(probabilities)[places]
        if varied.verdict:
            verdicts[_times(factor)] = varied.verdict
    findings = []
    if failed := [scale for scale, verdict in verdicts.items() if not verdict.converged]:
        message = (
            f"Do not rely on the figures at {listed(failed)}. At {failed[0]}: {verdicts[failed[0]].message}"
        )
        findings.append(Finding("not_converged", message, serious=True))
    coefficients = tuple(name for name in names if posterior.parameters.by_name[name].role in COEFFICIENTS)
    scaled, exact = posterior.scaled_priors[on], not verdicts
    return Sensitivity(on, level, factors, tuple(names), coefficients, values, exact, tuple(findings), scaled)


def _prior_to_vary(posterior: Posterior, on: str | None) -> str:
    unscalable, known = posterior.unscalable, list(posterior.scaled_priors)
    if on is not None:
        require_choice("prior", on, known)
    wanted = [on] if on else known
    if parts := [part for part in wanted if part not in unscalable]:
        return parts[0]
    raise PriorError(
        f"This fit has no prior scale to vary: {' and '.join(unscalable[part] for part in wanted)}."
    )


def _checked_scales(scales: Sequence[float]) -> FloatArray:
    if len(scales) > _MOST_SCALES or not all(
        isinstance(s, int | float | np.number) and 1e-15 <= s <= 1e15 for s in scales
    ):
        raise LinbayesError(f"scales must be at most {_MOST_SCALES:,} numbers between 1e-15 and 1e15.")
    return np.unique(np.array(scales, dtype=float))


def _crossings(name: str, scales: FloatArray, values: FloatArray) -> list[Crossing]:
    """Each end of the interval, in widths of it, is smooth in log(scale), so a local cubic finds its zero."""
    x, found = np.log(scales), []
    for end, includes_if_positive in (0, False), (2, True):
        y = values[:, end] / (values[:, 2] - values[:, 0])
        for step in np.flatnonzero((y[:-1] > 0) != (y[1:] > 0)):
            near, between = slice(max(step - 1, 0), step + 3), np.linspace(x[step], x[step + 1], 1001)
            curve = np.polynomial.Polynomial.fit(x[near], y[near], len(x[near]) - 1)
            scale = math.exp(between[np.abs(curve(between)).argmin()])
            found.append(Crossing(name, scale, bool(y[step] > 0) == includes_if_positive))
    return sorted(found, key=lambda crossing: crossing.scale)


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


def _figure(record: Sensitivity) -> "Figure":
    """The median and interval, with marks where the interval meets 0."""
    from linbayes.render import canvas

    figure, tiles = canvas.tiled(min(len(record.names), _MOST_TILES))
    labels = canvas.labels(record.names[:_MOST_TILES])
    for axes, name, label, (low, median, high) in zip(
        tiles, record.names, labels, record.values.transpose(0, 2, 1), strict=False
    ):
        axes.fill_between(record.scales, low, high, color=canvas.BLUE, alpha=0.25, linewidth=0)
        axes.plot(record.scales, median, color=canvas.BLUE, linewidth=1.4)
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.axvline(1, color=canvas.INK, linewidth=0.8, linestyle=":", label="The fit's prior")
        if name in record.coefficients:
            axes.axhline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        elif high.max() > 30 * low.min():
            axes.set_yscale("log")
        if marks := [crossing.scale for crossing in record.crossings if crossing.name == name]:
            axes.plot(
                marks, [0] * len(marks), "o", color=canvas.RED, markersize=4, label="The interval meets 0"
            )
        canvas.heading(axes, label)
    canvas.legend(figure, tiles)
    note = f"Median and {numbers.percent(record.level)} interval against the multiple of the {record.what_is_scaled}."
    if len(record.names) > len(tiles):
        note += f" The first {len(tiles)} parameters: choose others with show."
    canvas.footnote(figure, note)
    return figure
