"""The plots that set a model against its rows."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import highest
from linbayes.core.wording import listed
from linbayes.plots.catalogue import Subject
from linbayes.render import canvas, numbers
from linbayes.results import checks
from linbayes.results.effect_curves import chosen_covariate, effect_curves

_MOST_DOTS = 3000
_CELLS = 110, 70
_SHADES = LinearSegmentedColormap.from_list("rows", ["#BFDCEE", canvas.BLUE, "#00263D"])
_RESIDUAL = "Standardized residual"


def residuals(subject: Subject) -> canvas.Figure:
    """Against the fitted values: a bend shows a missing term, and a funnel a variance that changes."""
    posterior, points = subject.posterior, checks.defined_points(subject.sample)
    figure, axes = canvas.single()
    note = _cloud(axes, points["fitted"], points["residual"], points["stands_for"])
    axes.axhline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
    trend = checks.residual_trend(points, robust=posterior.likelihood.has_weights)
    if trend.fitted.size:
        axes.plot(trend.fitted, trend.mean, color=canvas.RED, linewidth=1.4, label="Local mean")
        for sign, label in (1, "One SD each way"), (-1, None):
            axes.plot(
                trend.fitted, trend.mean + sign * trend.sd, color=canvas.ORANGE, linewidth=1, label=label
            )
    far = highest(np.abs(points["residual"]), 3)
    _name_rows(axes, points["row"][far], points["fitted"][far], points["residual"][far])
    axes.set(xlabel=canvas.plain(f"Fitted {posterior.design.response}", 80), ylabel=_RESIDUAL)
    canvas.legend(figure, [axes])
    note = f"{posterior.residual_note} {note}".strip()
    canvas.footnote(
        figure, f"If the model is right, the lines are about level. Labels are row numbers. {note}"
    )
    return figure


def qq(subject: Subject) -> canvas.Figure:
    """The residuals against the quantiles of the errors that the model assumes."""
    record = checks.residual_quantiles(subject.posterior, subject.sample, subject.level)
    figure, axes = canvas.single(5.2, 4.4)
    band = f"{numbers.percent(subject.level)} band for each point"
    axes.plot(record.expected, record.expected, color=canvas.GREY, linewidth=0.8, linestyle="--")
    axes.plot(record.expected, record.observed, ".", color=canvas.BLUE, markersize=4)
    limits = axes.get_ylim()
    axes.fill_between(
        record.expected, record.low, record.high, color=canvas.GREY, alpha=0.2, lw=0, label=band
    )
    if subject.posterior.likelihood.has_weights:  # The band of the last point can reach far beyond any row.
        axes.set_ylim(1.2 * limits[0], 1.2 * limits[1])
    far = highest(np.abs(record.observed), 3)
    _name_rows(axes, record.rows[far], record.expected[far], record.observed[far])
    axes.set(xlabel=f"Quantile of the errors: {record.errors}", ylabel=_RESIDUAL)
    canvas.legend(figure, [axes])
    note = "Ends that bend away from the line show heavier or lighter tails than the model has."
    canvas.footnote(figure, f"{note} {subject.posterior.residual_note}")
    return figure


def predictive(subject: Subject) -> canvas.Figure:
    """The observed response among data sets that the posterior simulates."""
    row_sample = subject.sample
    record = checks.replicates(subject.posterior, row_sample)
    figure, axes = canvas.single()
    lines = axes.plot(record.points, record.replicated.T, color=canvas.SKY, linewidth=0.6, alpha=0.45)
    lines[0].set_label(f"{len(lines)} simulated data sets")
    axes.plot(record.points, record.observed, color=canvas.INK, linewidth=1.8, label="Observed")
    canvas.as_density(axes)
    axes.set_xlabel(canvas.plain(subject.posterior.design.response, 80))
    canvas.legend(figure, [axes])
    note = f"Each is for the same {record.rows:,} of the rows." * (record.rows < row_sample.observations)
    canvas.footnote(figure, f"If the model is right, the observed curve looks like one of the others. {note}")
    return figure


def influence(subject: Subject) -> canvas.Figure:
    """The rows that move the posterior most, and whether their residuals or their leverages are why."""
    points = checks.defined_points(subject.sample)
    top = checks.most_influential(subject.posterior, subject.sample, 10)
    figure, (cloud, bars) = canvas.tiled(2, width=4.0, height=3.8)
    note = _cloud(cloud, points["leverage"], points["residual"], points["stands_for"])
    cloud.axhline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
    residual = np.nan_to_num(top["residual"])
    cloud.plot(top["leverage"], residual, "o", color=canvas.RED, markersize=4)
    _name_rows(cloud, top["row"][:5], top["leverage"][:5], residual[:5])
    cloud.set(xlabel="Leverage", ylabel=_RESIDUAL)
    defined = np.isfinite(top["influence"])
    places = np.arange(len(defined))
    bars.barh(places, np.where(defined, top["influence"], 0.0), color=canvas.RED, height=0.6)
    for place in places[~defined]:
        bars.text(0, place, " undefined", fontsize=canvas.SMALL, va="center")
    bars.set_yticks(places, [f"Row {row:,}" for row in top["row"]])
    bars.invert_yaxis()
    bars.set_xlabel("Influence")
    canvas.footnote(
        figure,
        "Influence is how far the posterior moves without the row, as a Kullback-Leibler divergence: "
        f"0.5 is like a shift of one posterior SD. {note}",
    )
    return figure


def effect_of_variable(subject: Subject) -> canvas.Figure:
    """The mean response against one variable, with its band and the partial residuals."""
    posterior = subject.posterior
    variable = chosen_covariate(posterior.design, subject.variable)
    record = effect_curves(posterior, subject.sample, variable, subject.level)
    figure, axes = canvas.single()
    count = len(record.curves)
    for place, (curve, colour) in enumerate(zip(record.curves, canvas.SERIES, strict=False)):
        label, x = canvas.plain(curve.label).lstrip("_") or None, curve.partial_x
        shift = 0.7 * ((place + 0.5) / count - 0.5) * bool(record.levels)
        if record.levels:
            x = x + shift + (np.arange(len(x)) * 0.618 % 1 - 0.5) * 0.4 / count
            axes.vlines(record.x + shift, curve.low, curve.high, color=colour, linewidth=2.2, zorder=3)
            axes.plot(
                record.x + shift, curve.mean, "o", color=colour, mec="white", ms=6, label=label, zorder=4
            )
        else:
            axes.fill_between(
                record.x, curve.low, curve.high, color=colour, alpha=0.25, linewidth=0, zorder=3
            )
            axes.plot(record.x, curve.mean, color=colour, linewidth=1.6, label=label, zorder=4)
        if curve.revised is not None:
            style = "_" if record.levels else "--"
            axes.plot(record.x + shift, curve.revised.T, style, color=colour, linewidth=0.9, ms=14, zorder=4)
        shade = colour if count > 1 else canvas.GREY
        axes.plot(x, curve.partial_y, ".", color=shade, markersize=4.5, alpha=0.5, markeredgewidth=0)
    if record.levels:
        names = canvas.labels(record.levels, 21, 1)
        axes.set_xticks(record.x, names, rotation=90 * (len(names) * max(map(len, names)) > 80))
    elif variable.kind == "date":
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.set(xlabel=canvas.plain(variable.name, 80), ylabel=canvas.plain(posterior.design.response, 55))
    canvas.legend(figure, [axes])
    held = f", at {listed(record.held, most=6)}" * bool(record.held)
    held += f", with {listed(record.moving, most=6)} moving too" * bool(record.moving)
    most = f" The {len(record.x)} commonest levels are shown." * (len(variable.levels or ()) > len(record.x))
    has_band = any(np.isfinite(curve.low).any() for curve in record.curves)
    band = f" and its {numbers.percent(subject.level)} interval" * has_band
    unknown = " Gaps are not estimable." * any(np.isnan(curve.mean).any() for curve in record.curves)
    revised = any(c.revised is not None and np.isfinite(c.revised).any() for c in record.curves)
    note = f"{most}{unknown}" + " Dashes: the revised interval, to go by." * revised
    which = "revised " * revised
    note += f" The {which}interval is of the change from {record.origin}." * bool(record.origin)
    canvas.footnote(figure, f"The {posterior.estimand}{band}{held}. Dots are partial residuals.{note}")
    return figure


def _cloud(axes: Axes, x: FloatArray, y: FloatArray, stands_for: FloatArray) -> str:
    """Dots, or where those would be a blot, shaded cells with dots in the sparse ones. Gives a note on that."""
    if len(x) <= _MOST_DOTS:
        axes.plot(x, y, ".", color=canvas.BLUE, markersize=4.5, alpha=0.55, markeredgewidth=0)
        return ""
    # The cells cover the bulk, so that a wild row does not make them coarse.
    spans = [np.quantile(values, [0.0005, 0.9995]) for values in (x, y)]
    edges = [
        np.linspace(low - (margin := (high - low) / 5 or abs(low) / 100 or 1.0), high + margin, cells + 1)
        for (low, high), cells in zip(spans, _CELLS, strict=True)
    ]
    cells = np.ravel_multi_index(
        [np.searchsorted(edge, values) for edge, values in zip(edges, (x, y), strict=True)], np.add(_CELLS, 2)
    )
    counts = np.bincount(cells, stands_for, int(np.prod(np.add(_CELLS, 2)))).reshape(np.add(_CELLS, 2))
    dense = np.pad(counts[1:-1, 1:-1] > 3, 1)
    shades = np.ma.masked_where(~dense, counts)[1:-1, 1:-1].T
    if dense.any():
        mesh = axes.pcolormesh(*edges, shades, cmap=_SHADES, norm=LogNorm(1, counts.max()), rasterized=True)
        mesh.sticky_edges.x.clear()
        mesh.sticky_edges.y.clear()
    sparse = ~dense.ravel()[cells]
    axes.plot(x[sparse], y[sparse], ".", color=canvas.BLUE, ms=2.5, alpha=0.6, mew=0, rasterized=True)
    return "Darker cells hold more rows."


def _name_rows(axes: Axes, rows: Iterable[int], xs: Iterable[float], ys: Iterable[float]) -> None:
    """Above each point, or below it if another label is there. With no room for either it gets none."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    placed: list[tuple[float, float]] = []
    for row, x, y in zip(rows, xs, ys, strict=True):
        text, across = f"{row:,}", (x - left) / (right - left)
        for side in 1, -1:
            height = (y - bottom) / (top - bottom) + 0.025 * side
            if all(abs(across - a) > 0.02 * (len(text) + 1) or abs(height - b) > 0.035 for a, b in placed):
                placed.append((across, height))
                label = axes.annotate(text, (x, y), (0, 6 * side), textcoords="offset points", va="center")
                label.set(fontsize=canvas.SMALL - 1, color=canvas.INK, ha="center")
                break
