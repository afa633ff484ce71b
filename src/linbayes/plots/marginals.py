"""Plots of the marginal posteriors: intervals, densities, and densities beside the prior."""

import numpy as np

from linbayes.core.parameters import Role
from linbayes.core.wording import listed
from linbayes.plots.catalogue import Subject
from linbayes.render import canvas
from linbayes.render.numbers import percent
from linbayes.results.summary import revised_estimates

_MOST_INTERVALS = 60
_MOST_TILES = 15
# With intervals that differ in width by more than this, a common axis would shrink some to dots.
_WIDEST_RATIO = 30


def coefficients(subject: Subject) -> canvas.Figure:
    """Medians with 50% and `level` intervals. The intercept and sigma2 appear only on request."""
    posterior = subject.posterior
    slopes = posterior.parameters.names(Role.SLOPE) or posterior.parameters.names(Role.INTERCEPT)
    names, level = set(subject.chosen if subject.show else posterior.unfolded(slopes)), subject.level
    rows = [row for row in revised_estimates(posterior, level) if row.name in names and not np.isnan(row.low)]
    note = f"Medians, with 50% (thick) and {percent(level)} (thin) intervals."
    note += " Orange: the revised intervals, to go by." * bool(posterior.revised)
    if unknown := [name for name in (posterior.revised or posterior).without_spread if name in names]:
        note += f" There is no sound interval for {listed(unknown, most=4)}."
    if len(rows) > _MOST_INTERVALS:
        note += f" The {_MOST_INTERVALS} of {len(rows):,} that are furthest from 0 for their spread."
        distance = [abs(row.median) / (row.high - row.low or 1) for row in rows]
        rows = [rows[place] for place in np.sort(np.argsort(distance)[-_MOST_INTERVALS:])]
    widths = [row.high - row.low for row in rows]
    apart = len(rows) <= _MOST_TILES and max(widths) > _WIDEST_RATIO * min(widths)
    if apart:
        note += " Each has its own scale."
        figure, tiles = canvas.tiled(len(rows), columns=1, width=6.5, height=0.5 + 0.3 / len(rows))
    else:
        figure, tiles = canvas.tiled(
            1, width=6.5, height=1.0 + (0.32 if len(rows) < 20 else 0.18) * len(rows)
        )
    for axes, group in zip(tiles, [[row] for row in rows] if apart else [rows], strict=True):
        places = np.arange(len(group))
        low, first, median, third, high = np.array([[r.low, *r.quantiles[1:4], r.high] for r in group]).T
        axes.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        axes.hlines(places, low, high, color=canvas.BLUE, linewidth=1.2)
        axes.hlines(places, first, third, color=canvas.BLUE, linewidth=3.5)
        revised = np.array([[row.revised_low, row.revised_high] for row in group]).T
        if (known := np.isfinite(revised[0])).any():
            axes.hlines(places[known] + 0.22, *revised[:, known], color=canvas.ORANGE, linewidth=1.6)
        axes.plot(median, places, "o", color=canvas.INK, markerfacecolor="white", markersize=4.5)
        axes.set_yticks(places, [canvas.plain(row.name) for row in group], fontsize=canvas.NORMAL - 1)
        axes.set_ylim(len(group) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        if apart:
            # Centring every 0 lets the eye compare signs and certainty down the page.
            reach = 1.08 * np.abs([low[0], high[0], *revised[:, known].ravel()]).max() or 1.0
            axes.set_xlim(-reach, reach)
            axes.xaxis.set_major_formatter("{x:.4g}")
    canvas.footnote(figure, note)
    return figure


def densities(subject: Subject) -> canvas.Figure:
    """Each marginal density, shaded over its equal-tail interval."""
    posterior, (names, note) = subject.posterior, subject.names(_MOST_TILES)
    rows = {row.name: row for row in posterior.estimates(subject.level)}
    figure, tiles = canvas.tiled(len(names))
    for axes, name in zip(tiles, names, strict=True):
        points, heights = posterior.density(name)
        inside = np.clip(points, rows[name].low, rows[name].high)
        axes.fill_between(
            inside, np.interp(inside, points, heights), color=canvas.BLUE, alpha=0.25, linewidth=0
        )
        axes.plot(points, heights, color=canvas.BLUE, linewidth=1.4)
        if points[0] < 0 < points[-1]:
            axes.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        canvas.as_density(axes)
        canvas.title(axes, canvas.shortened(name))
    canvas.footnote(figure, f"Shaded: the {percent(subject.level)} interval. {note}")
    return figure


def against_prior(subject: Subject) -> canvas.Figure:
    """The posterior, the prior, and what the data says alone."""
    posterior, (names, note) = subject.posterior, subject.names(_MOST_TILES)
    # One tile of the usual width is narrower than the legend.
    figure, tiles = canvas.tiled(len(names)) if len(names) > 1 else canvas.tiled(1, width=6.0, height=3.6)
    for axes, name in zip(tiles, names, strict=True):
        points, heights = posterior.density(name)
        axes.fill_between(points, heights, color=canvas.BLUE, alpha=0.35, linewidth=0, label="Posterior")
        axes.plot(points, heights, color=canvas.BLUE, linewidth=1.2)
        if alone := posterior.density_without_priors(name):
            axes.plot(*alone, color=canvas.INK, linewidth=1, linestyle=":", label="Data alone")
        if prior := posterior.prior_density(name, *axes.get_xlim(), heights.max()):
            label, curve = prior
            axes.spines["bottom"].set_position(("outward", 3))
            axes.plot(
                *curve,
                clip_on=bool(curve[1].max() > heights.max()),
                color=canvas.ORANGE,
                linewidth=1.6,
                linestyle="-" if label == "Prior" else "--",
                label=label,
            )
        axes.set_ylim(top=min(axes.get_ylim()[1], 3 * heights.max()))
        canvas.as_density(axes)
        canvas.title(axes, canvas.shortened(name))
    canvas.legend(figure, tiles)
    canvas.footnote(figure, f"A prior that lies along the axis is much wider than the posterior. {note}")
    return figure
